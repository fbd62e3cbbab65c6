"""Keeps the program's warning filters as they were, although a model is scored on several threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_restore = ExitStack()
_holders = 0


@contextmanager
def filters_kept() -> Iterator[None]:
    """Restore the filters when the last of these blocks ends, on whichever thread.

    Models use `warnings.catch_warnings`. Where two threads overlap in it, one's filter stays for ever.
    """
    global _holders
    with _lock:
        if not _holders:
            _restore.enter_context(warnings.catch_warnings())
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _restore.close()
