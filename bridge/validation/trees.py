"""The decision trees and bin edges of a model, as a Source shows them, so that rows can be made for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.ir.tensors import Array

if TYPE_CHECKING:
    from bridge.validation.source import Source, Stage


@dataclass(frozen=True, eq=False)
class Splits:
    """The shape of a tree, as arrays with an item for each node.

    Attributes:
        left, right: The children. A leaf's `left` is negative.
        features, thresholds: A row goes left if its feature is at most the threshold.
        nan_left: Whether a row goes left if its feature is NaN.
        bands: For some splits, ascending bounds in place of the threshold. A value up to the first bound goes
            left, one up to the second goes right, one up to the third goes left again, and so on.
        roots: The nodes at which a row starts.
    """

    left: Array
    right: Array
    features: Array
    thresholds: Array
    nan_left: Array
    bands: Mapping[int, Sequence[float]] = field(default_factory=dict, kw_only=True)
    roots: Sequence[int] = field(default=(0,), kw_only=True)

    @classmethod
    def of_edges(cls, edges: Mapping[int, Any]) -> "Splits":
        """A tree of one split for each edge of each feature. A value at an edge lies below it."""
        features = np.repeat(np.array([*edges], int), [len(own) for own in edges.values()])
        count = len(features)
        splits, leaves = np.arange(count), np.full(2 * count, -1)
        return cls(
            left=np.concatenate([count + splits, leaves]),
            right=np.concatenate([2 * count + splits, leaves]),
            features=np.concatenate([features, leaves]),
            thresholds=np.concatenate([*edges.values(), leaves], dtype=np.float64),
            nan_left=np.zeros(3 * count, bool),
            roots=range(count),
        )


@dataclass(frozen=True)
class Forest:
    """Trees that read the same features.

    Attributes:
        stage: The stage that holds them.
        features: Takes a batch of the Source's inputs and the places of some features. It returns those
            features as the model itself computes them, in a float64 matrix with NaN for a missing value.
        has_leaves: False where the trees only stand for the edges of bins.
        alone: Takes such a batch, and returns the Source for this stage alone, with the data that it gets.
    """

    stage: "Stage"
    trees: Sequence[Splits]
    features: Callable[[Any, Array], Array]
    has_leaves: bool = True
    alone: Callable[[Any], tuple["Source", Any]] | None = None
    is_sparse: Callable[[Any], bool] = lambda _: False
    """Whether the model holds the features of a batch as a sparse matrix."""


class Nodes:
    """The nodes of all trees of a forest in one numbering. `features` count within `places`."""

    def __init__(self, trees: Sequence[Splits]) -> None:
        def joined(name: str, dtype: type) -> Array:
            return np.concatenate([np.asarray(getattr(tree, name), dtype) for tree in trees])

        sizes = [len(tree.left) for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])
        left, offsets = joined("left", np.int64), np.repeat(starts, sizes)
        self.is_split = left >= 0
        self.left, self.right = left + offsets, joined("right", np.int64) + offsets
        self.thresholds, self.nan_left = joined("thresholds", np.float64), joined("nan_left", bool)
        self.roots = np.concatenate(
            [np.array(t.roots, int) + at for t, at in zip(trees, starts, strict=True)]
        )

        self.levels = [self.roots]
        """The nodes at each depth. A node that pruning has cut off is in none."""
        self.parent, self.depth, self.root = (np.full(len(left), -1) for _ in range(3))
        self.depth[self.roots], self.root[self.roots] = 0, self.roots
        while (splits := self.levels[-1][self.is_split[self.levels[-1]]]).size:
            level, parents = np.concatenate([self.left[splits], self.right[splits]]), np.tile(splits, 2)
            self.parent[level], self.depth[level] = parents, len(self.levels)
            self.root[level] = self.root[parents]
            self.levels.append(level)
        self.is_leaf = ~self.is_split & (self.depth >= 0)
        self.is_split &= self.depth >= 0

        self.places, inverse = np.unique(joined("features", np.int64)[self.is_split], return_inverse=True)
        self.features = np.full(len(left), -1)
        self.features[self.is_split] = inverse
        bands = {at + n: own for t, at in zip(trees, starts, strict=True) for n, own in t.bands.items()}
        self.band_of = np.full(len(left), -1)
        self.band_of[[*bands]] = np.arange(len(bands))
        self.bands = np.full((len(bands), max(map(len, bands.values()), default=0)), np.inf)
        for row, bounds in zip(self.bands, bands.values(), strict=True):
            row[: len(bounds)] = bounds

    def by_feature(self) -> list[Array]:
        """The splits on each feature."""
        splits = np.flatnonzero(self.is_split)
        splits = splits[np.argsort(self.features[splits], kind="stable")]
        return np.split(splits, self.features[splits].searchsorted(np.arange(1, len(self.places))))

    def bounds(self, splits: Array) -> Array:
        """The distinct finite values at which these splits change sides, in ascending order."""
        bands = self.band_of[splits]
        found = np.union1d(self.thresholds[splits[bands < 0]], self.bands[bands[bands >= 0]])
        return np.asarray(found[np.isfinite(found)])

    def goes_left(self, splits: Array, values: Array) -> Array:
        """Whether each split sends the value of its feature left. The two arrays broadcast."""
        splits, values = np.broadcast_arrays(splits, values)
        left = values <= self.thresholds[splits]
        if len(self.bands) and (banded := self.band_of[splits] >= 0).any():
            passed = self.bands[self.band_of[splits[banded]]] < values[banded][:, None]
            left[banded] = passed.sum(axis=1) % 2 == 0
        return np.where(np.isnan(values), self.nan_left[splits], left)

    def leaves(self, features: Array, rows: Array, roots: Array) -> Array:
        """The leaf at which each of these rows of `features` ends, in the tree of the root beside it."""
        at = roots.copy()
        going = np.flatnonzero(self.is_split[at])
        while going.size:
            splits = at[going]
            left = self.goes_left(splits, features[rows[going], self.features[splits]])
            at[going] = np.where(left, self.left[splits], self.right[splits])
            going = going[self.is_split[at[going]]]
        return at
