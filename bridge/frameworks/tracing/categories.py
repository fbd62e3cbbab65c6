"""pandas' categorical columns: `cut`, known categories, and their codes.

A categorical term holds the categories' own values, and for an interval its text.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.operations.bins import count_below
from bridge.building.values import DOUBLE, INT64, Value
from bridge.frameworks.tracing.elementwise import FLOAT64, each, mapped
from bridge.frameworks.tracing.objects import SERIES, Traced, function, member, refuse_call
from bridge.frameworks.tracing.trace import Term, Trace

_OF_THE_ROWS = (
    "Its categories are those that occur in the rows, so one row alone would get others. Name them, as in "
    "`pd.Categorical(x, categories=[...])`"
)
_WHOLE = np.dtype(np.int64)


def held(category: Any) -> Any:
    return str(category) if isinstance(category, pd.Interval) else category


def known(term: Term) -> Any:
    """The term's categories, or None if the rows decide them."""
    return term.dtype.categories if isinstance(term.dtype, pd.CategoricalDtype) else None


def categorized(trace: Trace, terms: list[Term], dtype: Any) -> list[Term]:
    if dtype.categories is None:
        return [term if known(term) is not None else replace(term, dtype=dtype) for term in terms]
    table = {held(category): held(category) for category in dtype.categories}
    pairs = zip(terms, mapped(trace, terms, table, np.nan), strict=True)
    return [replace(new, dtype=dtype, example=_shown(old.example, dtype)) for old, new in pairs]


def _shown(item: Any, dtype: Any) -> Any:
    return item if item in dtype.categories else np.nan


@function(pd.Categorical)
def categorical(
    trace: Trace, values: Any, categories: Any = None, ordered: Any = None, dtype: Any = None
) -> Traced:
    wanted = dtype or pd.CategoricalDtype(categories, bool(ordered))
    series = Traced(trace, pd.Series(np.asarray(values.cells)))
    return each(trace, lambda trace, terms: categorized(trace, terms, wanted), series)


def places(trace: Trace, term: Term) -> list[Term]:
    """Each value's place among the categories, or -1."""
    if (categories := known(term)) is None:
        trace.refuse(_OF_THE_ROWS)
    shown = replace(term, example=held(term.example))
    return mapped(trace, [shown], {held(category): at for at, category in enumerate(categories)}, -1)


@member("codes", SERIES, is_property=True)  # What `pd.Categorical` gives is traced as a Series.
def codes(self: Traced) -> Traced:
    made = each(self.trace, lambda trace, terms: places(trace, terms[0]), self)
    return made.astype(self.example().cat.codes.dtype)  # type: ignore[no-any-return]


class Accessor:
    """What `.cat` gives."""

    def __init__(self, series: Traced) -> None:
        self._series, self._trace = series, series.trace

    @property
    def codes(self) -> Traced:
        return codes(self._series)

    @property
    def categories(self) -> Any:
        return self._trace.refuse(_OF_THE_ROWS) if (own := known(self._series.terms()[0])) is None else own

    def __getattr__(self, name: str) -> Any:
        if name not in ("add_categories", "set_categories", "remove_categories", "reorder_categories"):
            refuse_call(self._trace, name)

        def changed(*args: Any, **kwargs: Any) -> Any:
            if known(self._series.terms()[0]) is None and name != "set_categories":
                return self._series if name == "add_categories" else self._trace.refuse(_OF_THE_ROWS)
            return self._series.astype(getattr(self._series.example().cat, name)(*args, **kwargs).dtype)

        return changed


member("cat", SERIES, is_property=True)(Accessor)


def bin_of(trace: Trace, terms: list[Term], edges: Any, is_right: bool) -> Value:
    """How many of the ascending edges are below each number or, unless `is_right`, at it. For NaN it is 0."""
    trace.compares(terms, np.ravel(edges).tolist())
    bounds = np.asarray(edges, np.float64)
    counts = count_below(
        trace.b, trace.value(terms, DOUBLE), [bounds if is_right else np.nextafter(bounds, -np.inf)]
    )
    if not is_right and bounds[0] == -np.inf:  # No double is below that edge.
        return trace.b(
            "Add", counts, trace.b.cast(trace.b("Equal", trace.value(terms, DOUBLE), -np.inf), INT64)
        )
    return counts


@function(pd.cut)
def cut(trace: Trace, x: Any, bins: Any, right: bool = True, labels: Any = None, **options: Any) -> Any:
    if np.ndim(bins) == 0:
        trace.refuse(
            "Its edges depend on the other rows. Pass a list of edges, as `retbins=True` gives in `fit`"
        )
    if isinstance(bins, pd.IntervalIndex) or options.get("retbins") or x.terms()[0].is_time:
        refuse_call(trace, "cut")
    edges = np.unique(np.asarray(bins, np.float64))

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        inside = [*(edges[1:] if right else edges[:-1]), terms[0].example]
        *found, shown = real = pd.cut(pd.Series(inside, dtype=FLOAT64), bins, right, labels, **options)
        lowest = options.get("include_lowest") and right
        bounds = np.append(np.nextafter(edges[0], -np.inf), edges[1:]) if lowest else edges
        trace.compares(terms, edges.tolist())
        counts = trace.made(bin_of(trace, terms, bounds, right), _WHOLE, [0], sources=terms)
        counts = [replace(counts[0], origins=frozenset())]  # The numbers of the bins are no values to probe.
        [made] = mapped(trace, counts, {at: held(label) for at, label in enumerate(found, 1)}, np.nan)
        dtype = made.dtype if labels is False else real.dtype
        return [replace(made, dtype=dtype, example=shown, origins=terms[0].origins)]

    return each(trace, compute, x if x.kind is pd.Series else Traced(trace, pd.Series(x.cells)))
