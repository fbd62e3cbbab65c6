"""Checks a stream of rows in chunks, several at a time."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import Any

import pyarrow as pa

from bridge.engines.executors import in_order
from bridge.tables.columns import Column
from bridge.validation.comparison import Comparison, Outcome
from bridge.validation.options import Options
from bridge.validation.results import Findings
from bridge.validation.single_rows import RowSampler

CHUNK_ITEMS = 1 << 21
_LOCAL_CHUNKS, _SPREAD_CHUNKS = 2, 32
_CHUNK_ROWS = 1 << 15  # One call to a worker, with one time limit, may have to run each of them alone.
_VARYING_ITEMS = 64


def in_chunks(batches: Iterable[Any], columns: Sequence[Column], batch_size: int) -> Iterator[Any]:
    """Regroup rows into chunks of one size: a whole number of batches, and bounded in memory."""
    size = min(_CHUNK_ROWS, CHUNK_ITEMS // sum(column.size or _VARYING_ITEMS for column in columns))
    size = max(2, batch_size, size - size % batch_size)
    waiting: list[Any] = []
    for batch in batches:
        waiting.append(batch)
        if sum(part.num_rows for part in waiting) >= size:
            table = pa.Table.from_batches(waiting)
            whole = table.num_rows - table.num_rows % size
            yield from (pa.concat_batches(table[at : at + size].to_batches()) for at in range(0, whole, size))
            waiting = table[whole:].to_batches()
    if any(part.num_rows for part in waiting):
        yield pa.concat_batches(waiting)


class _Turns:
    """Lets one chunk at a time use the engines. After Ctrl-C, one that waited must not start them again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.over = False

    def __enter__(self) -> None:
        self._lock.acquire()
        if self.over:
            self._lock.release()
            raise CancelledError

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def outcomes(
    comparison: Comparison, chunks: Iterable[Any], options: Options
) -> Iterator[tuple[Any, Outcome]]:
    """Yield each chunk with what it showed. With no export to compare, the rows are only counted."""
    if not comparison.content:
        yield from ((chunk, Outcome(Findings(chunk.num_rows), chunk[:0], {})) for chunk in chunks)
        return
    sampler = RowSampler(comparison.source.signature.inputs.columns, comparison.made_up)
    every_row = options.all_rows or options.batch_size == 1
    # Here, the Source scores the next chunk while one process for each engine checks the last.
    turns, started = _Turns(), deque[Any]()
    run = partial(comparison.run, turn=None if options.executor else turns)

    def call(chunk: Any) -> Callable[[], Outcome]:
        started.append(chunk)
        return partial(run, chunk, None if every_row else sampler.choose(chunk))

    executor = options.executor or ThreadPoolExecutor(_LOCAL_CHUNKS)
    try:
        for outcome in in_order(
            executor, map(call, chunks), _SPREAD_CHUNKS if options.executor else _LOCAL_CHUNKS
        ):
            yield started.popleft(), outcome
    finally:
        turns.over = True
        if not options.executor:
            executor.shutdown(wait=False)  # After Ctrl-C, its threads end only when the engines are stopped.
