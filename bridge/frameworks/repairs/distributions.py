"""Steps that reshape a feature's distribution: PowerTransformer and QuantileTransformer."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.sparse import issparse
from scipy.special import ndtri

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, INT64, Builder
from bridge.frameworks import answers
from bridge.frameworks.private import private
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.scalers import clipped
from bridge.frameworks.repairs.step import Made, Step, repair

_ZERO, _HALF, _ONE = np.float64(0), np.float64(0.5), np.float64(1)
_LEAST_POWER = 1e-9
"""Below this, (x^p - 1) / p loses more to rounding than it differs from log(x)."""
_MARGIN = 1e-7
"""scikit-learn keeps a quantile this far from 0 and 1 before it maps it to the normal distribution."""
_NORMAL_DEGREE = 13


@repair(
    "precise powers",
    "computes the Yeo-Johnson or Box-Cox transform in double precision, and keeps missing values",
    defect="skl2onnx computes the powers in float32, and the scaling after them enlarges the error.",
    classes="PowerTransformer",
)
def precise_powers(step: Step) -> Made:
    power, b, x = step.estimator, step.b, step.matrix(DOUBLE)
    own = power.lambdas_.astype(np.float64)
    if power.method == "box-cox":
        logs, exponents, every = b("Log", x), b.constant(own), own
    else:
        # A negative x has the exponent 2 - p, and both signs are flipped.
        sign, every = b("Sign", x), np.append(own, 2 - own)
        logs = b("Log", b("Add", b("Abs", x), _ONE))
        exponents = b("Where", b("Less", x, _ZERO), 2 - own, own)
    value = b("Div", b("Sub", b("Exp", b("Mul", logs, exponents)), _ONE), exponents)
    if (abs(every) < _LEAST_POWER).any():
        value = b("Where", b("Less", b("Abs", exponents), np.float64(_LEAST_POWER)), logs, value)
    made = _rounded(step, value if power.method == "box-cox" else b("Mul", value, sign))
    if not power.standardize:
        return made
    sample = np.zeros((1, step.given.width), step.float_type.numpy())
    return step.inner(private(power, "_scaler"), step.wanted, given=made[answers.FEATURES], sample=sample)


@repair(
    "interpolated quantiles",
    "interpolates between the quantiles, and gives tied ones their middle rank",
    defect="skl2onnx rounds the quantiles to float32, so a value at tied quantiles may get another rank, and "
    "it cannot convert output_distribution='normal'.",
    classes="QuantileTransformer",
)
def interpolated_quantiles(step: Step) -> Made:
    b, x, quantiles = step.b, step.matrix(DOUBLE), step.estimator.quantiles_.T.astype(np.float64)
    is_normal = step.estimator.output_distribution == "normal"
    rank = _ranks(b, x, quantiles, step.estimator.references_)
    lowest, highest = quantiles[:, 0].copy(), quantiles[:, -1].copy()
    if is_normal:
        own, margin = step.matrix(), b.constant(_MARGIN, step.float_type)
        is_top = b("Greater", b.cast(b("Add", own, margin), DOUBLE), highest)
        is_bottom = b("Less", b.cast(b("Sub", own, margin), DOUBLE), lowest)
    else:
        is_top = b("Greater", x, np.nextafter(highest, -np.inf))
        is_bottom = b("Less", x, np.nextafter(lowest, np.inf))
    value = b("Where", is_bottom, _ZERO, b("Where", is_top, _ONE, rank))
    if is_normal:
        value = _normal(b, b.cast(b.cast(value, FLOAT), DOUBLE) if step.float_type is FLOAT else value)
    if issparse(step.sample):  # Only the stored values are transformed.
        value = b("Where", b("Equal", x, _ZERO), _ZERO, value)
    return _rounded(step, value)


def _ranks(b: Builder, x: ir.Value, quantiles: np.ndarray, levels: np.ndarray) -> ir.Value:
    """The mean of interpolating from below and from above, for values between the outer quantiles."""
    count = quantiles.shape[1]
    rows, levels = quantiles.tolist(), np.append(levels, 1.0)
    above = b.count_below(x, rows, DOUBLE)
    table, starts = b.table(rows, np.inf, DOUBLE, 2 ** count.bit_length())  # The table of that search.
    place = b("Add", above, starts)
    high, high_level = b("Gather", table, place), b("Gather", levels, above)
    low, low_level = b("Gather", table, b("Sub", place, 1)), b("Gather", levels, b("Sub", above, 1))
    slope = b("Div", b("Sub", high_level, low_level), b("Sub", high, low))
    rising = b("Add", b("Mul", slope, b("Sub", x, low)), low_level)
    falling = b("Add", b("Mul", slope, b("Sub", x, high)), high_level)
    last_equal = [np.searchsorted(row, row, "right") - 1 for row in quantiles]
    small = ir.DataType.INT16 if count < 2**15 else ir.DataType.INT32
    last = b.cast(b("Gather", b.table(last_equal, 0, small, 2 ** count.bit_length())[0], place), INT64)
    rising = b("Where", b("Equal", x, high), b("Gather", levels, last), rising)
    return b("Mul", b("Add", rising, falling), _HALF)


def _normal(b: Builder, rank: ir.Value) -> ir.Value:
    """The normal distribution's quantile function, to 1e-10. ONNX has no such operator.

    It is a polynomial in log(-log(p)), where p is the smaller tail.
    """
    least = _MARGIN - np.spacing(1)
    ends = np.log(-np.log([0.5, least]))
    fitted = Chebyshev.interpolate(lambda s: -ndtri(np.exp(-np.exp(s))), _NORMAL_DEGREE, ends)
    *lower, top = Polynomial.cast(fitted).coef
    centered = b("Sub", rank, _HALF)
    tail = clipped(b, b("Sub", _HALF, b("Abs", centered)), least, np.inf, DOUBLE)
    s, size = b("Log", b("Neg", b("Log", tail))), b.constant(top)
    for coefficient in reversed(lower):
        size = b("Add", b("Mul", size, s), coefficient)
    return b("Mul", size, b("Sign", centered))


def _rounded(step: Step, value: ir.Value) -> Made:
    return {answers.FEATURES: Features.of(value, DOUBLE, step.given.width).cast(step.b, step.float_type)}


REPAIRS = (precise_powers, interpolated_quantiles)
