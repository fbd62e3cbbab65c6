"""Progress on a terminal or in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress(total: int, noun: str) -> Iterator[Callable[[], None]]:
    """Show progress on stderr: a bar on a terminal, else a line now and then.

    Yields the function, for any thread, that counts one step.
    """
    if not sys.stderr.isatty():
        yield _Lines(total, noun).advance
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), noun, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(noun, total=total)
        yield lambda: bar.advance(task)


class _Lines:
    def __init__(self, total: int, noun: str) -> None:
        self._total = total
        self._noun = noun
        self._done = 0
        self._lock = threading.Lock()
        self._show()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            if self._done == self._total or time.monotonic() >= self._due:
                self._show()

    def _show(self) -> None:
        print(f"{self._done}/{self._total} {self._noun}", file=sys.stderr, flush=True)
        self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
