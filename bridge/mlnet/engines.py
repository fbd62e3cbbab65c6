"""The processes in which exports run. ML.NET writes graphs that no runtime has vetted, and one may crash."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bridge.conformance.runner import engine_worker
from bridge.conformance.worker import Lost, Worker
from bridge.files import StrPath

T = TypeVar("T")

ENGINES = ("dotnet", "python")
_TIMEOUT = 600

_lock = threading.Lock()
_workers: dict[tuple[str, StrPath | None], tuple[Worker[dict[str, str]], threading.Lock]] = {}
_holders = 0


@contextmanager
def engines_kept() -> Iterator[None]:
    """The processes start when needed, and end with the outermost of these blocks, or else with this
    process.
    """
    global _holders
    with _lock:
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _workers and not _holders:
                worker, busy = _workers.popitem()[1]
                worker.interrupt()
                with busy:
                    worker.close()


def call(engine: str, ort_dir: StrPath | None, function: Callable[[], T]) -> tuple[T | Lost, dict[str, str]]:
    """What the function returns in the engine's process, and the engine's versions."""
    with _lock:
        worker, busy = _workers.setdefault(
            (engine, ort_dir), (engine_worker(engine, ort_dir), threading.Lock())
        )
    with busy:
        return worker.call_each([function], _TIMEOUT)[0], worker.setup_result or {}
