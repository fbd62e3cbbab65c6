"""A model's inputs from the files that users have."""

from collections.abc import Iterable
from pathlib import Path

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.files import StrPath, accessing
from bridge.testdata.arrays import read_npy, read_npz, unstack
from bridge.testdata.binding import Side, listed, sides
from bridge.testdata.layout import as_path, is_archive, read_layout, value_files
from bridge.testdata.reader import read_file, read_side, typed
from bridge.testdata.text import Text

_Found = tuple[Path, str, ir.Data | Text]
"""A value, after the file that it is from and the name that it has there."""


def load_inputs(model: ir.Model, paths: StrPath | Iterable[StrPath]) -> dict[str, ir.Data]:
    """Read a full set of inputs, checked against `model`. Nothing is cast or reshaped.

    `paths` is one data set folder or .npz file, or one .npy, .pb or text file for each input. Values go
    by name (the stored one, else the file's) if all names are the graph's, and otherwise by position.
    """
    side, _ = sides(model)
    many = isinstance(paths, Iterable) and not isinstance(paths, str)
    given = [as_path(path) for path in (paths if many else [paths])]  # type: ignore[union-attr, arg-type]
    for path in given:
        with accessing(path):
            path.stat()
    if len(given) == 1 and given[0].is_dir():
        return _from_folder(side, given[0])
    found: list[_Found] = []
    for path in given:
        if path.suffix.lower() != ".npz":
            guess = side.positions[len(found)] if len(found) < len(side.positions) else None
            found.append(_from_file(side, path, guess))
            continue
        arrays = read_npz(path)
        from_zoo = set(arrays) == {"inputs", "outputs"} or (is_archive(path) and "inputs" in arrays)
        if len(given) == 1 and from_zoo and not set(arrays) <= set(side.types):
            return unstack(side, arrays["inputs"], path)
        for key, array in arrays.items():
            # A key is a name that the user chose, unless it is numpy's own arr_0.
            if key not in side.types and not key.startswith("arr_"):
                raise FormatError(f"{path}: the model has no input {key!r}, only {listed(side.types)}")
            found.append((path, key, _tensor(path, array)))
    return _match(side, found)


def _from_folder(side: Side, folder: Path) -> dict[str, ir.Data]:
    files, _ = value_files(folder)
    if not files and (data_sets := read_layout(folder).data_sets):
        raise InvalidValueError(f"{folder}: is a whole case: name one data set, such as {data_sets[0]}")
    if not files and side.positions:
        raise FormatError(f"{folder}: holds no input_K.pb or input_K.txt: name the input files one by one")
    return read_side(side, files, folder)


def _from_file(side: Side, path: Path, guess: str | None) -> _Found:
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".pb", ".txt", ".in"):
        raise InvalidValueError(
            f"{path}: inputs come from .npz, .npy, .pb, .txt or .in files, or from one data set folder"
        )
    if suffix == ".npy":
        return path, path.stem, _tensor(path, read_npy(path))
    data = read_file(side, path, path.stem if path.stem in side.types else guess)
    return path, data.name or path.stem, data


def _tensor(path: Path, array: object) -> ir.Tensor:
    try:
        return ir.tensor(array)
    except (InvalidTypeError, InvalidValueError) as error:
        raise FormatError(f"{path}: {error}") from None


def _match(side: Side, found: list[_Found]) -> dict[str, ir.Data]:
    names = [name for _, name, _ in found]
    if len(set(names)) < len(names) or not set(names) <= set(side.types):
        if len(found) != len(side.positions):
            raise InvalidValueError(side.wrong_count(len(found)))
        for (path, name, _), wanted in zip(found, side.positions, strict=True):
            if name != wanted and name in side.types:
                raise FormatError(f"{path}: is named {name!r} but stands in the place of input {wanted!r}")
        names = side.positions
    values = {}
    for name, (path, _, data) in zip(names, found, strict=True):
        value = typed(data, side.types[name])
        if isinstance(side.types[name], ir.OptionalType) and isinstance(value, ir.Tensor):
            value = ir.Optional(value, name=name)
        try:
            side.check(name, value)
        except (InvalidTypeError, InvalidValueError) as error:
            raise FormatError(f"{path}: {error}") from None
        values[name] = value
    return side.complete(values)
