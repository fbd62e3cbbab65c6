"""Chooses the probe rows of one validation."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.ir.tensors import Array
from bridge.tables.columns import Column, Known
from bridge.tables.reading import ROW
from bridge.validation.made_rows import RowMaker
from bridge.validation.probes import edge_rows
from bridge.validation.probing.cells import Cells, Domain
from bridge.validation.probing.coverage import CategoryCount, LeafCount
from bridge.validation.probing.file_keys import listed_keys, unknown_keys
from bridge.validation.probing.leaves import LeafSearch
from bridge.validation.refusals import score_accepted
from bridge.validation.results import Coverage
from bridge.validation.source import RefusedRowsError, Source, Stage

MOST_ROWS = 100_000
_MOST_INPUTS, _MOST_OUTPUTS, _LEAST_ROWS = 1 << 24, 1 << 27, 8
_GIVEN_ROWS, _GAPPY_ROWS, _GAPS = 128, 32, 0.2
_WORDS_IN_A_ROW, _MOST_ROWS_OF_WORDS, _ROWS_OF_EDGES = 12, 256, 256


class Plan:
    """Makes the probe rows, and is then shown all rows that were compared.

    `file` is an ONNX model whose own categories are tried too, or empty.

    Attributes:
        indirect: The forests whose features the probe rows cannot steer exactly.
        far_rows: How many of the probe rows, at their end, are far extremes.
    """

    def __init__(self, source: Source, domain: Domain, outputs: Sequence[Column], file: bytes = b"") -> None:
        self._keys = listed_keys(file) if domain.categories else []
        self._source, self._domain, self._outputs = source, domain, outputs
        self._counts = [LeafCount(forest) for forest in source.forests(outputs) if forest.trees]
        self._categories, self._on_own_inputs = CategoryCount(domain), 0
        self.indirect: list[LeafCount] = []
        self.far_rows = 0

    @property
    def has_trees(self) -> bool:
        return bool(self._counts)

    @property
    def coverage(self) -> Coverage:
        counts = [count for count in self._counts if count.forest.has_leaves]
        return Coverage(
            sum(int(count.nodes.is_leaf.sum()) for count in counts),
            sum(int(count.reached.sum()) for count in counts),
            self._on_own_inputs,
            self._categories.total,
            self._categories.reached,
        )

    def add(self, batch: Any, are_probes: bool) -> None:
        self._categories.add(batch)
        for count in self._counts:
            count.add(batch, are_probes)

    def add_own_inputs(self, stage: Stage, alone: "Plan") -> None:
        """Take over the leaves that the plan for this stage alone has reached."""
        own = [count for count in self._counts if count.forest.stage == stage]
        for count, other in zip(own, alone._counts, strict=False):
            if count.forest.has_leaves and np.array_equal(other.nodes.left, count.nodes.left):
                self._on_own_inputs += int((other.reached & ~count.reached).sum())
                count.reached |= other.reached

    def rows(self, given: Any, extremes: bool) -> Any:
        """A batch of probe rows, the plainest first. `given` are rows that the model accepts, or None."""
        source, domain, schema = self._source, self._domain, self._domain.schema
        maker = RowMaker(schema, given)
        made_up = self._batch(maker.usual())
        has_data = given is not None
        if given is None and not len(
            given := made_up.take(score_accepted(source, made_up, self._outputs).kept)
        ):
            return made_up
        own = Cells.of(
            self._batch({c.name: given.column(c.name)[:_GIVEN_ROWS] for c in schema.columns}), domain.columns
        )
        own = domain.fitted(own, own)

        def fitted(batch: Any) -> Cells:
            return domain.fitted(Cells.of(batch, domain.columns), own)

        inputs, outputs = (sum(c.size or 1 for c in columns) for columns in (schema.columns, self._outputs))
        most = max(_LEAST_ROWS, min(MOST_ROWS, _MOST_INPUTS // inputs, _MOST_OUTPUTS // outputs))
        near = fitted(self._batch(edge_rows(schema, own.batch(), far=False))[:most])
        plain = [near, *(domain.fitted(cells, own) for cells in self._known_rows(own, most // 2))]
        usual = fitted(made_up)
        searches = self._searches(own)
        parts = [cells.batch() for cells in (*plain, usual.take(np.flatnonzero(_are_clear(usual, searches))))]
        tied = self._are_tied(first := pa.concat_batches(parts))
        # Made-up rows that stand in for the data and mostly tie show that real rows will tie too.
        parts = [first.filter(~tied) if tied.mean() < (1 if has_data else 0.5) else first]
        for left, (count, search) in zip(range(len(searches), 0, -1), searches.items(), strict=True):
            taken = sum(map(len, parts))
            with suppress(RefusedRowsError):  # The count then shows that its leaves were not reached.
                made = search.rows(max(_LEAST_ROWS, (most - taken) // left))
                is_kept = _are_clear(made.cells, searches) & ~self._are_tied(made.cells.batch())
                numbers, is_meant = taken + np.cumsum(is_kept), is_kept[made.rows]
                count.expect(numbers[made.rows[is_meant]], made.leaves[is_meant])
                parts.append(made.cells.take(np.flatnonzero(is_kept)).batch())
        self.far_rows = -sum(map(len, parts))
        if extremes:
            far = self._batch(edge_rows(schema, own.batch(), far=True)), self._batch(maker.extreme())
            parts += [batch.filter(~self._are_tied(batch)) for batch in far]
        rows = pa.concat_batches(parts)
        self.far_rows += len(rows)
        return source.with_made_up_files(rows.set_column(0, ROW, pa.array(np.arange(1, len(rows) + 1))))

    def _are_tied(self, batch: Any) -> Array:
        tied = np.zeros(len(batch), bool)
        try:
            tied[:] = self._source.tied_rows(batch)
        except RefusedRowsError:
            kept = score_accepted(self._source, batch, self._outputs).kept
            with suppress(RefusedRowsError):
                tied[kept] = self._source.tied_rows(batch.take(kept))
        return tied

    def _batch(self, arrays: dict[str, Any]) -> Any:
        count = len(next(iter(arrays.values())))
        return self._source.with_made_up_files(pa.record_batch({ROW: np.arange(1, count + 1), **arrays}))

    def _known_rows(self, own: Cells, most: int) -> Iterator[Cells]:
        """Rows that hold every known category, rows of the known words, and rows with several gaps."""
        domain, known = self._domain, self._domain.schema.known
        listed = {slot: self._categories_to_try(own.column_of(slot), slot) for slot in domain.categories}
        for column, start in zip(own.columns, own.starts, strict=False):
            if words := known.get(column.name, Known()).words:
                size = max(_WORDS_IN_A_ROW, math.ceil(len(words) / _MOST_ROWS_OF_WORDS))
                texts = [" ".join(words[at : at + size]) for at in range(0, len(words), size)]
                listed.setdefault(int(start), np.array(texts, object))
        lists = {slot: values for slot, values in listed.items() if values is not None}
        cells = own.take(np.arange(min(most, max(map(len, lists.values()), default=0))) % len(own))
        for slot, values in lists.items():
            cells.slot(slot)[: len(values)] = values[: len(cells)]
        yield cells
        cells, random = own.take(np.arange(min(most, _GAPPY_ROWS)) % len(own)), np.random.default_rng(0)
        for column, table in zip(cells.columns, cells.tables, strict=True):
            if column.dtype.is_string() or domain.holds_nan(column):
                table[random.random(table.shape) < _GAPS] = "" if column.dtype.is_string() else np.nan
        yield cells
        if any(own_values.edges for own_values in known.values()):  # A branch may need several at once.
            cells = own.take(np.arange(min(most, _ROWS_OF_EDGES)) % len(own))
            for column, table in zip(cells.columns, cells.tables, strict=True):
                if edges := known.get(column.name, Known()).edges:
                    chosen = random.random(table.shape) < 0.5
                    table[chosen] = random.choice(np.array(edges, table.dtype), chosen.sum())
            yield cells

    def _categories_to_try(self, column: Column, slot: int) -> Array | None:
        values, dtype = self._domain.choices(column, slot), column.dtype
        if values is None or values.dtype.kind == "b" or column.key_count:
            return values
        keys = unknown_keys(self._keys, self._domain.categories[slot])
        keys = [key for key in keys if dtype.is_string() or dtype.min <= key <= dtype.max]
        return np.concatenate([values, np.array(keys, values.dtype)])

    def _searches(self, own: Cells) -> dict[LeafCount, LeafSearch]:
        searches, found = {}, dict[int, Array]()
        for count in self._counts:
            if count.nodes.places.size and own.columns:
                with suppress(RefusedRowsError):
                    searches[count] = LeafSearch(count.nodes, count.features, self._domain, own, found)
                    if (
                        not count.forest.has_leaves
                    ):  # A later stage must see the bins that no given row is in.
                        searches[count].find_thresholds()
            if count.nodes.places.size and (count not in searches or searches[count].is_indirect):
                self.indirect.append(count)
        return searches


def _are_clear(cells: Cells, searches: dict[LeafCount, LeafSearch]) -> Array:
    clear = np.ones(len(cells), bool)
    for search in searches.values():
        with suppress(RefusedRowsError):
            clear &= search.is_clear(cells)
    return clear
