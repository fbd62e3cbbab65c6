"""How alike the names of a field and a column are, where they are not the same."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

SAME, ABBREVIATED, PART, STEM = 1.0, 0.9, 0.7, 0.5
_LABELS = {"label", "target", "class", "y", "outcome", "response"}
_INDEXES = {"", "unnamed0", "index", "rownames", "rowid", "id"}
_MISSPELLED = 0.85
_ALL_PAIRS = 10_000
_RARE = 8


def resemblance(field: str, column: str) -> float:
    """From 0 for unrelated names to 1. Every word of one name must be found in the other.

    `mnth` is ABBREVIATED from Month, Text is PART of `SentimentText`, and `atemp` has a STEM of Temperature.
    """
    ours, theirs = _words(field), _words(column)
    if not ours or not theirs:
        return 0
    if sorted(ours) == sorted(theirs) or _letters(field) == _letters(column):
        return SAME
    if {_letters(field), _letters(column)} <= _LABELS and "label" in (*ours, *theirs):
        return PART
    found = [
        [any(_is_same_word(word, other) for other in others) for word in words]
        for words, others in ((ours, theirs), (theirs, ours))
    ]
    if all(map(all, found)):
        return ABBREVIATED
    if any(
        all(hits) and any(word.isalpha() and len(word) > 1 for word in words)
        for hits, words in zip(found, (ours, theirs), strict=True)
    ):
        return PART
    for words, others in ((ours, theirs), (theirs, ours)):
        whole = "".join(words)
        if len(whole) > 3 and whole.isalpha() and whole in "".join(others):
            return PART
    if len(ours) == 1 and len(ours[0]) > 4 and any(word.startswith(ours[0][1:]) for word in theirs):
        return STEM
    return 0


def resemblances(fields: Sequence[str], columns: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """Yield the index of a column, that of a field, and their resemblance, if they have any.

    Among very many names, only those that share a rare word are compared.
    """
    named = [place for place, field in enumerate(fields) if field]
    having = defaultdict(list)
    for place in named:
        for word in _words(fields[place]):
            having[word].append(place)
    for index, column in enumerate(columns):
        sharing = {place for word in _words(column) if len(having[word]) <= _RARE for place in having[word]}
        for place in named if len(named) * len(columns) <= _ALL_PAIRS else sharing:
            if score := resemblance(fields[place], column):
                yield index, place, score


def is_index(field: str) -> bool:
    """Whether pandas or R would give this name to the field that numbers the rows."""
    return _letters(field) in _INDEXES


def is_unnamed_index(field: str) -> bool:
    """Whether only an index has this name. A field called `id` may as well be a feature."""
    return _letters(field) in ("", "unnamed0", "rownames")


def is_target(field: str) -> bool:
    return _letters(field) in ("target", "label")


def _is_same_word(one: str, other: str) -> bool:
    """A word may be cut short, lose its vowels, or be misspelled. A number must be the same."""
    short, long = sorted((one, other), key=len)
    if short == long or len(short) < 2 or short[0] != long[0] or not short.isalpha():
        return short == long
    if len(short) > 2 and long.startswith(short):
        return True
    letters = iter(long)
    if not set(short[1:]) & set("aeiou") and all(letter in letters for letter in short):
        return True
    return len(short) > 4 and SequenceMatcher(None, short, long).ratio() >= _MISSPELLED


def _letters(name: str) -> str:
    return "".join(_words(name))


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))
