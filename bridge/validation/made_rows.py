"""Makes up rows from what a model knows of its inputs: usual ones and extreme ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.ir.tensors import Array
from bridge.tables import moments
from bridge.tables.arrays import Flat, assemble, item_type
from bridge.tables.columns import Column, Known, Schema

_USUAL_ROWS, _EXTREME_ROWS = 300, 128
_MAX_ITEMS, _LEAST_ROWS = 1 << 20, 3
_VARYING_SIZE, _MAX_WORDS = 5, 12
_BEYOND = 3
_EMPTY_SHARE = 0.25
_PLAIN_WORDS = ("one", "plain", "text", "Good", "bad", "not", "very", "42", "café", "what?")
_PLAIN_FLOATS, _PLAIN_INTEGERS = (-2.0, 4.0), (0.0, 100.0)


class RowMaker:
    """Each method gives the arrays of some rows, by column. The same calls always give the same rows.

    Where the model knows nothing of a column, its values are drawn from the batch `data`, if there is one.
    """

    def __init__(self, schema: Schema, data: Any = None) -> None:
        self._schema, self._data = schema, data
        self._random = np.random.default_rng(0)
        self._most = max(_LEAST_ROWS, _MAX_ITEMS // max(1, sum(map(_width, schema.columns))))

    def usual(self) -> dict[str, Any]:
        """Known categories and words, and numbers from all over their ranges."""
        return self._rows(_USUAL_ROWS, self._usual)

    def extreme(self) -> dict[str, Any]:
        """Mixes of categories, empty cells and numbers beyond their ranges, which give tiny probabilities."""
        return self._rows(_EXTREME_ROWS, self._extreme)

    def _known(self, column: Column) -> Known:
        return self._schema.known.get(column.name, Known())

    def _rows(self, count: int, make: Callable[[Column, int], Array]) -> dict[str, Any]:
        count, arrays = min(count, self._most), {}
        for column in self._schema.columns:
            table = make(column, count)
            lengths = np.full(count, column.size) if column.size else 1 + np.arange(count) % _VARYING_SIZE
            items = table[np.arange(_width(column)) < lengths[:, None]]
            arrays[column.name] = assemble(
                column, pa.array(items, item_type(column)), np.cumsum([0, *lengths])
            )
        return arrays

    def _usual(self, column: Column, count: int) -> Array:
        known, shape = self._known(column), (count, _width(column))
        if column.clock:
            return self._times(column, shape)
        if known.is_parsed:
            return self._each_in_turn(np.array([*known.edges, *self._seen(column)], object), shape)
        if known.values:
            return self._each_in_turn(np.array(known.values, _numpy_type(column)), shape)
        if known.words:
            return self._texts(known.words, shape)
        is_number = not (column.dtype.is_string() or column.dtype is ir.DataType.BOOL or column.key_count)
        if any(known.ranges) or (is_number and column.size):
            return _in_type(self._within_ranges(column, count), column)
        if (seen := self._seen(column)).size:
            return self._each_in_turn(seen, shape)
        if column.dtype.is_string():
            return self._texts(_PLAIN_WORDS, shape)
        if column.key_count or column.dtype is ir.DataType.BOOL:
            ends = (1, column.key_count) if column.key_count else (0, 1)
            return self._random.integers(*ends, shape, column.dtype.numpy(), endpoint=True)
        return _in_type(self._within_ranges(column, count), column)

    def _extreme(self, column: Column, count: int) -> Array:
        known = self._known(column)
        if known.values and column.dtype.is_string():
            table = self._usual(column, count)
            return np.where(self._random.random(table.shape) < _EMPTY_SHARE, "", table)
        if column.clock or known.values or not (any(known.ranges) or column.dtype.is_floating_point()):
            return self._usual(column, count)
        low, high = self._ranges(column)
        # Every other row goes beyond the ends.
        beyond = (np.arange(count) % 2)[:, None] * (high - low) * (_BEYOND - 1) / 2
        at_high = self._random.random((count, len(low))) < 0.5
        return _in_type(np.where(at_high, high + beyond, low - beyond), column)

    def _each_in_turn(self, values: Array, shape: tuple[int, ...]) -> Array:
        """Draw the values in a random order, and none twice until each has been drawn."""
        size = int(np.prod(shape))
        places = np.resize(self._random.permutation(len(values)), size)
        return np.reshape(values[self._random.permutation(places)], shape)

    def _times(self, column: Column, shape: tuple[int, int]) -> Array:
        """Whole seconds from all over the data's span."""
        seen = self._seen(column)
        ends = np.array(seen[seen != moments.NAT].tolist() or moments.USUAL) // moments.SECOND
        return self._random.integers(ends.min(), ends.max(), shape, endpoint=True) * moments.SECOND

    def _texts(self, words: tuple[str, ...], shape: tuple[int, int]) -> Array:
        """A vocabulary is in the order of first use, so neighbours in it are often an n-gram of the model."""
        texts = np.empty(shape, object)
        for place in np.ndindex(shape):
            starts = self._random.integers(len(words), size=self._random.integers(1, _MAX_WORDS // 3 + 1))
            texts[place] = " ".join(word for start in starts for word in words[start : start + 3])
        return texts

    def _seen(self, column: Column) -> Array:
        return np.empty(0) if self._data is None else Flat.of(self._data.column(column.name)).items

    def _numbers(self, column: Column) -> Array:
        """The data's numbers for each slot, with NaN for all that are not finite. There may be no rows."""
        if not column.size or column.dtype.is_string():
            return np.empty((0, _width(column)))
        seen = self._seen(column).astype(np.float64).reshape(-1, column.size)
        return np.where(np.isfinite(seen), seen, np.nan)

    def _ranges(self, column: Column) -> tuple[Array, Array]:
        """The model's own ranges, or else the data's. Where the data is never negative, neither are they."""
        plain = _PLAIN_INTEGERS if column.dtype.is_integer() else _PLAIN_FLOATS
        seen = self._numbers(column)
        least, most = (find.reduce(seen, initial=np.nan) for find in (np.fmin, np.fmax))
        most = np.where(most > least, most, least + np.maximum(1, abs(least) / 10))
        ends = np.where(np.isnan(least)[:, None], plain, np.stack([least, most], axis=1))
        for slot, span in enumerate(self._known(column).ranges):
            ends[slot] = span or ends[slot]
        return np.where((least >= 0) & (ends[:, 0] < 0), least, ends[:, 0]), ends[:, 1]

    def _within_ranges(self, column: Column, count: int) -> Array:
        """Where the data has only whole numbers, so have these."""
        (low, high), seen = self._ranges(column), self._numbers(column)
        table = low + self._random.random((count, len(low))) * (high - low)
        is_whole = ~(seen % 1 > 0).any(axis=0) & (len(seen) > 0)
        return np.asarray(np.where(is_whole, table.round(), table))


def _width(column: Column) -> int:
    return column.size or _VARYING_SIZE


def _numpy_type(column: Column) -> Any:
    return object if column.dtype.is_string() else column.dtype.numpy()


def _in_type(numbers: Array, column: Column) -> Array:
    """A text column has ranges if the model converts it to numbers."""
    dtype = column.dtype
    if dtype.is_string():
        return numbers.astype(str).astype(object)
    if dtype is ir.DataType.BOOL:
        return numbers > 0.5
    if dtype.is_floating_point():
        return np.clip(numbers, dtype.min, dtype.max).astype(dtype.numpy())
    # As a float, the largest 64-bit integer rounds up and out of its type.
    highest = column.key_count or np.nextafter(dtype.max + 1.0, 0)
    return np.clip(np.round(numbers), dtype.min, highest).astype(dtype.numpy())
