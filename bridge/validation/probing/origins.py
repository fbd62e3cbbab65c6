"""Finds the input slot from which each feature comes, by watching the model's own steps on changed rows."""

from collections.abc import Callable

import numpy as np

from bridge.ir.tensors import Array
from bridge.validation.probing.cells import Cells

CONSTANT, MIXED = -1, -2
_SPREAD_ROWS = 12
_MOST_ITEMS = 1 << 22


def find_origins(grid: Cells, features: Array, compute: Callable[[Cells], Array]) -> Array:
    """For each feature, the one slot that it depends on, or CONSTANT or MIXED.

    `features` are those of the rows `grid`, which show every feature's variety. For each bit of the slots'
    numbers, the slots that have the bit are reset to the first row's values, and then those that lack it.
    A feature of one slot stays the same in exactly one of the two, which gives a bit of that slot.
    """
    changed = ~_same(features, features[:1])
    spread = np.linspace(0, len(grid) - 1, _SPREAD_ROWS).astype(int)
    rows, count = np.union1d(changed.argmax(axis=0), spread), int(grid.starts[-1])
    bits = np.arange((count - 1).bit_length())
    has_bit = np.arange(count) >> bits[:, None] & 1 > 0
    resets, stays = np.concatenate([~has_bit, has_bit]), []
    step = max(1, _MOST_ITEMS // (len(rows) * max(count, features.shape[1])))
    first = grid.take(np.zeros(1, int))
    for some in (resets[at : at + step] for at in range(0, len(resets), step)):
        tried = grid.take(np.tile(rows, len(some))).where(np.repeat(some, len(rows), axis=0), first)
        stays.append(_same(compute(tried).reshape(len(some), len(rows), -1), features[rows]).all(axis=1))
    with_bit, without_bit = np.concatenate([np.empty((0, features.shape[1]), bool), *stays]).reshape(
        2, len(bits), features.shape[1]
    )
    slots = (with_bit << bits[:, None]).sum(axis=0)
    is_single = (with_bit != without_bit).all(axis=0) & (slots < count)
    return np.where(changed.any(axis=0), np.where(is_single, slots, MIXED), CONSTANT)


def _same(one: Array, other: Array) -> Array:
    return np.asarray((one == other) | (np.isnan(one) & np.isnan(other)))
