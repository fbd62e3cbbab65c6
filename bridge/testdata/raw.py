"""A data set's raw files: the pictures, texts and other files that its inputs were made from."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path, PureWindowsPath

from bridge.errors import FileAccessError, FormatError, InvalidTypeError, InvalidValueError
from bridge.file_names import clash, windows_fault
from bridge.files import accessing
from bridge.testdata.layout import visible_names
from bridge.testdata.strays import RAW

GivenRaw = Mapping[str, bytes | os.PathLike[str]]
"""For each name in raw/, the file's content, or the path of a file to read it from."""

_MAX_DEPTH = 16
_MAX_BYTES = 2**31 - 64  # What one array holds in .NET.


class StoredRaw(Mapping[str, bytes]):
    """The raw files of a data set on disk. They are read on first use, so running a case never reads them."""

    def __init__(self, data_set: Path) -> None:
        self._data_set = data_set.absolute()

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return {name: _read(path) for name, path in raw_paths(self._data_set).items()}

    def __getitem__(self, name: str) -> bytes:
        return self._files[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"<the raw files of {self._data_set}>"


def stored_raw(data_set: Path) -> Mapping[str, bytes]:
    """The raw files of a data set, which may be a folder or an archive."""
    names = visible_names(data_set) if data_set.is_dir() else []
    has_raw = any(name.lower() == RAW and is_raw(data_set / name) for name in names)
    return StoredRaw(data_set) if has_raw else {}


def is_raw(path: Path) -> bool:
    return path.name.lower() == RAW and path.is_dir()


def raw_paths(data_set: Path) -> dict[str, Path]:
    """The files in a data set's raw/, by their names there."""
    folders = [data_set / name for name in visible_names(data_set) if is_raw(data_set / name)]
    if len(folders) > 1:
        raise FormatError(f"{data_set}: holds both {folders[0].name!r} and {folders[1].name!r}: remove one")
    return files_in(folders[0]) if folders else {}


def files_in(folder: Path, depth: int = 0) -> dict[str, Path]:
    """The visible files at and below `folder`, by their relative paths with forward slashes."""
    if depth > _MAX_DEPTH:
        raise FormatError(f"{folder}: folders are nested more than {_MAX_DEPTH} deep")
    files: dict[str, Path] = {}
    for name in visible_names(folder):
        if os.path.isdir(folder / name):
            files |= {f"{name}/{inner}": path for inner, path in files_in(folder / name, depth + 1).items()}
        else:
            files[name] = folder / name
    return dict(sorted(files.items()))


def bind_raw(given: GivenRaw) -> dict[str, bytes]:
    """The content of each file, under a name that both loaders read back on every system."""
    if not isinstance(given, Mapping):
        raise InvalidTypeError(f"raw files are a dict from name to bytes or Path, got {type(given).__name__}")
    files = {}
    for name, content in given.items():
        if not isinstance(name, str) or not _is_portable(name):
            raise InvalidValueError(
                f"{name!r} cannot name a raw file: use a relative path with forward slashes, "
                f"at most {_MAX_DEPTH} folders deep, in which no part starts with a dot"
            )
        if fault := next(filter(None, map(windows_fault, name.split("/"))), None):
            raise InvalidValueError(f"{name!r} cannot name a raw file, since {fault}: rename it")
        if not isinstance(content, bytes | bytearray | memoryview | os.PathLike):
            raise InvalidTypeError(
                f"raw file {name!r}: expected bytes or a Path, got {type(content).__name__}: "
                "give text as text.encode(), and a file as Path(name)"
            )
        files[name] = _read(Path(content)) if isinstance(content, os.PathLike) else bytes(content)
    if fault := clash(files):
        raise InvalidValueError(f"among the raw files, {fault}: rename one")
    return files


def _is_portable(name: str) -> bool:
    parts = name.split("/")
    is_relative = not PureWindowsPath(name).drive and "\\" not in name and "\0" not in name
    return is_relative and len(parts) <= _MAX_DEPTH + 1 and all(part[:1] not in ("", ".") for part in parts)


def _read(path: Path) -> bytes:
    with accessing(path):
        if path.stat().st_size > _MAX_BYTES:
            raise FormatError(f"{path}: a raw file must be under 2 GiB")
        if not path.is_file():
            raise FileAccessError(f"{path}: is not a regular file")
        return path.read_bytes()
