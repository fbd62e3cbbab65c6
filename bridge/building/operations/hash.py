"""Hashes texts and numbers to keys, by Murmur3 with ML.NET's own seeds and special cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bridge import ir
from bridge.building import floats, subgraphs
from bridge.building.builder import Builder
from bridge.building.operations.lookup import place_in
from bridge.building.operations.ragged import Rows
from bridge.building.text import flat, hashes, murmur
from bridge.building.values import BOOL, INT64, Value


@dataclass(frozen=True)
class Hash:
    """An int64 key from 1 to 2^`bits` for each item, or 0 for NaN and the empty text. It may be ragged.

    Attributes:
        combines: Whether a row's items give one key together, which is 0 if any item's would be.
        ordered: Whether an item's slot goes into its hash.
        old: Whether the hash ends as it did before ML.NET 1.5.
        key_type: If the items are keys, of which 0 stays 0, the type whose bytes are hashed.
    """

    seed: int
    bits: int
    combines: bool = False
    ordered: bool = False
    old: bool = False
    key_type: ir.DataType | None = None

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Value | Rows]:
        rows, missing = Rows.given(inputs[0]), None
        if rows.items.dtype.is_string():
            cells = rows.padded(b)
            found, missing = self._of_texts(b, rows, cells), b.cast(place_in(b, cells, [""]), BOOL)
        else:
            found = self._of_numbers(b, rows)
            if rows.items.dtype.is_floating_point():
                missing = b("IsNaN", rows.items)
            elif self.key_type:
                missing = b("Equal", b.cast(rows.items, INT64), 0)
        if self.combines and missing is not None:
            gaps = b.cast(b("And", missing, rows.mask(b)), INT64)
            missing = b("Greater", b("ReduceSum", gaps, axes=[1]), 0)
        keys = self._keys(b, found) if missing is None else b("Where", missing, 0, self._keys(b, found))
        if self.combines or rows.lengths is None:
            return [keys]
        if self.ordered or not isinstance(words := rows.flat, flat.Words):
            return [Rows(keys, rows.lengths)]
        listed = self._keys(b, hashes.of_words(b, words, self.seed, self.old))
        return [Rows(keys, rows.lengths, words.with_keys(b, listed))]

    def _keys(self, b: Builder, found: Value) -> Value:
        return b("Add", b("Mod", found, 2**self.bits), 1)

    def _of_texts(self, b: Builder, rows: Rows, cells: Value) -> Value:
        if self.combines:
            return self._chained(b, rows, [cells], lambda b, seeds, x: hashes.with_seeds(b, x, seeds, False))
        if self.old or (self.ordered and rows.lengths is not None):
            return hashes.with_seeds(b, cells, self._seeds(b, rows), self.old)
        seeds = [murmur.slot_seed(self.seed, slot) for slot in range(cells.width * self.ordered)]
        return hashes.with_fixed_seeds(b, cells, seeds or [self.seed])

    def _of_numbers(self, b: Builder, rows: Rows) -> Value:
        items, dtype = rows.items, self.key_type or rows.items.dtype
        is_single = rows.lengths is None and items.width == 1
        if not (self.combines or self.old) and (is_single or not self.ordered):
            if dtype.is_floating_point():  # -0 is hashed as 0.
                items = b("Where", b("Equal", items, 0), 0, items)
            else:
                items = b.cast(items, dtype if dtype.bitwidth >= 32 else ir.DataType.UINT32)
            return murmur.native(b, items, murmur.slot_seed(self.seed, 0) if self.ordered else self.seed)
        number = floats.bits(b, items) if dtype.is_floating_point() else b.cast(items, INT64)
        blocks = [b("BitwiseAnd", number, murmur.LOW_BITS)]
        if dtype.bitwidth == 64:
            blocks.append(b("BitwiseAnd", b("Div", b("Sub", number, blocks[0]), 2**32), murmur.LOW_BITS))
        if self.combines:
            size = b("Mul", b.size(items, 1) if rows.lengths is None else rows.lengths, 4 * len(blocks))
            state = b("BitwiseXor", self._chained(b, rows, blocks, murmur.rounds), size)
        elif self.old:
            state = murmur.rounds(b, self._seeds(b, rows), blocks[0])
            for high in blocks[1:]:
                state = b("Where", b("Equal", high, 0), state, murmur.rounds(b, state, high))
        else:
            state = b("BitwiseXor", murmur.rounds(b, self._seeds(b, rows), *blocks), 4 * len(blocks))
        return murmur.mixed(b, state)

    def _seeds(self, b: Builder, rows: Rows) -> Value:
        seed = b.constant(self.seed)
        return murmur.rounds(b, seed, rows.places(b)) if self.ordered else seed

    def _chained(self, b: Builder, rows: Rows, parts: list[Value], absorb: Callable[..., Value]) -> Value:
        """Pass each row's state through `absorb(builder, state, *parts)`, slot after slot."""
        filled, width = rows.mask(b), b.size(rows.items, 1)

        def turn(b: Builder, state: Value, slot: Value) -> list[Value]:
            present, *items = (b("Gather", value, slot, axis=1) for value in (filled, *parts))
            return [b("Where", present, absorb(b, state, *items), state), b("Add", slot, 1)]

        start = [b.filled(rows.items, 1, self.seed, INT64), b.constant([0])]
        return subgraphs.repeated(b, turn, start, lambda b, _, slot: b("Less", slot, width))[0]
