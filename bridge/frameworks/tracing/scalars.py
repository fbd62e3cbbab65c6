"""Python's own functions of single numbers, which the user's function calls on Cells."""

import builtins
import math
from functools import partial
from typing import Any

import numpy as np
import scipy.special

from bridge.frameworks.tracing.elementwise import FLOAT64, choose, each
from bridge.frameworks.tracing.numerics import round_
from bridge.frameworks.tracing.objects import FUNCTIONS, TAKE_CELLS, Cell, Row, Traced, dispatch, function
from bridge.frameworks.tracing.trace import OTHER_ROWS, Trace

_SAME = """
    cbrt cos cosh degrees exp expm1 fabs hypot isfinite isinf isnan log10 log1p log2 radians sin sinh sqrt tan
    tanh
"""
_OF_MATH = {name: getattr(np, name) for name in _SAME.split()} | {
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    "pow": np.float_power,
    "erf": scipy.special.erf,
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
}


def _of_cells(original: Any, rule: Any) -> None:
    """Declare a rule that gets the Cells' columns. A whole Series is no single number."""

    def declared(trace: Trace, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(arg, Traced) for arg in args):
            trace.refuse(OTHER_ROWS)
        return dispatch(trace, rule, args, kwargs)

    FUNCTIONS[original] = declared
    TAKE_CELLS.add(declared)


def _whole(rounding: Any, x: Any) -> Any:
    return (rounding(x) if x.dtype.kind == "f" else x).astype(np.int64)


for _name, _rule in _OF_MATH.items():
    _of_cells(getattr(math, _name), lambda *args, rule=_rule: rule(*(arg * 1.0 for arg in args)))
for _name in ("floor", "ceil", "trunc"):
    _of_cells(getattr(math, _name), partial(_whole, getattr(np, _name)))
_of_cells(int, lambda x: x.astype(np.int64))
_of_cells(float, lambda x: x.astype(FLOAT64))


def _decimal(x: Any, digits: int) -> Any:
    """Python rounds the exact value, so a product that only rounds to a half does not count as one."""
    scale, split = 10.0**digits, x * (2.0**27 + 1)
    high, scaled = split - (split - x), x * scale
    error, nearest = (high * scale - scaled) + (x - high) * scale, np.rint(scaled)
    is_near_half = (abs(scaled - nearest) == 0.5) & (error != 0)
    made = each(x.trace, choose, is_near_half, scaled + np.sign(error) / 2, nearest) / scale
    return each(x.trace, choose, abs(scaled) < 2.0**53, made, x)


@function(round)
def _round(trace: Trace, x: Any, digits: int | None) -> Any:
    if isinstance(x, Traced):
        return round_(x, digits or 0)
    if digits is None:
        return dispatch(trace, _whole, (np.rint, x), {})
    is_pythons = x.term.dtype.kind == "f" and not trace.has_numpy_cells and 0 < digits <= 11
    return dispatch(trace, _decimal if is_pythons else round_, (x, digits), {})


def _better(is_max: bool, best: Any, other: Any) -> Any:
    condition = other > best if is_max else other < best
    return each(condition.trace, choose, condition, other, best)


def _extreme(original: Any, trace: Trace, *args: Any, **options: Any) -> Any:
    if len(args) == 1 and not isinstance(args[0], list | tuple | Row):
        trace.refuse(OTHER_ROWS)
    best, *others = args[0] if len(args) == 1 else args
    if options or any(isinstance(one, Traced) for one in (best, *others)):
        return original(best, *others, **options)
    for other in others:
        is_traced = isinstance(best, Cell) or isinstance(other, Cell)
        best = (
            dispatch(trace, _better, (original is max, best, other), {})
            if is_traced
            else original(best, other)
        )
    return best


for _original in (builtins.max, builtins.min):
    FUNCTIONS[_original] = partial(_extreme, _original)
TAKE_CELLS.update(FUNCTIONS[original] for original in (max, min, round))
