"""Watches how each slot of the inputs moves a forest's features, to find the values at its thresholds."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bridge.ir.tensors import Array
from bridge.tables.columns import Known
from bridge.validation.probing import crossings
from bridge.validation.probing.boxes import Axis
from bridge.validation.probing.cells import Cells, Domain
from bridge.validation.probing.origins import find_origins
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Nodes

# A threshold is sought between the usual values and these. No row keeps them.
_RUNGS = (0, *(sign * size for size in (1e-12, 1e-3, 1, 1e3, 1e6, 1e12, 1e18) for sign in (1, -1)))
MOST_ITEMS = 1 << 23
_WORDS = 512


class Slots:
    """The arguments are those of `LeafSearch`.

    Attributes:
        choices: For each slot that holds no measurements, the values to try.
        seen: The features of a grid of rows, in which every slot runs through its values.
        origins: For each feature, the one slot that moves it, or CONSTANT or MIXED.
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
        self._usual, self._found, self.splits = usual, found, nodes.by_feature()
        self.choices = dict(self._slots_of_choices())
        self._everything = np.arange(len(nodes.places))
        self._grid, self.seen = self._make_grid()
        self.origins = find_origins(self._grid, self.seen, self.features)

    def features(self, cells: Cells, features: Array | None = None) -> Array:
        return self._compute(cells.batch(), self._everything if features is None else features)

    def _slots_of_choices(self) -> Iterator[tuple[int, Array]]:
        """The slots that hold no measurements, each with the values to try."""
        domain, usual = self._domain, self._usual
        for column, start in zip(usual.columns, usual.starts, strict=False):
            words = np.array(domain.schema.known.get(column.name, Known()).words[:_WORDS], object)
            for slot in range(start, start + column.size):
                if (values := domain.choices(column, slot)) is not None:
                    if column.dtype.is_string() and slot not in domain.categories:
                        values = np.array([*dict.fromkeys([*usual.slot(slot), *values, *words])], object)
                    elif column.clock:
                        values = np.unique(np.concatenate([usual.slot(slot), values]))
                    yield slot, values

    def _make_grid(self) -> tuple[Cells, Array]:
        """Rows in which every slot runs through its values, and their features."""
        usual, listed = self._usual, self._found | self.choices
        count = max([min(len(usual), 64), *map(len, listed.values())])
        count = min(count, max(2, MOST_ITEMS // max(usual.starts[-1], len(self._everything))))
        grid = usual.take(np.concatenate([np.arange(count) % len(usual), np.zeros(len(_RUNGS) + 1, int)]))
        for column, table in zip(grid.columns, grid.tables, strict=True):
            if table.dtype.kind in "fiu":
                limits = max(column.dtype.min, -(2**62)), min(column.dtype.max, 2**62)
                table[count:-1] = np.clip(_RUNGS, *limits)[:, None]
                table[-1] = np.nan if self._domain.holds_nan(column) else table[0]
        for slot, values in listed.items():
            rows = len(grid) if slot in self.choices else count
            grid.slot(slot)[:rows] = np.resize(values, rows)
        grid = self._domain.fitted(grid, usual)
        try:
            return grid, self.features(grid)
        except RefusedRowsError:  # A step may overflow on some rungs.
            grid = grid.take(np.array([*range(count), *filter(self._passes(grid), range(count, len(grid)))]))
            return grid, self.features(grid)

    def _passes(self, grid: Cells) -> Callable[[int], bool]:
        def passes(row: int) -> bool:
            try:
                self.features(grid.take(np.array([row])))
            except RefusedRowsError:
                return False
            return True

        return passes

    @cached_property
    def axes(self) -> dict[int, Axis]:
        features = defaultdict(list)
        for feature in np.flatnonzero(self.origins >= 0).tolist():
            features[int(self.origins[feature])].append(feature)
        axes = {}
        for slot in sorted(features.keys() & self.choices.keys()):
            rows = slice(len(self.choices[slot]))
            seen = {feature: self.seen[rows, feature] for feature in features[slot]}
            axes[slot] = Axis.of(self._grid.slot(slot)[rows], seen, has_order=False, is_exact=False)
        numeric = {slot: features[slot] for slot in sorted(features.keys() - axes.keys())}
        if not numeric:
            return axes
        values = self._values_beside_thresholds(numeric)
        cells = self._usual.take(np.zeros(max(map(len, values.values())), int))
        for slot, own in values.items():
            cells.slot(slot)[: len(own)] = own
        columns = iter(self.features(cells, np.concatenate([*numeric.values()])).T)
        for slot, own in values.items():
            seen = {feature: next(columns)[: len(own)] for feature in numeric[slot]}
            has_bands = any(self._nodes.band_of[self.splits[feature]].max() >= 0 for feature in seen)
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
                curved += compress(own, crossings.are_curves(values, self.seen[np.ix_(rows, own)]))
            for feature in own:
                bounds, seen = self._nodes.bounds(self.splits[feature]), self.seen[rows, feature]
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
        seen, step = np.empty(len(slots)), max(1, MOST_ITEMS // self._usual.starts[-1])
        for start in range(0, rows.max() + 1, step):
            some = np.flatnonzero((start <= rows) & (rows < start + step))
            cells = self._usual.take(np.zeros(rows[some].max() + 1 - start, int))
            cells.put(rows[some] - start, slots[some], values[some])
            seen[some] = self.features(cells, wanted)[rows[some] - start, places[some]]
        return seen
