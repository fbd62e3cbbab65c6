"""A FunctionTransformer whose function is one of NumPy's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, Builder
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair

_ONE = np.float64(1)


def _floor(b: Builder, x: ir.Value) -> ir.Value:
    """ONNX Runtime 1.20 has no Floor for doubles."""
    nearest = b("Round", x)
    return b("Sub", nearest, b.cast(b("Greater", nearest, x), DOUBLE))


def _cos(b: Builder, x: ir.Value) -> ir.Value:
    """ONNX Runtime 1.20 has no Cos for doubles."""
    half = b("Sin", b("Mul", x, _ONE / 2))
    return b("Sub", _ONE, b("Mul", b("Mul", half, half), _ONE * 2))


def _sign(b: Builder, x: ir.Value) -> ir.Value:
    return b("Where", b("IsNaN", x), x, b("Sign", x))


_FUNCTIONS: dict[Any, Callable[[Builder, ir.Value], ir.Value]] = {
    np.abs: lambda b, x: b("Abs", x),
    np.cbrt: lambda b, x: b("Mul", b("Sign", x), b("Pow", b("Abs", x), _ONE / 3)),
    np.ceil: lambda b, x: b("Neg", _floor(b, b("Neg", x))),
    np.cos: _cos,
    np.exp: lambda b, x: b("Exp", x),
    np.expm1: lambda b, x: b("Sub", b("Exp", x), _ONE),
    np.floor: _floor,
    np.log: lambda b, x: b("Log", x),
    np.log10: lambda b, x: b("Div", b("Log", x), np.log(10)),
    np.log1p: lambda b, x: b("Log", b("Add", x, _ONE)),
    np.log2: lambda b, x: b("Div", b("Log", x), np.log(2)),
    np.negative: lambda b, x: b("Neg", x),
    np.reciprocal: lambda b, x: b("Div", _ONE, x),
    np.rint: lambda b, x: b("Round", x),
    np.round: lambda b, x: b("Round", x),
    np.sign: _sign,
    np.sin: lambda b, x: b("Sin", x),
    np.sqrt: lambda b, x: b("Sqrt", x),
    np.square: lambda b, x: b("Mul", x, x),
    np.tanh: lambda b, x: b("Tanh", x),
}
_UNCHANGED = (np.array, np.asarray, np.ravel, np.squeeze)


@repair(
    "NumPy function",
    "computes the function with ONNX operators, in double precision",
    defect="skl2onnx converts a FunctionTransformer only if it has no function.",
    classes="FunctionTransformer",
)
def numpy_function(step: Step) -> Made:
    function, b = step.estimator.func, step.b
    if step.estimator.kw_args or not any(function is known for known in (*_FUNCTIONS, *_UNCHANGED)):
        names = ", ".join(known.__name__ for known in _FUNCTIONS)
        raise UnsupportedError(
            f"It calls the Python function {getattr(function, '__name__', type(function).__name__)}. Do that "
            f"work before the model and export the rest, or use one of NumPy's {names}, with no kw_args"
        )
    if function in _UNCHANGED:
        return {answers.FEATURES: step.given}
    made = Features.of(_FUNCTIONS[function](b, step.matrix(DOUBLE)), DOUBLE, step.given.width)
    return {answers.FEATURES: made.cast(b, step.float_type)}


REPAIRS = (numpy_function,)
