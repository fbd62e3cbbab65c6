"""Chooses the rows that are run alone, as a service runs them, in addition to being run in a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.ir.tensors import Array
from bridge.tables.arrays import take_apart
from bridge.tables.columns import Column

ALL_ROWS_UP_TO, _PROBE_ROWS_UP_TO = 100_000, 512
_EVENLY_SPREAD = 16
# A column with more distinct values than this holds measurements, identifiers or free text.
_MAX_CATEGORIES, _MAX_FLOAT_CATEGORIES = 100_000, 1000


class RowSampler:
    """Takes the first rows whole, and of the data's later ones each that shows something new."""

    def __init__(self, columns: Sequence[Column], made_up: bool = False) -> None:
        self._columns = [] if made_up else [_Seen(column) for column in columns]
        self._rows, self._all_up_to = 0, _PROBE_ROWS_UP_TO if made_up else ALL_ROWS_UP_TO

    def choose(self, chunk: Any) -> Array:
        """Return the indices of the chosen rows. The chunks must be given in order."""
        count = chunk.num_rows
        chosen = np.arange(count) < self._all_up_to - self._rows
        chosen[:: max(1, count // _EVENLY_SPREAD)] = True
        for seen in self._columns:
            chosen[seen.news(chunk.column(seen.column.name))] = True
        self._rows += count
        return np.flatnonzero(chosen)


class _Seen:
    """The categories that one column has shown so far."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._limit = _MAX_FLOAT_CATEGORIES if column.dtype.is_floating_point() else _MAX_CATEGORIES
        self._categories: Any = None

    def news(self, values: Any) -> Array:
        """The rows of this chunk that hold a new category, or the chunk's extremes and missing values."""
        items, starts = take_apart(values)
        rows = [] if self.column.size else [_edge_rows(np.diff(starts)[:, None])]
        if len(items):
            # The extremes of a text are its lengths, and the missing text is the shortest.
            is_text = self.column.dtype.is_string()
            numbers = (pc.binary_length(items) if is_text else items).to_numpy(zero_copy_only=False)
            edges = _edge_rows(numbers.reshape(-1, self.column.size or 1))
            places = np.concatenate([edges * (self.column.size or 1), self._new_categories(items)])
            rows.append(np.searchsorted(starts, places, "right") - 1)
        return np.concatenate(rows)

    def _new_categories(self, items: Any) -> Array:
        """The first place among `items` of each value that no earlier chunk held."""
        known = items[:0] if self._categories is None else self._categories
        if len(known) > self._limit:
            return np.arange(0)
        distinct = pc.unique(items)
        new = distinct.filter(pc.invert(pc.is_in(distinct, known)))[: self._limit + 1 - len(known)]
        self._categories = pa.concat_arrays([known, new])
        places: Array = pc.index_in(new, items).to_numpy().astype(np.int64)
        return places


def _edge_rows(matrix: Array) -> Array:
    """For each column of a matrix, the rows of its first NaN, its extremes and its finite extremes."""
    rows = [matrix.argmin(0), matrix.argmax(0)]  # Both find a NaN, if there is one.
    if matrix.dtype.kind == "f" and not np.isfinite(matrix).all():
        for counted in (~np.isnan(matrix), np.isfinite(matrix)):
            rows += [
                np.where(counted, matrix, np.inf).argmin(0),
                np.where(counted, matrix, -np.inf).argmax(0),
            ]
    return np.concatenate(rows)
