"""Reads a regular expression as Python's `re` does, or as Arrow does for pandas' dtype `str`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from bridge.building.text import patterns
from bridge.errors import UnsupportedError

syntax: Any = _parser
Spans = tuple[int, ...]
"""A set of characters: the code points at which it starts and stops, in turn."""
_SINGLE = (syntax.LITERAL, syntax.NOT_LITERAL, syntax.IN, syntax.ANY)
_REPEATS = (syntax.MAX_REPEAT, syntax.MIN_REPEAT)
_ESCAPES = {items[0][1]: text for text, (kind, items) in syntax.CATEGORIES.items() if kind is syntax.IN}
_MOST_REPEATS = 1000  # RE2's limit.


@dataclass(frozen=True)
class Regex:
    """Its methods raise UnsupportedError, whose text completes "the pattern ...".

    Attributes:
        is_arrow: Whether Arrow runs it. Its `\\w`, `\\d`, `\\s` and `\\b` know only ASCII, and `$` is `\\Z`.
        anchors: 1 if a match must begin at the start of the text, and 2 if it must also reach its end.
    """

    pattern: str
    flags: int = 0
    is_arrow: bool = False
    anchors: int = 0

    @cached_property
    def items(self) -> Any:
        if self.is_arrow and re.search(r"\[:|\{,", self.pattern):
            raise UnsupportedError("has `[:` or `{,`, which Python and Arrow read differently")
        try:
            items = syntax.parse(self.pattern, self.flags)
        except re.error as error:
            raise UnsupportedError(f"is not in Python's syntax ({error})") from None
        for kind, detail in _walk(items):
            if kind is syntax.SUBPATTERN and (detail[1] or detail[2]):
                raise UnsupportedError("sets flags for a part of itself")
            if kind is syntax.AT and (detail is syntax.AT_NON_BOUNDARY or items.state.flags & re.MULTILINE):
                raise UnsupportedError(r"has \B, or an anchor with the flag MULTILINE")
            if kind not in (*_SINGLE, *_REPEATS, syntax.SUBPATTERN, syntax.BRANCH, syntax.AT):
                raise UnsupportedError("has a lookaround, a backreference or a part that is possessive")
        first, last = [(syntax.AT, syntax.AT_BEGINNING_STRING)], [(syntax.AT, syntax.AT_END_STRING)]
        return syntax.SubPattern(items.state, first[: self.anchors] + items.data + last * (self.anchors == 2))

    @property
    def has_anchors(self) -> bool:
        return any(kind is syntax.AT for kind, _ in _walk(self.items))

    @property
    def literal(self) -> str:
        """The only text that it matches, or else the empty text."""
        is_plain = all(kind is syntax.LITERAL for kind, _ in self.items)
        is_plain = is_plain and not self.items.state.flags & re.IGNORECASE
        return "".join(chr(code) for _, code in self.items) if is_plain else ""

    @property
    def single_set(self) -> Spans:
        """If it is only a set of characters, perhaps with a greedy `+`: that set. Otherwise none."""
        items = self.items
        if len(items) == 1 and items[0][0] is syntax.MAX_REPEAT and items[0][1][:2] == (1, syntax.MAXREPEAT):
            items = items[0][1][2]
        return self.spans(items[0]) if len(items) == 1 and items[0][0] in _SINGLE else ()

    @property
    def word_set(self) -> Spans:
        """The characters of a word, for `\\b`. Unlike Arrow's `\\w`, it is the same if case is ignored."""
        return Regex(r"\w", self.items.state.flags & re.ASCII, self.is_arrow).single_set

    def allows_newline(self, anchor: Any) -> bool:
        """Whether this anchor also holds before a newline that ends the text."""
        return anchor is syntax.AT_END and not self.is_arrow

    def spans(self, item: Any) -> Spans:
        """The characters that an item of one character matches."""
        flags = self.items.state.flags & (re.IGNORECASE | re.DOTALL | re.ASCII)
        if item[0] is syntax.LITERAL and not flags & re.IGNORECASE:
            return item[1], item[1] + 1
        return _spans((item[0], tuple(item[1]) if item[0] is syntax.IN else item[1]), flags, self.is_arrow)

    def for_full_match(self) -> str | None:
        """RE2's pattern of the texts in which this one occurs, or None if RE2 cannot express that."""
        items, end = self.items.data, ".*"
        if items and items[-1][0] is syntax.AT and self.allows_newline(items[-1][1]):
            items, end = items[:-1], r"\n?"
        for kind, detail in _walk(items):
            if kind is syntax.AT and (detail is syntax.AT_BOUNDARY or self.allows_newline(detail)):
                return None
        written = self._written(items)
        return f"(?s).*{written}{end}" if self._size(items) <= _MOST_REPEATS else None

    def _size(self, items: Any) -> int:
        """About how large RE2's program is. It writes out each repeat, and each range of a set."""
        size = 0
        for kind, detail in items:
            times = max(detail[0], 1, detail[1] * (detail[1] != syntax.MAXREPEAT)) if kind in _REPEATS else 1
            own = 1 + len(self.spans((kind, detail))) // 20 if kind in _SINGLE else 0
            size += own + times * sum(map(self._size, _inner(kind, detail)))
        return size

    def _written(self, items: Any) -> str:
        text = ""
        for kind, detail in items:
            if kind is syntax.AT:
                text += r"\A" if detail in (syntax.AT_BEGINNING, syntax.AT_BEGINNING_STRING) else r"\z"
            elif kind in _SINGLE:
                text += written_set(self.spans((kind, detail)))
            else:
                text += f"(?:{'|'.join(map(self._written, _inner(kind, detail)))})"
            if kind in _REPEATS:
                text += f"{{{detail[0]},{'' if detail[1] == syntax.MAXREPEAT else detail[1]}}}"
        return text

    def examples(self) -> list[str]:
        """A few texts that it matches: one for each alternative, as far as anchors do not forbid it."""
        return self._examples(self.items)

    def _examples(self, items: Any) -> list[str]:
        texts = [""]
        for kind, detail in items:
            own = [text for inner in _inner(kind, detail) for text in self._examples(inner)] or [""]
            if kind in _REPEATS:
                own = [text * max(detail[0], min(detail[1], 2)) for text in own]
            elif kind in _SINGLE and (spans := self.spans((kind, detail))):
                usual = (one for one in "a1A " if np.searchsorted(spans, ord(one), "right") % 2)
                own = [next(usual, chr(spans[0]))]
            count = min(max(len(texts), len(own)), 20)
            texts = [texts[at % len(texts)] + own[at % len(own)] for at in range(count)]
        return texts


def _inner(kind: Any, detail: Any) -> list[Any]:
    if kind is syntax.BRANCH:
        return list(detail[1])
    return [detail[-1]] if kind is syntax.SUBPATTERN or kind in _REPEATS else []


def _walk(items: Any) -> Iterator[Any]:
    for item in items:
        yield item
        for inner in _inner(*item):
            yield from _walk(inner)


@cache
def written_set(spans: Spans, negated: bool = False) -> str:
    """RE2's pattern of one of these characters, or of any other."""
    return patterns.one_of(np.concatenate([np.arange(0), *map(np.arange, spans[::2], spans[1::2])]), negated)


@cache
def _spans(item: Any, flags: int, is_arrow: bool) -> Spans:
    state = syntax.State()
    state.flags = flags | re.ASCII if is_arrow else flags if flags & re.ASCII else flags | re.UNICODE
    mask = patterns.mask_of(item, state)
    if is_arrow:  # Arrow is asked about all characters that can have a case, and about those of ASCII.
        import pyarrow.compute

        codes = np.r_[:0xD800, 0xE000:0x1F000] if flags & re.IGNORECASE else np.arange(0x80)
        mask[codes] = pyarrow.compute.match_substring_regex(
            pyarrow.array([*map(chr, codes.tolist())]),
            "(?s)" * bool(flags & re.DOTALL) + _for_arrow(*item),
            ignore_case=bool(flags & re.IGNORECASE),
        ).to_numpy(zero_copy_only=False)
    return tuple(np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist())


def _for_arrow(kind: Any, detail: Any) -> str:
    if kind is syntax.IN:
        return f"[{''.join(_for_arrow(*part) for part in detail)}]"
    if kind is syntax.RANGE:
        return f"\\x{{{detail[0]:x}}}-\\x{{{detail[1]:x}}}"
    if kind in (syntax.LITERAL, syntax.NOT_LITERAL):
        return f"\\x{{{detail:x}}}" if kind is syntax.LITERAL else f"[^\\x{{{detail:x}}}]"
    return "." if kind is syntax.ANY else "^" if kind is syntax.NEGATE else str(_ESCAPES[detail])
