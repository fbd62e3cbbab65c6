"""A column's values in two forms: as an Arrow array, and as flat items for numpy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.ir.tensors import Array
from bridge.tables.columns import Column, missing_value


def item_type(column: Column) -> Any:
    return pa.large_string() if column.dtype.is_string() else pa.from_numpy_dtype(column.dtype.numpy())


def is_list(array: Any) -> bool:
    return isinstance(array, pa.FixedSizeListArray | pa.ListArray | pa.LargeListArray)


def assemble(column: Column, items: Any, starts: Array | None = None) -> Any:
    """The Arrow array of a column. A vector of several dimensions is flat, in row-major order."""
    if not column.shape:
        return items
    if column.size:
        return pa.FixedSizeListArray.from_arrays(items, column.size)
    return pa.LargeListArray.from_arrays(pa.array(starts, pa.int64()), items)


def take_apart(array: Any) -> tuple[Any, Array]:
    """Return all the items, and the offset of each row among them, followed by their count."""
    if isinstance(array, pa.FixedSizeListArray):
        return array.flatten(), np.arange(len(array) + 1, dtype=np.int64) * array.type.list_size
    if is_list(array):
        starts = array.offsets.to_numpy().astype(np.int64)
        return array.flatten(), starts - starts[0]
    return array, np.arange(len(array) + 1, dtype=np.int64)


def from_items(column: Column, rows: list[list[Any]]) -> Any:
    items = np.array([item for row in rows for item in row], column.dtype.numpy())
    return assemble(column, pa.array(items, item_type(column)), np.cumsum([0, *map(len, rows)]))


def filler(column: Column, rows: int) -> Any:
    """Stands in for a column that the data lacks."""
    items = np.full(rows * column.size, missing_value(column), column.dtype.numpy())
    return assemble(column, pa.array(items, item_type(column)), np.zeros(rows + 1, np.int64))


@dataclass(frozen=True)
class Flat:
    """A column in numpy: the items of all rows end to end, strings as str, and each row's count."""

    items: Array
    lengths: Array

    @classmethod
    def of(cls, array: Any) -> "Flat":
        items, starts = take_apart(array)
        return cls(items.to_numpy(zero_copy_only=False), np.diff(starts))

    def starts(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def row(self, index: int) -> Array:
        start = int(self.lengths[:index].sum())
        return self.items[start : start + self.lengths[index]]

    def unpadded(self, lengths: Array) -> "Flat":
        """Cut each row to its length in `lengths`, if all that follows is padding: zeros or empty texts."""
        rows = np.repeat(np.arange(len(lengths)), self.lengths)
        beyond = np.arange(self.items.size) - self.starts()[rows] >= lengths[rows]
        beyond &= ~np.isin(rows, rows[beyond & self.items.astype(bool)])
        return Flat(self.items[~beyond], np.bincount(rows[~beyond], minlength=len(lengths)))

    def padded(self) -> Array:
        """The rows as a matrix, in which short rows are padded with zeros or empty texts."""
        inside = np.arange(self.lengths.max()) < self.lengths[:, None]
        table = np.full(inside.shape, "" if self.items.dtype == object else 0, self.items.dtype)
        table[inside] = self.items
        return table

    def where(self, chosen: Array) -> "Flat":
        """The rows at which the mask `chosen` is true."""
        return (
            self if chosen.all() else Flat(self.items[np.repeat(chosen, self.lengths)], self.lengths[chosen])
        )
