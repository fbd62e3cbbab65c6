"""Makes rows that reach every leaf of a forest, and lie on both sides of each of its thresholds.

Nothing here knows what the steps before the trees do. It watches the features that they compute.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge.ir.tensors import Array
from bridge.tables.columns import Known
from bridge.validation.probing import mixing
from bridge.validation.probing.boxes import Axis, Paths
from bridge.validation.probing.cells import Cells, Domain
from bridge.validation.probing.climbing import Climber
from bridge.validation.probing.origins import CONSTANT, MIXED
from bridge.validation.probing.packing import Packer
from bridge.validation.probing.slots import MOST_ITEMS, Slots
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Nodes

_MOST_CHECKED = 4096


@dataclass(frozen=True)
class LeafRows:
    """The rows for a forest. The row `rows[i]` is meant to reach the leaf `leaves[i]`."""

    cells: Cells
    rows: Array
    leaves: Array


class LeafSearch:
    """`usual` are rows that the model accepts. `compute` gives some of the nodes' features for a batch.

    `found` holds, for some slots, the values beside the thresholds of earlier stages. This adds to it.
    """

    def __init__(
        self,
        nodes: Nodes,
        compute: Callable[[Any, Array], Array],
        domain: Domain,
        usual: Cells,
        found: dict[int, Array],
    ) -> None:
        self._nodes, self._domain, self._usual = nodes, domain, usual
        self._slots = slots = Slots(nodes, compute, domain, usual, found)
        self._splits, self._choices, self._origins = slots.splits, slots.choices, slots.origins
        self._features = slots.features
        self._mixed = np.flatnonzero(self._origins == MIXED)

    @property
    def is_indirect(self) -> bool:
        """Whether some feature cannot be steered through one number or category."""
        slots = np.unique(self._origins[self._origins >= 0]).tolist()
        columns = [self._usual.column_of(slot) for slot in slots if slot not in self._domain.categories]
        return bool((self._origins < 0).any()) or any(column.dtype.is_string() for column in columns)

    def is_clear(self, cells: Cells) -> Array:
        """A mask of the rows whose leaves do not depend on how a mixed feature is rounded."""
        clear = np.ones(len(cells), bool)
        if self._mixed.size and len(cells):
            for feature, values in zip(self._mixed, self._features(cells, self._mixed).T, strict=True):
                clear &= mixing.is_clear(values, self._nodes.bounds(self._splits[feature]))
        return clear

    def find_thresholds(self) -> None:
        """Add to `found` at once, and not only when the rows are made."""
        _ = self._slots.axes

    def rows(self, most: int) -> LeafRows:
        of_slots, of_mixed = self._slots.axes, [*map(self._axis_of_mixed, self._mixed.tolist())]
        fixed = {at: self._slots.seen[:1, at] for at in np.flatnonzero(self._origins == CONSTANT).tolist()}
        axes = [*of_slots.values(), *of_mixed, Axis(np.zeros(1), 0, fixed, False)]
        most = max(1, min(most, 2 * MOST_ITEMS // len(axes)))
        packer = Packer([len(axis.values) for axis in axes], most)
        leaves, *others = Paths(self._nodes, axes).boxes(most)
        rows = packer.add(leaves)
        for boxes in () if of_mixed else others:
            packer.add(boxes)
        choices = packer.choices().T
        cells = self._usual.take(np.arange(choices.shape[1]) % len(self._usual))
        for (slot, axis), chosen in zip(of_slots.items(), choices, strict=False):
            cells.slot(slot)[chosen >= 0] = axis.values[chosen[chosen >= 0]]
        if of_mixed and len(cells):
            pairs = zip(of_mixed, choices[len(of_slots) :], strict=False)
            wanted = np.column_stack([np.where(at < 0, np.nan, axis.values[at]) for axis, at in pairs])
            free = [s for s in range(cells.starts[-1]) if s not in of_slots and s not in self._choices]
            mixing.steer(cells, self._usual, free, wanted, self._mixed_features)
            cells = self._domain.fitted(cells, self._usual)
        made = LeafRows(cells, rows[rows >= 0], leaves.nodes[rows >= 0])
        with suppress(RefusedRowsError):
            return self._with_missed_leaves(made) if self._mixed.size or self._words else made
        return made

    @cached_property
    def _words(self) -> dict[int, tuple[str, ...]]:
        """For each slot of free text, the words that the model knows."""
        known, slots = (
            self._domain.schema.known,
            sorted(self._choices.keys() - self._domain.categories.keys()),
        )
        return {s: words for s in slots if (words := known.get(self._usual.column_of(s).name, Known()).words)}

    def _with_missed_leaves(self, made: LeafRows) -> LeafRows:
        nodes = self._nodes
        count = min(len(made.cells), _MOST_CHECKED, MOST_ITEMS // len(nodes.places))
        pool = made.cells.take(np.arange(count)).then(self._usual)
        seen, checked = self._features(pool), np.flatnonzero(made.rows < count)
        rows, leaves = made.rows[checked], made.leaves[checked]
        is_missed = nodes.is_leaf & (nodes.depth > 0)
        is_missed[made.leaves] = False
        is_missed[leaves] = (nodes.leaves(seen, rows, nodes.root[leaves]) != leaves) | ~self._are_clear(seen)[
            rows
        ]
        if not is_missed.any():
            return made
        parts = self._domain, self._usual, self._choices, self._words, self._features, self._are_clear
        cells, reached = Climber(nodes, *parts).rows(np.flatnonzero(is_missed), pool, seen)
        rows = np.append(made.rows, len(made.cells) + np.arange(len(cells)))
        return LeafRows(made.cells.then(cells), rows, np.append(made.leaves, reached))

    def _are_clear(self, seen: Array) -> Array:
        """As `is_clear`, for all features of some rows. Words have weights that are rounded too."""
        clear = np.ones(len(seen), bool)
        for feature, bounds in self._inexact_bounds.items():
            values = seen[:, feature]
            is_count = (self._origins[feature] != MIXED) & (values == values.round())
            clear &= is_count | mixing.is_clear(values, bounds)
        return clear

    @cached_property
    def _inexact_bounds(self) -> dict[int, Array]:
        features = np.flatnonzero(np.isin(self._origins, [MIXED, CONSTANT, *self._words])).tolist()
        return {feature: self._nodes.bounds(self._splits[feature]) for feature in features}

    def _mixed_features(self, cells: Cells) -> Array:
        return self._features(self._domain.fitted(cells, self._usual), self._mixed)

    def _axis_of_mixed(self, feature: int) -> Axis:
        values = mixing.clear_values(self._nodes.bounds(self._splits[feature]))
        has_bands = self._nodes.band_of[self._splits[feature]].max() >= 0
        return Axis.of(values, {feature: values}, has_order=not has_bands, is_exact=False)
