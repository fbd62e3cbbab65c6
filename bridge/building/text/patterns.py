"""Translates Python's regular expressions for RE2, which ONNX Runtime's text operators use.

RE2's `\\w`, `\\d`, `\\s` and `\\b` know only ASCII, so each set of characters is written out as this Python
has it. Tokenizer takes the longest match where Python takes the first, so a pattern is accepted only if
those are always the same.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from bridge.errors import UnsupportedError
from bridge.ir.tensors import Array

CODES = sys.maxunicode + 1
_SINGLE = (_parser.LITERAL, _parser.NOT_LITERAL, _parser.IN, _parser.ANY)
_EDGE = (_parser.AT, _parser.AT_BOUNDARY)
_MANY = _parser.MAXREPEAT


@dataclass(frozen=True)
class Tokens:
    """How to find what `re.findall` finds.

    Attributes:
        pattern: For Tokenizer.
        sets: Masks over all code points. Two characters that no mask tells apart are treated alike.
        condition: If given, only the matches that this matches in full are tokens.
    """

    pattern: str
    sets: Sequence[Array]
    condition: str = ""


@dataclass(frozen=True)
class _Part:
    """A set of characters, or else a choice between sequences, that occurs `least` to `most` times."""

    letters: Array | None
    choices: Sequence[Sequence["_Part"]] = ()
    least: int = 1
    most: int = 1


@cache
def all_characters() -> str:
    return np.arange(CODES, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def matching(pattern: str) -> Array:
    """The mask of the code points that a pattern of one character matches."""
    parsed = _parser.parse(pattern)
    return mask_of(parsed[0], parsed.state)


def one_of(codes: Iterable[int] | Array, negated: bool = False) -> str:
    """RE2's class of these code points. Characters stand for themselves, which is shortest."""
    ordered = np.sort(codes if isinstance(codes, np.ndarray) else np.fromiter(codes, np.int64))
    if not len(ordered):
        return one_of(np.arange(CODES), not negated)
    gaps = np.flatnonzero(np.diff(ordered) > 1)
    spans = zip(ordered[np.r_[0, gaps + 1]].tolist(), ordered[np.r_[gaps, -1]].tolist(), strict=True)
    listed = "".join(_letter(low) + f"-{_letter(high)}" * (high > low) for low, high in spans)
    return f"[{'^' * negated}{listed}]"


def _letter(code: int) -> str:
    is_plain = chr(code).isalnum() or (code > 0x7F and chr(code).isprintable())
    return chr(code) if is_plain else f"\\x{{{code:x}}}"


def tokens(pattern: str) -> Tokens:
    """Raises UnsupportedError, whose text completes "the pattern ...", if RE2 could find other tokens."""
    parsed = _parser.parse(pattern)
    state, items = parsed.state, list(parsed)
    word = mask_of(_parser.parse(r"\w")[0], state)
    if state.groups > 1:
        inside = [item for item in items if item != _EDGE]
        if len(inside) > 1 or inside[0][0] is not _parser.SUBPATTERN or not inside[0][1][0]:
            raise UnsupportedError("captures only a part of each match")
        items = [new for old in items for new in ([old] if old == _EDGE else _ungrouped(old))]
    if _is_bounded(items):
        return _whole_words(_parts(items[1:-1], state), word)
    if len(items) == 1 and items[0][0] is _parser.BRANCH:
        parts = [_Part(None, _alternatives([[*choice] for choice in items[0][1][1]], state, word))]
    else:
        parts = _parts(items, state)
    _check_longest(parts, np.zeros(CODES, bool))
    return Tokens(_written(_nonempty(parts)), _sets(parts))


def _is_bounded(items: Sequence[Any]) -> bool:
    return len(items) > 2 and items[0] == items[-1] == _EDGE


def _is_any_word(parts: Sequence[_Part], word: Array) -> bool:
    """Whether this is `\\w{n,}`, which starts and ends at a word's edges by itself."""
    return len(parts) == 1 and parts[0].most == _MANY and np.array_equal(_sets(parts), [word])


def _whole_words(parts: Sequence[_Part], word: Array) -> Tokens:
    """The tokens of `\\b...\\b`."""
    sets, last, letter = [word, *_sets(_nonempty(parts))], parts[-1], _written([_Part(word)])
    if _is_any_word(parts, word) and last.letters is not None:
        return Tokens(_written(parts), sets)
    if not any((letters & ~word).any() for letters in sets):
        return Tokens(f"{letter}+", sets, _written(parts))
    if last.letters is not None and last.most == _MANY and not (word & ~last.letters).any():
        leading = [(part.least, part.most, np.array_equal(_sets([part]), [word])) for part in parts[:-1]]
        if (leading, last.least) in (([], 1), ([(1, 1, True)], 0)):  # Such as \b[\w']+\b and \b\w[\w-]*\b.
            return Tokens(f"{letter}(?:{_written([_Part(last.letters)])}*{letter})?", sets)
    raise UnsupportedError(r"has \b around characters that are not those of words")


def _alternatives(choices: Sequence[Sequence[Any]], state: Any, word: Array) -> list[list[_Part]]:
    """One alternative may be `\\b\\w{n,}\\b`, if no other can take a part of a word."""
    bounded = [_parts(choice[1:-1], state) for choice in choices if _is_bounded(choice)]
    others = [_parts(choice, state) for choice in choices if not _is_bounded(choice)]
    overlaps = any((letters & word).any() for parts in others for letters in _sets(parts))
    if bounded and (overlaps or not all(_is_any_word(p, word) and not p[0].choices for p in bounded)):
        raise UnsupportedError(r"has \b in an alternative")
    return bounded + others


def mask_of(item: Any, state: Any) -> Array:
    run = _parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _MANY, _parser.SubPattern(state, [item])))])
    mask = np.zeros(CODES, bool)
    for found in _compiler.compile(run).finditer(all_characters()):
        mask[found.start() : found.end()] = True
    return mask


def _ungrouped(item: Any) -> list[Any]:
    _, added, removed, inner = item[1]
    if added or removed:
        raise UnsupportedError("sets flags for a part of itself")
    return list(inner)


def _parts(items: Iterable[Any], state: Any) -> list[_Part]:
    parts: list[_Part] = []
    for item in items:
        kind, detail = item
        if kind in _SINGLE:
            part = _Part(mask_of(item, state))
        elif kind is _parser.SUBPATTERN:
            part = _Part(None, [_parts(_ungrouped(item), state)])
        elif kind is _parser.BRANCH:
            part = _Part(None, [_parts(choice, state) for choice in detail[1]])
        elif kind is _parser.MAX_REPEAT:
            inner = _parts(detail[2], state)
            is_single = len(inner) == 1 and inner[0].least == inner[0].most == 1
            letters, choices = (inner[0].letters, inner[0].choices) if is_single else (None, [inner])
            part = _Part(letters, choices, detail[0], detail[1])
        else:
            raise UnsupportedError(
                "has an anchor, a lookaround, a backreference or a repeat that is not greedy"
            )
        if parts and _continues(parts[-1], part):  # \w\w+ is \w{2,}, which lists the set only once.
            earlier = parts.pop()
            part = _Part(part.letters, (), earlier.least + part.least, min(earlier.most + part.most, _MANY))
        parts.append(part)
    return parts


def _continues(first: _Part, second: _Part) -> bool:
    if first.letters is None or second.letters is None:
        return False
    return np.array_equal(first.letters, second.letters)


def _sets(parts: Sequence[_Part]) -> list[Array]:
    own = [part.letters for part in parts if part.letters is not None]
    return own + [letters for part in parts for choice in part.choices for letters in _sets(choice)]


def _may_be_empty(parts: Sequence[_Part]) -> bool:
    return all(not part.least or any(map(_may_be_empty, part.choices)) for part in parts)


def _nonempty(parts: Sequence[_Part]) -> Sequence[_Part]:
    if _may_be_empty(parts):
        raise UnsupportedError("matches the empty text")
    return parts


def _firsts(parts: Sequence[_Part]) -> Array:
    """The characters with which a match can start."""
    found = np.zeros(CODES, bool)
    for part in parts:
        for letters in map(_firsts, part.choices) if part.letters is None else [part.letters]:
            found |= letters
        if not _may_be_empty([part]):
            break
    return found


def _check_longest(parts: Sequence[_Part], after: Array) -> None:
    """The first match is the longest if the next character always settles which way the pattern goes on."""
    for part in reversed(parts):
        firsts, options = _firsts([part]), [_firsts(choice) for choice in part.choices]
        if (
            (part.least < part.most and (firsts & after).any())
            or any(map(_may_be_empty, part.choices))
            or np.max(np.sum(options, axis=0)) > 1
        ):
            raise UnsupportedError("can match one text in several ways")
        for choice in part.choices:
            _check_longest(choice, after | firsts if part.most > 1 else after)
        after = firsts if part.least else firsts | after


def _written(parts: Sequence[_Part]) -> str:
    text = ""
    for part in parts:
        if part.letters is None:
            text += f"(?:{'|'.join(map(_written, part.choices))})"
        else:
            text += one_of(np.flatnonzero(part.letters))
        if (part.least, part.most) != (1, 1):
            text += f"{{{part.least},{'' if part.most == _MANY else part.most}}}"
    return text
