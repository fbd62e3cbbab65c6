"""Counts the leaves and categories that the compared rows reach."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.ir.tensors import Array
from bridge.tables.arrays import take_apart
from bridge.tables.reading import ROW
from bridge.validation.probing.cells import Domain
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Forest, Nodes

_MOST_WALKS = 2_000_000
_MOST_ITEMS, _SPARSE_ROWS = 1 << 22, 2048


class LeafCount:
    """The leaves of one forest that rows have reached, as far as the model's own features show.

    A probe row is followed through the trees that it was made for. For leaves that no row was made for, all
    rows are followed, up to a limit. So the count may be too low, and is never too high.
    """

    def __init__(self, forest: Forest) -> None:
        self.forest, self.nodes = forest, Nodes(forest.trees)
        self.reached = self.nodes.is_leaf & (self.nodes.depth == 0)
        self._rows = self._leaves = np.arange(0)
        self._walks_left = _MOST_WALKS

    def features(self, batch: Any, features: Array) -> Array:
        """Some of the nodes' features. The others may be many and dense, so a few rows go at a time."""
        step = max(16, _MOST_ITEMS // (int(self.nodes.places[-1]) + 1))
        if step < min(len(batch), _SPARSE_ROWS) and self.forest.is_sparse(batch[:1]):
            step = _SPARSE_ROWS
        places = self.nodes.places[features]
        parts = [self.forest.features(batch[at : at + step], places) for at in range(0, len(batch), step)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def expect(self, rows: Array, leaves: Array) -> None:
        """The probe rows of these numbers were made for these leaves."""
        self._rows, self._leaves = rows, leaves

    def add(self, batch: Any, are_probes: bool) -> None:
        step = max(16, _MOST_ITEMS // max(1, len(self.nodes.places)))
        for start in range(0, batch.num_rows * self.forest.has_leaves, step):
            with suppress(RefusedRowsError):
                self._add(batch[start : start + step], are_probes)

    def _add(self, batch: Any, are_probes: bool) -> None:
        nodes, numbers = self.nodes, batch.column(ROW).to_numpy()
        meant = np.isin(self._rows, numbers) & are_probes
        unplanned = nodes.is_leaf & ~self.reached
        unplanned[self._leaves] = False
        trees = np.unique(nodes.root[unplanned])
        count = min(batch.num_rows, self._walks_left // max(1, len(trees))) * bool(trees.size)
        self._walks_left -= count * len(trees)
        rows = np.concatenate(
            [numbers.searchsorted(self._rows[meant]), np.repeat(np.arange(count), len(trees))]
        )
        if rows.size:
            roots = np.concatenate([nodes.root[self._leaves[meant]], np.tile(trees, count)])
            features = self.features(batch, np.arange(len(nodes.places)))
            self.reached[nodes.leaves(features, rows, roots)] = True


class CategoryCount:
    """The known categories that no row has held yet. The slots of one vector that share a list count once."""

    def __init__(self, domain: Domain) -> None:
        self._left: dict[tuple[str, int, tuple[int, ...]], Any] = {}
        start = 0
        for column in domain.columns:
            places: dict[int, list[int]] = {}
            for place in range(column.size):
                if values := domain.categories.get(start + place):
                    places.setdefault(id(values), []).append(place)
            for own in places.values():
                self._left[column.name, column.size, tuple(own)] = pa.array(domain.categories[start + own[0]])
            start += column.size
        self.total = self._count(self._left)

    @property
    def reached(self) -> int:
        return self.total - self._count(self._left)

    @staticmethod
    def _count(lists: Mapping[Any, Any]) -> int:
        return sum(map(len, lists.values()))

    def add(self, batch: Any) -> None:
        for (name, size, places), left in self._left.items():
            if len(left):
                items = take_apart(batch.column(name))[0]
                held = items.take((np.arange(batch.num_rows)[:, None] * size + places).ravel())
                is_held = pc.is_in(left.cast(held.type, safe=False), held)
                self._left[name, size, places] = left.filter(pc.invert(is_held))
