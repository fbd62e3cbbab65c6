"""The values that pass from one step to the next, in the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from bridge import ir
from bridge.building import monotone
from bridge.building.builder import Builder
from bridge.errors import UnsupportedError


@dataclass(frozen=True)
class Block:
    """Some features of one type, as a value of shape [N, width].

    A missing text is the empty text. `blank` is what that stands for in Python: NaN, None or itself.
    """

    value: ir.Value
    dtype: ir.DataType
    width: int
    blank: object = np.nan


@dataclass(frozen=True)
class Features:
    """Blocks side by side, as the columns of a DataFrame are."""

    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, value: ir.Value, dtype: ir.DataType, width: int) -> "Features":
        return cls((Block(value, dtype, width),))

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> "Features":
        return cls(tuple(block for part in parts for block in part.blocks))

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    def select(self, b: Builder, places: Sequence[int]) -> "Features":
        starts = np.cumsum([0, *(block.width for block in self.blocks)])
        chosen = []
        for index, group in groupby(places, lambda place: int(starts.searchsorted(place, "right")) - 1):
            block, inside = self.blocks[index], [int(place - starts[index]) for place in group]
            if inside != [*range(block.width)]:
                pending = monotone.selected(b.pending.get(block.value, ()), inside)
                block = Block(b("Gather", block.value, inside, axis=1), block.dtype, len(inside))
                monotone.note(b, block.value, pending)
            chosen.append(block)
        return Features(tuple(chosen))

    def column(self, b: Builder, place: int) -> Block:
        return self.select(b, [place]).blocks[0]

    def cast(self, b: Builder, dtype: ir.DataType) -> "Features":
        """All the features as one block of this type."""
        return Features.of(self.matrix(b, dtype), dtype, self.width)

    def matrix(self, b: Builder, dtype: ir.DataType) -> ir.Value:
        """All the features as one value of this type."""
        if any(block.dtype.is_string() != dtype.is_string() for block in self.blocks):
            raise UnsupportedError(
                "It takes text and numbers as one array. Use a ColumnTransformer to part them"
            )
        parts = []
        b.widths |= {block.value: block.width for block in self.blocks}
        for own, group in groupby(self.blocks, lambda block: block.dtype):
            values = [block.value for block in group]
            run = values[0] if len(values) == 1 else b("Concat", *values, axis=1)
            parts.append(run if own is dtype else b.cast(run, dtype))
            b.widths[parts[-1]] = sum(b.widths[value] for value in values)
        matrix = parts[0] if len(parts) == 1 else b("Concat", *parts, axis=1)
        monotone.note_joined(b, matrix, dtype, [(own.value, own.dtype, own.width) for own in self.blocks])
        return matrix
