"""Takes floats apart by exact arithmetic, since ONNX cannot read their bits."""

import math

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, INT64, Builder


def magnitude(b: Builder, x: ir.Value, dtype: ir.DataType) -> tuple[ir.Value, ir.Value]:
    """Return the integers m and e of |x| = m * 2^(e - mantissa bits). Both are as IEEE 754 has them.

    NaN and the infinities are taken as 0.
    """
    limits, two = np.finfo(dtype.numpy()), np.float64(2)
    size = b("Abs", b.cast(x, DOUBLE))
    size = b.where(b("Less", size, np.float64(np.inf)), size, 0, DOUBLE)

    def bounded(exponent: ir.Value) -> ir.Value:
        return b("Min", b("Max", exponent, np.float64(limits.minexp)), np.float64(limits.maxexp - 1))

    # The logarithm is rounded, so it only tells which power of two is nearest.
    nearest = b("Round", bounded(b("Div", b("Log", size), np.float64(math.log(2)))))
    exponent = bounded(b("Sub", nearest, b.cast(b("Less", size, b("Pow", two, nearest)), DOUBLE)))
    scaled = b("Div", size, b("Pow", two, exponent))
    return b.cast(b("Mul", scaled, two**limits.nmant), INT64), b.cast(exponent, INT64)


def is_infinite(b: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    return b("Greater", b("Abs", x), b.constant(np.finfo(dtype.numpy()).max, dtype))


def bits(b: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    """The bits of each float, as a signed integer. -0 and NaN are taken as 0."""
    limits, (mantissa, exponent) = np.finfo(dtype.numpy()), magnitude(b, x, dtype)
    finite = b("Add", b("Mul", b("Sub", exponent, limits.minexp), 2**limits.nmant), mantissa)
    unsigned = b("Where", is_infinite(b, x, dtype), (2**limits.nexp - 1) << limits.nmant, finite)
    return b("Add", unsigned, b("Where", b("Less", x, b.constant(0, dtype)), -(2 ** (limits.bits - 1)), 0))
