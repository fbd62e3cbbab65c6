"""Takes floats apart by exact arithmetic, since ONNX cannot read their bits."""

import math

import numpy as np

from bridge.building.builder import Builder
from bridge.building.values import DOUBLE, INT64, Value


def magnitude(b: Builder, x: Value) -> tuple[Value, Value]:
    """Return the integers m and e of |x| = m * 2^(e - mantissa bits). Both are as IEEE 754 has them.

    NaN and the infinities are taken as 0.
    """
    limits, two = np.finfo(x.dtype.numpy()), np.float64(2)
    size = b("Abs", b.cast(x, DOUBLE))
    size = b.where(b("Less", size, np.inf), size, 0)

    def bounded(exponent: Value) -> Value:
        return b("Min", b("Max", exponent, limits.minexp), limits.maxexp - 1)

    # The logarithm is rounded, so it only tells which power of two is nearest.
    nearest = b("Round", bounded(b("Div", b("Log", size), math.log(2))))
    exponent = bounded(b("Sub", nearest, b.cast(b("Less", size, b("Pow", two, nearest)), DOUBLE)))
    scaled = b("Div", size, b("Pow", two, exponent))
    return b.cast(b("Mul", scaled, two**limits.nmant), INT64), b.cast(exponent, INT64)


def is_infinite(b: Builder, x: Value) -> Value:
    return b("Greater", b("Abs", x), np.finfo(x.dtype.numpy()).max)


def bits(b: Builder, x: Value) -> Value:
    """The bits of each float, as a signed integer. -0 and NaN are taken as 0."""
    limits, (mantissa, exponent) = np.finfo(x.dtype.numpy()), magnitude(b, x)
    finite = b("Add", b("Mul", b("Sub", exponent, limits.minexp), 2**limits.nmant), mantissa)
    unsigned = b("Where", is_infinite(b, x), (2**limits.nexp - 1) << limits.nmant, finite)
    return b("Add", unsigned, b("Where", b("Less", x, 0), -(2 ** (limits.bits - 1)), 0))
