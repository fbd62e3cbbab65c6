"""pandas' methods that change values: filling, mapping, converting, and applying the user's functions."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bridge.building import mapping
from bridge.frameworks.survey import SPELLED
from bridge.frameworks.tracing.branches import explore
from bridge.frameworks.tracing.categories import categorized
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
from bridge.frameworks.tracing.loops import has_numpy_rows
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
from bridge.frameworks.tracing.records import Mixed
from bridge.frameworks.tracing.texts.numbers import as_text, is_str
from bridge.frameworks.tracing.trace import ANY_ROW, OTHER_ROWS, ROWS, STEP, Term, Trace, held_type
from bridge.frameworks.tracing.views import enter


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
    if self.kind is pd.DataFrame and not inplace and Mixed.results_from(self, value):
        return Mixed(self, value)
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
    if isinstance(wanted, pd.CategoricalDtype):
        return each(self.trace, lambda trace, terms: categorized(trace, terms, wanted), self)
    if is_str(wanted):
        return each(self.trace, lambda t, terms: as_text(self.kind is np.ndarray, t, _whole(t, terms)), self)
    if wanted == OBJECT:
        return self.with_text_dtype(OBJECT)
    return each(self.trace, lambda t, terms: cast(t, terms, wanted), self)


def _whole(trace: Trace, terms: list[Term]) -> list[Term]:
    """A date's field is an integer to pandas, unless a date is missing. So it is spelled as one."""
    made = []
    for term in terms:
        value, gap = trace.remembered.get(("whole", term), (None, None))
        made += [term] if value is None else trace.made(value, np.dtype(np.int64), [1], gap, [term])
        for name in term.origins if value is not None else ():
            trace.compared[name].add(SPELLED)
    return made


@member("isin", PANDAS)
def isin(self: Traced, values: Any) -> Traced:
    table = dict.fromkeys(values, True)
    return each(self.trace, lambda trace, terms: mapped(trace, terms, table, False), self)


@member("replace", PANDAS)
def replace(
    self: Traced, to_replace: Any, value: Any = ..., inplace: bool = False, regex: bool = False
) -> Any:
    is_nested = isinstance(to_replace, Mapping) and (
        value is not ... or any(isinstance(part, Mapping) for part in to_replace.values())
    )
    if self.kind is pd.DataFrame:
        made = self.copy()
        for name in (name for name in self if not is_nested or name in to_replace):
            new = value[name] if isinstance(value, Mapping) else value
            made[name] = replace(self[name], to_replace[name] if is_nested else to_replace, new, regex=regex)
        return result(self, made, inplace)
    if not isinstance(table := to_replace, Mapping):
        keys = [*to_replace] if pd.api.types.is_list_like(to_replace) else [to_replace]
        table = dict(
            zip(keys, value if isinstance(value, list | tuple) else [value] * len(keys), strict=True)
        )
    [term], made = self.terms(), self
    if regex:
        if len(table) > 1 or not all(isinstance(part, str) for pair in table.items() for part in pair):
            self.trace.refuse(
                "Only one pattern and one text can be exported here. Use `.str.replace` for each"
            )
        for pattern, text in table.items() if term.is_text else ():
            made = self.astype(object).str.replace(pattern, text, regex=True)
        return result(self, made, inplace)
    table = {k: v for k, v in table.items() if pd.isna(k) or isinstance(k, str) == term.is_text}
    if term.is_text and any(not isinstance(new, str) and not pd.isna(new) for new in table.values()):
        made = map_(self, table)  # Other texts would stay among the numbers, and no model takes that.
    elif table:
        made = where(self, ~isin(self, table), map_(self, _filled_in(table)))
    return result(self, made, inplace)


def _filled_in(table: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """The table with a default of its own type, so that integers stay integers."""
    default = next(iter(table.values()))
    return defaultdict(lambda: default, table)


@member("between", SERIES)
def between(self: Traced, left: Any, right: Any, inclusive: str = "both") -> Any:
    above = self >= left if inclusive in ("both", "left") else self > left
    return above & (self <= right if inclusive in ("both", "right") else self < right)


member("combine_first", SERIES)(fillna)


@member("case_when", SERIES)
def case_when(self: Traced, caselist: Any) -> Any:
    made = self
    for pair in reversed(caselist):
        made = mask(made, *(part(self) if callable(part) else part for part in pair))
    return made


@member("where", PANDAS)
def where(self: Traced, cond: Any, other: Any = np.nan, inplace: bool = False) -> Any:
    made = each(self.trace, choose, cond(self) if callable(cond) else cond, self, other)
    made = made[self.cells.columns] if self.kind is pd.DataFrame else made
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
        default = factory() if (factory := getattr(arg, "default_factory", None)) else np.nan
        made = each(
            trace, lambda _, terms: mapped(trace, terms, dict(arg.items()), default), self
        ).with_text_dtype()
    else:
        made = apply_to_cells(self, arg, **kwargs)
    return mask(made, isna(self)) if na_action else made


@member("apply", SERIES)
def apply_to_cells(self: Traced, func: Any, args: tuple[Any, ...] = (), **kwargs: Any) -> Any:
    if isinstance(func, np.ufunc):
        return func(self)
    trace, given = self.trace, self.astype(FLOAT64) if self.terms()[0].dtype == np.float32 else self
    cell = given.cells.iloc[0] // STEP * STEP + ANY_ROW
    trace.hands_out(cell, are_numpys=False)
    return _for_all_rows(
        trace, explore(trace, lambda: func(wrap(trace, cell), *args, **kwargs)), self.cells.name
    )


@member("transform", PANDAS)
def transform(self: Traced, func: Any) -> Any:
    """pandas tries a function on each value of a Series, and on each column of a frame."""
    if not callable(func):
        self.trace.refuse("It names its function. Pass the function itself to `apply`")
    return self.apply(func)


@function(np.vectorize)
def vectorized(trace: Trace, vectorizer: Any, *operands: Any) -> Traced:
    def answer(items: list[Any]) -> Any:
        return own(*(wrap(trace, trace.remembered[one]) if isinstance(one, Term) else one for one in items))

    def run(trace: Trace, *given: Operand) -> list[Term]:
        made = []
        for at in range(max(len(one) for one in given if isinstance(one, list))):
            items = [one[at] if isinstance(one, list) or np.ndim(one) else one for one in given]
            trace.remembered.update(
                {t: trace.cells([t])[0, 0] + ANY_ROW for t in items if isinstance(t, Term)}
            )
            made += _for_all_rows(trace, explore(trace, partial(answer, items))).terms()
        return made

    own = enter(trace, vectorizer.pyfunc)
    trace.hands_out((), are_numpys=False)
    made = each(trace, run, *(as_array(trace, one) if isinstance(one, Traced) else one for one in operands))
    return astype(made, vectorizer.otypes[0]) if vectorizer.otypes else made


@function(np.apply_along_axis)
def along_axis(trace: Trace, func1d: Any, axis: int, arr: Traced, *args: Any, **kwargs: Any) -> Traced:
    if axis not in (1, -1):
        trace.refuse(OTHER_ROWS)
    frame = Traced(trace, pd.DataFrame(as_array(trace, arr).cells))
    return as_array(trace, apply_to_frame(frame, func1d, 1, args, **kwargs))


@member("apply", FRAMES)
def apply_to_frame(self: Traced, func: Any, axis: Any = 0, args: tuple[Any, ...] = (), **kwargs: Any) -> Any:
    trace = self.trace
    if axis in (0, "index"):
        return self.with_cells(
            np.column_stack([np.asarray(cells_of(trace, func(self[n], *args, **kwargs))) for n in self])
        )
    cells = pd.Series(as_array(trace, self).cells[0] // STEP * STEP + ANY_ROW, self.cells.columns)
    trace.hands_out(cells, has_numpy_rows(self))
    return _for_all_rows(trace, explore(trace, lambda: func(Row(trace, cells.copy()), *args, **kwargs)))


def _for_all_rows(trace: Trace, answer: Any, name: Any = None) -> Traced:
    """A function's answer for one row, as the Series or the DataFrame of its answers for all."""
    if isinstance(answer, list | tuple | dict):
        trace.refuse("The function gives several values for a row. Return one, or a pd.Series of them")
    cells = cells_of(trace, answer)
    rows = np.ravel(cells) // STEP * STEP + np.arange(ROWS)[:, None]
    if np.ndim(cells):
        return Traced(trace, pd.DataFrame(rows, columns=getattr(cells, "index", None))).with_text_dtype()
    return Traced(trace, pd.Series(rows[:, 0], name=name)).with_text_dtype()
