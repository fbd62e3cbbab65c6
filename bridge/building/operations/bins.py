"""Finds the bin of each number, by a binary search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.values import INT64, Value
from bridge.ir.tensors import Array


@dataclass(frozen=True, eq=False)
class Bins:
    """For each item, how many of its slot's ascending `bounds` are less than it. For NaN that is none."""

    bounds: Sequence[Array]

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        [value], steps = inputs, max(1, *map(len, self.bounds)).bit_length()
        table, starts = flat_table(self.bounds, np.inf, 2**steps)
        listed, found = b.constant(table, value.dtype), b.constant(starts)
        for step in (2**power for power in reversed(range(steps))):
            below = b("Less", b("Gather", listed, b("Add", found, step - 1)), value)
            found = b("Add", found, b("Mul", b.cast(below, INT64), step))
        return [b("Sub", found, starts)]


def count_below(b: Builder, value: Value, bounds: Sequence[Any]) -> Value:
    """`Bins` as int64, for floats [N, width]. A single list of bounds serves all slots."""
    operation = Bins([np.asarray(own, value.dtype.numpy()) for own in bounds])
    return b.apply(operation, [value], Value(INT64, value.width))[0]


def flat_table(rows: Sequence[Any], filler: float, width: int = 0) -> tuple[Array, Array]:
    """Rows of different lengths as one list of doubles, and the place at which each starts."""
    table = np.full((len(rows), width or max(map(len, rows))), filler, np.float64)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table.ravel(), np.arange(len(rows)) * table.shape[1]
