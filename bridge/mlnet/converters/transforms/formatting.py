"""Writes numbers as text, as ConvertType does: float32 in .NET's format G7, and float64 in G17."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from functools import partial, reduce

import numpy as np

from bridge import ir
from bridge.building import floats, subgraphs
from bridge.building.builder import END, Builder
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING, Value

_PRECISIONS = {FLOAT: 7, DOUBLE: 17}
_LOWEST_PLAIN_EXPONENT = -4
# The table holds every fourth power of two. The rest goes into the mantissa, which then still fits int64.
_STRIDE = 4


@dataclass(frozen=True)
class FloatText:
    """Each float as .NET writes it."""

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        return [_float_text(b, inputs[0])]


def _float_text(b: Builder, items: Value) -> Value:
    x, precision = b("Reshape", items, [-1, 1]), _PRECISIONS[items.dtype]
    number, exponent = _rounded(b, *_decimal(b, x), precision)
    plain = b("And", b("Greater", exponent, _LOWEST_PLAIN_EXPONENT - 1), b("Less", exponent, precision))
    point, places = b("Where", plain, exponent, 0), np.arange(precision)

    # A digit is written if it stands before the point, or if it or a later one is not 0.
    units = 10 ** places[::-1]
    onward = b("Mod", number, units * 10)
    shown = b("Or", b("Greater", onward, 0), b("Not", b("Greater", places, point)))
    dotted = b("And", b("Equal", b("Add", point, 1), places), places > 0)
    spelling = b("Where", shown, b("Add", b("Div", onward, units), b("Where", dotted, 10, 0)), -1)
    digits = _chosen(b, [*(f"{dot}{digit}" for dot in ("", ".") for digit in range(10)), ""], spelling)

    zeros = ["", *("0." + "0" * count for count in range(-_LOWEST_PLAIN_EXPONENT))]
    size = b("Abs", exponent)
    marks = b("Add", b("Where", b("Less", exponent, 0), 2, 0), b.cast(b("Less", size, 10), INT64))
    power = b("StringConcat", _chosen(b, ["E+", "E+0", "E-", "E-0"], marks), b.cast(size, STRING))
    parts = [
        _chosen(b, zeros, b("Where", b("Less", point, 0), b("Neg", point), 0)),
        *subgraphs.columns(b, digits, precision),
        b.where(b("Not", plain), power, ""),
    ]
    text = reduce(partial(b, "StringConcat"), parts)
    text = b.where(b("Not", floats.is_infinite(b, x)), text, "Infinity")
    negative = b("Or", b("Less", x, 0), b("Less", b("Div", 1, x), 0))  # And -0.
    text = b("StringConcat", _chosen(b, ["", "-"], b.cast(negative, INT64)), text)
    return b("Reshape", b.where(b("Not", b("IsNaN", x)), text, "NaN"), b("Shape", items), allowzero=1)


def _chosen(b: Builder, texts: list[str], places: Value) -> Value:
    return b("Gather", b.constant(texts, STRING), places)


def _decimal(b: Builder, x: Value) -> tuple[Value, Value]:
    """Return the digits [M, D] of |x| [M, 1], with leading zeros, and the power of ten of the first.

    They come from a long multiplication by a power of two. That has enough digits to be exact wherever x
    can lie halfway between two results.
    """
    limits, precision = np.finfo(x.dtype.numpy()), _PRECISIONS[x.dtype]
    context = Context(prec=3 * precision + 9, rounding=ROUND_DOWN)
    width = context.prec + precision + 2
    table, scales = [], []
    for power in range(limits.minexp - limits.nmant, limits.maxexp - limits.nmant, _STRIDE):
        value = context.divide(2 ** max(power, 0), 2 ** max(-power, 0))
        table.append([*value.as_tuple().digits, *[0] * context.prec][: context.prec][::-1])
        scales.append(value.adjusted() + width - context.prec)

    mantissa, exponent = floats.magnitude(b, x)
    above = b("Reshape", b("Sub", exponent, limits.minexp), [-1])
    row = b("Div", above, _STRIDE)
    factor = b(
        "Mul", b("Reshape", mantissa, [-1]), b("Gather", 2 ** np.arange(_STRIDE), b("Mod", above, _STRIDE))
    )
    padded = np.pad(np.array(table, np.uint8), [(0, 0), (0, width - context.prec)])
    products = b("Mul", b.cast(b("Gather", padded.T.copy(), row, axis=1), INT64), factor)

    def carry_on(b: Builder, carry: Value, product: Value) -> list[Value]:
        total = b("Add", carry, product)
        return [b("Div", total, 10), b("Mod", total, 10)]

    _, digits = subgraphs.scanned(b, carry_on, b("Sub", row, row), products)
    return b("Transpose", b.cut(digits, -1, -END, 0, -1)), b("Unsqueeze", b("Gather", scales, row), axes=[1])


def _rounded(b: Builder, digits: Value, scale: Value, precision: int) -> tuple[Value, Value]:
    """Round to `precision` digits, a tie to even. Return them as one number, and the power of the first."""
    filled = b.cast(b("Greater", digits, 0), ir.DataType.INT32)
    first, last = (b("ArgMax", filled, axis=1, select_last_index=at_end) for at_end in (0, 1))
    kept = b("GatherElements", digits, b("Add", first, np.arange(precision + 1)), axis=1)
    longer = b("CumSum", b("Mul", kept, 10 ** np.arange(precision + 1)[::-1]), 1)
    longer = b.cut(longer, precision, END, 1)
    odd = b("Equal", b("Mod", b("Div", longer, 10), 2), 1)
    upward = b("Or", odd, b("Greater", last, b("Add", first, precision)))
    number = b("Div", b("Add", longer, b("Where", upward, 5, 4)), 10)
    over = b("Equal", number, 10**precision)
    exponent = b("Add", b("Sub", scale, first), b.cast(over, INT64))
    return b("Where", over, 10 ** (precision - 1), number), b("Where", b("Equal", number, 0), 0, exponent)
