"""The names in a case folder, in any letter case, and the search for such folders."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from bridge.errors import FormatError, InvalidTypeError
from bridge.files import StrPath, accessing
from bridge.testdata.strays import RAW, is_like_data_set, is_like_output, is_like_value, is_numbered

MODEL = "model.onnx"
SETTINGS = "data.json"
DATA_SET = "test_data_set"

_VALUE_FILE = re.compile(r"(input|output)_([0-9]+)\.(pb|txt)")
_NEAR_ARCHIVE = re.compile(r"test[ _-]*data[ _-]*(set)?[ _-]*[0-9]+\.npz")
_ARCHIVE = re.compile(r"test_data_(set_)?[0-9]+\.npz")


@dataclass(frozen=True)
class Layout:
    """The entries of a folder that belong to a case. Data sets, folders or .npz, are in numeric order."""

    model: Path | None
    settings: Path | None
    data_sets: list[Path]
    names: list[str]
    """All the visible entries of the folder."""


def as_path(path: StrPath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"expected a folder's path, got {type(path).__name__}")
    return Path(path)


def case_folder(path: StrPath) -> Path:
    """`path`, or the folder of the model that users give in its place."""
    given = as_path(path)
    if given.suffix.lower() != ".onnx" or not os.path.isfile(given):
        return given
    model = read_layout(given.parent).model
    if model is None or not os.path.isfile(model) or not model.samefile(given):
        raise FormatError(f"{given}: is not the model of the case in its folder: move it to one of its own")
    return given.parent


def is_archive(data_set: Path) -> bool:
    return _ARCHIVE.fullmatch(data_set.name.lower()) is not None


def visible_names(folder: Path) -> list[str]:
    """The folder's entries, without hidden ones such as the `._model.onnx` that macOS leaves."""
    with accessing(folder):
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def read_layout(folder: Path) -> Layout:
    names = visible_names(folder)

    def one(wanted: str) -> Path | None:
        found = [name for name in names if name.lower() == wanted]
        if len(found) > 1:
            raise FormatError(f"{folder}: holds both {found[0]!r} and {found[1]!r}: remove one")
        return folder / found[0] if found else None

    data_sets = sorted((name for name in names if _is_data_set(folder, name)), key=_numeric_order)
    for name in names:
        if _NEAR_ARCHIVE.fullmatch(name.lower()) and name not in data_sets:
            raise FormatError(f"{folder}: {name!r} would go unchecked: rename it to test_data_N.npz")
    model = one(MODEL)
    if model is None and (others := [name for name in names if _is_onnx_file(folder / name)]):
        if len(others) > 1 and data_sets:
            raise FormatError(f"{folder}: holds both {others[0]!r} and {others[1]!r}: rename one to {MODEL}")
        model = folder / others[0]
    return Layout(model, one(SETTINGS), [folder / name for name in data_sets], names)


def refuse_strays(folder: Path, layout: Layout) -> None:
    """Raise if a case holds, beside its data sets, what looks like a data set or a value."""
    model = layout.model
    known = {path.name for path in (model, *layout.data_sets) if path}
    for name in (name for name in layout.names if name not in known):
        path = folder / name
        is_folder = os.path.isdir(path)
        is_stray = _is_unread(path, is_numbered, [model] if model else [])
        if is_stray and not is_folder:
            raise FormatError(f"{folder}: {name!r} would go unchecked: move it into a data set, or rename it")
        if is_folder and (is_stray or is_like_data_set(name.lower())) and not _holds_model(path):
            raise FormatError(
                f"{folder}: {name!r} would go unchecked: rename it to {DATA_SET}_N, "
                "or move it out of the case"
            )


def _is_unread(path: Path, is_suspect: Callable[[str], bool], messages: Sequence[Path]) -> bool:
    """Whether `path` has a suspect name or holds an output, other than external data of `messages`."""
    suspects = [path.name] if is_suspect(path.name.lower()) else []
    if os.path.isdir(path) and os.access(path, os.R_OK):
        suspects += [f"{path.name}/{name}" for name in visible_names(path) if is_like_output(name.lower())]
    return not all(any(_points_to(message, suspect) for message in messages) for suspect in suspects)


def _points_to(message: Path, location: str) -> bool:
    """Whatever kind of message a file holds, a tensor's external file is named in it by these same bytes."""
    with accessing(message):
        content = message.read_bytes()
    name = location.encode(errors="replace").decode()  # A file's name need not be UTF-8.
    entries = (onnx.StringStringEntryProto(key="location", value=each) for each in (name, f"./{name}"))
    return any(entry.SerializeToString() in content for entry in entries)


def _holds_model(folder: Path) -> bool:
    return any(_is_onnx_file(folder / name) for name in visible_names(folder))


def _is_onnx_file(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and not os.path.isdir(path)


def _is_data_set(folder: Path, name: str) -> bool:
    if _ARCHIVE.fullmatch(name.lower()):
        return True
    # A dangling link counts, so that it is reported; test_data_set_0.zip does not.
    return name.lower().startswith(DATA_SET) and not os.path.isfile(folder / name)


def _numeric_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name.lower()))]


def value_files(data_set: Path, names: list[str] | None = None) -> tuple[dict[int, Path], dict[int, Path]]:
    """A data set's input files and output files, each by its number and in numeric order.

    `names` are its visible entries, if the caller has listed them.
    """
    found: dict[str, dict[int, Path]] = {"input": {}, "output": {}}
    names = visible_names(data_set) if names is None else names
    messages = {name: data_set / name for name in names if _VALUE_FILE.fullmatch(name.lower())}
    for name in names:
        if match := _VALUE_FILE.fullmatch(name.lower()):
            files, number = found[match[1]], int(match[2])
            if number in files:
                raise FormatError(f"{data_set}: holds both {files[number].name!r} and {name!r}: remove one")
            files[number] = messages[name]
        elif name.lower() != RAW and _is_unread(data_set / name, is_like_value, [*messages.values()]):
            raise FormatError(
                f"{data_set}: {name!r} is neither input_K.pb nor output_K.pb, so it would go unchecked: "
                f"rename or convert it, or move it into {RAW}/"
            )
    return dict(sorted(found["input"].items())), dict(sorted(found["output"].items()))


def find_cases(path: StrPath) -> list[Path]:
    """The case folders at and below `path`, sorted. Given a model, its folder.

    A folder with a model.onnx or a data set counts even if it lacks the other, so that loading it
    reports the fault. Hidden folders are passed over, and one reached through several links counts once.
    """
    root = case_folder(path)
    if root != as_path(path):
        return [root]
    cases = []
    seen = set()
    pending = [root]
    while pending:
        folder = pending.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        names = visible_names(folder)
        others = [name for name in names if name.lower() != MODEL and not _is_data_set(folder, name)]
        misnamed = any(is_like_data_set(name.lower()) for name in names) and _holds_model(folder)
        if misnamed or len(others) < len(names):
            cases.append(folder)
        pending += [folder / name for name in reversed(others) if os.path.isdir(folder / name)]
    return sorted(cases)
