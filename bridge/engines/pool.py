"""Keeps the engines' worker processes alive between calls, since starting one takes about a second."""

import os
import pickle
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from bridge.engines.sessions import MANAGED, Versions, engine_named
from bridge.errors import InvalidValueError
from bridge.files import StrPath
from bridge.worker import Lost, Worker

T = TypeVar("T")

DEFAULT_TIMEOUT = 600
MAX_TIMEOUT = 7 * 24 * 3600


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.idle: defaultdict[tuple[str, StrPath | None, str], list[Worker[Versions]]] = defaultdict(list)
        self.busy: set[Worker[Versions]] = set()
        self.holders = 0


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))  # The processes are the parent's.


def engine_worker(name: str, ort_dir: StrPath | None) -> Worker[Versions]:
    """A process for one engine, which starts at its first call."""
    return Worker(
        f"the {name} engine", partial(engine_named("dotnet" if name == MANAGED else name).start, ort_dir)
    )


def without_pandas(pickled: bytes, engine: str) -> Any:
    """Unpickle a function in a worker, and call it with `engine`. Meanwhile pandas cannot be imported.

    pyarrow imports pandas if it can, which would add half a second and 50 MB to each worker.
    """
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        return pickle.loads(pickled)(engine)
    finally:
        sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("this call does not load pandas", name=name)


@contextmanager
def engines_kept() -> Iterator[None]:
    """Keep the workers until the outermost of these blocks ends. Outside any, they last as long as we do."""
    with _pool.lock:
        _pool.holders += 1
    try:
        yield
    finally:
        with _pool.lock:
            _pool.holders -= 1
            while _pool.busy and not _pool.holders:
                _pool.busy.pop().interrupt()
            while _pool.idle and not _pool.holders:
                for worker in _pool.idle.popitem()[1]:
                    worker.close()


@contextmanager
def borrowed(engine: str, ort_dir: StrPath | None) -> Iterator[Worker[Versions]]:
    kind = engine, ort_dir, os.getcwd()  # A worker resolves relative paths from where it was started.
    with _pool.lock:
        idle = _pool.idle[kind]
        worker = idle.pop() if idle else engine_worker(engine, ort_dir)
        _pool.busy.add(worker)
    try:
        yield worker
    finally:
        with _pool.lock:
            if worker in _pool.busy:
                _pool.busy.remove(worker)
                _pool.idle[kind].append(worker)
            else:
                worker.close()


def call(
    engine: str, ort_dir: StrPath | None, function: Callable[[], T], timeout: float
) -> tuple[T | Lost, Versions]:
    """Call `function` in a worker of the engine, and return its result with the engine's versions."""
    with borrowed(engine, ort_dir) as worker:
        return worker.call_each([function], timeout)[0], worker.setup_result or {}


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= MAX_TIMEOUT:
        raise InvalidValueError(f"the timeout must be above 0 and at most {MAX_TIMEOUT} s, got {timeout:g}")
