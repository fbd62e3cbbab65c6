"""Changing several entries of a folder so that, wherever the process is killed, all changed or none did."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bridge.files import discard, patiently, spare_name

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def _exchange(one: Path, other: Path) -> None:
    """Swap two names in one step."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None or rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE):
        code = ctypes.get_errno() if rename else errno.ENOSYS
        raise OSError(code, os.strerror(code))


@contextmanager
def set_aside(folder: Path) -> Iterator[Path]:
    """Give a path at which to rename the folder's entries, while a copy made of hard links stands in for it.

    The folder itself returns afterwards, since it may be someone's working directory. Where names cannot
    be swapped (outside Linux, at a mount point, in a read-only parent), the path is the folder's own.
    """
    home = Path(os.path.realpath(folder))
    spare = spare_name(home.parent)
    identity = home.stat()

    def is_aside() -> bool:
        return spare.exists() and os.path.samestat(spare.stat(), identity)

    try:
        if sys.platform == "linux" and not os.path.ismount(home):
            with suppress(OSError):
                shutil.copytree(home, spare, symlinks=True, copy_function=os.link)
                _exchange(home, spare)
        yield spare if is_aside() else home
    finally:
        if is_aside():
            _exchange(home, spare)
        shutil.rmtree(spare, ignore_errors=True)


def move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each source to its destination. If one fails, or on Ctrl-C, all are renamed back."""
    done = []
    try:
        for source, destination in moves:
            done.append((source, destination))  # First, since Ctrl-C may come right after the move.
            patiently(source.rename, destination)
    except BaseException:
        for source, destination in reversed(done):
            if not os.path.lexists(source):
                patiently(destination.rename, source)
        raise


def discard_folder(folder: Path) -> None:
    """Remove as much of a scratch folder as can be removed, with the read-only files that Windows keeps."""
    shutil.rmtree(folder, ignore_errors=True)
    if sys.platform == "win32":
        for parent, _, names in os.walk(folder):
            for name in names:
                discard(Path(parent, name))
        shutil.rmtree(folder, ignore_errors=True)
