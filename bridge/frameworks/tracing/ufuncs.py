"""Arithmetic, comparisons and NumPy's other universal functions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import mapping
from bridge.building.builder import Builder
from bridge.building.monotone import Function
from bridge.building.numpy_functions import FUNCTIONS as OF_ONE
from bridge.building.values import BOOL, DOUBLE, INT64, Value
from bridge.frameworks.tracing.elementwise import (
    FLAG,
    Operand,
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
OF_TIMES: dict[np.ufunc, Callable[..., list[Term]]] = {}
"""The rules for operands among which is a date or a duration. They take the Trace and the Operands."""
OF_TEXTS: dict[np.ufunc, Callable[..., list[Term]]] = {}


def _remainder(b: Builder, x: Value, y: Value) -> Value:
    if x.dtype is INT64:  # The processor stops the process at a division by 0, or of the lowest int64 by -1.
        return b("Mod", x, b("Where", b("Or", b("Equal", y, 0), b("Equal", y, -1)), 1, y))
    rest = b("Mod", x, y, fmod=1)
    return b("Where", b("Less", b("Mul", b("Sign", rest), y), 0), b("Add", rest, y), rest)


def _floor_divide(b: Builder, x: Value, y: Value) -> Value:
    if x.dtype is INT64:
        is_unit = b("Or", b("Equal", y, 0), b("Equal", y, -1))
        divisor = b("Where", is_unit, 1, y)
        whole = b("Div", x, divisor)
        is_cut = b("Less", b("Mul", b("Sign", b("Sub", x, b("Mul", whole, divisor))), b("Sign", y)), 0)
        return b("Where", is_unit, b("Mul", x, y), b("Sub", whole, b.cast(is_cut, INT64)))
    rest = b("Mod", x, y, fmod=1)
    is_cut = b.cast(b("Less", b("Mul", b("Sign", rest), y), 0), DOUBLE)
    return b(
        "Where",
        b("Equal", y, 0),
        b("Div", x, y),
        b("Sub", b("Round", b("Div", b("Sub", x, rest), y)), is_cut),
    )


def _extreme(test: str, nan_wins: bool, b: Builder, x: Value, y: Value) -> Value:
    first = b(test, x, y)
    return b("Where", first if x.dtype is INT64 else b("Or", first, b("IsNaN", x if nan_wins else y)), x, y)


OF_SEVERAL: dict[np.ufunc, Callable[..., Value]] = {
    **{ufunc: (lambda b, x, y, op_type=op_type: b(op_type, x, y)) for ufunc, op_type in _ARITHMETIC.items()},
    np.power: lambda b, x, y: b("Pow", x, y),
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
    return each(trace, partial(_computed, ufunc), *operands)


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
    if dtype.kind == "f" and (known := OF_ONE.get(name)) and ufunc is getattr(np, name, None):
        exact = Function(lambda values, _: ufunc(values.astype(dtype)), known.is_exact, known.breaks)
        made = mapping.mapped(
            b, trace.features(terms), own, lambda x, _: b.cast(known.write(b, b.cast(x, wide)), own), exact
        )
        return trace.made(made, dtype, shown, sources=terms)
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
