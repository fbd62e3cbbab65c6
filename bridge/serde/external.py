"""Tensor bytes that live in a file beside the message."""

import mmap
import os
import stat
import weakref
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import numpy as np

from bridge.errors import FileAccessError, FormatError, InvalidValueError
from bridge.file_names import folded
from bridge.files import StrPath, accessing
from bridge.ir.packing import Bytes

MIN_EXTERNAL_BYTES = 1024
"""Smaller tensors stay in the model, where shape inference can read them."""


def resolve(folder: Path, location: str, model: Path | None = None) -> Path:
    """The real path of `location`, which must lie inside `folder` on every system, links followed.

    If `model` is a link, the folder of its target will do too: a Hugging Face cache links both into `blobs`.
    """
    written = PureWindowsPath(location)
    if location and "\0" not in location and not written.anchor and ".." not in written.parts:
        path = Path(os.path.realpath(folder / location))
        if Path(os.path.realpath(folder)) in path.parents:
            return path
        if model is not None and Path(os.path.realpath(model)).parent in path.parents:
            return path
    raise FormatError(f"the external data location {location!r} is not a file inside {folder}")


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class DataFile:
    """A file that is mapped while some array views it, and holds no handle otherwise."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with accessing(path):
            status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FormatError(f"the external data {path} is not a regular file")
        self.size = status.st_size
        self._stamp = _stamp(status)
        self._mapping: weakref.ref[mmap.mmap] | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_mapping": None}

    def view(self, offset: int, length: int) -> Bytes:
        if not length:
            return np.empty(0, np.uint8)
        mapping = None if self._mapping is None else self._mapping()
        with accessing(self.path), self.path.open("rb") as file:
            # Offsets into a file that has been rewritten would give other weights without a sign.
            if _stamp(os.fstat(file.fileno())) != self._stamp:
                raise FileAccessError(f"{self.path} has changed since the model was loaded: load it again")
            if mapping is None:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self._mapping = weakref.ref(mapping)
        return np.frombuffer(mapping, np.uint8, length, offset)


class Span:
    """The bytes of one tensor; call it to get them. Without a file it is a reference that cannot be read."""

    __slots__ = ("entries", "file", "length", "offset")

    def __init__(self, entries: dict[str, str], length: int | None) -> None:
        self.entries = entries
        self.file: DataFile | None = None
        self.offset = _number(entries, "offset", 0)
        self.length = _number(entries, "length", length or 0)
        if length is not None and self.length != length:
            raise FormatError(f"the dimensions take {length} bytes, but the external data has {self.length}")

    def __call__(self) -> Bytes:
        if self.file is None:
            raise FileAccessError(
                f"the data is in {self.entries.get('location')!r}, whose folder is not known: "
                "use bridge.load, or pass base_dir to from_proto"
            )
        return self.file.view(self.offset, self.length)


def _number(entries: dict[str, str], key: str, default: int) -> int:
    text = entries.get(key)
    if text is None:
        return default
    if not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise FormatError(f"the external data's {key} must be a whole number, got {text[:40]!r}")
    return int(text)


class Folder:
    """Where a message's external data is looked for; None if that is not known."""

    def __init__(self, path: StrPath | None, model: Path | None = None) -> None:
        self._model = model
        self._path = None if path is None else (path if isinstance(path, Path) else Path(path)).absolute()
        self._files: dict[str, DataFile] = {}

    def span(self, entries: dict[str, str], length: int | None) -> Span:
        span = Span(entries, length)
        if self._path is not None:
            location = entries.get("location", "")
            if location not in self._files:
                self._files[location] = DataFile(resolve(self._path, location, self._model))
            span.file = file = self._files[location]
            if length is None and "length" not in entries:
                span.length = max(file.size - span.offset, 0)
            if span.offset + span.length > file.size:
                raise FormatError(
                    f"the external data ends at byte {span.offset + span.length}, "
                    f"but {location!r} has only {file.size}"
                )
        return span


class DataWriter:
    """Appends tensors to an external data file, each at an aligned offset."""

    def __init__(self, stream: BinaryIO, location: str, path: Path) -> None:
        self._stream = stream
        self._location = location
        self._path = path
        self._end = 0
        self._moved: list[tuple[Span, int]] = []

    def overwrites(self, span: Span | None) -> bool:
        return span is not None and span.file is not None and span.file.path == self._path

    def check_reference(self, span: Span) -> None:
        """A reference whose bytes cannot be read must not come to point into the new file."""
        theirs = os.path.normpath(span.entries.get("location", ""))
        if folded(theirs) == folded(os.path.normpath(self._location)):
            raise InvalidValueError(
                f"saving would replace {self._location!r}, whose tensors were never read: "
                "use bridge.load, or pass base_dir to from_proto"
            )

    def add(self, raw: Bytes, source: Span | None) -> dict[str, str]:
        """Write `raw`, and give the entries of its external_data."""
        # Windows maps files in steps of 64 KiB; a small tensor needs only the alignment of a vector load.
        padding = -self._end % (2**16 if raw.size >= 2**20 else 64)
        offset = self._end + padding
        self._stream.write(bytes(padding))
        self._stream.write(raw.data)
        self._end = offset + raw.size
        if source is not None and self.overwrites(source):
            self._moved.append((source, offset))
        return {"location": self._location, "offset": str(offset), "length": str(raw.size)}

    def repoint(self) -> None:
        """Once the file is in place, lead the tensors that were read from the old one to the new."""
        file = DataFile(self._path)
        for span, offset in self._moved:
            span.file, span.offset = file, offset
