"""NumPy's elementwise functions of one argument, by name, as nodes on a value of doubles."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.building.builder import Builder
from bridge.building.values import DOUBLE, Value


@dataclass(frozen=True)
class NumpyFunction:
    """`write` adds the nodes. `is_exact` and `breaks` mean what they do for a `monotone.Function`."""

    write: Callable[[Builder, Value], Value]
    is_exact: bool = False
    breaks: tuple[float, ...] | None = ()


def _floor(b: Builder, x: Value) -> Value:
    """ONNX Runtime 1.20 has no Floor for doubles."""
    nearest = b("Round", x)
    return b("Sub", nearest, b.cast(b("Greater", nearest, x), DOUBLE))


def _cos(b: Builder, x: Value) -> Value:
    """ONNX Runtime 1.20 has no Cos for doubles."""
    half = b("Sin", b("Mul", x, 0.5))
    return b("Sub", 1, b("Mul", b("Mul", half, half), 2))


def erf(b: Builder, x: Value) -> Value:
    """ONNX Runtime has no Erf for doubles. Up to 6, erfc(x) e^(x²) is a polynomial in (2x - 3) / (x + 3)."""

    def scaled(t: float) -> float:
        at = (3 + 3 * t) / (2 - t)
        return math.erfc(at) * math.exp(at * at)

    size = b("Abs", x)
    near = b("Where", b("Greater", size, 6), 6, size)
    t = b("Div", b("Sub", b("Add", near, near), 3), b("Add", near, 3))
    *factors, last = np.polynomial.chebyshev.cheb2poly(
        np.polynomial.chebyshev.chebinterpolate(np.vectorize(scaled), 18)
    )
    total = b.constant(last)
    for factor in reversed(factors):
        total = b("Add", b("Mul", t, total), factor)
    return b("Mul", b("Sign", x), b("Sub", 1, b("Mul", total, b("Exp", b("Neg", b("Mul", x, x))))))


_AT_ZERO, _AT_MINUS_ONE = (float(np.nextafter(0, -1)),), (float(np.nextafter(-1, -2)),)
FUNCTIONS = {
    "absolute": NumpyFunction(lambda b, x: b("Abs", x), True, None),
    "cbrt": NumpyFunction(lambda b, x: b("Mul", b("Sign", x), b("Pow", b("Abs", x), 1 / 3))),
    "ceil": NumpyFunction(lambda b, x: b("Neg", _floor(b, b("Neg", x))), True),
    "cos": NumpyFunction(_cos, False, None),
    "exp": NumpyFunction(lambda b, x: b("Exp", x)),
    "expm1": NumpyFunction(lambda b, x: b("Sub", b("Exp", x), 1)),
    "floor": NumpyFunction(_floor, True),
    "log": NumpyFunction(lambda b, x: b("Log", x), False, _AT_ZERO),
    "log10": NumpyFunction(lambda b, x: b("Div", b("Log", x), np.log(10)), False, _AT_ZERO),
    "log1p": NumpyFunction(lambda b, x: b("Log", b("Add", x, 1)), False, _AT_MINUS_ONE),
    "log2": NumpyFunction(lambda b, x: b("Div", b("Log", x), np.log(2)), False, _AT_ZERO),
    "negative": NumpyFunction(lambda b, x: b("Neg", x), True),
    "reciprocal": NumpyFunction(lambda b, x: b("Div", 1, x), True, None),
    "rint": NumpyFunction(lambda b, x: b("Round", x), True),
    "round": NumpyFunction(lambda b, x: b("Round", x), True),
    "sign": NumpyFunction(lambda b, x: b("Where", b("IsNaN", x), x, b("Sign", x)), True),
    "sin": NumpyFunction(lambda b, x: b("Sin", x), False, None),
    "sqrt": NumpyFunction(lambda b, x: b("Sqrt", x), True, _AT_ZERO),
    "square": NumpyFunction(lambda b, x: b("Mul", x, x), True, None),
    "tanh": NumpyFunction(lambda b, x: b("Tanh", x)),
}
