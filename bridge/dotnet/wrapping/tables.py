"""Tables to and from collections of records, and Arrow's RecordBatch, by column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from bridge.dotnet.wire import Reply
from bridge.dotnet.wrapping.arguments import Encoded, texts
from bridge.dotnet.wrapping.kinds import DAYS, DTYPES, UTC_TIMES, Kind
from bridge.names import match

Property = tuple[str, int, bool, bool, int]
"""Its name, its dtype's number or -1, whether it takes null, whether it is needed, and its items' dtype."""
_TIMES = pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.date32(), pa.duration("us"), pa.time64("us")


class _MisfitError(Exception):
    pass


def _whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def export_batch(table: Any, array: int, schema: int) -> None:
    whole = pa.Table.from_pandas(table, preserve_index=False) if hasattr(table, "iloc") else pa.table(table)
    pa.RecordBatch.from_arrays([*map(_whole, whole.columns)], schema=whole.schema)._export_to_c(array, schema)


def columns(table: Any, properties: Sequence[Property]) -> list[Any] | str:
    """The number of rows and then each property's column or None, or else why the table does not fit."""
    table = table if hasattr(table, "iloc") else pa.table(table)
    names = [*map(str, table.columns)] if hasattr(table, "iloc") else table.column_names
    made: list[Any] = [len(table)]
    for (name, number, takes_null, is_needed, items), found in zip(
        properties, match([name for name, *_ in properties], names), strict=True
    ):
        if found is None or names.count(found) > 1:
            if is_needed or found is not None:
                return f"the table has no one column for {name}, among {', '.join(names):.300}"
            made.append(None)
            continue
        try:
            at = names.index(found)
            column = pa.array(table.iloc[:, at]) if hasattr(table, "iloc") else table.column(at)
            made.append(_encoded(_whole(column), number, takes_null, items))
        except (_MisfitError, pa.ArrowException) as error:
            return f"the column {found}: {error}"
    return made


def _encoded(column: Any, number: int, takes_null: bool, items: int = -1) -> Any:
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        known = (
            column.dictionary.cast(pa.large_string())
            if types.is_string_view(kind.value_type)
            else column.dictionary
        )
        return _encoded(known.take(column.indices), number, takes_null, items)
    if number >= 0 and (types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind)):
        column = _as_numbers(column, DTYPES[number])
    if column.null_count and types.is_floating(column.type) and not takes_null:
        return column.to_numpy(zero_copy_only=False)  # A missing number is NaN.
    inner = _values(column, items)
    if not column.null_count or isinstance(inner, list):
        return inner
    return Encoded((Kind.MASKED,), (column.is_null().to_numpy(zero_copy_only=False),), inner)


def _as_numbers(column: Any, dtype: Any) -> Any:
    """Numbers are converted only if no value changes, and never to a narrower float."""
    wanted = pa.from_numpy_dtype(dtype)
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), wanted)
    is_checked = pa.types.is_integer(column.type) and dtype != np.float16  # Arrow's cast does that.
    is_narrowed = dtype.kind == "f" and not is_checked and wanted.bit_width <= column.type.bit_width
    if (is_narrowed and column.type != wanted) or dtype.kind == "b":
        raise _MisfitError(
            f"it holds {column.type.to_pandas_dtype().__name__}, and the property is {dtype}. Use astype"
        )
    return column.cast(wanted)


def _values(column: Any, items: int) -> Any:
    kind, types = column.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        _, offsets, content = (column := column.cast(pa.large_string())).buffers()
        return (
            texts((len(column),), np.frombuffer(offsets, np.int64)[column.offset :], content or b"")
            if len(column)
            else []
        )
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        offsets = np.append(
            0, pa.compute.list_value_length(column).fill_null(0).to_numpy().cumsum(dtype=np.int64)
        )
        return Encoded((Kind.RAGGED, len(column)), (offsets,), _encoded(column.flatten(), items, items < 0))
    if (types.is_timestamp(kind) and kind.tz) or types.is_date(kind):
        counts = (
            column.cast(pa.date32()).cast(pa.int32())
            if types.is_date(kind)
            else column.cast(pa.timestamp("us", kind.tz), safe=False)
        )
        words = Kind.ARRAY, DAYS if types.is_date(kind) else UTC_TIMES, False, 1, len(column)
        return Encoded(words, (counts.cast(pa.int64()).fill_null(0).to_numpy(),))
    if types.is_timestamp(kind) or types.is_duration(kind):
        return column.to_numpy(zero_copy_only=False)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return (column.fill_null(pa.scalar(0).cast(kind)) if column.null_count else column).to_numpy(
            zero_copy_only=False
        )
    if types.is_map(kind):
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    return column.to_pylist()


def read_table(reply: Reply, read: Callable[..., Any]) -> Any:
    """`read(reply, kind)` reads any other value."""
    return pa.table({reply.text(): _read_column(reply, read) for _ in range(reply.word())})


def _read_column(reply: Reply, read: Callable[..., Any]) -> Any:
    kind, nulls = reply.word(), None
    if kind == Kind.MASKED:
        nulls, kind = read(reply), reply.word()
    match kind:
        case Kind.TIME:
            own = _TIMES[reply.word()]
            return pa.array(read(reply), _TIMES[0] if own == pa.date32() else own, mask=nulls).cast(own)
        case Kind.TEXTS:
            offsets, content = read(reply), read(reply)
            valid = None if nulls is None else pa.array(~nulls).buffers()[1]
            made = pa.LargeStringArray.from_buffers(
                len(offsets) - 1, *map(pa.py_buffer, (offsets, content)), valid
            )
            return made.cast(pa.string())  # A .NET array holds under 2 GiB.
        case Kind.RAGGED:
            offsets, mask = read(reply).astype(np.int32), None if nulls is None else pa.array(nulls)
            return pa.ListArray.from_arrays(offsets, _read_column(reply, read), mask=mask)
    return pa.array(read(reply, kind), mask=nulls if kind == Kind.ARRAY else None)


def import_batch(array: int, schema: int) -> Any:
    return pa.Table.from_batches([pa.RecordBatch._import_from_c(array, schema)])
