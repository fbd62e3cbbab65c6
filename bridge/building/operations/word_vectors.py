"""Sums up the vectors of each row's words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge.building.builder import Builder
from bridge.building.operations.ragged import Rows
from bridge.building.text import flat
from bridge.building.values import Value
from bridge.ir.tensors import Array

_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True, eq=False)
class WordVectors:
    """The least, the mean and the greatest of the float32 `vectors` that a row's keys pick, side by side.

    Keys count from 1, and 0 picks none. With none, a row gets the largest float32, 0, and the lowest.
    """

    vectors: Array

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Value]:
        keys = flat.keys_of(b, inputs[0], len(self.vectors))
        known = flat.without_edges(b, replace(keys, items=b("Sub", keys.items, 1)))
        vectors = b("Gather", self.vectors, known.items)
        shape = b("Concat", keys.count, [self.vectors.shape[1]], axis=0)
        owners = b("Expand", b("Unsqueeze", known.rows, axes=[1]), b("Shape", vectors))
        least, total, most, count = (
            b("ScatterElements", b("Expand", np.float32(first), shape), owners, terms, reduction=reduction)
            for first, terms, reduction in (
                (_LARGEST, vectors, "min"),
                (0, vectors, "add"),
                (-_LARGEST, vectors, "max"),
                (0, b("Expand", np.float32(1), b("Shape", vectors)), "add"),
            )
        )
        return [b.joined([least, b("Div", total, b("Max", count, 1)), most])]
