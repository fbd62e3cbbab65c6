"""Extracts, counts and replaces the matches of a regular expression in texts [N, 1]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building import subgraphs
from bridge.building.builder import END, Builder
from bridge.building.operations.edit_text import as_column, listed, picked, total
from bridge.building.operations.lookup import look_up
from bridge.building.text import characters, flat, patterns
from bridge.building.text.searching import IN_GROUP, IN_MATCH, OPENS_GROUP, STARTS, Search
from bridge.building.values import BOOL, INT64, STRING, Value
from bridge.ir.tensors import Array

# A class of so many characters is found by a pattern, which is shorter than a table.
_LARGE_CLASS = 1000
SPARE = "aA1 ,"


@dataclass(frozen=True, eq=False)
class ExtractMatch:
    """For a search that marks one group of the first match: its text, and whether it takes part in one."""

    search: Search

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        marked = _Marked(b, self.search, inputs[0])
        return marked.kept(marked.has(IN_GROUP)), as_column(
            b, b.cast(total(b, marked.has(OPENS_GROUP)), BOOL)
        )


@dataclass(frozen=True, eq=False)
class PickMatch:
    """Gives the match of this index, or else the empty text, and the number of matches.

    Attributes:
        is_between: Whether it picks and counts the parts between the matches instead, as `re.split` does.
        takes_rest: Whether all that follows the picked part belongs to it.
    """

    search: Search
    index: int
    is_between: bool = False
    takes_rest: bool = False

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        marked = _Marked(b, self.search, inputs[0])
        count = b("Add", total(b, marked.has(STARTS)), int(self.is_between))
        at = b("Add", b("Mul", count, int(self.index < 0)), self.index + (not self.is_between))
        numbers, inside = marked.numbers(), marked.has(IN_MATCH)
        kept = b("And", b("Equal", numbers, at), b("Not", inside) if self.is_between else inside)
        if self.takes_rest:
            kept = b("Or", kept, b("Greater" if self.is_between else "GreaterOrEqual", numbers, at))
        return marked.kept(kept), as_column(b, count)


@dataclass(frozen=True, eq=False)
class ReplaceMatches:
    """Puts `new` in place of the first `limit` matches, or of all if that is negative."""

    search: Search
    new: str
    limit: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        marked = _Marked(b, self.search, inputs[0])
        goes = marked.has(IN_MATCH)
        if self.limit >= 0:
            goes = b("And", goes, b("LessOrEqual", marked.numbers(), self.limit))
        new = b("Where", marked.has(STARTS), self.new, "") if self.new else ""
        return [as_column(b, flat.joined(b, b("Where", goes, new, marked.letters), 2))]


@dataclass(frozen=True)
class KeepTokens:
    """Joins the longest matches of RE2's `pattern`. That is several times quicker than a Search."""

    pattern: str

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        return [as_column(b, flat.joined(b, _tokens(b, inputs[0], self.pattern), 2))]


@dataclass(frozen=True)
class PickToken:
    """The same as PickMatch, for the longest matches of RE2's `pattern`."""

    pattern: str
    index: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        tokens = _tokens(b, inputs[0], self.pattern)
        return picked(b, tokens, total(b, characters.is_filled(b, tokens)), self.index)


def _tokens(b: Builder, texts: Value, pattern: str) -> Value:
    """The pattern must match in SPARE, which takes the place of the spare text of `listed`."""
    return characters.tokenized(b, b("Concat", b("Reshape", texts, [-1]), [SPARE], axis=0), tokenexp=pattern)


class _Marked:
    """The characters [N, T] of the texts, and the state of the search after each."""

    def __init__(self, b: Builder, search: Search, texts: Value) -> None:
        letters = characters.tokenized(b, listed(b, texts))
        self._b, self._marks = b, search.marks
        self.letters = b("Concat", letters, b.filled(letters, 1, "", STRING), axis=1)
        classes = b("Transpose", _classes(b, search, self.letters), perm=[1, 0])
        aheads = _states(b, search.backward, b.cut(classes, -1, -END, 0, -1))
        self._states = b("Transpose", _states(b, search.forward, b.cut(aheads, -1, -END, 0, -1)), perm=[1, 0])

    def has(self, bit: int) -> Value:
        return self._b("Gather", self._marks & bit > 0, self._states)

    def numbers(self) -> Value:
        """How many matches have started up to each character."""
        return self._b("CumSum", self._b.cast(self.has(STARTS), INT64), 1)

    def kept(self, flags: Value) -> Value:
        return as_column(self._b, flat.joined(self._b, self._b("Where", flags, self.letters, ""), 2))


def _classes(b: Builder, search: Search, letters: Value) -> Value:
    of_code = np.repeat(search.classes, np.diff(search.starts, append=patterns.CODES))
    of_code[0xD800:0xE000] = 0  # UTF-8 has no surrogates.
    sizes = np.bincount(of_code)
    sizes[0], usual = 0, int(sizes[1:].argmax()) + 1
    few = np.flatnonzero(((sizes > 0) & (sizes < _LARGE_CLASS))[of_code])
    classes = look_up(b, letters, {"": 0} | {chr(code): of_code[code] for code in few.tolist()}, usual)
    for large in sorted({*np.flatnonzero(sizes >= _LARGE_CLASS).tolist()} - {usual}):
        is_in = b("RegexFullMatch", letters, pattern=patterns.one_of(np.flatnonzero(of_code == large)))
        classes = b("Where", is_in, large, classes)
    return classes


def _states(b: Builder, table: Array, symbols: Value) -> Value:
    """The state after each of the symbols [T, N]. In the loop, a state is the place of its row."""
    width = table.shape[1]

    def turn(b: Builder, state: Value, row: Value) -> list[Value]:
        after = b("Gather", table.ravel() * width, b("Add", state, row))
        return [after, after]

    return b("Div", subgraphs.scanned(b, turn, b.zeros(b.size(symbols, 1)), symbols)[1], width)
