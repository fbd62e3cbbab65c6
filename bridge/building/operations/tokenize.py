"""Splits texts into words or characters. The input may be ragged, and the result is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bridge.building.builder import END, Builder
from bridge.building.operations.ragged import Rows
from bridge.building.text import characters, flat
from bridge.building.text.flat import EDGE
from bridge.building.values import INT64, Value

_START, _STOP, _SEPARATOR = 0x02, 0x03, 0x1F


@dataclass(frozen=True)
class TokenizeWords:
    """The parts between the characters of `separators`, trimmed of spaces. Empty ones are left out."""

    separators: str

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Rows]:
        others = "^" + "".join(f"\\x{{{ord(separator):x}}}" for separator in self.separators)
        word = f"[{others} ]([{others}]*[{others} ])?"
        words = b("Flatten", characters.in_cells(b, Rows.given(inputs[0]).padded(b), tokenexp=word), axis=1)
        rows = Rows.kept(b, words, characters.is_filled(b, words))
        if " " not in self.separators or not b.allows(flat.OPSET):  # With no space, words need trimming.
            return [rows]
        return [replace(rows, flat=flat.split(b, flat.text_of(b, inputs[0]), self.separators))]


@dataclass(frozen=True)
class TokenizeCharacters:
    """The UTF-16 units of each row, as int64.

    Attributes:
        marks: Whether U+0002 and U+0003 enclose each text that is not empty.
        by_row: Whether they enclose the row instead, and U+001F comes before each later such text.
    """

    marks: bool
    by_row: bool

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Rows]:
        given, ends = Rows.given(inputs[0]), (_START, _STOP) if self.marks else (EDGE, EDGE)
        if self.by_row and isinstance(given.flat, flat.Words):
            keys = _of_words(b, given.flat, *ends)
        else:
            keys = _of_cells(b, flat.text_of(b, inputs[0]), self.by_row, *ends)
        if given.lengths is not None or given.items.width != 1:  # Edges would part a row's n-grams.
            keys = flat.without_edges(b, keys)
        return [Rows(*flat.to_rows(b, keys), keys)]


def _of_cells(b: Builder, text: flat.Text, by_row: bool, start: int, stop: int) -> flat.Keys:
    edges = flat.places(b, b("Less", text.items, 0))
    filled = b("Greater", b("Gather", text.items, b("Add", b.cut(edges, 0, END, 0, 2), 1)), EDGE)
    if by_row:
        markers = _row_markers(b, text, filled, start, stop)
    else:
        markers = b("Gather", [[EDGE, EDGE], [start, stop]], b.cast(filled, INT64))
    units = b("ScatterElements", text.items, edges, b("Reshape", markers, [-1]))
    return flat.Keys(units, flat.rows_of(b, text, text.items), flat.row_count(b, text))


def _of_words(b: Builder, words: flat.Words, start: int, stop: int) -> flat.Keys:
    """The outermost edges of a row become its markers, and one separator stays between two words."""
    text, rows = words.text, flat.rows_of(b, words.text, words.text.items)
    edges = flat.places(b, b("Less", b("Gather", text.items, words.starts), 0))
    edges = b("Reshape", edges, b("Mul", text.shape, [1, 2]))
    firsts, lasts = (b("Gather", edges, place, axis=1) for place in (0, -1))
    earlier = b("CumSum", b.cast(words.items, INT64), 0, exclusive=1)
    in_other_rows = b("Gather", b("Gather", earlier, firsts), b("Gather", rows, words.starts))
    markers = b("Where", b("And", words.items, b("Greater", earlier, in_other_rows)), _SEPARATOR, EDGE)
    for at, marker in ((firsts, start), (lasts, stop)):
        markers = b("ScatterElements", markers, at, b("Expand", marker, b("Shape", at)))
    units = b("Where", b("Gather", words.items, words.owners), text.items, EDGE)
    return flat.Keys(b("ScatterElements", units, words.starts, markers), rows, flat.row_count(b, text))


def _row_markers(b: Builder, text: flat.Text, filled: Value, start: int, stop: int) -> Value:
    """What stands before and after each cell, if markers enclose the row and separators part its cells."""
    filled, last = b("Reshape", filled, text.shape), b("Gather", text.shape, 1)
    columns = b("Range", 0, last, 1)
    if text.skips_empty:
        filled = b("And", filled, b("Greater", b("CumSum", b.cast(filled, INT64), 1), 1))
    before = b("Where", b("Equal", columns, 0), start, b("Where", filled, _SEPARATOR, EDGE))
    after = b("Expand", b("Where", b("Equal", columns, b("Sub", last, 1)), stop, EDGE), text.shape)
    return b("Concat", *(b("Unsqueeze", each, axes=[2]) for each in (before, after)), axis=2)
