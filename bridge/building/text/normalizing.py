"""Lowers a text's case, strips its accents and merges its spaces as Python does, with no locale installed."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache

from bridge.building import subgraphs
from bridge.building.builder import END, Builder
from bridge.building.text import characters, flat, patterns
from bridge.building.values import BOOL, STRING, Value
from bridge.ir.tensors import Array

_SIGMA, _INNER_SIGMA, _FINAL_SIGMA = "\u03a3", "\u03c3", "\u03c2"
# So many characters with one replacement are listed by a pattern, which is shorter than a table.
_LARGE_GROUP = 200


@dataclass(frozen=True)
class Changes:
    """What becomes of each character of a text.

    Attributes:
        lower: Whether A to Z become a to z.
        table: For each replacement, the code points beyond ASCII that it replaces.
        final_sigma: Whether a capital sigma at the end of a word becomes a final sigma, as in `str.lower`.
        upper: Whether a to z become A to Z.
    """

    lower: bool
    table: Mapping[str, Sequence[int]]
    final_sigma: bool
    upper: bool = False


def normalized(
    b: Builder, cells: Value, how: Changes, alphabet: Set[str] | None, sets: Sequence[Array]
) -> Value:
    """`cells` is a list of texts. Those with a character beyond ASCII that changes take a slower branch.

    A word with a character outside `alphabet` is unknown, whichever character that is. Such characters are
    only kept apart as far as the tokenizer's `sets` part them, which keeps the tables small.
    """
    if how.lower or how.upper:  # The C locale is built into every system, and changes only A to Z.
        cells = b("StringNormalizer", cells, case_change_action="LOWER" if how.lower else "UPPER", locale="C")
    stand_in = _stand_ins(alphabet, sets)
    groups = defaultdict[str, list[int]](list)
    for new, codes in how.table.items():
        shown = "".join(map(stand_in, new))
        groups[shown] += (code for code in codes if stand_in(chr(code)) != shown) if len(new) == 1 else codes
    changes = {new: codes for new, codes in groups.items() if codes}
    minds_sigma = how.final_sigma and stand_in(_INNER_SIGMA) != stand_in(_FINAL_SIGMA)
    changing = [code for codes in changes.values() for code in codes] + [ord(_SIGMA)] * minds_sigma
    if not changing:
        return cells

    def changed(b: Builder, texts: Value) -> Value:
        texts = _with_small_sigmas(b, texts) if minds_sigma else texts
        pieces = characters.tokenized(b, texts, tokenexp=f"(?s){patterns.one_of(changing, negated=True)}+|.")
        return _joined(b, _replaced(b, pieces, changes))

    return _rewritten(b, cells, patterns.one_of(changing), changed)


def with_single_spaces(b: Builder, cells: Value, spaces: Array) -> Value:
    """Two or more characters of the mask `spaces` in a row become one space."""
    space, other = (patterns.one_of(spaces.nonzero()[0], negated) for negated in (False, True))

    def changed(b: Builder, texts: Value) -> Value:
        pieces = characters.tokenized(b, texts, tokenexp=f"{space}+|(?:{space}?{other})+")
        return _joined(b, b("Where", b("RegexFullMatch", pieces, pattern=f"{space}{{2,}}"), " ", pieces))

    return _rewritten(b, cells, f"{space}{{2}}", changed)


def _rewritten(b: Builder, cells: Value, pattern: str, change: Callable[[Builder, Value], Value]) -> Value:
    """Run `change` on only those texts in which `pattern` occurs, if there are any."""
    places = b("NonZero", b("RegexFullMatch", cells, pattern=f"(?s).*{pattern}.*"))

    def changed(b: Builder) -> Value:
        at = b("Reshape", places, [-1])
        return b("ScatterElements", cells, at, change(b, b("Gather", cells, at)))

    return subgraphs.choice(b, b.cast(b("Size", places), BOOL), changed, lambda _: cells)


def _stand_ins(alphabet: Set[str] | None, sets: Sequence[Array]) -> Callable[[str], str]:
    """Gives one character for all those outside the alphabet that belong to the same sets."""
    chosen: dict[tuple[bool, ...], str] = {}

    def stand_in(letter: str) -> str:
        if alphabet is None or letter in alphabet:
            return letter
        return chosen.setdefault(tuple(mask[ord(letter)] for mask in sets), letter)

    return stand_in


def _replaced(b: Builder, pieces: Value, changes: Mapping[str, Sequence[int]]) -> Value:
    few = {chr(code): new for new, codes in changes.items() if len(codes) < _LARGE_GROUP for code in codes}
    result = characters.replaced(b, pieces, few)
    for new, codes in changes.items():
        if len(codes) >= _LARGE_GROUP:
            result = b("Where", b("RegexFullMatch", pieces, pattern=patterns.one_of(codes)), new, result)
    return result


def _joined(b: Builder, pieces: Value) -> Value:
    return b("Reshape", flat.joined(b, pieces, 2), [-1])


@cache
def sigma_contexts() -> tuple[str, str]:
    """The classes of the letters that have a case, and of the marks that Python skips to find one."""
    cased, skipped = list[int](), list[int]()
    for letter in map(chr, (*range(0x20000), *range(0xE0000, 0xE1000))):  # No other plane has either.
        if f"A{letter}{_SIGMA}".lower()[-1] == _FINAL_SIGMA:
            (cased if f"{letter}{_SIGMA}".lower()[-1] == _FINAL_SIGMA else skipped).append(ord(letter))
    return patterns.one_of(cased), patterns.one_of(skipped)


def _with_small_sigmas(b: Builder, texts: Value) -> Value:
    """A capital sigma takes its final form if a letter with a case stands before it, and none after it."""
    cased, skipped = sigma_contexts()
    parts, count = b.all("StringSplit", texts, delimiter=_SIGMA)
    numbers = b("Range", 1, b("Add", b("Gather", b("Shape", parts), 1), 1), 1)
    has_sigma = b("Less", numbers, b("Unsqueeze", count, axes=[1]))
    sigmas, blank = b("Where", has_sigma, _SIGMA, ""), b.filled(parts, 1, "", STRING)
    before = b("StringConcat", b.cut(b("Concat", blank, sigmas, axis=1), 0, -1, 1), parts)
    after = b.cut(b("Concat", b("StringConcat", parts, sigmas), blank, axis=1), 1, END, 1)
    is_final = b(
        "And",
        b("RegexFullMatch", before, pattern=f"(?s).*{cased}{skipped}*"),
        b("Not", b("RegexFullMatch", after, pattern=f"(?s){skipped}*{cased}.*")),
    )
    small = b("Where", has_sigma, b("Where", is_final, _FINAL_SIGMA, _INNER_SIGMA), "")
    return _joined(b, b("StringConcat", parts, small))
