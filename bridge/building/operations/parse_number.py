"""Reads numbers from texts. Cast stops the whole run at a text that it cannot read, so it gets none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building import subgraphs
from bridge.building.builder import Builder
from bridge.building.operations.edit_text import ReplaceText, SplitText, as_column, listed
from bridge.building.text import flat
from bridge.building.values import BOOL, DOUBLE, INT64, Value

_SPACE = r"[ \t-\r]*"
_HIGHEST = str(2**63 - 1)


def _digits(most: int) -> str:
    return rf"{_SPACE}[+-]?(?:0*\d{{1,{most}}}(?:\.\d{{0,{most}}})?|\.\d{{1,{most}}})"


@dataclass(frozen=True)
class ParseDouble:
    """A decimal number with white space around it, `inf` or `infinity`, in ASCII. All else gives NaN.

    So does a number with over 300 digits on one side of its point.
    """

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        [texts] = inputs
        is_usual = _is(b, texts, rf"{_digits(100)}(?:e[+-]?0*1?\d?\d)?{_SPACE}")
        numbers = b("Where", is_usual, b.cast(b("Where", is_usual, texts, "0"), DOUBLE), np.nan)
        is_rare = b("And", b("Not", is_usual), _is(b, texts, r".*(?:inf|\d\.?e|\d{100}).*"))
        any_rare = b.cast(b("Size", flat.places(b, b("Reshape", is_rare, [-1]))), BOOL)
        return [
            subgraphs.choice(b, any_rare, lambda b: _with_rare(b, texts, is_rare, numbers), lambda _: numbers)
        ]


def _with_rare(b: Builder, texts: Value, is_rare: Value, numbers: Value) -> Value:
    """Cast fails beyond the range of normal doubles, so a large exponent is applied afterwards."""
    is_far = b("And", is_rare, _is(b, texts, rf"{_digits(300)}(?:e[+-]?0*\d{{1,300}})?{_SPACE}"))
    [lowered] = ReplaceText("E", "e", -1).expand(b, [b("Where", is_far, texts, "0")])
    padded = b("StringConcat", lowered, "e0")
    digits, exponent = (b.cast(SplitText("e", -1, at).expand(b, [padded])[0], DOUBLE) for at in (0, 1))
    half = b("Floor", b("Div", exponent, 2))
    far = b("Mul", b("Mul", digits, b("Pow", 10, half)), b("Pow", 10, b("Sub", exponent, half)))
    numbers = b("Where", is_far, b("Where", b("Equal", digits, 0), digits, far), numbers)
    for sign, value in ((r"\+?", np.inf), ("-", -np.inf)):
        numbers = b(
            "Where",
            _is(b, texts, f"{_SPACE}{sign}(?-i:[iI][nN][fF](?:[iI][nN][iI][tT][yY])?){_SPACE}"),
            value,
            numbers,
        )
    return numbers


@dataclass(frozen=True)
class ParseInteger:
    """Gives the int64 that each text spells in ASCII, or else 0, and whether it spells one."""

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        lower = (
            rf"{_HIGHEST[:at]}[0-{int(digit) - 1}]\d{{{18 - at}}}"
            for at, digit in enumerate(_HIGHEST)
            if digit != "0"
        )
        fitting = "|".join([r"\d{1,18}", *lower, _HIGHEST])
        texts = listed(b, inputs[0])
        fits = _is(b, texts, f"{_SPACE}(?:[+-]?0*(?:{fitting})|-0*{2**63}){_SPACE}")
        return as_column(b, b.cast(b("Where", fits, texts, "0"), INT64)), as_column(b, fits)


def _is(b: Builder, texts: Value, pattern: str) -> Value:
    return b("RegexFullMatch", texts, pattern=f"(?is){pattern}")
