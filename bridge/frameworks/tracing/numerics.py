"""NumPy's and SciPy's functions that are made of simpler ones: clipping, rounding, bins and tables."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.special
import scipy.stats

from bridge.building import mapping
from bridge.building.values import INT64, STRING
from bridge.frameworks import answers
from bridge.frameworks.tracing.categories import bin_of
from bridge.frameworks.tracing.elementwise import (
    FLOAT64,
    OBJECT,
    Operand,
    as_array,
    choose,
    each,
    examples,
    gaps,
)
from bridge.frameworks.tracing.frames import result
from bridge.frameworks.tracing.objects import ALL, PANDAS, Traced, function, member, refuse_call
from bridge.frameworks.tracing.series import isin
from bridge.frameworks.tracing.trace import Term, Trace, held_type

_WHOLE = np.dtype(np.int64)


def _where(condition: Any, first: Any, second: Any) -> Any:
    """As `np.where`, but a Series stays one."""
    return each(condition.trace, choose, condition, first, second)


@member("clip", ALL)
def clip(
    self: Any, lower: Any = None, upper: Any = None, axis: Any = None, inplace: bool = False, **ends: Any
) -> Any:
    """pandas takes NaN for no limit."""
    lower, upper = ends.pop("min", ends.pop("a_min", lower)), ends.pop("max", ends.pop("a_max", upper))
    if any(value is not None for value in ends.values()):
        refuse_call(self.trace, "clip")
    limits = [default if end is None else end for end, default in ((lower, -np.inf), (upper, np.inf))]

    def between_numbers(trace: Trace, terms: list[Term]) -> list[Term]:
        trace.compares(terms, filter(np.isfinite, limits))
        made = mapping.clipped(trace.b, trace.features(terms), held_type(terms[0]), *limits)
        return trace.made(
            made, terms[0].dtype, examples(terms).clip(*limits).astype(terms[0].dtype), sources=terms
        )

    are_floats = all(term.dtype == FLOAT64 for term in self.terms())
    if are_floats and all(isinstance(end, int | float) for end in limits) and limits[0] <= limits[1]:
        return result(self, each(self.trace, between_numbers, self), inplace)
    made = self
    for end, test, extreme in ((lower, np.less, np.maximum), (upper, np.greater, np.minimum)):
        if isinstance(end, Traced) and axis in (0, "index") and end.cells.ndim < self.cells.ndim:
            end = Traced(self.trace, np.asarray(end.cells)[:, None])
        if end is not None:
            made = _where(test(made, end), end, made) if self.kind in PANDAS else extreme(made, end)
    return result(self, made[self.cells.columns] if self.kind is pd.DataFrame else made, inplace)


@function(np.clip)
def _clip(trace: Trace, a: Any, *ends: Any, **named: Any) -> Any:
    return clip(a if isinstance(a, Traced) else as_array(trace, a), *ends, **named)


@member("round", ALL)
def round_(self: Any, decimals: Any = 0, out: None = None) -> Any:
    if self.kind is pd.DataFrame:
        made = self.copy()
        for name, digits in (
            decimals.items() if hasattr(decimals, "items") else dict.fromkeys(self, decimals).items()
        ):
            made[name] = round_(self[name], digits)
        return made
    dtype, scale = self.dtype, 10.0 ** abs(decimals)
    if dtype.kind != "f" and (decimals >= 0 or dtype.kind not in "iu"):
        return self.copy()
    return (np.rint(self * scale) / scale if decimals >= 0 else np.rint(self / scale) * scale).astype(dtype)


function(np.round, np.around)(lambda _, a, decimals=0: round_(a, decimals))
member("abs", PANDAS)(abs)


@function(np.nan_to_num)
def nan_to_num(
    trace: Trace, x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    made: Any = as_array(trace, x)
    if not copy:
        refuse_call(trace, "nan_to_num")
    if made.dtype.kind == "f":
        largest = np.finfo(made.dtype).max
        made = np.where(made == np.inf, largest if posinf is None else posinf, made)
        made = np.where(made == -np.inf, -largest if neginf is None else neginf, made)
        made = np.where(np.isnan(made), nan, made)
    return made


@function(np.isin)
def _isin(trace: Trace, element: Any, test_elements: Any, invert: bool = False) -> Any:
    known = np.ravel(np.asarray(test_elements)).tolist()
    made = isin(as_array(trace, element), [item for item in known if item == item])
    return ~made if invert else made


@function(np.isclose)
def isclose(trace: Trace, a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return as_array(trace, ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b))


@function(np.searchsorted)
def searchsorted(trace: Trace, a: Any, v: Any, side: str = "left") -> Traced:
    edges = np.asarray(a, np.float64)
    if not (np.diff(edges) >= 0).all():
        trace.refuse("Its edges do not ascend. Sort them")

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        counts = trace.b("Where", gaps(trace, terms), len(edges), bin_of(trace, terms, edges, side == "left"))
        return trace.made(counts, _WHOLE, np.searchsorted(edges, examples(terms), side), sources=terms)  # type: ignore[call-overload]

    return each(trace, compute, as_array(trace, v))


function(np.digitize)(lambda t, x, bins, right=False: searchsorted(t, bins, x, "left" if right else "right"))


@function(np.take)
def take(trace: Trace, a: Any, indices: Any, axis: Any = None) -> Any:
    """An index outside the table fails in the graph too."""
    if isinstance(a, Traced):
        return Traced(trace, np.take(np.asarray(a.cells), indices, axis))
    table = np.asarray(a)
    if table.ndim > 1 and axis == 0:
        return np.stack([take(trace, column, indices) for column in table.T], axis=-1)
    table = answers.matrix(table.ravel())[:, 0]
    dtype = answers.item_type(table)

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        if terms[0].dtype.kind not in "iu":
            refuse_call(trace, "take")
        value = trace.b("Gather", trace.b.constant(table, dtype), trace.value(terms, INT64))
        shown = table.astype(dtype.numpy())[examples(terms).clip(0, len(table) - 1)]
        return trace.made(value, OBJECT if dtype is STRING else dtype.numpy(), shown, sources=terms)

    return each(trace, compute, as_array(trace, indices))


function(np.ndarray.take)(take)


@function(np.interp)
def interp(trace: Trace, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xs, ys, at = np.asarray(xp, np.float64), np.asarray(fp, np.float64), as_array(trace, x).astype(FLOAT64)
    with np.errstate(all="ignore"):
        slopes = np.append(np.diff(ys) / np.diff(xs), 0)
    place = searchsorted(trace, xs[1:], at, "right")
    x0, y0, slope = (take(trace, table, place) for table in (xs, ys, slopes))
    inside = np.where(at < xs[0], ys[0] if left is None else left, slope * (at - x0) + y0)
    return np.where(at > xs[-1], ys[-1] if right is None else right, inside)


@function(np.polyval)
def polyval(trace: Trace, p: Any, x: Any) -> Any:
    made = x * 0
    for factor in np.asarray(p):
        made = made * x + factor
    return made


def _by_power(power: Operand, at_zero: Any, elsewhere: Any) -> Any:
    if np.ndim(power) == 0:
        return at_zero if power == 0 else elsewhere
    return each(at_zero.trace, choose, np.asarray(power) == 0, at_zero, elsewhere)


@function(scipy.special.boxcox, scipy.stats.boxcox)
def boxcox(trace: Trace, x: Any, lmbda: Any = None) -> Any:
    if lmbda is None:
        trace.refuse("It fits its power to the rows. Pass the one that was fitted to the training data")
    return _by_power(lmbda, np.log(x), np.expm1(np.log(x) * lmbda) / lmbda)


@function(scipy.special.inv_boxcox)
def inv_boxcox(trace: Trace, y: Any, lmbda: Any) -> Any:
    return _by_power(lmbda, np.exp(y), np.exp(np.log1p(y * lmbda) / lmbda))


function(scipy.special.boxcox1p)(lambda trace, x, lmbda: boxcox(trace, x + 1, lmbda))
function(scipy.special.inv_boxcox1p)(lambda trace, y, lmbda: inv_boxcox(trace, y, lmbda) - 1)
function(scipy.special.xlogy)(lambda _, x, y: _where((x == 0) & (y == y), 0.0, x * np.log(y)))
function(np.logaddexp)(lambda _, x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))))
function(np.heaviside)(lambda _, x, middle: _where(x == 0, middle, (np.sign(x) + 1) / 2))
function(np.fix)(lambda _, x: np.trunc(x))
function(np.isposinf)(lambda _, x: x == np.inf)
function(np.isneginf)(lambda _, x: x == -np.inf)
