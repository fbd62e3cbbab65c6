"""Splits text, replaces characters, and gives them their numbers.

ONNX cannot read a string's bytes, but a hash of four can be undone.
"""

from collections.abc import Mapping

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.operations.lookup import place_in
from bridge.building.text import murmur
from bridge.building.values import INT64, STRING, Value

# The first code points that take two, three and four bytes of UTF-8.
_WIDER = (0x80, 0x800, 0x10000)


def tokenized(b: Builder, cells: Value, **how: object) -> Value:
    """Split a list of texts into [N, T], padded with "". With no `how`, each character is a token."""
    tokens, how = Value(STRING), how or {"separators": [""]}
    tokens.type = ir.TensorType(STRING, [None] * 2)  # onnx's checker crashes on a LabelEncoder of no type.
    return b.add("Tokenizer", [cells], [tokens], mark=0, mincharnum=1, pad_value="", **how)[0]


def in_cells(b: Builder, cells: Value, **how: object) -> Value:
    """Split [N, C] into [N, C, T], padded with "". A spare cell keeps T above 0, as many kernels need."""
    tokens = tokenized(b, b("Concat", b("Reshape", cells, [-1]), ["\N{CHECK MARK}"], axis=0), **how)
    return b("Reshape", b.cut(tokens, 0, -1, 0), b("Concat", b("Shape", cells), b.size(tokens, 1), axis=0))


def is_filled(b: Builder, texts: Value) -> Value:
    return b("Equal", place_in(b, texts, [""]), 0)


def replaced(b: Builder, strings: Value, changes: Mapping[str, str]) -> Value:
    """Replace each string that is a key of `changes`."""
    places = place_in(b, strings, changes)
    changed = b("Gather", b.constant(["", *changes.values()], STRING), places)
    return b("Where", b("Equal", places, 0), strings, changed)


def code_points(b: Builder, letters: Value) -> Value:
    """The int64 code point of each string of one character. That of any other string means nothing."""
    size = b.constant(1)
    for first in _WIDER:
        wider = b("RegexFullMatch", letters, pattern=f"[\\x{{{first:x}}}-\\x{{10ffff}}]")
        size = b("Add", size, b.cast(wider, INT64))
    block = murmur.hashed_block(b, murmur.native(b, letters, 0), size)
    # The bits are joined as if there were four bytes, and those of the absent ones are dropped.
    points = b("BitwiseAnd", block, b("Gather", [0, 0x7F, 0x1F, 0x0F, 0x07], size))
    for byte in (1, 2, 3):
        points = b("Add", b("Mul", points, 64), b("BitwiseAnd", b("Div", block, 256**byte), 63))
    return b("Div", points, b("Gather", [1, 64**3, 64**2, 64, 1], size))


def utf16_pairs(b: Builder, points: Value) -> tuple[Value, Value]:
    """The first and the second UTF-16 unit of each code point. The second is -1 where there is none."""
    paired = b("Greater", points, 0xFFFF)
    high = b("Add", b("Div", points, 0x400), 0xD800 - 0x40)
    low = b("Add", b("BitwiseAnd", points, 0x3FF), 0xDC00)
    return b("Where", paired, high, points), b("Where", paired, low, -1)
