"""Candidate causes for strings: encoding, Unicode form, letter case, white space and accents."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial

from bridge.diffing.misreadings import Read, as_text, damages, repairs
from bridge.diffing.numbers import Change
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

Pairs = list[tuple[str, str]]
_BOM = "\ufeff"
_TURKISH = {0x130: "i", 0x131: "i"}


def _caseless(text: str) -> str:
    return text.translate(_TURKISH).casefold().replace("i\u0307", "i")


def _without_accents(text: str) -> str:
    bare = "".join(char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char))
    return unicodedata.normalize("NFC", bare)


def _without_bom(text: str) -> str:
    """The mark may stand after white space that was put in front of it."""
    before, mark, after = text.partition(_BOM)
    return before + after.lstrip(_BOM) if mark and not before.strip() else text


def _stripped(text: str) -> str:
    """UTF-16 that was read as bytes has a NUL after each of its spaces."""
    while text[-1:] == "\0" and text[-2:-1].isspace():
        text = text[:-2]
    while text[:1].isspace() and text[1:2] == "\0":
        text = text[2:]
    return text.strip()


# Each fold removes one kind of difference from both sides. They are applied in this order.
_FOLDS: dict[str, Callable[[str], str]] = {
    "bom": _without_bom,
    "lines": lambda text: text.replace("\r\n", "\n"),
    "NFKC": partial(unicodedata.normalize, "NFKC"),
    "NFC": partial(unicodedata.normalize, "NFC"),
    "case": _caseless,
    "spaces": _stripped,
    "accents": _without_accents,
}
# A fold that also hides what a narrower one finds is dropped before that one.
_WIDEST_FIRST = ("accents", "case", "NFKC", "NFC", "lines", "spaces", "bom")
# No fold finds these once a wrong encoding has lost characters, so they are tried on the intact side.
_EARLIER: list[tuple[str, str, Callable[[str], str]]] = [
    ("whitespace", "started with a byte order mark (BOM)", _BOM.__add__),
    *(
        ("unicode-form", f"was in the Unicode form {form}", partial(unicodedata.normalize, form))
        for form in ("NFC", "NFD", "NFKC", "NFKD")
    ),
]


def changes() -> Iterator[tuple[float, Change]]:
    """Yield each wrong encoding with its cost. Any of the other causes may come on top of it."""
    yield 0, lambda a, b, strict: [] if (a == b).all() else None
    yield 1, partial(_explained, [], as_text, as_text)
    # A repair shows slips made before the wrong decoding, and a damage shows those made after it.
    for side, other in (("A", "B"), ("B", "A")):
        for how, repair in repairs():
            yield 1.5, _reading(side, repair, [_encoding(side, how)])
        for how, damage in damages():
            yield 1.6, _reading(other, damage, [_encoding(side, how)])
            for kind, what, edit in _EARLIER:
                causes = [_encoding(side, how), Cause(kind, f"before that, {side} {what}", {"of": side})]
                yield 2.5, _reading(other, partial(_edited_first, edit, damage), causes)


def _reading(side: str, read: Read, causes: list[Cause]) -> Change:
    """The test of `causes` that passes one side through `read`."""
    ours, theirs = (read, as_text) if side == "A" else (as_text, read)
    return partial(_explained, causes, ours, theirs)


def _encoding(side: str, how: str) -> Cause:
    return Cause("encoding", f"the encoding differs: {side} {how}", {"of": side})


def _edited_first(edit: Callable[[str], str], damage: Read, raw: bytes) -> str:
    return damage(edit(raw.decode()).encode())


def _explained(
    causes: list[Cause], ours: Read, theirs: Read, a: Array, b: Array, strict: bool
) -> list[Cause] | None:
    folds, pairs = list(_FOLDS), []
    for x, y in zip(a.flat, b.flat, strict=True):
        try:
            pair = (ours(x), theirs(y)) if x != y else ("", "")
        except UnicodeError:
            return None
        if pair[0] != pair[1]:
            if not _alike([pair], folds):
                return None
            pairs.append(pair)
    for name in _WIDEST_FIRST:
        if _alike(pairs, fewer := [fold for fold in folds if fold != name]):
            folds = fewer
    if "accents" in folds and not any(_is_bare(side) for side in zip(*pairs, strict=True)):
        return None  # other accents make another word
    return [*causes, *_described(pairs, folds)]


def _folded(text: str, folds: list[str]) -> str:
    for fold in folds:
        text = _FOLDS[fold](text)
    # A change of case can decompose a letter.
    return unicodedata.normalize("NFC", text) if "NFC" in folds or "NFKC" in folds else text


def _alike(pairs: Pairs, folds: list[str]) -> bool:
    return all(_folded(ours, folds) == _folded(theirs, folds) for ours, theirs in pairs)


def _is_bare(texts: tuple[str, ...]) -> bool:
    return all(_without_accents(text) == unicodedata.normalize("NFC", text) for text in texts)


def _side(pairs: Pairs, holds: Callable[[str], bool]) -> str | None:
    """The only side whose strings all have a property."""
    ours, theirs = (all(map(holds, side)) for side in zip(*pairs, strict=True))
    return None if ours == theirs else "A" if ours else "B"


def _described(pairs: Pairs, folds: list[str]) -> Iterator[Cause]:
    if "NFKC" in folds:
        yield Cause(
            "unicode-form", "the Unicode form differs: one has compatibility characters replaced (NFKC)"
        )
    elif "NFC" in folds:
        side = _side(pairs, partial(unicodedata.is_normalized, "NFD"))
        text = "the Unicode form differs: composed (NFC) and decomposed (NFD)"
        yield Cause("unicode-form", text + f", and {side} is the decomposed one" * bool(side))
    if "case" in folds:
        sides = {
            "lower": _side(pairs, lambda text: text == text.lower()),
            "upper": _side(pairs, lambda text: not any(char.islower() for char in text.replace("ß", ""))),
        }
        which = " and ".join(f"{side} is in {case} case" for case, side in sides.items() if side)
        yield Cause("case", "the letter case differs" + f": {which}" * bool(which))
    parts = {}
    if "bom" in folds:
        clean = _side(pairs, lambda text: _without_bom(text) == text)
        marked = {"A": "B", "B": "A", None: "one side"}[clean]
        parts["bom"] = f"{marked} starts with a byte order mark (BOM)"
    if "spaces" in folds:
        clean = _side(pairs, lambda text: _without_bom(text) == _stripped(_without_bom(text)))
        parts["spaces"] = "white space at the ends differs" + f", and {clean} has none" * bool(clean)
    if "lines" in folds:
        parts["lines"] = "the line ends differ (CR LF and LF)"
    if parts:
        yield Cause("whitespace", "; ".join(parts.values()), {"found": list(parts)})
    if "accents" in folds:
        yield Cause("accents", "one side has its accents stripped")
