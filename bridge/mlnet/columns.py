"""A column's values: as an Arrow array, as flat items for numpy, and across to .NET."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.dotnet.wire import Reply, Request
from bridge.ir.packing import Bytes
from bridge.ir.tensors import Array
from bridge.mlnet.schema import Column, missing_value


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
    """All the items, and where each row starts among them, with the end last."""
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
        """Each row cut to its one of `lengths`, if only a batch's padding follows: zeros or empty texts."""
        rows = np.repeat(np.arange(len(lengths)), self.lengths)
        beyond = np.arange(self.items.size) - self.starts()[rows] >= lengths[rows]
        beyond &= ~np.isin(rows, rows[beyond & self.items.astype(bool)])
        return Flat(self.items[~beyond], np.bincount(rows[~beyond], minlength=len(lengths)))

    def padded(self) -> Array:
        """[rows, the longest], with zeros or empty texts."""
        inside = np.arange(self.lengths.max()) < self.lengths[:, None]
        table = np.full(inside.shape, "" if self.items.dtype == object else 0, self.items.dtype)
        table[inside] = self.items
        return table

    def where(self, chosen: Array) -> "Flat":
        """The rows at which the mask `chosen` is true."""
        return (
            self if chosen.all() else Flat(self.items[np.repeat(chosen, self.lengths)], self.lengths[chosen])
        )


def write_column(request: Request, column: Column, array: Any) -> None:
    """`array` has the column's type and no nulls."""
    items, starts = take_apart(array) if column.shape else (array, None)
    if starts is not None:
        request.buffer(starts)
    if column.dtype.is_string():
        _, offsets, text = items.buffers()
        request.buffer(
            np.frombuffer(offsets, np.int64)[items.offset :] if len(items) else np.zeros(1, np.int64)
        )
        request.buffer(text or b"")
    else:
        request.buffer(items.to_numpy(zero_copy_only=False))


def read_column(reply: Reply, column: Column) -> Any:
    """An array over the memory that .NET filled."""
    starts, offsets, content = (_block(reply) for _ in range(3))
    if column.dtype.is_string():
        count = offsets.size // 8 - 1
        items = pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(content))
    else:
        items = pa.array(content.view(column.dtype.numpy()))
    return assemble(column, items, starts.view(np.int64))


def _block(reply: Reply) -> Bytes:
    handle, address, length = reply.handle(), reply.word(), reply.word()
    return handle.memory(address, length) if length else np.empty(0, np.uint8)


def write_schema(request: Request, columns: tuple[Column, ...]) -> None:
    request.words.append(len(columns))
    for column in columns:
        request.text(column.name)
        request.words.append(column.dtype)
        request.counted(column.shape)
        request.words.append(column.key_count)


def read_schema(reply: Reply) -> tuple[Column, ...]:
    return tuple(
        Column(reply.text(), ir.DataType(reply.word()), tuple(reply.counted()), reply.word())
        for _ in range(reply.word())
    )
