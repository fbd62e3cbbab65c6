"""A model's inputs or outputs from users' files: .npz, .npy, .pb, .txt, or a data set's folder."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.files import accessing
from bridge.names import doubt_about_order, match, numbers
from bridge.testdata.arrays import read_npy, read_npz, unstack
from bridge.testdata.binding import Side, listed, sides
from bridge.testdata.layout import is_archive, read_layout, refuse_strays, value_files
from bridge.testdata.reader import read_file, read_side, typed


def read_inputs(model: ir.Model, sources: Sequence[str]) -> list[dict[str, ir.Data]]:
    """The inputs of each run that `sources` describe. A source is a path, or NAME=PATH.

    A case folder gives one run for each data set. Files give one run together: each goes to the input whose
    name it was given, holds or has, and the others to the remaining inputs in order, unless their names speak
    against that. Nothing is cast.
    """
    return read_values(sides(model)[0], sources)


def read_values(
    side: Side, sources: Sequence[str], convert: Callable[[str, object], object] = lambda _, value: value
) -> list[dict[str, ir.Data]]:
    """`read_inputs` for either side. `convert` is given the name and the value of each loose file."""
    given = [_split(side, source) for source in sources]
    if len(given) == 1 and given[0][0] is None and (given[0][1].is_dir() or _is_zoo_archive(given[0][1])):
        return _read_folder(side, given[0][1])

    values: dict[str, ir.Data] = {}
    unnamed = []
    stems = match([path.stem for _, path in given], side.types)
    if None in stems and _are_numbered(side, given):  # The numbers are places, as in a data set.
        given, stems = sorted(given, key=lambda each: numbers([each[1].stem])), [None] * len(given)
    for (name, path), stem in zip(given, stems, strict=True):
        if not (found := list(_named_values(side, name, stem, path))):
            unnamed.append(path)
        for found_name, data in found:
            if found_name in values:
                raise InvalidValueError(f"{path}: {side.role} {found_name!r} is given twice")
            values[found_name] = _checked(side, found_name, data, path, convert)
    rest = [name for name in side.positions if name not in values]
    if unnamed and len(unnamed) != len(rest):
        raise InvalidValueError(
            f"{unnamed[0]}: cannot tell which {side.role} it is, of {listed(side.positions)}: "
            "give it as NAME=PATH"
        )
    if len(unnamed) > 1:
        partly = len(unnamed) < sum(name is None for name, _ in given)
        for labels in ([path.stem for path in unnamed], [_stored_name(side, path) for path in unnamed]):
            if doubt := doubt_about_order(labels, rest, side.role, partly=partly):
                raise InvalidValueError(f"{doubt}: give each file as NAME=PATH")
    for name, path in zip(rest, unnamed, strict=False):
        ((_, data),) = _named_values(side, name, None, path)
        values[name] = _checked(side, name, data, path, convert)
    return [side.complete(values)]


def possible_paths(sources: Iterable[str]) -> list[Path]:
    """Each file that `sources` could mean, before the model is known. A name or a path may hold "="."""
    parts = (source.split("=") for source in sources)
    paths = (Path(text) for split in parts for at in range(len(split)) if (text := "=".join(split[at:])))
    return [path for path in paths if os.path.exists(path)]


def _are_numbered(side: Side, given: Sequence[tuple[str | None, Path]]) -> bool:
    return all(
        name is None and re.fullmatch(f"{side.role}_[0-9]+", path.stem.lower()) for name, path in given
    )


def _stored_name(side: Side, path: Path) -> str:
    """The name inside a file of one value, or "" if it has none."""
    if path.suffix.lower() == ".npz":
        return next(iter(read_npz(path)), "")
    with suppress(FormatError):  # It is a .npy file, or is reported when it is read as its value.
        return read_file(side, path, None).name or ""
    return ""


def _is_zoo_archive(path: Path) -> bool:
    return is_archive(path) and "inputs" in read_npz(path)


def _split(side: Side, source: str) -> tuple[str | None, Path]:
    for name in sorted(side.types, key=len, reverse=True):
        if source.startswith(f"{name}="):
            return name, Path(source[len(name) + 1 :])
    if "=" in source and not Path(source).exists():
        spelt, _, path = source.partition("=")
        if alike := side.named(spelt):
            return alike, Path(path)
        raise InvalidValueError(f"the model has no {side.role} {spelt!r}, only {listed(side.types)}")
    with accessing(source):
        Path(source).stat()
    return None, Path(source)


def _read_folder(side: Side, path: Path) -> list[dict[str, ir.Data]]:
    runs, key = [], f"{side.role}s"
    data_sets = []
    if path.is_dir() and (layout := read_layout(path)).data_sets:
        refuse_strays(path, layout)
        data_sets = layout.data_sets
    for data_set in data_sets or [path]:
        if is_archive(data_set):
            runs.append(unstack(side, read_npz(data_set, (key,))[key], data_set))
        else:
            runs.append(read_side(side, value_files(data_set)[side.role == "output"], data_set))
    return runs


def _named_values(side: Side, name: str | None, stem: str | None, path: Path) -> Iterable[tuple[str, object]]:
    """What the file holds, by input; nothing if only its position can tell which input it is.

    `name` is the input that the user gave for it, and `stem` the one that the file is named after.
    """
    match path.suffix.lower():
        case ".npz":
            arrays = read_npz(path)
            keys = match(list(arrays), side.types)
            if len(arrays) == 1:
                target = name or keys[0] or stem
                return [(target, next(iter(arrays.values())))] if target else []
            if None in keys and list(arrays) == [f"arr_{place}" for place in range(len(side.positions))]:
                return zip(side.positions, arrays.values(), strict=True)
            if None in keys:
                stranger = list(arrays)[keys.index(None)]
                raise FormatError(
                    f"{path}: the model has no {side.role} {stranger!r}, only {listed(side.types)}"
                )
            return zip(map(str, keys), arrays.values(), strict=True)
        case ".npy":
            return [(target, read_npy(path))] if (target := name or stem) else []
        case ".pb" | ".txt":
            return _stored_value(side, name, stem, path)
    raise InvalidValueError(
        f"{path}: {side.role}s are .npz, .npy, .pb or .txt files, or one folder. `record` also takes a table"
    )


def _stored_value(side: Side, name: str | None, stem: str | None, path: Path) -> list[tuple[str, object]]:
    try:
        data = read_file(side, path, name or stem)
    except FormatError:
        if name or stem:
            raise
        return []  # It may be a container with no name, which reads once its type is known.
    target = name or side.named(data.name) or stem
    return [(target, typed(data, side.types[target]))] if target else []


def _checked(
    side: Side, name: str, value: object, path: Path, convert: Callable[[str, object], object]
) -> ir.Data:
    try:
        data = ir.to_data(convert(name, value))
        if isinstance(side.types[name], ir.OptionalType) and not isinstance(data, ir.Optional):
            data = ir.Optional(data)
        side.check(name, data)
    except (InvalidTypeError, InvalidValueError) as error:
        raise FormatError(f"{path}: {error}") from None
    return data
