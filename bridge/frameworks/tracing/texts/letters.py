"""What Python and Arrow each say about single characters. Their tables of cases differ, so each is asked."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.text import patterns
from bridge.building.text.normalizing import Changes

TESTS = "isalnum isalpha isdecimal isdigit islower isnumeric isspace isupper"
# The planes in which there are letters, digits or marks, without the surrogates.
_CODES = np.r_[:0xD800, 0xE000:0x34000, 0xE0000:0xE1000]


def is_arrow(dtype: Any) -> bool:
    return str(getattr(dtype, "storage", "")).startswith("pyarrow")


def _asked(name: str, of_arrow: bool, before: str = "") -> list[Any]:
    texts = [before + chr(code) for code in _CODES.tolist()]
    if not of_arrow:
        return [*map(getattr(str, name), texts)]
    return list(getattr(pd.Series(texts, dtype="string[pyarrow]").str, name)().tolist())


@cache
def case_changes(name: str, of_arrow: bool) -> Changes:
    """For `lower`, `upper` and `casefold`."""
    table = defaultdict[str, list[int]](list)
    for code, new in zip(_CODES.tolist(), _asked(name, of_arrow), strict=True):
        if code > 0x7F and new != chr(code):
            table[new].append(code)
    return Changes(name != "upper", dict(table), name == "lower" and not of_arrow, name == "upper")


@cache
def test_pattern(name: str, of_arrow: bool) -> str:
    """RE2's pattern of the texts that pass one of TESTS."""
    passing = patterns.one_of(_CODES[np.array(_asked(name, of_arrow), bool)])
    if name not in ("islower", "isupper"):
        return f"{passing}+"
    beside = np.array(_asked(name, of_arrow, "a" if name == "islower" else "A"), bool)
    harmless = patterns.one_of(_CODES[~beside], negated=True)
    return f"{harmless}*{passing}{harmless}*"


@cache
def spaces(of_arrow: bool) -> str:
    """The characters that `strip` removes."""
    return "".join(
        chr(code) for code, left in zip(_CODES, _asked("strip", of_arrow), strict=True) if not left
    )


@cache
def number_changes() -> Changes:
    """Python's `float` and `int` read the digits and spaces of all scripts."""
    table = defaultdict[str, list[int]](list)
    for letter in map(chr, _CODES[0x80:].tolist()):
        if letter.isdecimal() or letter.isspace():
            table[" " if letter.isspace() else str(int(letter))].append(ord(letter))
    return Changes(False, dict(table), False)
