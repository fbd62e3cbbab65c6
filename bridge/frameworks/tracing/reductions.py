"""Sums, extremes and their kin along each row, and products with fitted arrays."""

import itertools
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from bridge import ir
from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, INT64
from bridge.frameworks.tracing.batches import OfBatch
from bridge.frameworks.tracing.elementwise import FLAG, FLOAT64, as_array, examples, number_type
from bridge.frameworks.tracing.objects import (
    ALL,
    FRAMES,
    FUNCTIONS,
    MEMBERS,
    Cell,
    Row,
    Traced,
    function,
    member,
    refuse_call,
)
from bridge.frameworks.tracing.trace import ANY_ROW, OTHER_ROWS, ROWS, STEP, Trace

_FEW = 8  # Fewer terms are added in turn, as NumPy adds them.
Matrix = Any
"""A Traced array [ROWS, width] of one dtype. The functions of those give [ROWS, 1]."""


def _columns(x: Matrix) -> list[Any]:
    return [x[:, [at]] for at in range(x.cells.shape[1])]


def _by_operator(op_type: str, real: Callable[..., Any], x: Matrix) -> Matrix:
    trace, terms = x.trace, x.terms()
    shown = real(examples(terms))
    value = trace.b(
        op_type,
        trace.value(terms, DOUBLE if number_type(terms[0]).kind == "f" else INT64),
        **({"axis": 1} if op_type.startswith("Arg") else {"axes": [1]}),
    )
    value = trace.b.cast(value, ir.DataType.from_numpy(shown.dtype))
    return Traced(trace, trace.cells(trace.made(value, shown.dtype, [shown], sources=terms)))


def _sum(x: Matrix) -> Matrix:
    x = x.astype(np.int64) if x.dtype.kind in "bi" else x
    return (
        reduce(operator.add, _columns(x)) if x.cells.shape[1] < _FEW else _by_operator("ReduceSum", np.sum, x)
    )


def _any(x: Matrix) -> Matrix:
    flags = x.astype(bool)
    return reduce(operator.or_, _columns(flags)) if x.cells.shape[1] < _FEW else _sum(flags) > 0


def _extreme(name: str, x: Matrix) -> Matrix:
    """ONNX Runtime's reductions do not promise to keep a NaN."""
    made = _by_operator(f"Reduce{name.title()}", getattr(np, name), x)
    return np.where(_any(np.isnan(x)), np.nan, made) if x.dtype.kind == "f" else made


def _place(name: str, x: Matrix) -> Matrix:
    """NumPy takes the first NaN for the extreme."""
    if x.dtype.kind == "f":
        x = np.where(_any(np.isnan(x)), np.isnan(x) * (1.0 if name == "max" else -1.0), x)
    return _by_operator(f"Arg{name.title()}", getattr(np, f"arg{name}"), x)


def _median(x: Matrix, count: Any) -> Matrix:
    ordered = _columns(np.where(np.isnan(x), np.inf, x))
    for end in range(len(ordered), 1, -1):
        for at in range(end - 1):
            ordered[at : at + 2] = np.minimum(*ordered[at : at + 2]), np.maximum(*ordered[at : at + 2])
    low, high = (
        np.select([place == at for at in range(len(ordered))], ordered, np.nan)
        for place in ((count - 1) // 2, count // 2)
    )
    return (low + high) / 2


def _reduced(name: str, x: Matrix, skips: bool, ddof: int) -> Matrix:
    """If it `skips`, NaN counts as absent."""
    skips = skips and x.dtype.kind == "f"
    absent: Any = np.isnan(x) if skips or name in ("median", "count") else None
    count = x.cells.shape[1] if absent is None else _sum(~absent)

    def filled(item: Any, values: Matrix = x) -> Matrix:
        return np.where(absent, item, values) if skips else values

    match name:
        case "sum":
            return _sum(filled(0))
        case "count":
            return count
        case "prod":
            return reduce(operator.mul, _columns(filled(1) * 1))
        case "any":
            return _any(filled(0))
        case "all":
            return ~_any(~x.astype(bool))
        case "mean":
            total = _sum(filled(0))
            return total / (count.astype(total.dtype) if skips else count)
        case "var" | "std":
            spread = _sum(filled(0, (x - _reduced("mean", x, skips, 0)) ** 2)) / np.maximum(count - ddof, 0)
            spread = np.where(count > ddof, spread, np.nan).astype(x.dtype) if skips else spread
            return np.sqrt(spread) if name == "std" else spread
        case "max" | "min":
            made = _extreme(name, filled(-np.inf if name == "max" else np.inf))
            return np.where(count > 0, made, np.nan) if skips else made
        case "argmax" | "argmin":
            return _place(name[3:], filled(-np.inf if name == "argmax" else np.inf))
        case "ptp":
            return _extreme("max", x) - _extreme("min", x)
    assert name == "median"
    middle = _median(x if x.dtype.kind == "f" else x.astype(FLOAT64), count)
    return middle if skips else np.where(_any(absent), np.nan, middle)


def along_rows(name: str, thing: Any, axis: Any = None, **options: Any) -> Any:
    """`options` are those of NumPy's function, or of pandas' method."""
    trace = thing.trace
    if isinstance(thing, Row):
        rows = Traced(trace, np.asarray(thing.cells) // STEP * STEP + np.arange(ROWS)[:, None])
        whole = Traced(trace, pd.DataFrame(rows.cells)) if isinstance(thing.cells, pd.Series) else rows
        first = np.ravel(along_rows(name, whole, 1, **options).cells)[0]
        return Cell(trace, first // STEP * STEP + min(np.asarray(thing.cells) % STEP, default=ANY_ROW))
    if axis not in (1, -1, "columns") or thing.cells.ndim != 2:
        is_asked = name in ("any", "all") or (name == "sum" and all(t.dtype == FLAG for t in thing.terms()))
        return (
            OfBatch(thing.astype(bool), name) if is_asked and not options else trace.refuse(OTHER_ROWS, name)
        )
    is_pandas = thing.kind is pd.DataFrame
    if options.pop("numeric_only", False):
        thing = thing.select_dtypes(["number", "bool"])
    if name == "count":
        thing = np.where(thing.isna(), np.nan, 0)
    skips, ddof = options.pop("skipna", is_pandas), options.pop("ddof", int(is_pandas))
    keeps, x = options.pop("keepdims", False), as_array(trace, thing)
    kinds = {number_type(term) for term in x.terms()}
    if any(value is not None for value in options.values()) or any(kind.kind not in "biuf" for kind in kinds):
        refuse_call(trace, f"{name} with these types or arguments")
    cells = _reduced(name, x.astype(np.result_type(*kinds)), skips, ddof).cells
    return Traced(trace, pd.Series(cells[:, 0]) if is_pandas else cells if keeps else cells[:, 0])


def _of_numpy(name: str, skips: bool, trace: Trace, a: Any, axis: Any = None, **options: Any) -> Any:
    if isinstance(a, OfBatch):
        return getattr(a, name)()
    if isinstance(a, list | tuple):  # Of columns, or of single cells.
        whole = as_array(trace, a)
        if whole.cells.ndim == 1:
            return along_rows(name, Row(trace, whole.cells), **options, **{"skipna": True} if skips else {})
        a, axis = (whole.T, 1) if axis == 0 and not isinstance(a[0], Row | list) else (whole, axis)
    if getattr(a, "kind", None) is pd.DataFrame and not skips and name != "median":
        return along_rows(name, a, axis, **({"ddof": 0} if name in ("std", "var") else {}) | options)
    a = Row(trace, np.asarray(a.cells)) if isinstance(a, Row) else as_array(trace, a)
    return along_rows(name, a, axis, **options, **{"skipna": True} if skips else {})


for _name in "sum prod mean std var min max median any all argmin argmax ptp".split():  # noqa: SIM905
    member(_name, (*ALL, Row))(partial(along_rows, _name))
    FUNCTIONS[getattr(np, _name)] = partial(_of_numpy, _name, False)
    if _name not in ("any", "all", "ptp"):
        FUNCTIONS[getattr(np, f"nan{_name}")] = partial(_of_numpy, _name, True)
FUNCTIONS.update({np.amax: FUNCTIONS[np.max], np.amin: FUNCTIONS[np.min]})
MEMBERS[pd.DataFrame, "count"] = partial(along_rows, "count")
function(np.count_nonzero)(lambda _, a, axis=None: np.sum(a != 0, axis))


def _label(name: str, self: Traced, axis: Any = 0) -> Any:
    return along_rows(name, self, axis).map(dict(enumerate(self.cells.columns)))


member("idxmax", FRAMES)(partial(_label, "argmax"))
member("idxmin", FRAMES)(partial(_label, "argmin"))


@function(np.average)
def average(trace: Trace, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return FUNCTIONS[np.mean](trace, a, axis)
    whole = as_array(trace, a)
    return np.sum((whole.T if axis == 0 else whole) * np.asarray(weights), 1 if axis == 0 else axis) / np.sum(
        weights
    )


@function(np.cumsum)
def cumsum(trace: Trace, a: Traced, axis: Any = None) -> Any:
    if axis not in (1, -1):
        trace.refuse(OTHER_ROWS, "cumsum")
    sums = [*itertools.accumulate(_columns(as_array(trace, a) * 1))]
    return np.hstack(sums)


@function(np.diff)
def diff(trace: Trace, a: Traced, axis: int = -1) -> Any:
    x: Matrix = as_array(trace, a)
    return x[:, 1:] - x[:, :-1] if axis and x.cells.ndim == 2 else trace.refuse(OTHER_ROWS, "diff")


@function(np.linalg.norm)
def norm(trace: Trace, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    sizes = abs(as_array(trace, x) * 1.0)
    if ord == np.inf:
        return np.max(sizes, axis, keepdims=keepdims)
    power = 2 if ord is None else ord
    return (
        np.sum(sizes**power, axis, keepdims=keepdims) ** (1 / power)
        if power > 0
        else refuse_call(trace, "norm")
    )


@function(scipy.special.softmax)
def softmax(trace: Trace, x: Any, axis: Any = None) -> Any:
    powers = np.exp(as_array(trace, x) - np.max(as_array(trace, x), axis, keepdims=True))
    return powers / np.sum(powers, axis, keepdims=True)


@function(scipy.special.logsumexp)
def logsumexp(trace: Trace, a: Any, axis: Any = None) -> Any:
    x = as_array(trace, a)
    return np.log(np.sum(np.exp(x - np.max(x, axis, keepdims=True)), axis)) + np.max(x, axis)


@function(np.matmul, np.dot, operator.matmul, operator.__matmul__)
def product(trace: Trace, left: Any, right: Any) -> Traced:
    if not isinstance(left, Traced) or isinstance(right, Traced) or left.cells.ndim != 2:
        trace.refuse(
            "Only a product of the rows with a fitted array can be exported. Write it as `X @ weights`"
        )
    if left.kind is pd.DataFrame and hasattr(right, "loc"):
        right = right.loc[left.cells.columns]
    shown, terms = left.example() @ right, left.terms()
    weights = np.asarray(right.toarray() if hasattr(right, "toarray") else right)
    items = np.asarray(shown.toarray() if hasattr(shown, "toarray") else shown).ravel()
    dtype = items.dtype if items.dtype.kind in "iuf" else FLOAT64
    value = linear(trace.b, trace.features(terms), weights.reshape(len(weights), -1))
    made = trace.made(trace.b.cast(value, ir.DataType.from_numpy(dtype)), dtype, items, sources=terms)
    return Traced.like(trace, made, shown)


member("dot", ALL)(lambda self, other: product(self.trace, self, other))
