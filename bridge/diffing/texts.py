"""Candidate causes for strings: encoding, Unicode form, letter case, white space and accents."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from bridge.diffing.numbers import Change
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

# .NET maps the five bytes that Windows-1252 lacks to the code points of their value.
_WINDOWS = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)}
_WINDOWS_BYTES = {ord(char): byte for byte, char in _WINDOWS.items()}
_TURKISH = {0x130: "i", 0x131: "i"}


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _without_accents(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char))


# Each says what one side's bytes are, and gives the text that they stand for.
_DECODINGS: dict[str, Callable[[bytes], str]] = {
    "is UTF-8 that was read as Latin-1 or Windows-1252": lambda raw: (
        raw.decode().translate(_WINDOWS_BYTES).encode("latin-1").decode()
    ),
    "is in Latin-1 or Windows-1252, not UTF-8": lambda raw: raw.decode("latin-1").translate(_WINDOWS),
    "is in UTF-16, not UTF-8": lambda raw: raw.decode(
        "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-16-le"
    ),
}
# Each gives what the other side's text becomes.
_LOSSES: dict[str, Callable[[bytes], str]] = {
    "went through ASCII, which left '?'": lambda raw: raw.decode().encode("ascii", "replace").decode(),
    "is UTF-8 that was read as ASCII, which left '?'": lambda raw: raw.decode("ascii", "replace").replace(
        "\ufffd", "?"
    ),
    "is Latin-1 that was read as UTF-8": lambda raw: raw.decode().encode("latin-1").decode(errors="replace"),
}
# Each is applied to both sides.
_FOLDS: list[tuple[Cause, Callable[[str], str]]] = [
    (
        Cause("unicode-form", "the Unicode form differs: composed (NFC) and decomposed (NFD)"),
        partial(unicodedata.normalize, "NFC"),
    ),
    (
        Cause("unicode-form", "the Unicode form differs: one has compatibility characters replaced (NFKC)"),
        partial(unicodedata.normalize, "NFKC"),
    ),
    (
        Cause("case", "the letter case differs"),
        lambda text: text.translate(_TURKISH).casefold().replace("i\u0307", "i"),
    ),
    (
        Cause("whitespace", "white space at the ends, line ends or a byte order mark differ"),
        lambda text: text.replace("\r\n", "\n").lstrip("\ufeff").strip(),
    ),
    (Cause("accents", "one side has its accents stripped"), _without_accents),
]


def changes() -> Iterator[tuple[float, Change]]:
    """Yield each combination of up to two causes, with its cost."""
    readers: list[tuple[list[Cause], Callable[[bytes], str], Callable[[bytes], str]]] = [([], _text, _text)]
    for table, own in ((_DECODINGS, True), (_LOSSES, False)):
        for how, read in table.items():
            for side in "AB":
                cause = Cause("encoding", f"the encoding differs: {side} {how}", {"of": side})
                readers.append(([cause], read, _text) if (side == "A") == own else ([cause], _text, read))
    for causes, *read_both in readers:
        for count in range(3 - len(causes)):
            for folds in combinations(_FOLDS, count):
                named = causes + [cause for cause, _ in folds]
                # Stripping accents also hides the form, so it must come after all that could do without it.
                cost = len(named) + 0.5 * any(cause.kind == "accents" for cause in named)
                yield cost, partial(_alike, named, read_both, [fold for _, fold in folds])


def _alike(
    causes: list[Cause],
    read_both: list[Callable[[bytes], str]],
    folds: list[Callable[[str], str]],
    a: Array,
    b: Array,
    strict: bool,
) -> list[Cause] | None:
    for pair in zip(a.flat, b.flat, strict=True):
        try:
            ours, theirs = (read(raw) for read, raw in zip(read_both, pair, strict=True))
        except UnicodeError:
            return None
        for fold in folds:
            ours, theirs = fold(ours), fold(theirs)
        if ours != theirs:
            return None
    return causes
