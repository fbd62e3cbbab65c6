"""A decision tree of any library."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridge.ir.tensors import Array
from bridge.validation.trees import Splits


@dataclass(frozen=True, eq=False)
class Tree(Splits):
    """The splits of one tree, whose root is node 0, and what its leaves give.

    Attributes:
        values: Of shape [nodes, k]. A leaf adds its values to the k outputs that start at `first_output`.
        sets: For some splits, slots in place of the feature. A row goes right if one of them is positive.
    """

    values: Array
    first_output: int = 0
    sets: Mapping[int, Sequence[int]] = field(default_factory=dict, kw_only=True)

    @classmethod
    def constant(cls, values: Any) -> "Tree":
        zero = np.zeros(1, int)
        return cls(zero - 1, zero - 1, zero, np.zeros(1), zero, np.array(values, float, ndmin=2))

    @property
    def leaves(self) -> Array:
        return np.asarray(self.values[self.left < 0])

    def goes_left(self, nodes: Array, values: Array) -> Array:
        """Whether each of these splits sends the value beside it left."""
        left = values <= self.thresholds[nodes]
        for at in np.flatnonzero(np.isin(nodes, [*self.bands])):
            left[at] = np.searchsorted(self.bands[nodes[at]], values[at]) % 2 == 0
        return np.where(np.isnan(values), self.nan_left[nodes] != 0, left)

    def after_rounding(self) -> "Tree":
        """The tree that decides for a double as this one does for that double rounded to float32."""

        def moved(thresholds: Any) -> Array:
            low, high = float32_neighbours(np.asarray(thresholds, np.float64))
            middle = (low + high) / 2
            with np.errstate(over="ignore"):
                return np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))

        bands = {node: moved(bounds).tolist() for node, bounds in self.bands.items()}
        return replace(self, thresholds=moved(self.thresholds), bands=bands)


def counting_sets(
    trees: Iterable[Tree], width: int, stays: Callable[[Sequence[int]], bool] = lambda _: False
) -> tuple[list[Tree], list[tuple[int, ...]]]:
    """The trees with splits on counts in place of sets, and the set that each slot from `width` on counts."""
    places, changed = dict[tuple[int, ...], int](), []
    for tree in trees:
        slots, thresholds = tree.features.copy(), tree.thresholds.copy()
        kept = {node: own for node, own in tree.sets.items() if stays(own)}
        for node, own in tree.sets.items():
            if node not in kept:
                slots[node], thresholds[node] = places.setdefault(tuple(own), width + len(places)), 0.5
        changed.append(replace(tree, features=slots, thresholds=thresholds, sets=kept))
    return changed, [*places]


def category_bands(codes: Iterable[int]) -> list[float]:
    """The bands that send these whole numbers right and all others left. A fraction is rounded down."""
    chosen = set(codes)
    changes = sorted(chosen ^ {code + 1 for code in chosen})
    return [float(np.nextafter(change, -np.inf)) for change in changes] or [np.inf]


def float32_neighbours(thresholds: Array) -> tuple[Array, Array]:
    """The highest float32 that is at most each threshold, and the next one. Both are given as double."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        low = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        return low.astype(np.float64), np.nextafter(low, np.float32(np.inf)).astype(np.float64)


def plain_splits(trees: Iterable[Tree]) -> tuple[Array, Array]:
    """The feature and the threshold of every split that has neither bands nor a set."""
    features, thresholds = [np.empty(0, int)], [np.empty(0)]
    for tree in trees:
        plain = tree.left >= 0
        plain[[*tree.bands, *tree.sets]] = False
        features.append(tree.features[plain])
        thresholds.append(tree.thresholds[plain])
    return np.concatenate(features), np.concatenate(thresholds)


def used_slots(trees: Iterable[Tree]) -> Array:
    """The slots that the trees read, in ascending order."""
    found = [np.empty(0, int)]
    for tree in trees:
        reads = tree.left >= 0
        reads[[*tree.sets]] = False
        found += [tree.features[reads], *(np.array(slots, int) for slots in tree.sets.values())]
    return np.unique(np.concatenate(found)).astype(int)
