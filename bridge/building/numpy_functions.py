"""NumPy's and SciPy's functions of one argument, by name, as nodes on a value of doubles."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.building.builder import Builder
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import DOUBLE, FLOAT, Value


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
    """ONNX Runtime 1.20 has no Cos for doubles. This quotient keeps the digits of a result near 0."""
    sine = b("Sin", x)
    return b("Where", b("Equal", sine, 0), 1, b("Div", b("Sin", b("Add", x, x)), b("Add", sine, sine)))


def arctan(b: Builder, x: Value) -> Value:
    """ONNX Runtime has Atan only for float32. One step of Newton's method gives the other digits."""
    x = b("Where", b("Greater", b("Abs", x), 1e30), b("Mul", b("Sign", x), 1e30), x)
    near = b.cast(b("Atan", b.cast(x, FLOAT)), DOUBLE)
    sine, cosine = b("Sin", near), b("Sin", b("Add", near, np.pi / 2))
    return b("Add", near, b("Div", b("Sub", b("Mul", x, cosine), sine), b("Add", cosine, b("Mul", x, sine))))


def _arcsin(b: Builder, x: Value) -> Value:
    return arctan(b, b("Div", x, b("Sqrt", b("Mul", b("Sub", 1, x), b("Add", x, 1)))))


def _arccos(b: Builder, x: Value) -> Value:
    return b("Mul", arctan(b, b("Sqrt", b("Div", b("Sub", 1, x), b("Add", x, 1)))), 2)


def _log_of_sum(b: Builder, x: Value, offset: float) -> Value:
    """log(x + sqrt(x² + offset))."""
    root = b("Where", b("Greater", x, 1e150), x, b("Sqrt", b("Add", b("Mul", x, x), offset)))
    return b("Log", b("Add", x, root))


def _half_sum(op_type: str) -> Callable[[Builder, Value], Value]:
    return lambda b, x: b("Mul", b(op_type, b("Exp", x), b("Exp", b("Neg", x))), 0.5)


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
_WITHIN_ONE = (*_AT_MINUS_ONE, 1.0)
_RADIANS = NumpyFunction(lambda b, x: b("Mul", x, np.pi / 180))
_DEGREES = NumpyFunction(lambda b, x: b("Mul", x, 180 / np.pi))
FUNCTIONS = {
    "absolute": NumpyFunction(lambda b, x: b("Abs", x), True, None),
    "arccos": NumpyFunction(_arccos, False, _WITHIN_ONE),
    "arccosh": NumpyFunction(lambda b, x: _log_of_sum(b, x, -1), False, (float(np.nextafter(1, 0)),)),
    "arcsin": NumpyFunction(_arcsin, False, _WITHIN_ONE),
    "arcsinh": NumpyFunction(lambda b, x: b("Mul", b("Sign", x), _log_of_sum(b, b("Abs", x), 1))),
    "arctan": NumpyFunction(arctan),
    "arctanh": NumpyFunction(
        lambda b, x: b("Mul", b("Log", b("Div", b("Add", x, 1), b("Sub", 1, x))), 0.5), False, _WITHIN_ONE
    ),
    "cbrt": NumpyFunction(lambda b, x: b("Mul", b("Sign", x), b("Pow", b("Abs", x), 1 / 3))),
    "ceil": NumpyFunction(lambda b, x: b("Neg", _floor(b, b("Neg", x))), True),
    "cos": NumpyFunction(_cos, False, None),
    "cosh": NumpyFunction(_half_sum("Add"), False, None),
    "deg2rad": _RADIANS,
    "degrees": _DEGREES,
    "erf": NumpyFunction(erf),
    "erfc": NumpyFunction(lambda b, x: b("Sub", 1, erf(b, x))),
    "exp": NumpyFunction(lambda b, x: b("Exp", x)),
    "exp2": NumpyFunction(lambda b, x: b("Pow", 2, x)),
    "expit": NumpyFunction(sigmoid),
    "expm1": NumpyFunction(lambda b, x: b("Sub", b("Exp", x), 1)),
    "fabs": NumpyFunction(lambda b, x: b("Abs", x), True, None),
    "floor": NumpyFunction(_floor, True),
    "log": NumpyFunction(lambda b, x: b("Log", x), False, _AT_ZERO),
    "log10": NumpyFunction(lambda b, x: b("Div", b("Log", x), np.log(10)), False, _AT_ZERO),
    "log1p": NumpyFunction(lambda b, x: b("Log", b("Add", x, 1)), False, _AT_MINUS_ONE),
    "log2": NumpyFunction(lambda b, x: b("Div", b("Log", x), np.log(2)), False, _AT_ZERO),
    "logit": NumpyFunction(lambda b, x: b("Log", b("Div", x, b("Sub", 1, x))), False, (*_AT_ZERO, 1.0)),
    "ndtr": NumpyFunction(lambda b, x: b("Mul", b("Add", erf(b, b("Mul", x, 0.5**0.5)), 1), 0.5)),
    "negative": NumpyFunction(lambda b, x: b("Neg", x), True),
    "rad2deg": _DEGREES,
    "radians": _RADIANS,
    "reciprocal": NumpyFunction(lambda b, x: b("Div", 1, x), True, None),
    "rint": NumpyFunction(lambda b, x: b("Round", x), True),
    "round": NumpyFunction(lambda b, x: b("Round", x), True),
    "sign": NumpyFunction(lambda b, x: b("Where", b("IsNaN", x), x, b("Sign", x)), True),
    "sin": NumpyFunction(lambda b, x: b("Sin", x), False, None),
    "sinh": NumpyFunction(_half_sum("Sub")),
    "sqrt": NumpyFunction(lambda b, x: b("Sqrt", x), True, _AT_ZERO),
    "square": NumpyFunction(lambda b, x: b("Mul", x, x), True, None),
    "tan": NumpyFunction(lambda b, x: b("Div", b("Sin", x), _cos(b, x)), False, None),
    "tanh": NumpyFunction(lambda b, x: b("Tanh", x)),
    "trunc": NumpyFunction(lambda b, x: b("Mul", b("Sign", x), _floor(b, b("Abs", x))), True),
}
