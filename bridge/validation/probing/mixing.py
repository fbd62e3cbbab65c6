"""Features that mix several inputs, as those of PCA do. No export computes them to the last bit."""

from collections.abc import Callable, Sequence

import numpy as np

from bridge.ir.tensors import Array
from bridge.validation.probing.cells import Cells

# Rounding to float32 may move such a feature by this share of its size, so rows keep that far from bounds.
_MARGIN = 4e-6
_NEWTON_STEPS = 3
_MOST_SLOTS = 2048


def clear_values(bounds: Array) -> Array:
    """A value below, between and above the ascending bounds, wherever there is room to keep clear of them."""
    if not bounds.size:
        return np.zeros(1)
    beyond = (bounds[-1] - bounds[0]) / 10 or abs(bounds[0]) / 10 or 1
    edges = np.concatenate([[bounds[0] - beyond], bounds, [bounds[-1] + beyond]])
    return np.asarray(((edges[:-1] + edges[1:]) / 2)[np.diff(edges) > 2.5 * _margin(bounds)])


def is_clear(values: Array, bounds: Array) -> Array:
    """A mask of the values that no rounding takes across one of the ascending bounds."""
    margin = _margin(bounds)
    return np.asarray(bounds.searchsorted(values - margin) == bounds.searchsorted(values + margin, "right"))


def _margin(bounds: Array) -> float:
    return _MARGIN * float(abs(bounds[abs(bounds) < 1e30]).max(initial=0))


def steer(
    rows: Cells, usual: Cells, slots: Sequence[int], wanted: Array, compute: Callable[[Cells], Array]
) -> None:
    """Change these numeric `slots` of the rows, so that their features come as near `wanted` as they can.

    `wanted` is NaN where a feature may stay as it is. The slopes are measured once, at the first usual row,
    which is exact for a linear step. A row may so miss its leaf, and the caller must check.
    """
    slots = slots[:_MOST_SLOTS]
    if not slots:
        return
    steps = np.array([np.nan_to_num(np.nanstd(usual.slot(slot))) or 1.0 for slot in slots])
    nudged = usual.take(np.zeros(len(slots) + 1, int))
    for at, slot in enumerate(slots):
        values = nudged.slot(slot)
        steps[at] = steps[at] if values.dtype.kind == "f" else np.ceil(steps[at])
        values[at + 1] += steps[at]
    seen = compute(nudged)
    inverse = np.linalg.pinv(np.nan_to_num(seen[1:] - seen[0], posinf=0, neginf=0), rcond=1e-5) * steps
    seen = compute(rows)
    wanted = np.where(np.isnan(wanted), seen, wanted)
    for _ in range(_NEWTON_STEPS):
        moves = np.nan_to_num(wanted - seen, posinf=0, neginf=0) @ inverse
        for slot, step, move in zip(slots, steps, moves.T, strict=True):
            values, move = rows.slot(slot), np.clip(move, -100 * step, 100 * step)
            values[:] = values + (move if values.dtype.kind == "f" else np.round(move))
        seen = compute(rows)
