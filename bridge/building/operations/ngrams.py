"""Counts the n-grams of rows of keys, by a vocabulary or by their hashes, into a sparse matrix.

The inputs may be ragged. A key above its column's count is taken as 0, which n-grams may hold like any other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from bridge.building.builder import END, Builder
from bridge.building.operations.lookup import look_up
from bridge.building.operations.ragged import Rows
from bridge.building.operations.sparse import Sparse
from bridge.building.text import flat, murmur
from bridge.building.values import FLOAT, INT64, Value

_Slots = dict[tuple[int, ...], int]


@dataclass(frozen=True, eq=False)
class CountNgrams:
    """Slot i counts `ngrams[i]`, between whose keys up to `skips` others may stand in all."""

    ngrams: Sequence[tuple[int, ...]]
    skips: int
    key_count: int

    @property
    def width(self) -> int:
        return len(self.ngrams)

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Value]:
        keys, by_length = flat.keys_of(b, inputs[0], self.key_count), defaultdict[int, _Slots](dict)
        for slot, ngram in enumerate(self.ngrams):
            by_length[len(ngram)][ngram] = slot
        cells = [
            self._cells(b, keys, offsets, by_length[length])
            for length in sorted(by_length)
            for offsets in _offsets(length, self.skips)
        ]
        return _entries(b, cells, keys.count, self.width)

    def _cells(self, b: Builder, keys: flat.Keys, offsets: Sequence[int], slots: _Slots) -> Value:
        """`row * width + slot` for each known n-gram whose keys stand at these offsets from its first."""
        base = self.key_count + 2  # A digit is a key, the missing key or an edge.
        # An n-gram is one number, whose digits are its keys. `known` holds that number for each in `slots`.
        number, *digits = _shifted(b, keys.items, offsets)
        known, limit = [ngram[0] for ngram in slots], base
        for place, digit in enumerate(digits, 1):
            if limit * base > END:  # Renumber the beginnings, of which few are known.
                shorter = {old: new for new, old in enumerate(dict.fromkeys(known), 1)}
                number = look_up(b, number, shorter, 0)
                known, limit = [shorter[start] for start in known], len(shorter) + 1
            number, limit = b("Add", b("Mul", number, base), digit), limit * base
            known = [start * base + ngram[place] for start, ngram in zip(known, slots, strict=True)]
        found = look_up(b, number, dict(zip(known, slots.values(), strict=True)), -1)
        rows, kept = _shifted(b, keys.rows, offsets), b("Greater", found, -1)
        if digits:
            kept = b("And", kept, b("Equal", rows[0], rows[-1]))
        return b("Compress", b("Add", b("Mul", rows[0], self.width), found), kept)


@dataclass(frozen=True)
class HashNgrams:
    """Each n-gram of each input counts in the slot that ML.NET's Murmur3 gives it.

    Attributes:
        width: A power of two.
        key_counts: One for each input.
        rehashes: Whether a single key is hashed too, and does not stand for itself.
        ordered: Whether the number of the input goes into the hash.
    """

    width: int
    lengths: Sequence[int]
    skips: int
    key_counts: Sequence[int]
    seed: int
    rehashes: bool
    ordered: bool

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Value]:
        columns = [flat.keys_of(b, *pair) for pair in zip(inputs, self.key_counts, strict=True)]
        cells = [
            self._cells(b, keys, place, offsets)
            for place, keys in enumerate(flat.without_edges(b, keys) for keys in columns)
            for length in self.lengths
            for offsets in _offsets(length, self.skips)
        ]
        return _entries(b, cells, columns[0].count, self.width)

    def _cells(self, b: Builder, keys: flat.Keys, place: int, offsets: Sequence[int]) -> Value:
        rows, state = _shifted(b, keys.rows, offsets), keys.items
        if len(offsets) > 1 or self.rehashes:
            blocks = *_shifted(b, keys.items, offsets), b.constant(len(offsets))
            state = murmur.mixed(b, murmur.rounds(b, b.constant(self.seed), *blocks))
        if self.ordered:
            state = murmur.mixed(b, murmur.rounds(b, state, b.constant(place)) if place else state)
        cells = b("Add", b("Mul", rows[0], self.width), b("BitwiseAnd", state, self.width - 1))
        return b("Compress", cells, b("Equal", rows[0], rows[-1])) if len(offsets) > 1 else cells


def counts(b: Builder, operation: CountNgrams | HashNgrams, columns: Sequence[Value]) -> Sparse:
    rows, slots, items, count = b.apply(operation, columns, *map(Value, (INT64, INT64, FLOAT, INT64)))
    return Sparse(rows, slots, items, count, operation.width)


def _offsets(length: int, skips: int) -> Iterator[tuple[int, ...]]:
    """Each way in which an n-gram's keys can stand, counted from its first."""
    return ((0, *later) for later in combinations(range(1, length + skips), length - 1))


def _shifted(b: Builder, items: Value, offsets: Sequence[int]) -> list[Value]:
    """The items at each offset from every place that leaves room for the last offset."""
    return [b.cut(items, at, at - offsets[-1] or END, 0) for at in offsets] if offsets[-1] else [items]


def _entries(b: Builder, cells: Sequence[Value], count: Value, width: int) -> Sequence[Value]:
    found, items = flat.counted(b, b.joined(cells, 0))
    rows = b("Div", found, width)
    return rows, b("Sub", found, b("Mul", rows, width)), items, count
