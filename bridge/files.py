"""File access that names the file when it fails, and writes whole files or none."""

import errno
import os
import shutil
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bridge.errors import BridgeError, FileAccessError, MissingFileError

StrPath = str | os.PathLike[str]

# Nothing can send SIGTERM on Windows, where a program is asked to end with Ctrl-Break.
if sys.platform == "win32":
    _ENDING = signal.SIGBREAK
else:
    _ENDING = signal.SIGTERM
_IN_USE = (5, 32)
"""Windows' ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION. An open or mapped file can give either."""
_MAX_FOLDER_PATH = 248


@contextmanager
def accessing(path: StrPath) -> Iterator[None]:
    """Turn an OSError inside the block into our own error, which names `path`."""
    try:
        yield
    except BridgeError:
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileAccessError
        raise kind(f"{os.fspath(path)}: {_reason(error)}{_windows_hint(error)}") from error


def _reason(error: OSError) -> str:
    """Windows has other words for a missing file, and calls opening a folder a lack of permission."""
    if sys.platform == "win32" and not _is_in_use(error):
        if error.errno == errno.EACCES and error.filename and os.path.isdir(error.filename):
            return f"{error.strerror}, or it is a folder where a file is needed"
        if error.errno == errno.ENOENT:
            return os.strerror(errno.ENOENT)
    return str(error.strerror or error)


def _is_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE


def _windows_hint(error: OSError) -> str:
    if _is_in_use(error):
        return ". Windows cannot replace or move a file that a program or an array is using"
    paths = (name for name in (error.filename, error.filename2) if isinstance(name, str | os.PathLike))
    if sys.platform == "win32" and any(len(os.path.abspath(path)) >= _MAX_FOLDER_PATH for path in paths):
        return ". The path may be too long: use a shorter one, or turn on Windows' setting LongPathsEnabled"
    return ""


def spare_name(folder: Path) -> Path:
    """A hidden name in `folder` that nothing has yet."""
    return folder / f".{os.urandom(6).hex()}.tmp"


def patiently(move: Callable[[Path], object], destination: Path) -> None:
    """Call a path's `rename` or `replace`. On Windows, a virus scanner may hold a new file for a moment."""
    for seconds in (0.01, 0.05, 0.2, 0.75):
        try:
            move(destination)
            return
        except OSError as error:
            if not _is_in_use(error):
                raise
        time.sleep(seconds)
    move(destination)


def _is_protected(file: Path) -> bool:
    """Windows neither replaces nor deletes a read-only file. Other systems ask only the folder."""
    return sys.platform == "win32" and file.is_file() and not os.access(file, os.W_OK)


def refuse_read_only(file: Path) -> None:
    if _is_protected(file):
        raise FileAccessError(f"{file}: is read-only, so Windows cannot replace it")


def discard(file: Path) -> None:
    """Remove a scratch file of ours if it can be removed. A failure would only hide the caller's own."""
    with suppress(OSError):
        if _is_protected(file):
            file.chmod(stat.S_IWRITE)
        file.unlink()


@contextmanager
def tidy_on_sigterm() -> Iterator[None]:
    """Let the block's clean-up run before SIGTERM ends the process. A program's own handler is left alone.

    Use it only around writing. A handler in Python cannot run while native code hangs.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(_ENDING) != signal.SIG_DFL:
        yield
        return
    terminated = False

    def unwind(number: int, frame: object) -> None:
        nonlocal terminated
        if not terminated:
            terminated = True
            raise SystemExit(128 + number)

    try:
        signal.signal(_ENDING, unwind)
        yield
    finally:
        signal.signal(_ENDING, signal.SIG_DFL)
        if terminated and sys.platform != "win32":  # Windows would exit with 3, our code for a broken set-up.
            signal.raise_signal(_ENDING)


def check_writable(path: StrPath) -> None:
    """Raise before the work if no file could be made at `path` after it."""
    with accessing(path):
        if Path(path).is_file() or not Path(path).exists():
            target = Path(os.path.realpath(path))
            # Not tempfile, which on Windows tries other names without end where access is denied.
            probe = spare_name(next(filter(Path.exists, target.parents), Path(target.anchor)))
            with tidy_on_sigterm():
                try:
                    probe.touch(exist_ok=False)
                    discard(probe)
                finally:  # A signal may come just before the removal.
                    discard(probe)


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a new file, which takes the place of `path` only if the block ends well."""
    target = Path(os.path.realpath(path))
    draft = spare_name(target.parent)
    with accessing(path), tidy_on_sigterm():
        if Path(path).exists() and not Path(path).is_file():
            # A device or pipe such as /dev/stdout must be written to, never replaced.
            with open(path, "wb") as stream:
                yield stream
            return
        refuse_read_only(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            patiently(draft.replace, target)
        finally:
            discard(draft)
