"""Converts between text and numbers."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.floats import is_infinite
from bridge.building.operations.edit_text import ChangeLetters, ReplaceText
from bridge.building.operations.parse_number import ParseDouble, ParseInteger
from bridge.building.values import BOOL, DOUBLE, INT64, STRING, Value
from bridge.frameworks.tracing.texts import letters
from bridge.frameworks.tracing.texts.values import Text
from bridge.frameworks.tracing.trace import Term, Trace


def parsed(trace: Trace, term: Term, dtype: np.dtype[Any]) -> list[Term]:
    """Python's `float` or `int`. Where those raise, the result is NaN or 0."""
    text = Text(trace, term)
    text = text.on(text.applied(ChangeLetters(letters.number_changes()))[0])
    text = text.on(text.applied(ReplaceText("_", "", -1))[0])
    is_float, shown = dtype.kind == "f", np.nan if dtype.kind == "f" else 0
    [value, *_] = (
        text.applied(ParseDouble(), DOUBLE) if is_float else text.applied(ParseInteger(), INT64, BOOL)
    )
    with suppress(ValueError, TypeError, OverflowError):
        shown = dtype.type((float if is_float else int)(term.example))
    return trace.made(trace.b.cast(value, ir.DataType.from_numpy(dtype)), dtype, [shown], sources=[term])


def coerced(trace: Trace, terms: list[Term]) -> list[Term]:
    """`pd.to_numeric`, which knows only ASCII. This gives doubles, even where a batch has only integers."""
    if not terms[0].is_text:
        return terms if not terms[0].is_time else trace.refuse("It converts times. Use their `.dt` fields")
    b, text = trace.b, Text(trace, terms[0])
    trace.compares(terms, [" ", "1.5"])
    # pandas allows no white space around an infinity.
    is_padded = b("RegexFullMatch", text.value, pattern=r"(?is)[ \t-\r].*inf.*|.*inf.*[ \t-\r]")
    value = b("Where", is_padded, np.nan, text.applied(ParseDouble(), DOUBLE)[0])
    if pd.isna(pd.to_numeric("1e999", errors="coerce")):  # pandas 2 reads no number that overflows.
        value = b("Where", _overflows(b, text.value, value), np.nan, value)
    shown = pd.to_numeric(pd.Series([terms[0].example], dtype=object), errors="coerce").astype(float)
    return trace.made(value, np.dtype(np.float64), shown, sources=terms)


def _overflows(b: Builder, text: Value, number: Value) -> Value:
    """Whether digits give an infinity, or 0 has an exponent above 308."""
    is_huge = b("RegexFullMatch", text, pattern=r"(?s).*[eE]\+?0*(309|3[1-9]\d|[4-9]\d\d|[1-9]\d{3}).*")
    has_digits = b("RegexFullMatch", text, pattern=r"(?s).*\d.*")
    return b("Or", b("And", has_digits, is_infinite(b, number)), b("And", is_huge, b("Equal", number, 0)))


def spelling(trace: Trace, term: Term) -> Value:
    """Python's `str` of the values that are not missing."""
    b, value = trace.b, term.column.select(trace.b, np.array([term.place])).dense(trace.b).value
    if term.is_text:
        return value
    kind = getattr(getattr(term.dtype, "categories", None), "dtype", term.dtype).kind
    if kind == "b" or value.dtype is BOOL:
        return b("Where", b.cast(value, BOOL), b.constant("True"), "False")
    if kind not in "iu" or (value.dtype.is_floating_point() and not isinstance(term.dtype, np.dtype)):
        trace.refuse(
            f"It writes {term.dtype} as text, which ONNX does not spell as Python does. Convert it to int "
            "first, or use `map` with the values that can occur"
        )
    return b.cast(value if value.dtype is ir.DataType.UINT64 else b.cast(value, INT64), STRING)


def is_str(dtype: Any) -> bool:
    """Whether this is what `str` means as a dtype, in any version of pandas."""
    return bool(dtype == np.dtype(str) if isinstance(dtype, np.dtype) else dtype.name == "str")


def as_text(is_array: bool, trace: Trace, terms: list[Term]) -> list[Term]:
    """`astype(str)`. NumPy and pandas 2 spell a missing value out, and pandas 3 leaves it missing."""
    made = []
    for term in terms:
        value, gap = spelling(trace, term), term.gap
        given = pd.Series([term.example, term.column.missing], dtype=object)
        shown = pd.Series([*map(str, given)], dtype=object) if is_array else given.astype(str)
        if gap is not None and isinstance(shown[1], str):
            value, gap = trace.b("Where", gap, shown[1], value), None
        made += trace.made(value, shown.dtype, [shown[0]], gap, [term])
    return made
