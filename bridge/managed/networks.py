"""The activations and layers of small neural networks, written with simpler operators."""

import math
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from bridge.building.values import DOUBLE, INT64
from bridge.managed.arithmetic import cast
from bridge.managed.program import Program, lowers
from bridge.managed.shapes import moved, numbers
from bridge.managed.values import dtype_of, known, lacks


def _in_double(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Declare a rule that gets its inputs as doubles, and whose result is rounded once."""

    def declare(rule: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(rule)
        def rounding(p: Program, *inputs: Any, **how: Any) -> Any:
            if not (dtype := dtype_of(inputs[0])).is_floating_point():
                lacks(f"{name} on {dtype}")
            return cast(p, rule(p, *(x if x is None else cast(p, x, DOUBLE) for x in inputs), **how), dtype)

        lowers(name)(rounding)
        return rule

    return declare


@cache
def _erf_terms() -> list[float]:
    """The polynomial in t = 2 / (2 + x) that gives erfc(x) / exp(-x * x), highest power first."""

    def scaled(points: Any) -> Any:
        return np.array([math.erfc(x) * math.exp(x * x) for x in 2 / points - 2])

    fitted = np.polynomial.Chebyshev.interpolate(scaled, 14, (0.25, 1))
    return [*map(float, fitted.convert(kind=np.polynomial.Polynomial).coef[::-1])]


@_in_double("Erf")
def _erf(p: Program, x: Any) -> Any:
    """It is within 1e-12 of the true value."""
    size = p("Min", p("Abs", x), 6)
    t, (total, *terms) = p("Div", 2, p("Add", size, 2)), _erf_terms()
    for term in terms:
        total = p("Add", p("Mul", t, total), term)
    return p("Mul", p("Sign", x), p("Sub", 1, p("Mul", total, p("Exp", p("Mul", size, p("Neg", size))))))


@_in_double("Gelu")
def _gelu(p: Program, x: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        cubic = p("Mul", x, p("Add", p("Mul", p("Mul", x, x), 0.044715), 1))
        return p("Mul", x, p("Sigmoid", p("Mul", cubic, math.sqrt(8 / math.pi))))
    if approximate != "none":
        lacks(f"the approximation {approximate!r}")
    return p("Mul", p("Mul", x, 0.5), p("Add", _erf(p, p("Mul", x, math.sqrt(0.5))), 1))


@lowers("PRelu")
def _sloped(p: Program, x: Any, slope: Any) -> Any:
    return p("Where", p("Less", x, 0), p("Mul", x, slope), x)


@lowers("LeakyRelu")
def _leaky(p: Program, x: Any, alpha: float = float(np.float32(0.01))) -> Any:
    return _sloped(p, x, alpha)


@lowers("ThresholdedRelu")
def _thresholded(p: Program, x: Any, alpha: float = 1) -> Any:
    return p("Where", p("Greater", x, alpha), x, 0)


@_in_double("Elu")
def _elu(p: Program, x: Any, alpha: float = 1) -> Any:
    return p("Where", p("Less", x, 0), p("Mul", p("Sub", p("Exp", x), 1), alpha), x)


@_in_double("Celu")
def _celu(p: Program, x: Any, alpha: float = 1) -> Any:
    return (
        p("Mul", _elu(p, p("Div", x, alpha)), alpha) if alpha > 0 else lacks("an alpha that is not positive")
    )


@_in_double("Selu")
def _selu(p: Program, x: Any, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Any:
    return p("Mul", _elu(p, x, alpha), gamma)


@_in_double("HardSigmoid")
def _hard_sigmoid(p: Program, x: Any, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return p("Clip", p("Add", p("Mul", x, alpha), beta), 0, 1)


@_in_double("HardSwish")
def _hard_swish(p: Program, x: Any) -> Any:
    return p("Mul", x, _hard_sigmoid(p, x, 1 / 6))


@_in_double("Mish")
def _mish(p: Program, x: Any) -> Any:
    return p("Mul", x, p("Tanh", p("Softplus", x)))


@_in_double("Softsign")
def _softsign(p: Program, x: Any) -> Any:
    return p("Div", x, p("Add", p("Abs", x), 1))


@_in_double("Mean")
def _mean(p: Program, *values: Any) -> Any:
    return p("Div", p("Sum", *values), len(values))


@_in_double("LogSoftmax")
def _log_softmax(p: Program, x: Any, axis: int | None = None) -> Any:
    first = (axis if axis is not None else 1 if p.opset < 13 else -1) % len(x.shape)
    axes = range(first, len(x.shape) if p.opset < 13 else first + 1)
    low = p("Sub", x, p("ReduceMax", x, axes=axes))
    return p("Sub", low, p("ReduceLogSum", p("Exp", low), axes=axes))


@_in_double("BatchNormalization")
def _batch_norm(
    p: Program,
    x: Any,
    *learned: Any,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Any:
    if training_mode or not spatial:
        lacks("the statistics of a batch, as in training")
    scale, bias, mean, variance = (
        known(one, "a statistic").reshape(-1, *[1] * (len(x.shape) - 2)) for one in learned
    )
    return p("Add", p("Mul", p("Sub", x, mean), scale / np.sqrt(variance + epsilon)), bias)


@_in_double("LayerNormalization")
def _layer_norm(
    p: Program,
    x: Any,
    scale: Any,
    bias: Any = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    axes = range(axis % len(x.shape), len(x.shape))
    gaps = p("Sub", x, p("ReduceMean", x, axes=axes))
    spread = p("Sqrt", p("Add", p("ReduceMean", p("Mul", gaps, gaps), axes=axes), epsilon))
    made = p("Mul", p("Div", gaps, spread), scale)
    return made if bias is None else p("Add", made, bias)


@lowers("Dropout")
def _dropout(p: Program, x: Any, ratio: Any = None, is_training: Any = None, seed: int = 0) -> Any:
    if is_training is not None and known(is_training, "a mode").any():
        lacks("random numbers, as in training")
    return x


@lowers("OneHot")
def _one_hot(p: Program, indices: Any, depth: Any, values: Any, axis: int = -1) -> Any:
    [count], (off, on) = numbers(depth, "a depth"), known(values, "a value").reshape(2, 1)
    places = moved(cast(p, indices, INT64), lambda at: at[..., None])
    places = p("Where", p("Less", places, 0), p("Add", places, count), places)
    made = p("Where", p("Equal", places, np.arange(count)), on, off)
    return moved(made, lambda at: np.moveaxis(at, -1, axis))
