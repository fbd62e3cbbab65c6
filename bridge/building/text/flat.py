"""Holds a batch of text as one flat list of numbers, so that its cost follows its total length.

A text operation expands its column twice: padded, as any node can read it, and flat, for the next text
operation. Whichever form no output needs is pruned.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge.building import subgraphs
from bridge.building.builder import END, Builder, OperationNode
from bridge.building.operations.lookup import look_up
from bridge.building.operations.ragged import Flat, Rows
from bridge.building.text import characters
from bridge.building.values import BOOL, FLOAT, INT64, STRING, Value
from bridge.errors import UnsupportedError

OPSET = 20  # In which strings can be joined.
EDGE = -1
_EDGE_LETTER = "\uffff"
# Found in a table, which is quicker than computing their code points.
_COMMON = [*range(0x180), *range(0x2010, 0x2027)]


@dataclass(frozen=True)
class Text(Flat):
    items: Value
    """The UTF-16 units of all cells, with an EDGE before and after each cell."""
    shape: Value
    """The numbers of rows, and of cells in a row."""
    skips_empty: bool = False
    """Whether the column lacks the cells that are empty here."""


@dataclass(frozen=True)
class Words(Flat):
    items: Value
    """For each separator in `text`, whether a word follows it."""
    text: Text
    starts: Value
    """The place of each separator."""
    owners: Value
    """For each unit, the number of the last separator up to it."""

    def looked_up(self, b: Builder, table: Mapping[str, int]) -> "Keys":
        return self.with_keys(b, b("Compress", look_up_words(b, self, table), self.items))

    def with_keys(self, b: Builder, keys: Value) -> "Keys":
        """`keys` has an item for each word."""
        rows = rows_of(b, self.text, b("Gather", self.text.items, self.starts))
        return Keys(keys, b("Compress", rows, self.items), row_count(b, self.text))


@dataclass(frozen=True)
class Keys(Flat):
    items: Value
    """The keys of all rows, as int64. A row that has none may hold EDGEs."""
    rows: Value
    """The row of each item, in ascending order."""
    count: Value
    """The number of rows, with shape [1]."""


class Cells(Value):
    """Strings [N, C] whose flat form is known."""

    __slots__ = ("text",)

    def __init__(self, b: Builder, strings: Value, text: Text) -> None:
        super().__init__(STRING, strings.width)
        self.text = text
        b.add("Identity", [strings], [self])


def text_of(b: Builder, column: Rows | Value) -> Text:
    """The other operations that read the column get the same form, so that it is split only once."""
    rows = Rows.given(column)
    if isinstance(known := column.text if isinstance(column, Cells) else rows.flat, Text):
        return known
    cells = rows.padded(b)
    text = Text(_units(b, b("Reshape", cells, [-1])), b("Shape", cells))
    if isinstance(column, Rows):
        column.flat = column.flat or text
        return text
    shared = Cells(b, column, text)
    for node, place in [use for use in column.uses() if isinstance(use[0], OperationNode)]:
        node.replace_input_with(place, shared)
    return text


def keys_of(b: Builder, column: Rows | Value, key_count: int) -> Keys:
    """A number above `key_count` becomes the missing key."""
    if isinstance((rows := Rows.given(column)).flat, Keys):
        return rows.flat
    items, kept = b.cast(rows.items, INT64), b("Reshape", rows.mask(b), [-1])
    items = b("Compress", b.where(b("Less", items, key_count + 1), items, 0), kept)
    return Keys(items, b("Div", places(b, kept), b.size(rows.items, 1)), b.size(rows.items, 0))


def places(b: Builder, mask: Value) -> Value:
    """The places at which a list of booleans is true."""
    return b("Reshape", b("NonZero", mask), [-1])


def _numbered(b: Builder, items: Value) -> Value:
    return b("Range", 0, b("Size", items), 1)


def joined(b: Builder, parts: Value, rank: int) -> Value:
    """Join the strings along the last axis, which is left with size 1. Each turn joins neighbours."""
    axis = rank - 1

    def halved(b: Builder, parts: Value) -> list[Value]:
        even = b("Concat", parts, b.filled(parts, axis, "", STRING), axis=axis)
        return [b("StringConcat", b.cut(even, 0, -1, axis, 2), b.cut(even, 1, END, axis, 2))]

    return subgraphs.repeated(b, halved, [parts], lambda b, x: b("Greater", b.size(x, axis), 1))[0]


def _units(b: Builder, cells: Value) -> Value:
    """Tokenizer pads each string to the longest, so it is given the whole batch as one string."""
    framed = b("StringConcat", b("StringConcat", _EDGE_LETTER, cells), _EDGE_LETTER)
    letters = characters.tokenized(b, joined(b, framed, 1))
    common = b("Reshape", look_up(b, letters, {chr(code): code for code in _COMMON}, EDGE), [-1])
    others = places(b, b("Less", common, 0))

    def with_others(b: Builder) -> Value:
        found = b("Reshape", characters.code_points(b, b("Gather", letters, others, axis=1)), [-1])
        return _as_utf16(b, b("ScatterElements", common, others, _with_edges(b, found, framed)))

    only_edges = b("Equal", b("Size", others), b("Mul", b("Size", cells), 2))
    return subgraphs.choice(b, only_edges, lambda _: common, with_others)


def _with_edges(b: Builder, points: Value, framed: Value) -> Value:
    """A cell may itself hold the letter that frames it: only its first and last are edges."""
    counts = b("Sub", b("StringSplit", framed, delimiter=_EDGE_LETTER), 1)
    totals = b("CumSum", counts, 0)
    outermost = b("Concat", b("Sub", totals, counts), b("Sub", totals, 1), axis=0)
    edges = b("Gather", places(b, b("Equal", points, ord(_EDGE_LETTER))), outermost)
    return b("ScatterElements", points, edges, b("Expand", EDGE, b("Shape", edges)))


def _as_utf16(b: Builder, points: Value) -> Value:
    is_pair = b("Greater", points, 0xFFFF)
    pairs, lasts = places(b, is_pair), b("Add", _numbered(b, points), b("CumSum", b.cast(is_pair, INT64), 0))
    above, lows = b("Sub", b("Gather", points, pairs), 0x10000), b("Gather", lasts, pairs)
    units = b("ScatterElements", b("Concat", points, pairs, axis=0), lasts, points)
    units = b("ScatterElements", units, b("Sub", lows, 1), b("Add", b("Div", above, 0x400), 0xD800))
    return b("ScatterElements", units, lows, b("Add", b("Mod", above, 0x400), 0xDC00))


def translated(b: Builder, text: Text, changes: Mapping[str, str]) -> Text:
    """Replace single units as `changes` says, and remove those that it maps to the empty text."""
    if not changes:
        return text
    shifts = {ord(old): (ord(new) if new else EDGE - 1) - ord(old) for old, new in changes.items()}
    units = b("Add", text.items, look_up(b, text.items, shifts, 0))
    if not all(changes.values()):
        units = b("Compress", units, b("Greater", units, EDGE - 1))
    return replace(text, items=units)


def translated_cells(b: Builder, cells: Value, changes: Mapping[str, str]) -> Value:
    """The same for strings [N, C]. ONNX has no such operator: split, look up, and join."""
    if not changes:
        return cells
    letters = characters.replaced(b, characters.in_cells(b, cells), changes)
    return b("Squeeze", joined(b, letters, 3), axes=[2])


def rows_of(b: Builder, text: Text, units: Value) -> Value:
    """The row of each of `units`, which hold all of the text's edges."""
    edges_before = b("CumSum", b.cast(b("Less", units, 0), INT64), 0, exclusive=1)
    return b("Div", edges_before, b("Mul", b("Gather", text.shape, 1), 2))


def row_count(b: Builder, text: Text) -> Value:
    return b("Gather", text.shape, [0])


def split(b: Builder, text: Text, separators: Sequence[str]) -> Words:
    breaks = look_up(b, text.items, dict.fromkeys([EDGE, *map(ord, separators)], 1), 0)
    starts = places(b, b.cast(breaks, BOOL))
    follows = b("Gather", b("Concat", breaks, [1], axis=0), b("Add", starts, 1))
    return Words(b("Equal", follows, 0), text, starts, b("Sub", b("CumSum", breaks, 0), 1))


def look_up_words(b: Builder, words: Words, table: Mapping[str, int]) -> Value:
    """For each separator, the number that `table` gives the word after it, or else 0.

    Making strings of the words again would cost more than all the rest. So a word is known by a 64-bit
    fingerprint: the sum of its units, each plus one, times a random factor for each position.
    """
    spellings = [np.frombuffer(word.encode("utf-16-le"), "<u2").astype(np.int64) + 1 for word in table]
    beyond = max(map(len, spellings), default=0) + 1
    factors = np.random.PCG64(0).random_raw(beyond + 1).view(np.int64)
    factors[0] = 0  # The separator.
    prints = [int(units @ factors[1 : len(units) + 1]) for units in spellings]
    if len(set(prints)) < len(prints):
        raise UnsupportedError("two words of its vocabulary have the same fingerprint")
    units = words.text.items
    positions = b("Sub", _numbered(b, units), b("Gather", words.starts, words.owners))
    terms = b("Mul", b("Add", units, 1), b("Gather", factors, b("Min", positions, beyond)))
    sums = b("ScatterElements", b.zeros(b("Shape", words.starts)), words.owners, terms, reduction="add")
    return look_up(b, sums, dict(zip(prints, table.values(), strict=True)), 0)


def without_edges(b: Builder, keys: Keys) -> Keys:
    kept = b("Greater", keys.items, EDGE)
    return Keys(b("Compress", keys.items, kept), b("Compress", keys.rows, kept), keys.count)


def to_rows(b: Builder, keys: Keys) -> tuple[Value, Value]:
    """The padded items and their lengths."""
    keys = without_edges(b, keys)
    ones = b("Expand", 1, b("Shape", keys.rows))
    lengths = b("ScatterElements", b.zeros(keys.count), keys.rows, ones, reduction="add")
    width = b("ReduceMax", b("Concat", lengths, [1], axis=0))
    columns = b("Sub", _numbered(b, ones), b("Gather", b("CumSum", lengths, 0, exclusive=1), keys.rows))
    at = b("Add", b("Mul", keys.rows, width), columns)
    items = b("ScatterElements", b.zeros(b("Mul", keys.count, width)), at, keys.items)
    return b("Reshape", items, b("Concat", [-1], width, axis=0)), b("Unsqueeze", lengths, axes=[1])


def counted(b: Builder, numbers: Value, weights: Value | None = None) -> tuple[Value, Value]:
    """The distinct numbers, and how often each occurs, or the sum of its int64 `weights`.

    Sorting is quicker than ONNX Runtime's Unique.
    """
    ordered, order = b.all("TopK", numbers, b("Shape", numbers), axis=0, largest=0)
    same = b("Equal", b("Concat", [-1], ordered, axis=0), b("Concat", ordered, [-1], axis=0))
    totals = bounds = places(b, b("Not", same))
    before = firsts = b.cut(bounds, 0, -1, 0)
    if weights is not None:
        totals = b("Gather", b("CumSum", b("Concat", [0], b("Gather", weights, order), axis=0), 0), bounds)
        before = b.cut(totals, 0, -1, 0)
    return b("Gather", ordered, firsts), b.cast(b("Sub", b.cut(totals, 1, END, 0), before), FLOAT)
