"""What a wrong encoding does to a text, as functions from a string tensor's bytes to the text."""

import codecs
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial

Read = Callable[[bytes], str]

# These two agree on most letters, so a text seldom shows which of them it was.
_WESTERN = "Latin-1 or Windows-1252"
_CODE_PAGES = {
    "cp1252": _WESTERN,
    "latin-1": _WESTERN,
    "cp1250": "Windows-1250",
    "cp1251": "Windows-1251",
    "cp437": "code page 437",
    "cp850": "code page 850",
    "mac-roman": "Mac Roman",
}
# What .NET writes for characters that a Western code page lacks, apart from letters with accents.
_LOOK_ALIKES = {
    **dict(zip("‘’“”„–—…•™\u0300\u0302\u0303", '\'\'"""--..T`^~', strict=True)),
    **dict(zip("ĐđĦħıŁłŒœŦŧ", "DdHhiLlOoTt", strict=True)),
    **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)},  # the full-width forms
}
_LAST_WITH_PLAIN_LETTER = "\u01f0"


def as_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


@cache
def _characters(page: str) -> str:
    """The code page's 256 characters. .NET maps a byte that a page lacks to the code point of its value."""
    return "".join(bytes([byte]).decode(page, "ignore") or chr(byte) for byte in range(256))


def _decoded(page: str, raw: bytes) -> str:
    return raw.decode("latin-1").translate(_characters(page))


def _restored(page: str, raw: bytes) -> str:
    return raw.decode().translate(_bytes(page)).encode("latin-1").decode()


@cache
def _bytes(page: str) -> dict[int, int]:
    return {ord(char): byte for byte, char in enumerate(_characters(page))}


def _recoded(written: str, read: str, raw: bytes) -> str:
    return raw.decode().encode(written, "replace").decode(read, "replace")


def _recoded_in_dotnet(written: str, read: str, raw: bytes) -> str:
    return b"".join(_best_fit(written, char) for char in raw.decode()).decode(read, "replace")


def _best_fit(page: str, char: str) -> bytes:
    """.NET writes '?' for each half of a surrogate pair and, except in ASCII, a look-alike where it can."""
    letter = unicodedata.normalize("NFD", char)[0] if char <= _LAST_WITH_PLAIN_LETTER else char
    plain = _LOOK_ALIKES.get(char, letter)
    fallback = plain if plain.isascii() and page != "ascii" else "??" if ord(char) > 0xFFFF else "?"
    return char.encode(page, "ignore") or fallback.encode()


def _from_western(raw: bytes) -> str:
    """Bytes that are valid UTF-8 stay as they are: it is then the other side that misread them."""
    text = as_text(raw)
    return text if text == raw.decode(errors="replace") else _decoded("cp1252", raw)


def _from_utf16(raw: bytes) -> str:
    return raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-16-le")


def repairs() -> Iterator[tuple[str, Read]]:
    """Yield what may have happened to a side, with the function that gives its text back."""
    for page, name in _CODE_PAGES.items():
        yield f"is UTF-8 that was read as {name}", partial(_restored, page)
    twice = f"is UTF-8 that was read as {_WESTERN} twice"
    for page in ("cp1252", "latin-1"):
        yield twice, partial(lambda page, raw: _restored(page, _restored(page, raw).encode()), page)
    yield f"is in {_WESTERN}, not UTF-8", _from_western
    yield "is in UTF-16, not UTF-8", _from_utf16


def damages() -> Iterator[tuple[str, Read]]:
    """Yield what may have happened to a side, with the function that does the same to the other side."""
    for page, name in _CODE_PAGES.items():
        yield f"is UTF-8 that was read as {name}", partial(_decoded, page)
    for page, name in (("cp932", "Shift JIS"), ("gbk", "GBK"), ("utf-16-le", "UTF-16")):
        yield f"is UTF-8 that was read as {name}", partial(_recoded, "utf-8", page)
    yield "is UTF-8 that was read as ASCII", partial(_recoded, "utf-8", "ascii")
    yield (
        "is UTF-8 that was read as ASCII, which left '?'",
        lambda raw: raw.decode("ascii", "replace").replace("\ufffd", "?"),
    )
    for read, name in (("utf-8", "UTF-8"), ("latin-1", "Latin-1")):
        yield f"is UTF-16 that was read as {name}", partial(_recoded, "utf-16-le", read)
    for recode in (_recoded, _recoded_in_dotnet):
        yield "went through ASCII, which left '?'", partial(recode, "ascii", "ascii")
        for page in ("latin-1", "cp1252"):
            yield f"went through {_WESTERN}, which lack some of its characters", partial(recode, page, page)
            yield f"is {_WESTERN} that was read as UTF-8", partial(recode, page, "utf-8")
    yield "is Windows-1252 that was read as Latin-1", partial(_recoded, "cp1252", "latin-1")
