"""Arithmetic, comparisons and NumPy's other universal functions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.special

from bridge import ir
from bridge.building import mapping
from bridge.building.builder import Builder
from bridge.building.columns import Dense, Features
from bridge.building.monotone import Function
from bridge.building.numpy_functions import FUNCTIONS as OF_ONE
from bridge.building.numpy_functions import arctan
from bridge.building.operations.lookup import look_up
from bridge.building.values import BOOL, DOUBLE, INT64, Value
from bridge.frameworks.tracing.elementwise import (
    FLAG,
    Operand,
    choose,
    each,
    examples,
    flags,
    gaps,
    is_text,
    mapped,
    terms_in,
    truth,
    value_of,
)
from bridge.frameworks.tracing.objects import FUNCTIONS, PANDAS, Traced, function, member, refuse_call
from bridge.frameworks.tracing.trace import Term, Trace

_OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}
_ARITHMETIC = {np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div"}
_COMPARISONS = {
    np.equal: "Equal",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.not_equal: "Equal",
}
_LOGIC = {
    np.logical_and: "And",
    np.bitwise_and: "And",
    np.logical_or: "Or",
    np.bitwise_or: "Or",
    np.logical_xor: "Xor",
    np.bitwise_xor: "Xor",
    np.logical_not: "Not",
    np.invert: "Not",
}
_POWERS = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal}
OF_TIMES: dict[np.ufunc, Callable[..., list[Term]]] = {}
"""The rules for operands among which is a date or a duration. They take the Trace and the Operands."""
OF_TEXTS: dict[np.ufunc, Callable[..., list[Term]]] = {}


def _remainder(b: Builder, x: Value, y: Value) -> Value:
    if x.dtype is INT64:  # The processor stops the process at a division by 0, or of the lowest int64 by -1.
        return b("Mod", x, b("Where", b("Or", b("Equal", y, 0), b("Equal", y, -1)), 1, y))
    rest = b("Mod", x, y, fmod=1)
    signed = b("Mul", b("Abs", rest), b("Sign", y))  # A zero has the divisor's sign too.
    return b("Where", b("Less", b("Mul", b("Sign", rest), y), 0), b("Add", rest, y), signed)


def _floor_divide(b: Builder, x: Value, y: Value) -> Value:
    if x.dtype is INT64:
        is_unit = b("Or", b("Equal", y, 0), b("Equal", y, -1))
        divisor = b("Where", is_unit, 1, y)
        whole = b("Div", x, divisor)
        is_cut = b("Less", b("Mul", b("Sign", b("Sub", x, b("Mul", whole, divisor))), b("Sign", y)), 0)
        return b("Where", is_unit, b("Mul", x, y), b("Sub", whole, b.cast(is_cut, INT64)))
    rest = b("Mod", x, y, fmod=1)
    is_cut = b.cast(b("Less", b("Mul", b("Sign", rest), y), 0), DOUBLE)
    whole, plain = b("Sub", b("Round", b("Div", b("Sub", x, rest), y)), is_cut), b("Div", x, y)
    signed = b("Where", b("Greater", b("Abs", whole), 0), whole, b("Mul", plain, 0))
    return b("Where", b("Equal", y, 0), plain, signed)


def _extreme(test: str, nan_wins: bool, b: Builder, x: Value, y: Value) -> Value:
    first = b(test, x, y)
    return b("Where", first if x.dtype is INT64 else b("Or", first, b("IsNaN", x if nan_wins else y)), x, y)


def _arctan2(b: Builder, y: Value, x: Value) -> Value:
    def is_negative(value: Value) -> Value:  # It holds for -0 too.
        return b("Less", b("Add", value, b("Div", 1, value)), 0)

    is_even = b("Equal", b("Abs", x), b("Abs", y))  # So 0 / 0 and inf / inf are not NaN.
    angle = arctan(b, b("Where", is_even, b("Mul", b("Sign", x), b("Sign", y)), b("Div", y, x)))
    return b("Where", is_negative(x), b("Add", angle, b("Where", is_negative(y), -np.pi, np.pi)), angle)


OF_SEVERAL: dict[np.ufunc, Callable[..., Value]] = {
    **{ufunc: (lambda b, x, y, op_type=op_type: b(op_type, x, y)) for ufunc, op_type in _ARITHMETIC.items()},
    np.power: lambda b, x, y: b("Pow", x, y),
    np.float_power: lambda b, x, y: b("Pow", x, y),
    np.arctan2: _arctan2,
    np.hypot: lambda b, x, y: b("Sqrt", b("Add", b("Mul", x, x), b("Mul", y, y))),
    np.remainder: _remainder,
    np.floor_divide: _floor_divide,
    np.maximum: partial(_extreme, "Greater", True),
    np.minimum: partial(_extreme, "Less", True),
    np.fmax: partial(_extreme, "Greater", False),
    np.fmin: partial(_extreme, "Less", False),
    np.positive: lambda b, x: x,
    np.negative: lambda b, x: b("Neg", x),
    np.absolute: lambda b, x: b("Abs", x),
    np.square: lambda b, x: b("Mul", x, x),
    np.sign: lambda b, x: b("Sign", x),
    np.isnan: lambda b, x: b("IsNaN", b.cast(x, DOUBLE)),
    np.isinf: lambda b, x: b("Equal", b("Abs", b.cast(x, DOUBLE)), np.inf),
    np.isfinite: lambda b, x: b("Less", b("Abs", b.cast(x, DOUBLE)), np.inf),
}
"""They take values that are all doubles or all int64."""


@function(np.ufunc)
def apply(trace: Trace, ufunc: np.ufunc, *operands: Any) -> Traced:
    made = each(trace, partial(_computed, ufunc), *operands)
    if ufunc in (np.floor_divide, np.remainder) and _may_give_infinity(*operands):
        quotient = apply(trace, np.divide, *operands)
        beyond = quotient if ufunc is np.floor_divide else np.nan
        return each(trace, choose, apply(trace, np.isfinite, quotient), made, beyond)
    return made


def _may_give_infinity(dividend: Any, divisor: Any) -> bool:
    """Where NumPy gives 0 for an integer divided by 0, pandas gives infinity or NaN."""
    traced = [one for one in (dividend, divisor) if isinstance(one, Traced) and one.kind in PANDAS]
    is_whole = bool(traced) and all(term.dtype.kind in "iu" for one in traced for term in one.terms())
    is_whole = is_whole and not any(isinstance(one, float) for one in (dividend, divisor))
    return is_whole and (isinstance(divisor, Traced) or not np.all(divisor))


def _of_one(trace: Trace, ufunc: np.ufunc, terms: list[Term], dtype: np.dtype[Any]) -> Features:
    b, known, own = trace.b, OF_ONE[ufunc.__name__], ir.DataType.from_numpy(dtype)
    given = trace.features(terms)

    def write(value: Value, _: object) -> Value:
        made = b.cast(known.write(b, b.cast(value, DOUBLE)), own)
        if ufunc not in (np.sin, np.cos) or not (angles := _whole_angles(given.dense(b, own))):
            return made
        found = look_up(b, value, {angle: ufunc(angle) for angle in angles}, np.nan, own)
        return b("Where", b("IsNaN", found), made, found)

    exact = Function(lambda values, _: ufunc(values.astype(dtype)), known.is_exact, known.breaks)
    return mapping.mapped(b, given, own, write, exact)


def _whole_angles(angles: Dense) -> set[Any]:
    """What the steps so far make of the integers that count hours or days, as in `2 * pi * hour / 24`.

    Their sines are stored, since some that should be equal differ in the last bit, where trees split.
    """
    found: set[Any] = set()
    for part in angles.pending:
        values = np.repeat(np.arange(367.0), len(part.places))
        for step, places in part.chain:
            values = step.call(values, np.tile(places, 367))
        found.update(values[np.isfinite(values)].astype(angles.value.dtype.numpy()) if part.functions else ())
    return found if len(found) < 4000 else set()


def _computed(ufunc: np.ufunc, trace: Trace, *operands: Operand) -> list[Term]:
    b, terms, name = trace.b, terms_in(*operands), ufunc.__name__
    constants = [operand for operand in operands if not isinstance(operand, list)]
    if any(term.is_time for term in terms) or any(hasattr(item, "tz") for item in constants):
        return OF_TIMES[ufunc](trace, *operands) if ufunc in OF_TIMES else refuse_call(trace, name)
    if any(map(is_text, operands)) or any(item is None for item in constants):
        if ufunc in (np.equal, np.not_equal) and constants:
            table = {} if constants[0] is None else {constants[0]: ufunc is np.equal}
            return mapped(trace, terms, table, ufunc is not np.equal)
        if ufunc in (np.equal, np.not_equal) and all(map(is_text, operands)):
            same = b("Equal", *map(trace.value, operands))
            for gap in (term.gap for term in terms if term.gap is not None):
                same = b("And", same, b("Not", gap))
            return flags(trace, same if ufunc is np.equal else b("Not", same), terms)
        return OF_TEXTS[ufunc](trace, *operands) if ufunc in OF_TEXTS else refuse_call(trace, name)
    if ufunc in _LOGIC:
        return _logic(trace, ufunc, operands)
    given = [*map(examples, operands)]
    shown = np.broadcast_to(ufunc(*given), max(len(o) for o in operands if isinstance(o, list)))
    dtype = np.result_type(*given) if shown.dtype == FLAG else shown.dtype
    if dtype == np.float16:
        trace.refuse(
            f"NumPy computes `{name}` of such small integers in float16. Convert them to float first"
        )
    own, wide = ir.DataType.from_numpy(dtype), DOUBLE if dtype.kind == "f" else INT64
    if (
        dtype.kind == "f"
        and name in OF_ONE
        and ufunc in (getattr(m, name, None) for m in (np, scipy.special))
    ):
        return trace.made(_of_one(trace, ufunc, terms, dtype), dtype, shown, sources=terms)
    plain = _POWERS.get(given[1]) if ufunc is np.power and np.ndim(given[1]) == 0 else None
    if plain and dtype == given[0].dtype and (dtype.kind == "f" or plain is np.square):
        return _computed(plain, trace, operands[0])
    is_first = isinstance(operands[0], list) or ufunc in (np.add, np.multiply)
    if dtype.kind == "f" and ufunc in _ARITHMETIC and constants and is_first and _is_monotone(constants[0]):
        steps = [(_ARITHMETIC[ufunc], np.asarray(constants[0]).astype(dtype))]
        return trace.made(
            mapping.arithmetic(b, trace.features(terms), own, steps), dtype, shown, sources=terms
        )
    values = [b.cast(value_of(trace, operand, dtype), wide) for operand in operands]
    if ufunc in _COMPARISONS:
        trace.compares(terms, np.ravel(constants))
        value = b(_COMPARISONS[ufunc], *values)
        value = b("Not", value) if ufunc is np.not_equal else value
    elif ufunc in (np.floor, np.ceil, np.trunc) and wide is INT64:
        value = values[0]
    else:
        value = OF_SEVERAL[ufunc](b, *values) if ufunc in OF_SEVERAL else refuse_call(trace, name)
    value.width = len(shown)
    return trace.made(b.cast(value, ir.DataType.from_numpy(shown.dtype)), shown.dtype, shown, sources=terms)


def _is_monotone(operand: Any) -> bool:
    return bool(np.all(np.isfinite(operand) & (np.asarray(operand) != 0)))


def _logic(trace: Trace, ufunc: np.ufunc, operands: tuple[Operand, ...]) -> list[Term]:
    """pandas takes a missing flag as false."""
    b, values = trace.b, []
    for operand in operands:
        is_flag = operand[0].gap is not None if isinstance(operand, list) else False
        if not (
            is_flag or ufunc.__name__.startswith("logical") or np.asarray(examples(operand)).dtype == FLAG
        ):
            trace.refuse("It computes with the bits of integers. Compare them first, as in `(x != 0) & y`")
        value = truth(trace, operand) if isinstance(operand, list) else b.constant(operand, BOOL)
        values.append(b("And", value, b("Not", gaps(trace, operand))) if is_flag else value)
    shown = ufunc(*(np.asarray(examples(operand), bool) for operand in operands))
    return flags(trace, b(_LOGIC[ufunc], *values), terms_in(*operands), shown)


@function(bool)
def as_flag(trace: Trace, thing: Traced) -> Traced:
    if all(term.dtype == FLAG and term.gap is None for term in thing.terms()):
        return thing
    return each(trace, lambda trace, terms: flags(trace, truth(trace, terms), terms), thing)


def _method(ufunc: np.ufunc, is_reflected: bool, self: Traced, other: Any, axis: Any = "columns") -> Traced:
    if axis in (0, "index") and isinstance(other, Traced) and self.cells.ndim > other.cells.ndim:
        other = Traced(self.trace, other.cells.to_numpy()[:, None])
    return apply(self.trace, ufunc, *((other, self) if is_reflected else (self, other)))


for _name, _ufunc in _OPERATORS.items():
    for _original in {getattr(operator, _name), getattr(operator, f"__{_name.rstrip('_')}__")}:
        FUNCTIONS[_original] = lambda trace, *operands, ufunc=_ufunc: apply(trace, ufunc, *operands)
    if _ufunc.nin == 2 and _ufunc not in _LOGIC:
        _names = {"truediv": "truediv div divide", "sub": "sub subtract", "mul": "mul multiply"}.get(
            _name, _name
        )
        member(_names, PANDAS)(partial(_method, _ufunc, False))
        member(" ".join(f"r{name}" for name in _names.split()), PANDAS)(partial(_method, _ufunc, True))
