"""Lists the terms of a batch of texts: words, characters and their n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building.builder import END, Builder
from bridge.building.operations.lookup import look_up
from bridge.building.text import characters, flat, patterns
from bridge.building.values import BOOL, INT64, Value

_SHORTEST_PADDED_WORD = 3


@dataclass(frozen=True)
class Listed:
    """A list of strings, and the row of each."""

    items: Value
    rows: Value


def white_space() -> list[str]:
    return [*map(chr, np.flatnonzero(patterns.matching(r"\s")))]


def _listed(b: Builder, padded: Value, kept: Value) -> Listed:
    at = b("NonZero", kept)
    return Listed(b("GatherND", padded, b("Transpose", at, perm=[1, 0])), b("Gather", at, 0))


def words(b: Builder, cells: Value, tokens: patterns.Tokens, stops: Sequence[str]) -> Listed:
    padded = characters.tokenized(b, cells, tokenexp=tokens.pattern)
    kept = look_up(b, padded, dict.fromkeys(["", *stops], 0), 1)
    if tokens.condition:
        kept = b("And", b.cast(kept, BOOL), b("RegexFullMatch", padded, pattern=tokens.condition))
    return _listed(b, padded, kept)


def letters(b: Builder, cells: Value) -> Listed:
    padded = characters.tokenized(b, cells)
    return _listed(b, padded, look_up(b, padded, {"": 0}, 1))


def letters_of_padded_words(b: Builder, cells: Value) -> tuple[Listed, Value]:
    """The characters of each word, with a space before and after it, and the word's number."""
    found = letters(b, b("StringConcat", cells, " "))
    is_space = b.cast(look_up(b, found.items, dict.fromkeys(white_space(), 1), 0), BOOL)
    is_letter = b("Not", is_space)
    framed = b("Concat", [True], is_space, [True], axis=0)
    starts, ends = (b("And", is_letter, b.cut(framed, *span, 0)) for span in ((0, -2), (2, END)))
    # Each character has three places: for a space before it, for itself, and for a space after it.
    filled = b("Concat", *(b("Unsqueeze", each, axes=[1]) for each in (starts, is_letter, ends)), axis=1)
    at = flat.places(b, b("Reshape", filled, [-1]))
    owners = b("Div", at, 3)
    items = b("Where", b("Equal", b("Mod", at, 3), 1), b("Gather", found.items, owners), " ")
    words = b("Gather", b("CumSum", b.cast(starts, INT64), 0), owners)
    return Listed(items, b("Gather", found.rows, owners)), words


def ngrams(b: Builder, tokens: Listed, groups: Value, analyzer: str, least: int, most: int) -> Listed:
    """Join the neighbours that are in one group, which is their row or their word."""
    grams, found = tokens.items, []
    later = b("StringConcat", " ", grams) if analyzer == "word" else grams
    if least == 1:
        found.append(tokens)
    for length in range(2, most + 1):
        grams = b("StringConcat", b.cut(grams, 0, -1, 0), b.cut(later, length - 1, END, 0))
        kept = b("Equal", b.cut(groups, 0, 1 - length, 0), b.cut(groups, length - 1, END, 0))
        if length < least:
            if analyzer != "char_wb" or length < _SHORTEST_PADDED_WORD:
                continue
            # A word that is too short for any n-gram counts as a whole.
            kept = b("And", kept, b("RegexFullMatch", grams, pattern=" .* "))
        rows = b.cut(tokens.rows, 0, 1 - length, 0)
        found.append(Listed(b("Compress", grams, kept), b("Compress", rows, kept)))
    return Listed(b.joined([each.items for each in found], 0), b.joined([each.rows for each in found], 0))
