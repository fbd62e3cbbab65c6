"""Notes the functions of the steps that map each feature alone, so that later thresholds can absorb them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from scipy.sparse import csr_matrix, issparse
from sklearn.feature_selection import SelectorMixin

from bridge.building import monotone
from bridge.building.monotone import Function
from bridge.frameworks import answers
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Step
from bridge.ir.tensors import Array

_BELOW_ZERO = float(np.nextafter(0, -1))
_EXACT_UFUNCS = (np.ceil, np.floor, np.negative, np.rint, np.round, np.sign, np.sqrt)
_UFUNC_BREAKS: dict[Any, tuple[float, ...]] = {
    **dict.fromkeys((*_EXACT_UFUNCS, np.cbrt, np.exp, np.expm1, np.tanh), ()),
    **dict.fromkeys((np.log, np.log2, np.log10, np.sqrt), (_BELOW_ZERO,)),
    np.log1p: (float(np.nextafter(-1, -2)),),
}
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_MOST_CELLS = 2**22


def note(step: Step, made: Features) -> None:
    """`made` is what the step's `transform` gives in the graph."""
    estimator, b, kind = step.estimator, step.b, type(step.estimator).__name__
    if not type(estimator).__module__.startswith("sklearn.") or not made.blocks:
        return
    output, kept = made.blocks[0], np.arange(step.given.width)
    if not output.dtype.is_floating_point() or any(block.dtype.is_string() for block in step.given.blocks):
        return
    is_pending, function = any(block.value in b.pending for block in step.given.blocks), None
    if kind == "FunctionTransformer" and estimator.func in _UFUNC_BREAKS:
        function = _ufunc(step)
    elif kind == "PowerTransformer":
        function = _power(step)
    elif kind == "QuantileTransformer":  # It leaves the zeros of a sparse matrix as they are.
        function = Function(_transform(step), False, (_BELOW_ZERO, 0.0) if issparse(step.sample) else ())
    elif kind in _SCALERS and (is_pending or not issparse(step.sample)):
        function = Function(_transform(step), True)
    elif kind == "SimpleImputer" and is_pending:
        fills = estimator.statistics_
        kept = np.flatnonzero((fills == fills) | estimator.keep_empty_features)
        marker = np.array(estimator.missing_values if _is_number(estimator.missing_values) else np.nan)
        marker = marker.astype(step.float_type.numpy()).item()
        breaks = () if np.isnan(marker) else (float(np.nextafter(marker, -np.inf)), marker)
        function = Function(_transform(step, kept), True, breaks)
    elif isinstance(estimator, SelectorMixin) and is_pending:
        kept = estimator.get_support(indices=True)
    else:
        return
    if output.width == len(kept):
        parts = monotone.pending(b, step.matrix(), step.float_type, step.given.width)
        parts = monotone.mapped(parts, function) if function else parts
        monotone.note_output(b, output.value, output.dtype, monotone.selected(parts, kept))


def _is_number(marker: object) -> bool:
    return isinstance(marker, int | float | np.number)


def _ufunc(step: Step) -> Function:
    """NumPy computes each column of a frame in a type of its own, which is float32 for small integers."""
    ufunc, sample = step.estimator.func, step.sample
    if hasattr(sample, "columns") and not step.estimator.validate:
        own = [_computed_in(getattr(dtype, "numpy_dtype", dtype)) for dtype in sample.dtypes]
    else:
        own = [_computed_in(getattr(sample, "dtype", step.float_type.numpy()))]
    sizes = np.resize([dtype.itemsize for dtype in own], step.given.width)

    def call(values: Array, places: Array) -> Array:
        result = np.empty(len(values))
        for dtype in set(own):
            chosen = sizes[places] == dtype.itemsize
            result[chosen] = ufunc(values[chosen].astype(dtype))
        return result

    return Function(call, ufunc in _EXACT_UFUNCS and len(set(own)) == 1, _UFUNC_BREAKS[ufunc])


def _computed_in(dtype: Any) -> np.dtype[Any]:
    is_number = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
    return np.result_type(dtype, np.float16) if is_number else np.dtype(np.float64)


def _power(step: Step) -> Function:
    transform = _transform(step)
    if step.estimator.method != "box-cox":
        return Function(transform, False)

    def box_cox(values: Array, places: Array) -> Array:
        """scikit-learn refuses a value that is not positive."""
        is_positive = values.astype(step.float_type.numpy()) > 0
        return np.where(is_positive, transform(np.where(is_positive, values, 1), places), np.nan)

    return Function(box_cox, False, (0.0,))


def _transform(step: Step, kept: Array | None = None) -> Callable[[Array, Array], Array]:
    """The step's own `transform`, on as few rows as hold the values. It gives the features `kept`, or all."""
    width, dtype = step.given.width, step.float_type.numpy()

    def on_rows(values: Array, rows: Array, places: Array) -> Array:
        matrix = np.ones((rows.max() + 1, width), dtype, order="F")
        matrix[rows, places] = values
        with answers.quietly(), sklearn.config_context(assume_finite=True):
            result = answers.matrix(
                step.estimator.transform(csr_matrix(matrix) if issparse(step.sample) else matrix)
            )
        return result[rows, places if kept is None else kept.searchsorted(places)]

    def call(values: Array, places: Array) -> Array:
        order, rows = places.argsort(kind="stable"), np.empty_like(places)
        counts = np.bincount(places)
        rows[order] = np.arange(len(places)) - np.repeat(counts.cumsum() - counts, counts)
        result, most = np.empty(len(values), dtype), max(1, _MOST_CELLS // width)
        for start in range(0, counts.max(), most):
            chosen = (rows >= start) & (rows < start + most)
            result[chosen] = on_rows(values[chosen], rows[chosen] - start, places[chosen])
        return result

    return call
