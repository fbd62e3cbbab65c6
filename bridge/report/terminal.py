"""Progress and results, on a terminal or in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple

from rich.console import Console
from rich.text import Text

from bridge.text import printable

STYLES = {"good": "bold green", "warn": "bold yellow", "bad": "bold red"}
_MAX_LINE = 600
_SECONDS_BETWEEN_LINES = 5


Line = str | Text
"""A plain string is escaped and shortened when it is printed. Styled text must be safe already."""


class Headline(NamedTuple):
    """The verdict in one line, which ends the terminal output and opens the HTML page."""

    tone: Literal["good", "warn", "bad"]
    text: str


def counted(number: int, noun: str, spec: str = "") -> str:
    return f"{number:{spec}} {noun}{'' if number == 1 else 's'}"


def listed_versions(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def shortened(text: str, limit: int = _MAX_LINE) -> str:
    """Escape a user's text, and cut it to one line of at most `limit` characters."""
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def print_lines(lines: Iterable[Line], headline: Headline) -> None:
    console = Console(soft_wrap=True, highlight=False)
    for line in lines:
        console.print(Text(shortened(line)) if isinstance(line, str) else line)
    console.print(Text(shortened(headline.text), STYLES[headline.tone]))


@contextmanager
def progress(total: int | None, noun: str) -> Iterator[Callable[[int], None]]:
    """Show progress on stderr: a bar on a terminal, else a line now and then.

    Yields a thread-safe function that adds finished steps. With no total, a short run logs nothing.
    """
    if not sys.stderr.isatty():
        yield _Lines(total, noun).advance
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), noun, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(noun, total=total)
        yield lambda steps: bar.advance(task, steps)


class _Lines:
    def __init__(self, total: int | None, noun: str) -> None:
        self._total = total
        self._noun = noun
        self._done = 0
        self._lock = threading.Lock()
        self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
        if total is not None:
            self._show()

    def advance(self, steps: int) -> None:
        with self._lock:
            self._done += steps
            if self._done == self._total or time.monotonic() >= self._due:
                self._show()

    def _show(self) -> None:
        of_total = "" if self._total is None else f"/{self._total}"
        print(f"{self._done}{of_total} {self._noun}", file=sys.stderr, flush=True)
        self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
