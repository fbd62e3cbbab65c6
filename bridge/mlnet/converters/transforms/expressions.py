"""Translates `Expression`, from the syntax tree whose types ML.NET has resolved (see Expressions.cs)."""

import math
from collections.abc import Mapping
from functools import partial, reduce
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.operations.ragged import Rows
from bridge.building.values import BOOL, DOUBLE, FLOAT, INT64, STRING, Value
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.converter import Unexported
from bridge.mlnet.converters.step import Step

INT32 = ir.DataType.INT32
_TYPES = {"BL": BOOL, "I4": INT32, "I8": INT64, "R4": FLOAT, "R8": DOUBLE, "TX": STRING}
_CONVERSIONS = {"bool", "int", "long", "float", "single", "double", "text"}
_ALIASES = {"ln": "log", "ceiling": "ceil", "truncate": "trunc", "degrees": "deg", "radians": "rad"}


class Expression(Unexported):
    pattern = "^Expression"

    def convert(self, step: Step) -> None:
        step.repaired("expression", "translates the expression, which ML.NET does not export")
        b = step.b
        for place, output in enumerate(step.get("_columns.*.OutputColumnName")):
            sources = [step.rows(name) for name in step.get(f"_columns.{place}.InputColumnNames")]
            columns = {at: _convert(b, rows.items, rows.items.dtype) for at, rows in enumerate(sources)}
            result = _translate(b, step.get(f"_columns.{place}.$syntax"), columns)
            # The result has the shape of the one vector among the sources, even if the expression ignores it.
            widest = sources[max(0, step.get(f"_columns.{place}.VectorInputColumn"))]
            if widest.lengths or result.width != widest.items.width:
                result = b("Expand", result, b("Shape", widest.items))
            step.give(output, Rows(result, widest.lengths))


def _translate(b: Builder, node: list[Any], scope: Mapping[Any, Value]) -> Value:
    """`scope` holds the columns by position and the locals by name. Every integer is held as an int64."""
    kind, detail, computed, wanted, operands = node
    dtype, types = _TYPES[computed], [_TYPES[operand[3]] for operand in operands]
    if kind == "With":
        scope, operands = {**scope, detail: _translate(b, operands[0], scope)}, operands[1:]
    given = [_translate(b, operand, scope) for operand in operands]
    match kind:
        case "Constant":
            return _constant(b, detail, dtype)
        case "Column" | "Local":
            result = scope[detail]
        case "With" | "Same":
            result = _convert(b, given[0], dtype)
        case "Conditional":
            sides = (_convert(b, given[at], dtype) for at in (1, 2))
            result = _choose(b, dtype, given[0], *sides)
        case "Compare":
            result = _compare(b, detail, given)
        case "Operator" if dtype in (INT32, INT64):
            result = _convert(b, _integer_operator(b, detail, dtype, *given), dtype)
        case "Operator":
            result = _operator(b, detail, dtype, *given)
        case _:
            result = _call(b, _ALIASES.get(detail, detail), types, dtype, given)
    return result if computed == wanted else _convert(b, result, _TYPES[wanted])


def _constant(b: Builder, text: str, dtype: ir.DataType) -> Value:
    if dtype is STRING:
        return b.constant(text)
    if dtype is BOOL:
        return b.constant(text == "True")
    return b.constant(float(text), dtype) if dtype.is_floating_point() else b.constant(int(text), INT64)


def _convert(b: Builder, x: Value, dtype: ir.DataType) -> Value:
    """As in .NET, a float rounds to the even integer at a tie, and int32 arithmetic wraps around."""
    if x.dtype.is_floating_point() and dtype in (INT32, INT64):
        x = b("Round", x)
    x = b.cast(x, dtype)
    return b.cast(x, INT64) if dtype is INT32 else x


def _choose(b: Builder, dtype: ir.DataType, condition: Value, *sides: Value) -> Value:
    if dtype is BOOL:
        return b("Or", b("And", condition, sides[0]), b("And", b("Not", condition), sides[1]))
    return b("Where", condition, *sides)


def _compare(b: Builder, operators: list[str], given: list[Value]) -> Value:
    """A chain of != says that all of its operands differ. Other chains compare neighbours."""
    if operators[0] == "NotEqual":
        tests = [b("Not", b("Equal", *pair)) for pair in combinations(given, 2)]
    else:
        tests = [b(operator, *pair) for operator, pair in zip(operators, pairwise(given), strict=False)]
    return reduce(partial(b, "And"), tests)


def _operator(b: Builder, name: str, dtype: ir.DataType, *given: Value) -> Value:
    match name:
        case "Minus":
            return b("Neg", *given)
        case "Coalesce":
            return b("Where", b("IsNaN", given[0]), given[1], given[0])
        case "Mod":
            return b("Mod", *given, fmod=1)
        case "Power":
            return b.cast(b("Pow", *(b.cast(x, DOUBLE) for x in given)), dtype)
    return b(name, *given)


def _integer_operator(b: Builder, name: str, dtype: ir.DataType, *given: Value) -> Value:
    if name == "Power":
        return _integer_power(b, dtype, *given)
    if name not in ("Div", "Mod"):
        return _operator(b, name, dtype, *given)
    # ONNX computes both sides of a condition, and a division by 0, or of the least integer by -1, can end
    # the process. Those two divisors multiply instead.
    x, divisor = given
    traps = b("Or", b("Equal", divisor, 0), b("Equal", divisor, -1))
    quotient = b("Where", traps, b("Mul", x, divisor), b("Div", x, b("Where", traps, 1, divisor)))
    return quotient if name == "Div" else b("Sub", x, b("Mul", quotient, divisor))


def _integer_power(b: Builder, dtype: ir.DataType, x: Value, power: Value) -> Value:
    """In ML.NET a square wraps around, higher powers saturate, and 0 to a negative power is 0."""
    if dtype is INT64:
        raise UnsupportedError("Its expression raises an int64 to a power, which has no translation")
    exact, limits = _operator(b, "Power", DOUBLE, x, power), np.iinfo(np.int32)
    bounded = b.cast(b("Max", b("Min", exact, limits.max), limits.min), INT64)
    bounded = b("Where", b("And", b("Equal", x, 0), b("Less", power, 0)), 0, bounded)
    return b("Where", b("Equal", power, 2), b("Mul", x, x), bounded)


def _call(b: Builder, name: str, types: list[ir.DataType], dtype: ir.DataType, given: list[Value]) -> Value:
    if name in _CONVERSIONS and (types[0] is dtype or STRING not in (types[0], dtype)):
        return _convert(b, given[0], dtype)
    if STRING in (*types, dtype):
        raise UnsupportedError(f"Its expression calls {name}(), and functions of text have no translation")
    x, is_float = given[0], dtype.is_floating_point()
    match name:
        case "isna":
            return b("IsNaN", x)
        case "abs":
            return b("Abs", x)
        case "sign":
            return b("Where", b("Greater", x, 0), 1, b("Where", b("Less", x, 0), -1, x))
        case "min" | "max":
            first = b("Less" if name == "min" else "Greater", *given)
            return b("Where", b("Or", first, b("IsNaN", x)) if is_float else first, *given)
        case "asin" | "acos" | "atan" if dtype is FLOAT:  # ONNX Runtime has these for float32 alone.
            return b(name.title(), x)
    return b.cast(_math(b, name, dtype, *(b.cast(x, DOUBLE) for x in given)), dtype)


def _math(b: Builder, name: str, dtype: ir.DataType, x: Value, *others: Value) -> Value:
    """ML.NET computes these in float64. ONNX Runtime 1.20 lacks Cos, Tan, Sinh and Cosh for that type."""
    of = partial(_math, b, dtype=dtype, x=x)
    match name:
        case "log" if others:
            base = b("Log", *others)
            endless = b("And", b("Equal", b("Abs", base), np.inf), b("Not", b("Equal", x, 1)))
            undefined = b("Or", b("Equal", base, 0), endless)
            return b("Where", undefined, np.nan, b("Div", b("Log", x), base))
        case "exp" | "log" | "sqrt" | "sin" | "tanh" | "floor" | "ceil" | "round":
            return b(name.title(), x)
        case "trunc":
            return b("Where", b("Greater", x, 0), of("floor"), of("ceil"))
        case "deg" | "rad":
            return b("Mul", x, 180 / math.pi if name == "deg" else math.pi / 180)
        case "sind" | "cosd" | "tand":
            return of(name[:-1], x=of("rad"))
        case "cos":
            sine = b("Sin", b("Mul", x, 0.5))
            return b("Sub", 1, b("Mul", b("Mul", sine, sine), 2))
        case "tan":
            return b("Div", of("sin"), of("cos"))
        case "cosh":
            return b("Mul", b("Add", of("exp"), b("Exp", b("Neg", x))), 0.5)
        case "sinh":
            return b("Mul", of("tanh"), of("cosh"))
    raise UnsupportedError(f"Its expression calls {name}() on {dtype.numpy()}, which has no translation")
