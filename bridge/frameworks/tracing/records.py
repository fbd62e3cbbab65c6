"""Rows as dicts: `to_dict("records")`, and the estimators that are called on them."""

from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bridge.frameworks.records import on_frames
from bridge.frameworks.tracing import estimators
from bridge.frameworks.tracing.elementwise import MIXED
from bridge.frameworks.tracing.objects import FRAMES, Cell, Traced, cells_of, member, wrap
from bridge.frameworks.tracing.trace import OTHER_ROWS, Term, Trace, Untraceable


class _Record(dict[Any, Any]):
    """One row. Reading a text that may be missing forks the trace, so that waits until the code does it."""

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        if isinstance(item, Cell) and _is_mixed(item.term):
            item.trace.refuse(MIXED)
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


class Mixed(Traced):
    """A frame whose missing texts were filled with a number. It can only go to a DictVectorizer as dicts."""

    def __init__(self, frame: Traced, fill: float) -> None:
        super().__init__(trace := frame.trace, frame.cells)
        earlier = trace.refusal
        with suppress(Untraceable):  # The refusal names this place, but waits for another use of the frame.
            trace.refuse(MIXED)
        refusal, trace.refusal = trace.refusal, earlier
        columns = (Traced(trace, column) for _, column in frame.cells.items())
        terms = [_with_fill(column, fill) for column in columns]
        vars(self).update(waiting=refusal, filled=frame.with_cells(trace.cells(terms)))

    @staticmethod
    def results_from(frame: Traced, fill: Any) -> bool:
        is_number = type(fill) in (int, float) and fill == fill
        return is_number and any(term.is_text and term.gap is not None for term in frame.terms())

    @property
    def cells(self) -> NoReturn:
        self.trace.refusal = self.trace.refusal or self.waiting
        raise self.waiting

    def to_dict(self, orient: str = "dict") -> Any:
        return to_dict(self.filled, orient)


def _with_fill(column: Traced, fill: float) -> Term:
    [term] = column.terms()
    if not term.is_text or term.gap is None:
        return Traced.terms(column.fillna(fill))[0]
    own = replace(term.column.select(column.trace.b, np.array([term.place])), missing=fill, gap=term.gap)
    example = fill if pd.isna(term.example) else term.example
    return replace(term, column=own, place=0, dtype=np.dtype(object), example=example)


def _is_mixed(term: Term) -> bool:
    return term.is_text and isinstance(fill := term.column.missing, int | float) and fill == fill


def are_records(thing: Any) -> bool:
    return isinstance(thing, list) and bool(thing) and all(isinstance(row, dict) for row in thing)


def as_frame(trace: Trace, rows: Any) -> Traced:
    if any([*row] != [*rows[0]] for row in rows):
        trace.refuse(OTHER_ROWS)
    cells = [[cells_of(trace, item) for item in dict.values(row)] for row in rows]
    if any(np.ndim(cell) for row in cells for cell in row):
        trace.refuse("A dict holds several values under one key. Give each key one number or one text")
    return Traced(trace, pd.DataFrame(cells, columns=[*rows[0]]))


def call(trace: Trace, method: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call an estimator. One that gets dicts is converted as one that takes their frame."""
    rows = [*args] if args and isinstance(args[0], dict) else next(iter(args), None)
    if isinstance(method, type) or len(args) != 1 or not are_records(rows):
        return estimators.call(trace, method, args, kwargs)
    frame, owner = as_frame(trace, rows), method.__self__
    key = "on frames", id(owner), *frame.cells
    _, framed = trace.remembered.setdefault(key, (owner, on_frames(owner, [*frame.cells])))
    if framed is owner:
        trace.refuse("It passes dicts, which only a DictVectorizer takes. Pass a DataFrame", method.__name__)
    return estimators.call(trace, getattr(framed, method.__name__), [frame], kwargs)
