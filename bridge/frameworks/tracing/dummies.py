"""`get_dummies`. Without known categories its columns depend on the rows, until the code names them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bridge import ir
from bridge.building.columns import Features, OneHot
from bridge.building.values import INT64
from bridge.frameworks.tracing.categories import held, known
from bridge.frameworks.tracing.elementwise import mapped, number_type
from bridge.frameworks.tracing.objects import Traced, function
from bridge.frameworks.tracing.trace import Term, Trace

OPEN = (
    "The columns of `get_dummies` are the values that occur in the rows, so one row alone would get others. "
    "Follow it with `.reindex(columns=training_columns, fill_value=0)`"
)
_FIRST = (
    "`drop_first` drops the first value that occurs in the rows, so one row alone would lose its own. Leave "
    "it out, and keep the training columns with `reindex`"
)
_NONE = object()


@dataclass(frozen=True, eq=False)
class Open:
    """The label of a column that stands for all the dummies of a term."""

    trace: Trace
    term: Term
    prefix: str | None
    dtype: Any
    has_gaps: bool

    def refuse(self) -> NoReturn:
        self.trace.refuse(OPEN)

    def value_for(self, label: Any) -> Any:
        """The value whose dummy has this label, or _NONE."""
        if self.prefix is None:
            return label if isinstance(label, str) == self.term.is_text else _NONE
        if not isinstance(label, str) or not label.startswith(self.prefix):
            return _NONE
        if (text := label.removeprefix(self.prefix)) == "nan" or self.term.is_text:
            return np.nan if text == "nan" and self.has_gaps else text
        try:
            kind = number_type(self.term)
            value = text == "True" if kind.kind == "b" else kind.type(text)
        except (ValueError, OverflowError):
            return _NONE
        return value if str(value) == text else _NONE


def _indicators(trace: Trace, term: Term, values: list[Any], dtype: Any) -> list[Term]:
    shown = replace(term, example=held(term.example))
    [place] = mapped(trace, [shown], {held(value): at for at, value in enumerate(values)}, len(values))
    kind = np.dtype(bool if dtype is None else dtype)
    form = OneHot.of(
        trace.value([place], INT64), len(values) + 1, range(len(values)), ir.DataType.from_numpy(kind)
    )
    examples = (np.arange(len(values)) == place.example).astype(kind)
    return trace.made(Features.of(form), kind, examples, sources=[term])


@function(pd.get_dummies)
def get_dummies(
    trace: Trace,
    data: Traced,
    prefix: Any = None,
    prefix_sep: str = "_",
    dummy_na: bool = False,
    columns: Any = None,
    sparse: bool = False,
    drop_first: bool = False,
    dtype: Any = None,
) -> Traced:
    def encoded(term: Term, prefix: Any) -> Any:
        start = None if prefix is None else f"{prefix}{prefix_sep}"
        if (categories := known(term)) is None:
            label = trace.refuse(_FIRST) if drop_first else Open(trace, term, start, dtype, dummy_na)
            return pd.DataFrame(trace.cells([replace(term, example=label)]), columns=[label])
        values = [*categories, *[np.nan] * dummy_na][drop_first:]
        labels = values if start is None else [f"{start}{value}" for value in values]
        return pd.DataFrame(trace.cells(_indicators(trace, term, values, dtype)), columns=labels)

    if data.kind is not pd.DataFrame:
        return Traced(trace, encoded(data.terms()[0], prefix))
    terms = {name: data[name].terms()[0] for name in data.cells if not isinstance(name, Open)}
    if columns is None:
        columns = [name for name, term in terms.items() if term.is_text or term.dtype.kind == "O"]
    if not isinstance(prefix, dict):
        listed = columns if prefix is None else [prefix] * len(columns) if isinstance(prefix, str) else prefix
        prefix = dict(zip(columns, listed, strict=True))
    parts = [encoded(terms[name], prefix[name]) for name in columns]
    return Traced(trace, pd.concat([data.cells.drop(columns=[*columns]), *parts], axis=1))


def are_in(frame: Traced) -> list[Open]:
    return [label for label in getattr(frame.cells, "columns", ()) if isinstance(label, Open)]


def with_labels(frame: Traced, labels: Any, fill: Any = 0) -> Traced:
    """The frame, with those of these labels that are open dummies. `fill` is what absent ones become."""
    if not (opened := are_in(frame)) or isinstance(labels, slice):
        return frame
    trace, parts = frame.trace, [frame.cells]
    wanted = [
        label
        for label in (labels if pd.api.types.is_list_like(labels) else [labels])
        if label not in frame.cells
    ]
    for own in opened:
        values = {label: value for label in wanted if (value := own.value_for(label)) is not _NONE}
        if values:
            terms = _indicators(trace, own.term, [*values.values()], own.dtype) if fill == 0 else own.refuse()
            parts.append(pd.DataFrame(trace.cells(terms), columns=[*values]))
    made = Traced(trace, pd.concat(parts, axis=1))
    for label in made.cells.columns[made.cells.columns.duplicated()].unique():  # One prefix begins another.
        either = made[label].max(axis=1)
        del made.cells[label]
        made.cells[label] = either.cells
    return made


class Columns:
    """The labels of a frame with open dummies. Each seems absent, and the code must then add it as zeros."""

    def __init__(self, frame: Traced) -> None:
        self._frame, self._opened = frame, are_in(frame)

    def _doubt(self, key: Any) -> None:
        self._frame.trace.doubts.setdefault(key, self._frame.trace.worded(OPEN))

    def __contains__(self, label: Any) -> bool:
        if label not in self._frame.cells and any(own.value_for(label) is not _NONE for own in self._opened):
            self._doubt((Open, label))
        return label in self._frame.cells

    def __iter__(self) -> Iterator[Any]:
        self._doubt(Open)
        return iter(self._frame.cells.columns.drop(self._opened))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return (lambda: [*self]) if name in ("tolist", "to_list") else self._opened[0].refuse()


def columns_of(frame: Traced) -> Any:
    return Columns(frame) if are_in(frame) else frame.cells.columns


def added(frame: Traced, label: Any, value: Any) -> Any:
    """What `frame[label] = value` stores. Zeros for an open dummy that seemed absent are that dummy."""
    doubts, is_zero = frame.trace.doubts, isinstance(value, int | float) and value == 0
    if not isinstance(label, str) or label in frame.cells or not are_in(frame):
        return value
    if label not in (whole := with_labels(frame, label)).cells:
        return value
    if is_zero and ((Open, label) in doubts or Open in doubts or frame.trace.remembered.get(Open)):
        doubts.pop((Open, label), None)
        frame.trace.remembered[Open] = frame.trace.remembered.get(Open) or doubts.pop(Open, None)
        return whole[label]
    return value
