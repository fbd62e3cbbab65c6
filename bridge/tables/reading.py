"""Reads a table, from a file or from memory, as a stream of batches in the wanted columns' types."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.errors import BridgeError, FormatError, InvalidTypeError, InvalidValueError
from bridge.files import accessing
from bridge.ir.tensors import Array
from bridge.tables import delimited
from bridge.tables.arrays import assemble, filler, is_list, take_apart
from bridge.tables.cells import NOT_NAMES, CellError, Cells, is_text
from bridge.tables.columns import Column, Schema, plain_name
from bridge.tables.matching import Fields, Match, match, names

ROW = "\0row"
"""The field that holds each row's number, from 1, as the user would count it. No column has this name."""

_Raw = Iterator[tuple[list[Any], Array]]


@dataclass(frozen=True)
class Table:
    """A table whose fields have been matched to columns, and whose rows can be read once.

    Attributes:
        given: The names of the columns that the table has.
        notes: How the table was read. Reading the batches may add to it.
        batches: Takes the columns in their final types, and yields RecordBatches of them and of `ROW`.
            A column that the table lacks is filled with missing values.
        first_values: For each given column, the first values of its first field, as they are stored.
    """

    name: str
    given: frozenset[str]
    notes: list[str]
    batches: Callable[[Sequence[Column]], Iterator[Any]]
    first_values: Mapping[str, Any]

    @classmethod
    def empty(cls, schema: Schema, note: str) -> "Table":
        """A table that has every column, and no rows."""
        return cls("the table", frozenset(c.name for c in schema.columns), [note], lambda _: iter(()), {})

    def holds_words(self, column: str) -> bool:
        """Whether most of a column's first values are text that is not a number."""
        values = self.first_values.get(column)
        cells = values[:1000].to_pylist() if values is not None and is_text(values) else []
        numbers = [delimited.is_number(cell.strip()) for cell in cells if cell]
        return sum(numbers) * 2 < len(numbers)


def open_table(data: Any, schema: Schema, overrides: Mapping[str, str], encoding: str = "utf-8") -> Table:
    """Open a CSV, TSV, Parquet or Arrow file, a table or a dict of arrays, and match its fields to `schema`.

    `overrides` gives a column its field, by name or by number.
    """
    is_file = isinstance(data, str | os.PathLike)
    name = os.fspath(data) if is_file else "the table"
    with _reading(name):
        fields, raw, cells, notes = (
            _open_file(Path(data), schema, overrides) if is_file else _open_memory(data)
        )
        found = match(schema, fields, overrides, positions=is_file)
        first = next(raw)
    if found.by_position:
        pairs = (f"{column} = field {fields.label(span[0])}" for column, span in found.places.items())
        notes.append(f"columns were matched by position: {', '.join(pairs)}")

    def batches(columns: Sequence[Column]) -> Iterator[Any]:
        final = replace(schema, columns=tuple(columns))
        with _reading(name):
            for arrays, numbers in chain([first], raw):
                yield _typed(final, found, fields, cells, arrays, numbers)

    first_values = {column: first[0][span[0]] for column, span in found.places.items()}
    return Table(name, frozenset(found.places), notes, batches, first_values)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    with accessing(name):
        try:
            yield
        except BridgeError as error:
            raise type(error)(f"{name}: {error}") from None
        except (pa.ArrowException, UnicodeError, OverflowError) as error:
            raise FormatError(f"{name}: {error!s:.300}") from None


def _open_file(
    path: Path, schema: Schema, overrides: Mapping[str, str]
) -> tuple[Fields, _Raw, Cells, list[str]]:
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        parquet = ParquetFile(path)
        return _open_arrow(parquet.schema_arrow, parquet.iter_batches())
    if magic == b"ARROW1":
        reader = pa.ipc.open_file(pa.OSFile(str(path)))
        return _open_arrow(reader.schema, map(reader.get_batch, range(reader.num_record_batches)))
    if magic.startswith(b"\xff\xff\xff\xff"):
        stream = pa.ipc.open_stream(pa.OSFile(str(path)))
        return _open_arrow(stream.schema, iter(stream))

    def is_words(cells: list[str]) -> bool:
        """Words stand where the model takes numbers."""
        try:
            places = match(schema, Fields([""] * len(cells)), {}).places
        except InvalidValueError:
            return all(cells) and not any(map(delimited.is_number, cells))
        numeric = [
            cells[i] for c in schema.columns if not c.dtype.is_string() for i in places.get(c.name, ())
        ]
        words = [cell for cell in numeric if cell.lower() not in NOT_NAMES and not delimited.is_number(cell)]
        return bool(words) and len(words) == len(numeric) and all(any(map(str.isalpha, w)) for w in words)

    stated = {plain_name(field) for field in overrides.values() if not field.isdecimal()}

    def names_in(cells: list[str]) -> int:
        return sum(
            plain_name(cell) in stated or any(names(cell, c) for c in schema.columns) for cell in cells
        )

    table = delimited.open_delimited(
        path, sum(column.size or 1 for column in schema.columns), names_in, is_words
    )
    cells = Cells(commas_are_decimal=table.separator == ";")
    return Fields(table.header), table.batches(), cells, table.notes


def _open_arrow(schema: Any, batches: Iterator[Any]) -> tuple[Fields, _Raw, Cells, list[str]]:
    def numbered() -> _Raw:
        done = 0
        for batch in batches:
            yield batch.columns, np.arange(done + 1, done + 1 + batch.num_rows)
            done += batch.num_rows
        if not done:
            yield [pa.array([], field.type) for field in schema], np.arange(0)

    lists = [place for place, field in enumerate(schema) if is_list(pa.array([], field.type))]
    return Fields(schema.names, lists), numbered(), Cells(), []


def _open_memory(data: Any) -> tuple[Fields, _Raw, Cells, list[str]]:
    if isinstance(data, Mapping):
        table = pa.table({str(name): _array(name, values) for name, values in data.items()})
    elif type(data).__module__.startswith("pandas") and hasattr(data, "columns"):
        if data.columns.has_duplicates:
            raise InvalidValueError(f"two columns are named {data.columns[data.columns.duplicated()][0]!r}")
        table = pa.Table.from_pandas(data, preserve_index=False)  # the index is no column
    elif hasattr(data, "__arrow_c_stream__"):
        table = pa.table(data)
    else:
        raise InvalidTypeError(
            f"expected a pyarrow, pandas or polars table or a dict, got {type(data).__name__}"
        )
    return _open_arrow(table.schema, iter(table.to_batches()))


def _array(name: object, values: Any) -> Any:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable) or not getattr(values, "ndim", 1):
        raise InvalidTypeError(f"column {name!r} needs a value for each row, got {values!r:.60}")
    values = values.toarray() if hasattr(values, "toarray") else values  # scipy's sparse matrices
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(pa.array(values.reshape(-1)), int(np.prod(values.shape[1:])))
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)


def _typed(
    schema: Schema, found: Match, fields: Fields, cells: Cells, arrays: list[Any], numbers: Array
) -> Any:
    typed = {ROW: pa.array(numbers)}
    for column in schema.columns:
        required, parts, starts = column.name in schema.required, [], None
        for place in found.places.get(column.name, ()):
            items = arrays[place]
            try:
                if place in fields.lists:
                    items, starts = _items(items, column)
                parts.append(cells.convert(items, column, required))
            except CellError as error:
                row = error.index if starts is None else np.searchsorted(starts, error.index, "right") - 1
                where = f"row {numbers[row]}, " if len(numbers) else ""
                field = "" if fields.names[place] == column.name else f" (field {fields.label(place)})"
                raise FormatError(f"{where}column {column.name!r}{field}: {error.problem}") from None
        if not parts:
            typed[column.name] = filler(column, len(numbers))
        elif starts is not None or not column.shape:
            typed[column.name] = assemble(column, parts[0], starts)
        else:
            order = np.arange(len(parts) * len(numbers)).reshape(len(parts), -1).T.reshape(-1)
            starts = np.arange(len(numbers) + 1) * len(parts)
            typed[column.name] = assemble(column, pa.concat_arrays(parts).take(order), starts)
    return pa.record_batch(typed)


def _items(lists: Any, column: Column) -> tuple[Any, Array]:
    if lists.null_count:
        raise CellError(lists.is_null().to_pylist().index(True), "is null, and a vector cannot be")
    items, starts = take_apart(lists)
    while is_list(items) and not items.null_count:
        items, inner = take_apart(items)
        starts = inner[starts]
    lengths = np.diff(starts)
    if column.size and (wrong := np.flatnonzero(lengths != column.size)).size:
        raise CellError(wrong[0], f"the model takes {column.type}, got {lengths[wrong[0]]} values")
    return items, starts
