"""A case from its folder."""

import os
from pathlib import Path

from bridge import ir, serde
from bridge.compare import Tolerance
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError, MissingFileError
from bridge.files import StrPath
from bridge.names import doubt_about_order, match
from bridge.testdata.arrays import read_npz, unstack
from bridge.testdata.binding import Side, sides
from bridge.testdata.case import Case, DataSet
from bridge.testdata.layout import (
    DATA_SET,
    MODEL,
    case_folder,
    is_archive,
    read_layout,
    refuse_strays,
    value_files,
    visible_names,
)
from bridge.testdata.raw import stored_raw
from bridge.testdata.settings import read_tolerance
from bridge.testdata.strays import RAW
from bridge.testdata.text import Text, read_text


def load_case(folder: StrPath) -> Case:
    """Read a case, and check each of its values against the model. Errors name the file at fault."""
    root = case_folder(folder)
    layout = read_layout(root)
    if layout.model is None:
        raise MissingFileError(f"{root}: is not a case: it has no {MODEL} or other .onnx file")
    refuse_strays(root, layout)
    if not layout.data_sets:
        raise MissingFileError(f"{root}: is not a case: it has no {DATA_SET}_N folder or test_data_N.npz")
    model = serde.load(layout.model)
    input_side, output_side = sides(model)
    data_sets = [_read_data_set(input_side, output_side, path) for path in layout.data_sets]
    tolerance = Tolerance() if layout.settings is None else read_tolerance(layout.settings)
    return Case(os.path.basename(os.path.abspath(root)), model, layout.model, tuple(data_sets), tolerance)


def _read_data_set(inputs: Side, outputs: Side, path: Path) -> DataSet:
    if is_archive(path):
        fed, expected = read_npz(path, ("inputs", "outputs")).values()
        return DataSet(path.name, unstack(inputs, fed, path), unstack(outputs, expected, path))
    names = visible_names(path)
    input_files, output_files = value_files(path, names)
    values = read_side(inputs, input_files, path), read_side(outputs, output_files, path)
    return DataSet(path.name, *values, stored_raw(path) if RAW in map(str.lower, names) else {})


def read_side(side: Side, files: dict[int, Path], folder: Path) -> dict[str, ir.Data]:
    """The values in a data set's input files or output files, by the graph's names."""
    paths = list(files.values())
    guesses = [*side.positions, *[None] * len(paths)]
    read = [read_file(side, path, guess) for path, guess in zip(paths, guesses, strict=False)]
    stored = [data.name or "" for data in read]
    matched = match(stored, side.types)
    names = [name for name in matched if name is not None]
    if len(set(names)) < len(paths):
        _check_positions(side, files, stored, matched, folder)
        names = side.positions
    values: dict[str, ir.Data] = {}
    for name, path, data in zip(names, paths, read, strict=False):
        value = typed(data, side.types[name])
        try:
            side.check(name, value)
        except (InvalidTypeError, InvalidValueError) as error:
            raise FormatError(f"{path}: {error}") from None
        # An output that the graph lists twice has two files, of which one would go unchecked.
        if name in values and serde.to_proto(values[name]) != serde.to_proto(value):
            raise FormatError(f"{path}: differs from an earlier file for the same {side.role} {name!r}")
        values[name] = value
    try:
        return side.complete(values)
    except InvalidValueError as error:
        raise FormatError(f"{folder}: {error}") from None


def typed(data: ir.Data | Text, declared: ir.Type | None) -> ir.Data:
    """What `read_file` gave, now that it is known which value the file holds."""
    if not isinstance(data, Text):
        return _without_stand_ins(data, declared)
    tensor = data.tensor(declared)
    return ir.Optional(tensor, name=data.name) if isinstance(declared, ir.OptionalType) else tensor


def read_file(side: Side, path: Path, guess: str | None) -> ir.Data | Text:
    """Read a file as the type of the value whose name it holds, or else as that of `guess`.

    A file does not say what kind of message it is, and each kind keeps the name in another place.
    """
    if path.suffix.lower() == ".txt":
        return read_text(path, side.types)
    guessed = None if guess is None else side.types[guess]
    first = _attempt(path, guessed)
    if not isinstance(first, FormatError) and first.name == guess:
        return first
    for declared in {type(declared): declared for declared in side.types.values()}.values():
        data = first if type(declared) is type(guessed) else _attempt(path, declared)
        if not isinstance(data, FormatError) and (name := side.named(data.name)):
            named = side.types[name]
            if type(named) is type(declared):
                # Only the right type completes empty containers rightly.
                return data if isinstance(data, ir.Tensor) else serde.load_data(path, named)
    if isinstance(first, FormatError):
        raise first if guess is None else FormatError(f"{first} ({side.role} {guess!r} is {guessed})")
    return first


def _attempt(path: Path, declared: ir.Type | None) -> ir.Data | FormatError:
    try:
        return serde.load_data(path, declared)
    except FormatError as error:
        return error


def _check_positions(
    side: Side, files: dict[int, Path], stored: list[str], matched: list[str | None], folder: Path
) -> None:
    """Raise unless the order of the files tells beyond doubt which value each holds."""
    if len(files) != len(side.positions):
        stranger = next(
            (name for name, found in zip(stored, matched, strict=True) if name and not found), None
        )
        note = "" if stranger is None else f"; no {side.role} is named {stranger!r}"
        raise FormatError(f"{folder}: {side.wrong_count(len(files))}{note}")
    remedy = f"give each file the name of its {side.role}"
    for number, (path, name, found, wanted) in enumerate(
        zip(files.values(), stored, matched, side.positions, strict=True), min(*files, 1)
    ):
        if number not in files:
            raise FormatError(f"{folder}: {side.role}_{number}.pb is missing")
        if found not in (None, wanted):
            raise FormatError(
                f"{path}: is named {name!r} but stands in the place of {side.role} {wanted!r}: {remedy}"
            )
    if doubt := doubt_about_order(stored, side.positions, side.role, partly=any(matched)):
        raise FormatError(f"{folder}: {doubt}: {remedy}")


def _without_stand_ins(data: ir.Data, declared: ir.Type | None) -> ir.Data:
    """`data` with float16 and bfloat16 in place of the uint16 bit patterns that older writers store."""
    if ir.conforms(data.type, declared, dims=False):
        return data
    match data, declared:
        case ir.Tensor(dtype=ir.DataType.UINT16), ir.TensorType():
            return _as_floats(data, declared.dtype)
        case ir.SparseTensor(dtype=ir.DataType.UINT16), ir.SparseTensorType():
            shape = [dim for dim in data.shape if isinstance(dim, int)]
            return ir.SparseTensor(_as_floats(data.values, declared.dtype), data.indices, shape)
        case ir.Sequence(), ir.SequenceType(inner):
            return ir.Sequence([_without_stand_ins(element, inner) for element in data], name=data.name)
        case ir.Optional(value=value), ir.OptionalType(inner) if value is not None:
            return ir.Optional(_without_stand_ins(value, inner), name=data.name)
        case ir.Map(values=values), ir.MapType(_, inner):
            column = inner if isinstance(values, ir.Tensor) else ir.SequenceType(inner)
            return ir.Map(data.keys, _without_stand_ins(values, column), data.name)
    return data


def _as_floats(bits: ir.Tensor, dtype: ir.DataType) -> ir.Tensor:
    if dtype not in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16):
        return bits
    return ir.Tensor(bits.numpy().view(dtype.numpy()), bits.name)
