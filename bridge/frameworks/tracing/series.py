"""pandas' methods that change values: filling, mapping, converting, and applying the user's functions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bridge.building import mapping
from bridge.frameworks.tracing.branches import explore
from bridge.frameworks.tracing.elementwise import (
    FLOAT64,
    OBJECT,
    Operand,
    as_array,
    cast,
    choose,
    each,
    flags,
    gaps,
    mapped,
    number_type,
)
from bridge.frameworks.tracing.frames import result
from bridge.frameworks.tracing.objects import (
    ALL,
    FRAMES,
    PANDAS,
    SERIES,
    Row,
    Traced,
    cells_of,
    function,
    member,
    wrap,
)
from bridge.frameworks.tracing.texts.numbers import as_text, is_str
from bridge.frameworks.tracing.trace import ANY_ROW, ROWS, STEP, Term, Trace, held_type


def _missing(trace: Trace, terms: list[Term]) -> list[Term]:
    return flags(trace, gaps(trace, terms), terms, pd.isna([term.example for term in terms]))


@member("isna isnull", PANDAS)
def isna(self: Traced) -> Traced:
    return each(self.trace, _missing, self)


member("notna notnull", PANDAS)(lambda self: ~isna(self))
function(pd.isna)(lambda _, thing: isna(thing))
function(pd.notna)(lambda _, thing: ~isna(thing))


@member("fillna", PANDAS)
def fillna(self: Traced, value: Any, inplace: bool = False) -> Any:
    if self.kind is pd.DataFrame and isinstance(value, Mapping | pd.Series):
        made = self.copy()
        for name in (name for name in value.keys() if name in self):  # noqa: SIM118
            made[name] = fillna(self[name], value[name])
        return result(self, made, inplace)
    return result(self, each(self.trace, _filled, self, value), inplace)


def _filled(trace: Trace, terms: list[Term], fill: Operand) -> list[Term]:
    first = terms[0]
    if first.gap is None and not first.is_time and number_type(first).kind != "f":
        return terms
    if first.gap is None and not first.is_time and isinstance(fill, int | float | np.number):
        made = mapping.replaced(trace.b, trace.features(terms), held_type(first), np.nan, fill)
        return trace.made(
            made, first.dtype, [fill if pd.isna(t.example) else t.example for t in terms], sources=terms
        )
    [*made_terms] = choose(trace, _missing(trace, terms), fill, terms)
    if first.gap is None or isinstance(fill, list) or pd.isna(fill):
        return made_terms
    value = trace.value(made_terms)
    whole = trace.made(value, made_terms[0].dtype, [made_terms[0].example], sources=terms)
    return cast(trace, whole, np.dtype(bool)) if isinstance(fill, bool) else whole


@member("astype", ALL)
def astype(self: Traced, dtype: Any, copy: Any = None) -> Traced:
    if isinstance(dtype, Mapping):
        made: Traced = self.copy()
        for name, own in dtype.items():
            made[name] = astype(self[name], own)
        return made
    wanted = pd.api.types.pandas_dtype(dtype)
    if is_str(wanted):
        return each(self.trace, lambda t, terms: as_text(self.kind is np.ndarray, t, terms), self)
    return (
        self.copy() if wanted == OBJECT else each(self.trace, lambda t, terms: cast(t, terms, wanted), self)
    )


@member("isin", PANDAS)
def isin(self: Traced, values: Any) -> Traced:
    table = dict.fromkeys(values, True)
    return each(self.trace, lambda trace, terms: mapped(trace, terms, table, False), self)


@member("where", PANDAS)
def where(self: Traced, cond: Any, other: Any = np.nan, inplace: bool = False) -> Any:
    made = each(self.trace, choose, cond(self) if callable(cond) else cond, self, other)
    return result(self, self.with_cells(np.asarray(made.cells)), inplace)


@member("mask", PANDAS)
def mask(self: Traced, cond: Any, other: Any = np.nan, inplace: bool = False) -> Any:
    return where(self, ~(cond(self) if callable(cond) else cond), other, inplace)


@member("map", PANDAS)
@member("applymap", FRAMES)
def map_(self: Traced, arg: Any, na_action: Any = None, **kwargs: Any) -> Any:
    trace = self.trace
    if self.kind is pd.DataFrame:
        return self.with_cells(np.column_stack([map_(self[name], arg, na_action).cells for name in self]))
    if isinstance(arg, Mapping | pd.Series):
        default = arg.default_factory() if getattr(arg, "default_factory", None) else np.nan
        made = each(trace, lambda _, terms: mapped(trace, terms, dict(arg.items()), default), self)
    else:
        made = apply_to_cells(self, arg, **kwargs)
    return mask(made, isna(self)) if na_action else made


@member("apply", SERIES)
def apply_to_cells(self: Traced, func: Any, args: tuple[Any, ...] = (), **kwargs: Any) -> Any:
    if isinstance(func, np.ufunc):
        return func(self)
    trace, given = self.trace, self.astype(FLOAT64) if self.terms()[0].dtype == np.float32 else self
    cell = given.cells.iloc[0] // STEP * STEP + ANY_ROW
    return _for_all_rows(
        trace, explore(trace, lambda: func(wrap(trace, cell), *args, **kwargs)), self.cells.name
    )


@member("apply", FRAMES)
def apply_to_frame(self: Traced, func: Any, axis: Any = 0, args: tuple[Any, ...] = (), **kwargs: Any) -> Any:
    trace = self.trace
    if axis in (0, "index"):
        return self.with_cells(
            np.column_stack([np.asarray(cells_of(trace, func(self[n], *args, **kwargs))) for n in self])
        )
    self.terms()
    cells = pd.Series(as_array(trace, self).cells[0] // STEP * STEP + ANY_ROW, self.cells.columns)
    return _for_all_rows(trace, explore(trace, lambda: func(Row(trace, cells.copy()), *args, **kwargs)))


def _for_all_rows(trace: Trace, answer: Any, name: Any = None) -> Traced:
    """A function's answer for one row, as the Series or the DataFrame of its answers for all."""
    if isinstance(answer, list | tuple | dict):
        trace.refuse("The function gives several values for a row. Return one, or a pd.Series of them")
    cells = cells_of(trace, answer)
    rows = np.ravel(cells) // STEP * STEP + np.arange(ROWS)[:, None]
    if np.ndim(cells):
        return Traced(trace, pd.DataFrame(rows, columns=getattr(cells, "index", None)))
    return Traced(trace, pd.Series(rows[:, 0], name=name))
