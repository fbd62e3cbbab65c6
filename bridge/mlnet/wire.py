"""Sends columns and schemas to ML.NET, and reads those that come back."""

from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.dotnet.wire import Reply, Request
from bridge.ir.packing import Bytes
from bridge.tables.arrays import assemble, take_apart
from bridge.tables.columns import Clock, Column

_CLOCKS: tuple[Clock, ...] = ("", "wall")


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
    """Return an Arrow array that views the memory that .NET filled, without a copy."""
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
        request.words.extend([column.key_count, bool(column.clock)])


def read_schema(reply: Reply) -> tuple[Column, ...]:
    return tuple(
        Column(
            reply.text(),
            ir.DataType(reply.word()),
            tuple(reply.counted()),
            reply.word(),
            _CLOCKS[reply.word()],
        )
        for _ in range(reply.word())
    )
