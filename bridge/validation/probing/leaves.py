"""Makes rows that reach every leaf of a forest, and lie on both sides of each of its thresholds.

Nothing here knows what the steps before the trees do. It watches the features that they compute.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bridge.ir.tensors import Array
from bridge.tables.columns import Known
from bridge.validation.probing import crossings, mixing
from bridge.validation.probing.boxes import Axis, Paths
from bridge.validation.probing.cells import Cells, Domain
from bridge.validation.probing.climbing import Climber
from bridge.validation.probing.origins import CONSTANT, MIXED, find_origins
from bridge.validation.probing.packing import Packer
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Nodes

# A threshold is sought between the usual values and these. No row keeps them.
_RUNGS = (0, *(sign * size for size in (1e-12, 1e-3, 1, 1e3, 1e6, 1e12, 1e18) for sign in (1, -1)))
_MOST_ITEMS = 1 << 23
_WORDS, _MOST_CHECKED = 512, 4096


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
        self._nodes, self._compute, self._domain = nodes, compute, domain
        self._usual, self._found, self._splits = usual, found, nodes.by_feature()
        self._choices = dict(self._slots_of_choices())
        self._everything = np.arange(len(nodes.places))
        self._grid, self._seen = self._make_grid()
        self._origins = find_origins(self._grid, self._seen, self._features)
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
        _ = self._axes_of_slots

    def rows(self, most: int) -> LeafRows:
        of_slots, of_mixed = self._axes_of_slots, [*map(self._axis_of_mixed, self._mixed.tolist())]
        fixed = {at: self._seen[:1, at] for at in np.flatnonzero(self._origins == CONSTANT).tolist()}
        axes = [*of_slots.values(), *of_mixed, Axis(np.zeros(1), 0, fixed, False)]
        most = max(1, min(most, 2 * _MOST_ITEMS // len(axes)))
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
        nodes, count = self._nodes, min(len(made.cells), _MOST_CHECKED, _MOST_ITEMS // len(self._everything))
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

    def _features(self, cells: Cells, features: Array | None = None) -> Array:
        return self._compute(cells.batch(), self._everything if features is None else features)

    def _mixed_features(self, cells: Cells) -> Array:
        return self._features(self._domain.fitted(cells, self._usual), self._mixed)

    def _slots_of_choices(self) -> Iterator[tuple[int, Array]]:
        """The slots that hold no measurements, each with the values to try."""
        domain, usual = self._domain, self._usual
        for column, start in zip(usual.columns, usual.starts, strict=False):
            words = np.array(domain.schema.known.get(column.name, Known()).words[:_WORDS], object)
            for slot in range(start, start + column.size):
                if (values := domain.choices(column, slot)) is not None:
                    if column.dtype.is_string() and slot not in domain.categories:
                        values = np.array([*dict.fromkeys([*usual.slot(slot), *values, *words])], object)
                    yield slot, values

    def _make_grid(self) -> tuple[Cells, Array]:
        """Rows in which every slot runs through its values, and their features."""
        usual, listed = self._usual, self._found | self._choices
        count = max([min(len(usual), 64), *map(len, listed.values())])
        count = min(count, max(2, _MOST_ITEMS // max(usual.starts[-1], len(self._everything))))
        grid = usual.take(np.concatenate([np.arange(count) % len(usual), np.zeros(len(_RUNGS) + 1, int)]))
        for column, table in zip(grid.columns, grid.tables, strict=True):
            if table.dtype.kind in "fiu":
                limits = max(column.dtype.min, -(2**62)), min(column.dtype.max, 2**62)
                table[count:-1] = np.clip(_RUNGS, *limits)[:, None]
                table[-1] = np.nan if self._domain.holds_nan(column) else table[0]
        for slot, values in listed.items():
            rows = len(grid) if slot in self._choices else count
            grid.slot(slot)[:rows] = np.resize(values, rows)
        grid = self._domain.fitted(grid, usual)
        try:
            return grid, self._features(grid)
        except RefusedRowsError:  # A step may overflow on some rungs.
            grid = grid.take(np.array([*range(count), *filter(self._passes(grid), range(count, len(grid)))]))
            return grid, self._features(grid)

    def _passes(self, grid: Cells) -> Callable[[int], bool]:
        def passes(row: int) -> bool:
            try:
                self._features(grid.take(np.array([row])))
            except RefusedRowsError:
                return False
            return True

        return passes

    @cached_property
    def _axes_of_slots(self) -> dict[int, Axis]:
        features = defaultdict(list)
        for feature in np.flatnonzero(self._origins >= 0).tolist():
            features[int(self._origins[feature])].append(feature)
        axes = {}
        for slot in sorted(features.keys() & self._choices.keys()):
            rows = slice(len(self._choices[slot]))
            seen = {feature: self._seen[rows, feature] for feature in features[slot]}
            axes[slot] = Axis.of(self._grid.slot(slot)[rows], seen, has_order=False, is_exact=False)
        numeric = {slot: features[slot] for slot in sorted(features.keys() - axes.keys())}
        if not numeric:
            return axes
        values = self._values_beside_thresholds(numeric)
        cells = self._usual.take(np.zeros(max(map(len, values.values())), int))
        for slot, own in values.items():
            cells.slot(slot)[: len(own)] = own
        columns = iter(self._features(cells, np.concatenate([*numeric.values()])).T)
        for slot, own in values.items():
            seen = {feature: next(columns)[: len(own)] for feature in numeric[slot]}
            has_bands = any(self._nodes.band_of[self._splits[feature]].max() >= 0 for feature in seen)
            axes[slot] = Axis.of(own, seen, has_order=not has_bands, is_exact=True)
        return axes

    def _values_beside_thresholds(self, features: dict[int, list[int]]) -> dict[int, Array]:
        """For each slot: those values, its usual ones, and 0 and NaN where the model takes them."""
        by_type, kept, curved = defaultdict(list), {}, list[int]()
        for slot, own in features.items():
            values, rows = np.unique(self._grid.slot(slot), return_index=True)
            kept[slot] = [self._usual.slot(slot), values[(values == 0) | np.isnan(values)]]
            kept[slot] += [self._found[slot]] if slot in self._found else []
            values, rows = values[~np.isnan(values)], rows[~np.isnan(values)]
            if values.dtype == np.float64:
                curved += compress(own, crossings.are_curves(values, self._seen[np.ix_(rows, own)]))
            for feature in own:
                bounds, seen = self._nodes.bounds(self._splits[feature]), self._seen[rows, feature]
                by_type[values.dtype].append(crossings.Brackets.of(slot, feature, bounds, values, seen))
        for parts in by_type.values():
            brackets = crossings.Brackets.joined(parts)
            below, above = crossings.narrowed(brackets, self._features_at)
            for slot in np.unique(brackets.slot).tolist():
                own_part = slice(*brackets.slot.searchsorted([slot, slot + 1]))
                column = self._usual.column_of(slot)
                if (is_curved := np.isin(brackets.feature[own_part], curved)).any():
                    gaps = is_curved * crossings.clearance(self._usual.slot(slot), below[own_part])
                    below[own_part] -= gaps
                    above[own_part] += gaps
                sides = (
                    self._domain.rounded(column, below[own_part], -1),
                    self._domain.rounded(column, above[own_part], 1),
                )
                kept[slot] += sides
                self._found[slot] = np.unique(np.concatenate([*sides, self._found.get(slot, below[:0])]))
        return {slot: np.unique(np.concatenate(parts)) for slot, parts in kept.items()}

    def _features_at(self, slots: Array, values: Array, features: Array) -> Array:
        """One feature for each value of a slot. Values of different slots share a row."""
        rows = np.arange(len(slots)) - slots.searchsorted(slots)
        wanted, places = np.unique(features, return_inverse=True)
        seen, step = np.empty(len(slots)), max(1, _MOST_ITEMS // self._usual.starts[-1])
        for start in range(0, rows.max() + 1, step):
            some = np.flatnonzero((start <= rows) & (rows < start + step))
            cells = self._usual.take(np.zeros(rows[some].max() + 1 - start, int))
            cells.put(rows[some] - start, slots[some], values[some])
            seen[some] = self._features(cells, wanted)[rows[some] - start, places[some]]
        return seen

    def _axis_of_mixed(self, feature: int) -> Axis:
        values = mixing.clear_values(self._nodes.bounds(self._splits[feature]))
        has_bands = self._nodes.band_of[self._splits[feature]].max() >= 0
        return Axis.of(values, {feature: values}, has_order=not has_bands, is_exact=False)
