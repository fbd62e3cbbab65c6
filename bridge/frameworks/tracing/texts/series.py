"""Makes Series of the results of `.str` methods, and stands in for Series of lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.values import BOOL, DOUBLE, STRING, Value
from bridge.frameworks.tracing.elementwise import FLAG, FLOAT64, OBJECT
from bridge.frameworks.tracing.objects import Traced
from bridge.frameworks.tracing.texts import letters
from bridge.frameworks.tracing.texts.cells import Words
from bridge.frameworks.tracing.texts.values import Parts, Text

Real = Callable[[Any], Any]
"""The same computation for a real Series."""


class Source:
    """A Series of text, and the way from a Value to the Series of results."""

    def __init__(self, series: Traced) -> None:
        self.series, self.trace, [term] = series, series.trace, series.terms()
        dtype = getattr(getattr(term.dtype, "categories", None), "dtype", term.dtype)
        if not term.is_text or dtype.name == "category" or getattr(dtype, "na_value", None) is pd.NA:
            self.trace.refuse(
                f"It uses `.str` on the dtype {term.dtype}. Convert it with `astype(str)` first"
            )
        self.text = Text(self.trace, term, letters.is_arrow(dtype))
        self._probe = pd.Series(
            [term.example, None if term.column.missing is None else np.nan, "a"], dtype=dtype
        )

    def made(self, real: Real, value: Value, exists: Value | None = None) -> Traced:
        b, term, answers = self.trace.b, self.text.term, real(self._probe)
        gap, (shown, of_gap, _), dtype = term.gap, answers, FLAG if value.dtype is BOOL else answers.dtype
        if value.dtype is STRING:
            dtype = dtype if isinstance(dtype, pd.StringDtype) else OBJECT
            if exists is not None:
                gap = b("Not", exists) if gap is None else b("Or", gap, b("Not", exists))
        elif value.dtype is not BOOL:
            dtype = np.dtype(np.int64) if gap is None else FLOAT64
            value, gap = value if gap is None else b("Where", gap, np.nan, b.cast(value, DOUBLE)), None
        elif gap is not None and not pd.isna(of_gap):
            if of_gap not in (False, True):
                self.trace.refuse("Its `na` is no flag. Pass `na=False` or `na=True`")
            value, gap = b("Or", value, gap) if of_gap else b("And", value, b("Not", gap)), None
        [made] = self.trace.made(value, dtype, [shown], gap, [term])
        if gap is not None and of_gap is None:
            made = replace(made, column=replace(made.column, missing=None))
        return Traced(self.trace, pd.Series(self.trace.cells([made])[:, 0], name=self.series.cells.name))


@dataclass(frozen=True)
class _Split:
    source: Source
    parts: Parts
    real: Real

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self.refuse()

    def refuse(self) -> Any:
        self.source.trace.refuse(
            "It keeps all parts of a text, whose number differs from row to row. Pick them at once, as in "
            '`.str.split(",").str[0]`, or pass `n` with `expand=True`'
        )

    def _item(self, index: Any, real: Real) -> Traced:
        if not isinstance(index, int | np.integer):
            self.refuse()
        return self.source.made(real, *self.source.text.part(self.parts, int(index)))


class _Items(_Split):
    """The `.str` of a Series of lists."""

    def __getitem__(self, index: Any) -> Traced:
        return self._item(index, lambda series: self.real(series).str[index])

    get = __getitem__

    def len(self) -> Traced:
        return self.source.made(
            lambda series: self.real(series).str.len(), self.source.text.part_count(self.parts)
        )

    def join(self, sep: str) -> Traced:
        value = self.source.text.rejoined(self.parts, sep)
        return self.source.made(lambda series: self.real(series).str.join(sep), value)


class Lists(_Split):
    """A Series of lists."""

    @property
    def str(self) -> _Items:
        return _Items(self.source, self.parts, self.real)

    def apply(self, func: Any) -> Any:
        def real(text: Any) -> Any:
            return self.real(pd.Series([text], dtype=object))[0]

        return self.source.series.apply(
            lambda cell: func(Words(cell, self.parts, real) if hasattr(cell, "term") else cell)
        )

    map = apply


class Columns(_Split):
    """The frame of `expand=True`. pandas makes it as wide as the rows need, so the code must say how wide."""

    def __getitem__(self, index: Any) -> Traced:
        dtype = self.source.text.term.dtype if self.source.text.is_arrow else OBJECT
        made = self._item(index, lambda series: self.real(series).str[index].astype(dtype))
        return Traced(made.trace, made.cells.rename(index))

    def first_columns(self, count: int) -> Traced:
        return Traced(self.source.trace, pd.concat([self[at].cells for at in range(count)], axis=1))
