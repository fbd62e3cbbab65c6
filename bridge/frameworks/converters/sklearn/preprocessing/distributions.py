"""Steps that reshape a feature's distribution: PowerTransformer and QuantileTransformer."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import sklearn
from numpy.polynomial import Chebyshev, Polynomial
from scipy.sparse import csr_matrix, issparse
from scipy.special import ndtri

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.mapping import PerSlot, mapped
from bridge.building.monotone import Function
from bridge.building.operations.bins import count_below, flat_table
from bridge.building.values import DOUBLE, INT64, Value
from bridge.frameworks import answers
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private
from bridge.ir.tensors import Array

_LEAST_POWER = 1e-9
"""Below this, (x^p - 1) / p loses more to rounding than it differs from log(x)."""
_MARGIN = 1e-7
"""scikit-learn keeps a quantile this far from 0 and 1 before it maps it to the normal distribution."""
_NORMAL_DEGREE = 13
_MOST_CELLS = 2**22


@converter(
    "PowerTransformer",
    Defect(
        "precise powers",
        "computes the Yeo-Johnson or Box-Cox transform in double precision, and keeps missing values",
        "skl2onnx computes the powers in float32, and the scaling after them enlarges the error.",
    ),
)
def power_transformer(step: Step) -> Made:
    power, b, dtype = copy(step.estimator), step.b, step.float_type
    power.standardize, is_box_cox = False, power.method == "box-cox"
    own, transform = power.lambdas_.astype(np.float64), _transform(step, power)

    def write(given: Value, per_slot: PerSlot) -> Value:
        x = b.cast(given, DOUBLE)
        if is_box_cox:
            logs, exponents, every = b("Log", x), per_slot(own), own
        else:  # A negative x has the exponent 2 - p, and both signs are flipped.
            logs, every = b("Log", b("Add", b("Abs", x), 1)), np.append(own, 2 - own)
            exponents = b("Where", b("Less", x, 0), per_slot(2 - own), per_slot(own))
        value = b("Div", b("Sub", b("Exp", b("Mul", logs, exponents)), 1), exponents)
        if (abs(every) < _LEAST_POWER).any():
            value = b("Where", b("Less", b("Abs", exponents), _LEAST_POWER), logs, value)
        return b.cast(value if is_box_cox else b("Mul", value, b("Sign", x)), dtype)

    def box_cox(values: Array, places: Array) -> Array:
        """scikit-learn refuses a value that is not positive."""
        is_positive = values.astype(dtype.numpy()) > 0
        return np.where(is_positive, transform(np.where(is_positive, values, 1), places), np.nan)

    function = Function(box_cox, False, (0.0,)) if is_box_cox else Function(transform, False)
    made = mapped(b, step.given, dtype, write, function)
    if not step.estimator.standardize:
        return step.gives(transform=made)
    sample = np.zeros((1, made.width), dtype.numpy())
    return step.inner(private(power, "_scaler"), step.wanted, given=made, sample=sample)


@converter(
    "QuantileTransformer",
    Defect(
        "interpolated quantiles",
        "interpolates between the quantiles, and gives tied ones their middle rank",
        "skl2onnx rounds the quantiles to float32, so a value at tied quantiles may get another rank, and "
        "it cannot convert output_distribution='normal'.",
    ),
)
def quantile_transformer(step: Step) -> Made:
    fitted, b, dtype, is_sparse = step.estimator, step.b, step.float_type, issparse(step.sample)
    is_normal = fitted.output_distribution == "normal"

    def write(given: Value, per_slot: PerSlot) -> Value:
        x, quantiles = b.cast(given, DOUBLE), fitted.quantiles_.T[per_slot.places].astype(np.float64)
        lowest, highest = quantiles[:, 0].copy(), quantiles[:, -1].copy()
        if is_normal:
            is_top = b("Greater", b.cast(b("Add", given, _MARGIN), DOUBLE), highest)
            is_bottom = b("Less", b.cast(b("Sub", given, _MARGIN), DOUBLE), lowest)
        else:
            is_top = b("Greater", x, np.nextafter(highest, -np.inf))
            is_bottom = b("Less", x, np.nextafter(lowest, np.inf))
        value = b("Where", is_bottom, 0, b("Where", is_top, 1, _ranks(b, x, quantiles, fitted.references_)))
        if is_normal:
            value = _normal(b, b.cast(b.cast(value, dtype), DOUBLE))
        return b.cast(b("Where", b("Equal", x, 0), 0, value) if is_sparse else value, dtype)

    # Of a sparse matrix, only the stored values are transformed.
    function = Function(
        _transform(step, fitted), False, (float(np.nextafter(0, -1)), 0.0) if is_sparse else ()
    )
    return step.gives(transform=mapped(b, step.given, dtype, write, function))


def _ranks(b: Builder, x: Value, quantiles: Array, levels: Array) -> Value:
    """The mean of interpolating from below and from above, for values between the outer quantiles."""
    count, levels = quantiles.shape[1], np.append(levels, 1.0)
    above, size = count_below(b, x, [*quantiles]), 2 ** count.bit_length()
    table, starts = flat_table([*quantiles], np.inf, size)  # The table of that search, which is stored once.
    place = b("Add", above, starts)
    high, high_level = b("Gather", table, place), b("Gather", levels, above)
    low, low_level = b("Gather", table, b("Sub", place, 1)), b("Gather", levels, b("Sub", above, 1))
    slope = b("Div", b("Sub", high_level, low_level), b("Sub", high, low))
    rising = b("Add", b("Mul", slope, b("Sub", x, low)), low_level)
    falling = b("Add", b("Mul", slope, b("Sub", x, high)), high_level)
    last_equal = [np.searchsorted(row, row, "right") - 1 for row in quantiles]
    small = ir.DataType.INT16 if count < 2**15 else ir.DataType.INT32
    last = b.cast(b("Gather", b.constant(flat_table(last_equal, 0, size)[0], small), place), INT64)
    rising = b("Where", b("Equal", x, high), b("Gather", levels, last), rising)
    return b("Mul", b("Add", rising, falling), 0.5)


def _normal(b: Builder, rank: Value) -> Value:
    """The normal distribution's quantile function, to 1e-10. ONNX has no such operator.

    It is a polynomial in log(-log(p)), where p is the smaller tail.
    """
    least = _MARGIN - np.spacing(1)
    ends = np.log(-np.log([0.5, least]))
    fitted = Chebyshev.interpolate(lambda s: -ndtri(np.exp(-np.exp(s))), _NORMAL_DEGREE, ends)
    *lower, top = Polynomial.cast(fitted).coef
    centered = b("Sub", rank, 0.5)
    tail = b("Sub", 0.5, b("Abs", centered))
    tail = b("Where", b("Less", tail, least), least, tail)
    s, size = b("Log", b("Neg", b("Log", tail))), b.constant(top)
    for coefficient in reversed(lower):
        size = b("Add", b("Mul", size, s), coefficient)
    return b("Mul", size, b("Sign", centered))


def _transform(step: Step, fitted: Any) -> Callable[[Array, Array], Array]:
    """The estimator's own `transform`, on as few rows as hold the values."""
    width, dtype = step.given.width, step.float_type.numpy()

    def on_rows(values: Array, rows: Array, places: Array) -> Array:
        matrix = np.ones((rows.max() + 1, width), dtype, order="F")
        matrix[rows, places] = values
        with answers.quietly(), sklearn.config_context(assume_finite=True):
            result = answers.matrix(fitted.transform(csr_matrix(matrix) if issparse(step.sample) else matrix))
        return result[rows, places]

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
