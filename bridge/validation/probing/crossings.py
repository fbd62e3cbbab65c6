"""Finds the neighbouring input values between which a feature crosses a threshold."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from bridge.bisection import from_ranks, ranks
from bridge.ir.tensors import Array

# The first calls look this many numbers to either side of where a straight line would cross.
_AROUND_THE_GUESS = ((-1, 0, 1), (-(2**16), -(2**5), -2, -1, 0, 1, 2, 2**5, 2**16))
_ROWS_IN_A_CALL = 2048
_CLEARANCE, _CLEARANCE_IN_STEPS = 1e-10, 16


@dataclass(frozen=True)
class Brackets:
    """For each item, `feature` is on one side of `bound` where `slot` is `low`, and on the other at `high`.

    `at_low` and `at_high` are the feature's values there. The slots are in ascending order.
    """

    slot: Array
    feature: Array
    bound: Array
    low: Array
    high: Array
    at_low: Array
    at_high: Array

    @classmethod
    def of(cls, slot: int, feature: int, bounds: Array, values: Array, seen: Array) -> "Brackets":
        """The first and the last crossing of each bound, where the ascending `values` give `seen`."""
        values, seen = values[~np.isnan(seen)], seen[~np.isnan(seen)]
        flips = np.diff(seen <= bounds[:, None], axis=1)
        which, at = np.nonzero(flips)
        is_end = (np.diff(which, prepend=-1) > 0) | (np.diff(which, append=len(bounds)) > 0)
        which, at = which[is_end], at[is_end]
        same = np.full(len(at), slot), np.full(len(at), feature)
        return cls(*same, bounds[which], values[at], values[at + 1], seen[at], seen[at + 1])

    @classmethod
    def joined(cls, parts: list["Brackets"]) -> "Brackets":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))


def narrowed(brackets: Brackets, compute: Callable[[Array, Array, Array], Array]) -> tuple[Array, Array]:
    """Close each bracket to two neighbouring numbers. `compute(slots, values, features)` gives features.

    The model's steps cost far more for a call than for a row, so each call tries several values of each.
    """
    dtype, low, high = brackets.low.dtype, ranks(brackets.low), ranks(brackets.high)
    at_low, at_high, offsets = brackets.at_low.copy(), brackets.at_high.copy(), iter(_AROUND_THE_GUESS)
    while (going := np.flatnonzero(low + 1 < high)).size:
        slots, bound = brackets.slot[going], brackets.bound[going, None]
        first, last = low[going, None], high[going, None]
        if around := next(offsets, None):
            ends = (
                from_ranks(first, dtype),
                from_ranks(last, dtype),
                at_low[going, None],
                at_high[going, None],
            )
            points = ranks(_guess(bound, *ends)) + np.array(around)
        else:
            ways = max(4, min(256, _ROWS_IN_A_CALL // np.bincount(slots).max()))
            step = np.maximum(1, (last.astype(np.uint64) - first.astype(np.uint64)) // np.uint64(ways))
            points = (first.astype(np.uint64) + step * np.arange(1, ways, dtype=np.uint64)).astype(np.int64)
        points, count = np.clip(points, first + 1, last - 1), points.shape[1]
        values = from_ranks(points.ravel(), dtype)
        seen = compute(slots.repeat(count), values, brackets.feature[going].repeat(count)).reshape(-1, count)
        points, seen = (
            np.hstack([first, points, last]),
            np.hstack([at_low[going, None], seen, at_high[going, None]]),
        )
        sides = seen <= bound
        after, each = (sides != sides[:, :1]).argmax(axis=1), np.arange(len(going))
        low[going], at_low[going] = points[each, after - 1], seen[each, after - 1]
        high[going], at_high[going] = points[each, after], seen[each, after]
    return from_ranks(low, dtype), from_ranks(high, dtype)


def are_curves(values: Array, seen: Array) -> Array:
    """Which of the features that the ascending `values` give are curves, such as the splines of one input.

    Some of those both rise and fall. An export can match them only to all but the last bit of a double.
    """
    is_whole = (np.isnan(seen) | (seen == np.round(seen))).all(axis=0)
    is_smooth = ~is_whole & (seen != values[:, None]).any(axis=0)
    turns = (seen[1:] > seen[:-1]).any(axis=0) & (seen[1:] < seen[:-1]).any(axis=0)
    return np.asarray(is_smooth & (is_smooth & turns).any())


def clearance(usual: Array, crossings: Array) -> Array:
    """How far a double keeps from where a curve crosses a threshold. It is far less than a float32's step."""
    finite = usual[np.isfinite(usual)]
    spread = np.ptp(finite) if finite.size else 0
    return np.asarray(np.maximum(_CLEARANCE * spread, _CLEARANCE_IN_STEPS * np.spacing(abs(crossings))))


def _guess(bound: Array, low: Array, high: Array, at_low: Array, at_high: Array) -> Array:
    with np.errstate(all="ignore"):
        slope = (high.astype(np.float64) - low) / (at_high - at_low)
        is_nearer_low = abs(bound - at_low) < abs(bound - at_high)
        line = np.where(is_nearer_low, low + (bound - at_low) * slope, high + (bound - at_high) * slope)
        guess = np.where((at_low == low) & (at_high == high), bound, line)
        return np.asarray(np.clip(np.nan_to_num(guess), low, high).astype(low.dtype))
