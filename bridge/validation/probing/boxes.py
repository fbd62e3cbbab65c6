"""Works out, for each node of a forest, which values of each input lead a row to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.ir.tensors import Array
from bridge.validation.trees import Nodes

_MOST_ITEMS = 1 << 18
_MOST_CONDITIONS = 1 << 24


@dataclass(frozen=True)
class Axis:
    """The values among which one slot of a row is chosen.

    Attributes:
        ordered: How many come first, in ascending order. Along them, no feature both rises and falls. The
            others, such as categories and NaN, are in no order.
        features: For each feature that comes from this slot, what it is for each value.
        is_exact: Whether a row can be placed right beside a threshold.
    """

    values: Array
    ordered: int
    features: Mapping[int, Array]
    is_exact: bool

    @classmethod
    def of(cls, values: Array, features: Mapping[int, Array], *, has_order: bool, is_exact: bool) -> "Axis":
        if not has_order:
            return cls(values, 0, features, is_exact)
        table = np.array([*features.values()])
        is_apart = np.isnan(table).any(axis=0) | np.isnan(values)
        before, after = table[:, ~is_apart][:, :-1], table[:, ~is_apart][:, 1:]
        if not ((before <= after).all(axis=1) | (before >= after).all(axis=1)).all():
            return cls(values, 0, features, is_exact)
        order = np.argsort(is_apart, kind="stable")
        return cls(
            values[order], int((~is_apart).sum()), dict(zip(features, table[:, order], strict=True)), is_exact
        )


@dataclass(frozen=True)
class Boxes:
    """Conditions on rows. Those of box i are the items `starts[i]` to `starts[i + 1]` of the next three.

    Each asks for one of the values `low` to `high` of an axis. A row that meets them reaches `nodes[i]`.
    """

    nodes: Array
    starts: Array
    axis: Array
    low: Array
    high: Array


class Paths:
    """For each node, the values that are still possible on the axis that its parent splits.

    They are a range of the axis's ordered values, and a set of its others, as the bits of an int.
    """

    def __init__(self, nodes: Nodes, axes: Sequence[Axis]) -> None:
        self._nodes, self._axes, count = nodes, axes, len(nodes.left)
        self._axis, self._low, self._high = np.full(count, -1), np.zeros(count, int), np.full(count, -1)
        self._others, self._missing = np.zeros(count, object), np.zeros(count, object)
        self._is_lower = np.zeros(count, bool)
        splits = nodes.by_feature()
        for index, axis in enumerate(axes):
            for feature, seen in axis.features.items():
                self._split(splits[feature], index, seen)
        self._earlier = self._earlier_on_same_axis()
        self._is_possible = nodes.depth == 0
        for level in nodes.levels[1:]:
            again = level[self._earlier[level] >= 0]
            self._low[again] = np.maximum(self._low[again], self._low[self._earlier[again]])
            self._high[again] = np.minimum(self._high[again], self._high[self._earlier[again]])
            self._others[again] &= self._others[self._earlier[again]]
            has_values = (self._low[level] <= self._high[level]) | self._others[level].astype(bool)
            self._is_possible[level] = has_values & self._is_possible[nodes.parent[level]]

    def boxes(self, most_rows: int) -> Iterator[Boxes]:
        """Those of the leaves, those beside the other thresholds, and those of missing values' branches."""
        nodes, wanted = self._nodes, self._is_possible & (self._nodes.depth > 0)
        spans = self._spans(np.where(self._low <= self._high, 0, self._others), self._low, self._high)
        is_exact = np.array([axis.is_exact for axis in self._axes])[self._axis] & (self._low <= self._high)
        edge = np.where(self._is_lower, self._high, self._low)
        beside = np.where(is_exact, edge, spans)
        leaves = wanted & nodes.is_leaf
        has_room = leaves.sum() <= most_rows  # Fewer leaves share a row if each needs one exact value.
        yield self._boxes(leaves, beside if has_room else spans, spans)
        yield self._boxes(wanted & is_exact & ~(leaves & has_room), beside, spans)
        gaps = self._others & self._missing
        yield self._boxes(wanted & gaps.astype(bool), self._spans(gaps, self._low, self._high), spans)
        for ends in self._beside_in_no_order(wanted):
            yield self._boxes(ends.astype(bool), self._spans(ends, self._low, self._high), spans)

    def _beside_in_no_order(self, wanted: Array) -> Iterator[Array]:
        """Where a feature rises and falls: each node's first and last value next to one of its sibling's."""
        nodes, turns = self._nodes, np.array([axis.is_exact and not axis.ordered for axis in self._axes])
        if (chosen := np.flatnonzero(wanted & turns[self._axis])).size:
            theirs = self._others[
                nodes.left[nodes.parent[chosen]] + nodes.right[nodes.parent[chosen]] - chosen
            ]
            beside = self._others[chosen] & (theirs << 1 | theirs >> 1)
            first, last = np.zeros((2, len(wanted)), object)
            first[chosen] = beside & -beside
            last[chosen] = [1 << bits.bit_length() >> 1 for bits in beside ^ first[chosen]]
            yield from (first, last)

    def _split(self, splits: Array, index: int, seen: Array) -> None:
        nodes, count = self._nodes, self._axes[index].ordered
        left, right, ordered, others = nodes.left[splits], nodes.right[splits], seen[:count], seen[count:]
        self._axis[left] = self._axis[right] = index
        falls = count and ordered[0] > ordered[-1]
        at_most = (ordered[::-1] if falls else ordered).searchsorted(nodes.thresholds[splits], "right")
        lower, upper, cut = (right, left, count - at_most) if falls else (left, right, at_most)
        self._high[lower], self._is_lower[lower] = cut - 1, True
        self._low[upper], self._high[upper] = cut, count - 1
        if others.size:
            parts = np.array_split(splits, 1 + len(splits) * len(others) // _MOST_ITEMS)
            sets = np.concatenate([_bits(nodes.goes_left(part[:, None], others)) for part in parts])
            self._others[left], self._others[right] = sets, sets ^ ((1 << len(others)) - 1)
            self._missing[left] = self._missing[right] = _bits(np.isnan(others)[None])

    def _earlier_on_same_axis(self) -> Array:
        """For each node, the nearest one above it whose parent splits the same axis, or -1."""
        parent = self._nodes.parent
        earlier, going = parent.copy(), np.flatnonzero(parent >= 0)
        while going.size:
            going = going[self._axis[earlier[going]] != self._axis[going]]
            earlier[going] = parent[earlier[going]]
            going = going[earlier[going] >= 0]
        return earlier

    def _spans(self, sets: Array, low: Array, high: Array) -> Array:
        """A matrix of two rows: the first run of values in each set or, if that is empty, low and high."""
        spans, chosen = np.stack([low, high]), np.flatnonzero(sets.astype(bool))
        runs = {bits: _first_run(bits) for bits in set(sets[chosen])}
        if runs:
            ordered = np.array([axis.ordered for axis in self._axes])[self._axis[chosen]]
            spans[:, chosen] = np.array([runs[bits] for bits in sets[chosen]]).T + ordered
        return spans

    def _boxes(self, mask: Array, own: Array, spans: Array) -> Boxes:
        """A node's condition comes from `own`, and those of the nodes above it from `spans`."""
        nodes = self._nodes
        chosen = np.flatnonzero(mask)
        chosen = chosen[: np.cumsum(nodes.depth[chosen]).searchsorted(_MOST_CONDITIONS)]
        depths = nodes.depth[chosen]
        firsts = np.cumsum(depths) - depths
        path, is_kept = np.empty(depths.sum(), np.int32), np.ones(depths.sum(), bool)
        at, ends = chosen, firsts + depths
        while at.size:
            path[ends - nodes.depth[at]] = at
            # A node's range lies within that of the earlier one, which so adds nothing.
            repeats = self._earlier[at] >= 0
            is_kept[ends[repeats] - nodes.depth[self._earlier[at[repeats]]]] = False
            is_deep = nodes.depth[at] > 1
            at, ends = nodes.parent[at[is_deep]], ends[is_deep]
        starts, path = np.concatenate([[0], np.cumsum(is_kept)])[[*firsts, len(path)]], path[is_kept]
        ranges = spans.astype(np.int32)[:, path]
        ranges[:, starts[:-1]] = own[:, chosen]
        return Boxes(chosen, starts, self._axis[path].astype(np.int32), *ranges)


def _bits(flags: Array) -> Array:
    """Each row of a bool matrix as an int, whose lowest bit is the first column."""
    if flags.shape[1] < 63:
        return np.asarray(flags @ (1 << np.arange(flags.shape[1]))).astype(object)
    packed = np.packbits(flags, axis=1, bitorder="little")
    return np.array([int.from_bytes(row.tobytes(), "little") for row in packed], object)


def _first_run(bits: int) -> tuple[int, int]:
    start = (bits & -bits).bit_length() - 1
    rest = bits >> start
    return start, start + (rest ^ (rest + 1)).bit_length() - 2
