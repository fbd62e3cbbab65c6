"""Operators on each item. A float32 result is computed in double and rounded, which gives the same bits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.values import BOOL, DOUBLE, FLOAT, INT64, STRING
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.shapes import moved, spread
from bridge.managed.values import Items, Value, bank_of, dtype_of, known, lacks

_OF_CONSTANTS: dict[str, Any] = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum, "Min": np.minimum},
    **{"Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal},
    "Div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
}
_FUNCTIONS = "Abs Acos Asin Atan Ceil Cos Exp Floor Log Round Sigmoid Sign Sin Softplus Sqrt Tan Tanh"
_EXACT = ("Abs", "Ceil", "Floor", "Round", "Sign", "Max", "Min")


def each(p: Program, kernel: Sequence[Any], dtype: ir.DataType, *operands: Any) -> Any:
    """A kernel whose fields are `kernel`, and then the places of operands of one length."""
    shape = None
    if lists := [one for one in operands if isinstance(one, Items)]:
        operands = tuple(spread(p, one, lists[0]) for one in operands)
    else:
        shape = np.broadcast_shapes(*(one.shape for one in operands))
        operands = tuple(moved(one, lambda at: np.broadcast_to(at, shape)) for one in operands)
    return p.emit(*kernel, *map(p.place, operands), gives=(dtype, shape))


def rounded(p: Program, value: Any, dtype: ir.DataType) -> Any:
    """A result that its bank holds, as this narrower type holds it."""
    if dtype is FLOAT:
        return each(p, ["ToSingle"], FLOAT, value)
    if dtype.is_integer() and dtype.bitwidth < 64:
        wide, half = replace(value, dtype=INT64), -int(dtype.min)
        low = p("BitwiseAnd", p("Add", wide, half) if half else wide, 2**dtype.bitwidth - 1)
        value = p("Sub", low, half) if half else low
    return replace(value, dtype=dtype)


def _are_constants(*values: Value) -> bool:
    return all(isinstance(value, np.ndarray) for value in values)


def _of_two(name: str, p: Program, a: Any, b: Any) -> Any:
    dtype = dtype_of(a)
    if _are_constants(a, b) and name in _OF_CONSTANTS:
        with np.errstate(all="ignore"):
            return np.asarray(_OF_CONSTANTS[name](a, b))
    if bank_of(dtype) == "double":
        made = each(p, [name], dtype, a, b)
        return made if name in _EXACT else rounded(p, made, dtype)
    if dtype is STRING or (dtype is ir.DataType.UINT64 and name in ("Div", "Mod", "Rest", "Max", "Min")):
        lacks(f"{name} on {dtype}")
    return rounded(p, each(p, ["Integers", name], dtype, a, b), dtype)


def _of_several(name: str, p: Program, *values: Value) -> Any:
    return reduce(partial(_of_two, name, p), values)


for _name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    RULES[_name] = partial(_of_several, _name)
RULES["Sum"] = RULES["Add"]


@lowers("Mod")
def modulo(p: Program, a: Value, b: Value, fmod: int = 0) -> Any:
    return _of_two("Rest" if fmod and dtype_of(a).is_integer() else "Mod", p, a, b)


@lowers("Pow")
def power(p: Program, base: Value, exponent: Value) -> Any:
    if isinstance(exponent, np.ndarray) and exponent.size == 1 and exponent.flat[0] == 2:
        return p("Mul", base, base if isinstance(base, Items) else p("Expand", base, exponent.shape))
    return cast(p, each(p, ["Pow"], DOUBLE, cast(p, base, DOUBLE), cast(p, exponent, DOUBLE)), dtype_of(base))


def _comparison(name: str, p: Program, a: Value, b: Value) -> Any:
    bank = bank_of(dtype := dtype_of(a))
    if _are_constants(a, b):
        return np.asarray(_OF_CONSTANTS[name](a, b), bool)
    if name != "Equal" and dtype in (STRING, ir.DataType.UINT64):
        lacks(f"{name} on {dtype}")
    if name == "LessOrEqual" and bank == "long":
        return p("Not", p("Less", b, a))
    return each(p, [name + {"double": "", "long": "Longs", "text": "Texts"}[bank]], BOOL, a, b)


for _name in ("Equal", "Less", "LessOrEqual"):
    RULES[_name] = partial(_comparison, _name)
RULES["Greater"] = lambda p, a, b: p("Less", b, a)
RULES["GreaterOrEqual"] = lambda p, a, b: p("LessOrEqual", b, a)
RULES["And"] = RULES["Mul"]
RULES["Or"] = RULES["Max"]
RULES["Not"] = lambda p, a: p("Equal", a, False)
RULES["Xor"] = lambda p, a, b: each(p, ["NotEqual"], BOOL, a, b)
RULES["Neg"] = lambda p, a: p("Mul", a, -1)
RULES["Reciprocal"] = lambda p, a: p("Div", 1, a)
RULES["Relu"] = lambda p, a: p("Max", a, 0)


@lowers("IsNaN")
def is_nan(p: Program, value: Value) -> Any:
    made = each(p, ["NotEqual"], BOOL, value, value)
    p.notes["is NaN", p.key(made)] = p.key(value)
    return made


@lowers("IsInf")
def is_infinite(p: Program, value: Value, detect_negative: int = 1, detect_positive: int = 1) -> Any:
    low, high = (
        sign * np.inf if is_on else np.nan for sign, is_on in ((-1, detect_negative), (1, detect_positive))
    )
    return p("Or", p("Equal", value, low), p("Equal", value, high))


@lowers("Clip")
def clip(p: Program, value: Value, min: Any = None, max: Any = None) -> Any:
    value = value if min is None else p("Max", value, min)
    return value if max is None else p("Min", value, max)


@lowers("Where")
def where(p: Program, flags: Value, chosen: Value, other: Value) -> Any:
    if _are_constants(flags, chosen, other):
        return np.where(known(flags, "a flag"), known(chosen, "a value"), known(other, "a value"))
    dtype = dtype_of(chosen)
    is_aligned = getattr(flags, "shape", None) == getattr(other, "shape", None)
    if is_aligned and p.notes.get(("is NaN", p.key(flags))) == p.key(other):
        return each(p, ["Fill"], dtype, other, chosen)
    return each(p, ["Move", bank_of(dtype), "Where"], dtype, flags, chosen, other)


def _function(name: str, p: Program, value: Any) -> Any:
    dtype = dtype_of(value)
    if dtype.is_integer():
        if name not in ("Abs", "Sign"):
            lacks(f"{name} on {dtype}")
        if dtype.min == 0:
            return value if name == "Abs" else cast(p, cast(p, value, BOOL), dtype)
        return p("Max", value, p("Neg", value)) if name == "Abs" else p("Clip", value, -1, 1)
    shape = None if isinstance(value, Items) else value.shape
    made = p.emit(*["Function"] * (name != "Exp"), name, p.place(value), gives=(dtype, shape))
    return made if name in _EXACT else rounded(p, made, dtype)


for _name in _FUNCTIONS.split():
    RULES[_name] = partial(_function, _name)


@lowers("Cast")
def cast(p: Program, value: Any, to: Any, saturate: int = 1) -> Any:
    old, new = dtype_of(value), ir.DataType(to)
    if old is new:
        return value
    if STRING in (old, new):
        return p("CastText", value, to=new)
    if isinstance(value, np.ndarray):
        with np.errstate(all="ignore"):
            return known(value, "a constant").astype(new.numpy())
    if new is BOOL:
        return p("Not", p("Equal", value, 0))
    match bank_of(old), bank_of(new):
        case "double", "long":
            value = each(p, ["DoubleToLong"], INT64, value)
        case "long", "double" if old is not ir.DataType.UINT64:
            return each(p, ["LongToSingle" if new is FLOAT else "LongToDouble"], new, value)
        case "long", "double":
            return rounded(p, each(p, ["UnsignedToDouble"], DOUBLE, value), new)
    is_widened = old is BOOL or np.can_cast(old.numpy(), new.numpy())
    return replace(value, dtype=new) if is_widened else rounded(p, value, new)


@lowers("CastLike")
def cast_like(p: Program, value: Value, like: Value, saturate: int = 1) -> Any:
    return cast(p, value, dtype_of(like))
