"""Follows every way through the user's `if`s, and joins their results by the conditions that lead to each."""

import dis
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing import elementwise
from bridge.frameworks.tracing.fingerprints import Fingerprints
from bridge.frameworks.tracing.objects import Cell, Row, Traced, cells_of
from bridge.frameworks.tracing.trace import ANY_ROW, MARK, OTHER_ROWS, ROWS, STEP, Trace, Untraceable, caller

_MOST_CONDITIONS, _MOST_WAYS = 200, 2000
_TOO_MANY = (
    "It has too many branches, or loops for as long as a value says. Write it with `np.select` or `map`"
)
RAISES = object()
"""The result of a way on which the code raises. The file may give any answer for those rows."""


class RowRefusedError(Exception):
    """A rule raises this on a way on which the real call would raise."""


def row_refused(kind: type[Exception]) -> Exception:
    """A RowRefusedError that the user's `except` clauses take for the real exception."""
    error: Exception = type(kind.__name__, (RowRefusedError, kind), {})()
    return error


class Path:
    """One run of the code. Beyond the `given` answers, each new condition is taken to hold."""

    def __init__(self, trace: Trace, given: Sequence[bool], outer: "Path | None") -> None:
        self._trace, self._given = trace, given
        self.conditions: list[int] = []
        self.answers: dict[int, bool] = dict(outer.answers) if outer else {}
        self.has_missing = False
        self.of_batches: dict[int, tuple[bool, Untraceable]] = {}
        """For a condition that asks whether any row has a flag, or all have it: which, and its refusal."""
        self._asked: dict[int, tuple[set[int], Untraceable]] = {}

    def of_some_rows(self) -> dict[int, Untraceable]:
        """The conditions that only some rows were asked, as in `if X.a.iloc[0]`, and their refusals."""
        return {number: refusal for number, (rows, refusal) in self._asked.items() if len(rows) < ROWS}

    def decide(self, condition: Cell) -> bool:
        if condition.row != ANY_ROW:
            if condition.number not in self._asked:
                self._asked[condition.number] = set(), self._trace.worded(OTHER_ROWS)
            self._asked[condition.number][0].add(condition.row)
        if condition.number not in self.answers:
            at = len(self.conditions)
            if at > _MOST_CONDITIONS:
                self._trace.refuse(_TOO_MANY)
            self.answers[condition.number] = at >= len(self._given) or self._given[at]
            self.conditions.append(condition.number)
        return self.answers[condition.number]

    def enter(self, cell: Cell) -> Any:
        """A text that may be missing forks at once, since `is None` cannot be traced."""
        if cell.term.gap is not None and pd_isna(cell):
            self.has_missing = True
            return cell.term.column.missing
        if cell.term.is_time and "NaT" in self._trace.identities and pd_isna(cell):
            return pd.NaT
        if cell.imitated is bool and any(isinstance(one, bool) for one in self._trace.identities):
            self._trace.refuse("It tests a flag with `is True` or `is False`. Write `if flag` or use `==`")
        return cell

    def hash_of(self, cell: Cell) -> int:
        """A dict or set that the function itself has made is asked for a cell. Each key is a way."""
        frame = caller(2)
        if MARK not in frame.f_globals:
            cell.needs_values()
        own = [part for part in frame.f_locals.values() if isinstance(part, dict | set | frozenset)]
        for key in dict.fromkeys(_keys([*frame.f_code.co_consts, *own], cell.term.is_text)):
            if cell == key:
                return hash(key)
        self.has_missing = True
        return id(cell)


def pd_isna(cell: Cell) -> bool:
    return bool(cell.__array_function__(pd.isna, (), (cell,), {}))


def _keys(things: Any, is_text: bool) -> Iterator[Any]:
    for thing in things:
        if isinstance(thing, tuple | dict | set | frozenset):
            yield from _keys(thing, is_text)
        elif isinstance(thing, str if is_text else int | float | np.number):
            yield thing


def explore(trace: Trace, run: Callable[[], Any]) -> Any:
    """The joined result of all ways through `run`."""
    outer, ways = trace.path, iter(range(_MOST_WAYS))
    of_some_rows: dict[int, Untraceable] = {}

    def follow(given: list[bool]) -> Any:
        if next(ways, None) is None:
            trace.refuse(_TOO_MANY)
        trace.path = path = Path(trace, given, outer)
        try:
            result = run()
            of_some_rows.update(path.of_some_rows())
        except Exception as error:
            if not path.conditions or not _is_the_users(error, path):
                raise
            result = RAISES
        taken = [path.answers[number] for number in path.conditions]
        for at in reversed(range(len(given), len(taken))):
            condition, other = path.conditions[at], follow([*taken[:at], False])
            if condition in path.of_batches:
                result = _for_each_row(trace, condition, result, other, *path.of_batches[condition])
            elif condition in of_some_rows and result is not RAISES and other is not RAISES:
                trace.refusal = trace.refusal or of_some_rows[condition]
                raise trace.refusal
            else:
                result = _joined(trace, condition, result, other)
        return result

    try:
        if (result := follow([])) is RAISES:
            trace.refuse("It raises an exception for every row")
        return result
    finally:
        trace.path = outer


def _is_the_users(error: Exception, path: Path) -> bool:
    """Whether the real code raises too. Any other exception only shows that the trace has lost its way."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    assert last is not None
    is_raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_about_missing = isinstance(error, KeyError) or any(
        name in str(error) for name in ("float", "NoneType")
    )
    is_own = is_raised and MARK in last.tb_frame.f_globals
    return isinstance(error, RowRefusedError) or is_own or (path.has_missing and is_about_missing)


def _for_each_row(
    trace: Trace, condition: int, first: Any, second: Any, is_any: bool, refusal: Untraceable
) -> Any:
    """The result of `if flags.any():` or `if flags.all():`, where other rows cannot change a row's answer.

    That is so if the way that other rows can force raises, or gives this row what the other way does.
    """
    forced, usual = (first, second) if is_any else (second, first)
    if forced is RAISES:
        return usual
    if isinstance(forced, Traced) and isinstance(usual, Traced):
        known = {Fingerprints(trace).of_term(trace.terms[condition]): not is_any}
        if Fingerprints(trace, known).of_all(forced) == Fingerprints(trace, known).of_all(usual):
            return forced
    trace.refusal = trace.refusal or refusal
    raise trace.refusal


def _joined(trace: Trace, condition: int, first: Any, second: Any) -> Any:
    if first is second or second is RAISES or first is RAISES:
        return second if first is RAISES else first
    if isinstance(first, dict) and isinstance(second, dict) and [*first] == [*second]:
        return {key: _joined(trace, condition, first[key], second[key]) for key in first}
    if isinstance(first, list | tuple) and isinstance(second, list | tuple) and len(first) == len(second):
        return type(first)(_joined(trace, condition, *pair) for pair in zip(first, second, strict=True))
    rows = {part.row for part in (first, second) if isinstance(part, Cell)} - {ANY_ROW}
    if (key := ("joined", condition, *map(_key, (first, second)))) in trace.remembered and len(rows) < 2:
        return Cell(trace, trace.remembered[key] * STEP + min(rows, default=ANY_ROW))
    parts = [cells_of(trace, part) for part in (first, second)]
    if np.shape(parts[0]) != np.shape(parts[1]):
        trace.refuse("Its branches give results of different shapes. Return the same fields from each")
    one, other = (Traced(trace, np.asarray(part)) for part in parts)
    flags = Traced(trace, np.array(condition * STEP + ANY_ROW))
    cells = elementwise.each(trace, elementwise.choose, flags, one, other).cells
    if not np.ndim(cells):
        trace.remembered[key] = int(cells) // STEP
        return Cell(trace, cells)
    labelled = Traced(trace, parts[0]).with_cells(cells)
    is_row = isinstance(first, Row) or len(cells) != ROWS
    return Row(trace, labelled.cells) if is_row else labelled


def _key(result: Any) -> Any:
    if isinstance(result, Cell):
        return result.number
    return repr(result) if result is None or np.isscalar(result) else object()
