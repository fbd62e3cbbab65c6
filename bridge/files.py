"""File access that names the file when it fails, and writes whole files or none."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bridge.errors import BridgeError, FileAccessError, MissingFileError

StrPath = str | os.PathLike[str]


@contextmanager
def accessing(path: StrPath) -> Iterator[None]:
    """Turn an OSError inside the block into our own error, which names `path`."""
    try:
        yield
    except BridgeError:
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileAccessError
        raise kind(f"{os.fspath(path)}: {error.strerror or error}") from error


@contextmanager
def tidy_on_sigterm() -> Iterator[None]:
    """Let the block's clean-up run before SIGTERM ends the process. A program's own handler is left alone.

    Use it only around writing. A handler in Python cannot run while native code hangs.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    terminated = False

    def unwind(number: int, frame: object) -> None:
        nonlocal terminated
        if not terminated:
            terminated = True
            raise SystemExit(128 + number)

    try:
        signal.signal(signal.SIGTERM, unwind)
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if terminated:
            signal.raise_signal(signal.SIGTERM)


def check_writable(path: StrPath) -> None:
    """Raise before the work if no file could be made at `path` after it."""
    with accessing(path):
        if Path(path).is_file() or not Path(path).exists():
            target = Path(os.path.realpath(path))
            tempfile.TemporaryFile(dir=next(filter(Path.exists, target.parents), target.anchor)).close()


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a new file, which takes the place of `path` only if the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.urandom(6).hex()}.tmp")
    with accessing(path), tidy_on_sigterm():
        if Path(path).exists() and not Path(path).is_file():
            # A device or pipe such as /dev/stdout must be written to, never replaced.
            with open(path, "wb") as stream:
                yield stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
