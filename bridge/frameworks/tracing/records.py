"""Rows as dicts: `to_dict("records")`, and the estimators that are called on dicts or on a single row."""

from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.records import on_frames
from bridge.frameworks.tracing import estimators
from bridge.frameworks.tracing.objects import FRAMES, Cell, Traced, cells_of, member, wrap
from bridge.frameworks.tracing.trace import ANY_ROW, OTHER_ROWS, ROWS, STEP, Trace


class _Record(dict[Any, Any]):
    """One row. Reading a text that may be missing forks the trace, so that waits until the code does it."""

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return wrap(item.trace, cells_of(item.trace, item)) if isinstance(item, Cell) else item

    def __iter__(self) -> Iterator[Any]:
        """With this method, `dict(record)` and `{**record}` read each item as the code itself would."""
        return super().__iter__()

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: Any, *default: Any) -> Any:
        item = self.get(key, *default)
        super().pop(key, *default)
        return item

    def copy(self) -> "_Record":
        return _Record(dict.items(self))

    items, values = MutableMapping.items, MutableMapping.values  # type: ignore[assignment]


@member("to_dict", FRAMES)
def to_dict(self: Traced, orient: str = "dict") -> Any:
    if orient != "records":
        self.trace.refuse('Only `to_dict("records")` keeps each row to itself. Use that', "to_dict")
    rows = self.cells.to_dict("records")
    return [_Record({key: Cell(self.trace, cell) for key, cell in row.items()}) for row in rows]


def are_records(thing: Any) -> bool:
    return isinstance(thing, list) and bool(thing) and all(isinstance(row, dict) for row in thing)


def as_frame(trace: Trace, rows: Sequence[dict[Any, Any]]) -> Traced:
    if any([*row] != [*rows[0]] for row in rows):
        trace.refuse(OTHER_ROWS)
    cells = [[cells_of(trace, item) for item in dict.values(row)] for row in rows]
    if any(np.ndim(cell) for row in cells for cell in row):
        trace.refuse("A dict holds several values under one key. Give each key one number or one text")
    return Traced(trace, pd.DataFrame(cells, columns=[*rows[0]]))


def call(trace: Trace, method: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call an estimator. A call on one row is converted once, for all rows."""
    if len(args) != 1 or kwargs:
        return estimators.call(trace, method, args, kwargs)
    given, owner = [*args] if isinstance(args[0], dict) else args[0], method.__self__
    if are_records(given):
        given = as_frame(trace, given)
        method = getattr(on_frames(owner, [*given.cells]), method.__name__)
    if not isinstance(given, Traced) or given.cells.ndim != 2 or len(given.cells) != 1:
        return estimators.call(trace, method, [given], {})
    numbers, rows = np.divmod(np.asarray(given.cells)[0], STEP)
    if len(own := {*rows.tolist()} - {ANY_ROW}) != 1:
        trace.refuse(OTHER_ROWS)
    labels = getattr(given.cells, "columns", None)
    key = (
        "one row",
        id(owner),
        method.__name__,
        numbers.tobytes(),
        repr(labels if labels is None else [*labels]),
    )
    if key not in trace.remembered:
        cells = numbers * STEP + np.arange(ROWS)[:, None]
        whole = Traced(
            trace, cells if labels is None else pd.DataFrame(cells, columns=labels), given.is_sparse
        )
        trace.remembered[key] = owner, estimators.call(trace, method, [whole], {})
    made, row = trace.remembered[key][1], own.pop()
    return Traced(trace, made.cells[row : row + 1].copy(), made.is_sparse)
