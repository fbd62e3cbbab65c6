"""Packs a case's files, for an executor's worker that may not see our disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.conformance.cases import CaseFolder
from bridge.file_names import clash

MAX_BYTES = 2**26


@dataclass(frozen=True)
class Parcel:
    case: CaseFolder
    entries: dict[str, bytes | None] | None
    """The content of each file, and None for a folder. None if the worker must read the case's own path."""

    @classmethod
    def of(cls, case: CaseFolder) -> "Parcel":
        """Pack a case, unless it is large, or has links, unreadable files or names that a copy would hide."""
        entries: dict[str, bytes | None] = {}
        size = 0
        try:
            for path in case.path.rglob("*"):
                size += path.lstat().st_size
                if size > MAX_BYTES or path.is_symlink() or not (path.is_file() or path.is_dir()):
                    return cls(case, None)
                entries[path.relative_to(case.path).as_posix()] = None if path.is_dir() else path.read_bytes()
        except OSError:
            return cls(case, None)
        return cls(case, None if clash(entries) else entries)

    @contextmanager
    def opened(self) -> Iterator[Path]:
        if self.entries is None:
            yield self.case.path
            return
        with TemporaryDirectory(prefix="onnx-bridge-", ignore_cleanup_errors=True) as scratch:
            folder = Path(os.path.realpath(scratch), self.case.path.name)
            folder.mkdir()
            for name, content in sorted(self.entries.items()):
                if content is None:
                    (folder / name).mkdir()
                else:
                    (folder / name).write_bytes(content)
            yield folder
