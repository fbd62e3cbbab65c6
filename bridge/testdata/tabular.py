"""A graph's inputs or outputs from a data file, such as CSV or Parquet."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.errors import FormatError, InvalidValueError
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.columns import ITEM_TYPES, Column, Schema
from bridge.tables.reading import Table, open_table
from bridge.testdata.binding import Side


def read_table(
    side: Side, path: Path, overrides: Mapping[str, str], encoding: str, notes: list[str]
) -> dict[str, Array]:
    """All the rows, in the declared types and shapes. How the file was read is added to `notes`."""
    tensors = {name: kind for name in side.positions if (kind := _tensor(side.types[name]))}
    if others := [name for name in side.required or side.positions * (not tensors) if name not in tensors]:
        raise InvalidValueError(
            f"{path}: a table cannot hold the {side.role} {others[0]!r}, which is {side.types[others[0]]}"
        )
    columns = tuple(Column(name, kind.dtype, _row_shape(kind)) for name, kind in tensors.items())
    is_matrix = len(columns) == 1 and bool(columns[0].shape)
    schema = Schema(columns, frozenset(side.required), named=not is_matrix)
    table = _open(side, path, schema, overrides, encoding)
    given = [column for column in columns if column.name in table.given]
    batches = [batch for batch in table.batches(given) if batch.num_rows]
    if not batches:
        raise FormatError(f"{path}: has no rows")
    notes += table.notes
    arrays = {}
    for column in given:
        if column.dtype is ir.DataType.FLOAT and table.first_values[column.name].type == pa.float64():
            notes.append(f"{side.role} {column.name!r} was rounded from float64 to float32")
        flat = Flat.of(pa.concat_arrays([batch.column(column.name) for batch in batches]))
        arrays[column.name] = _shaped(flat, column, tensors[column.name], path)
    return arrays


def _open(side: Side, path: Path, schema: Schema, overrides: Mapping[str, str], encoding: str) -> Table:
    """Where a field names an output, the others may be anything, so no further output is guessed."""
    if side.role == "output":
        with suppress(InvalidValueError):
            return open_table(path, schema, overrides, encoding, guess=False)
    return open_table(path, schema, overrides, encoding)


def _tensor(declared: ir.Type | None) -> ir.TensorType | None:
    kind = declared.elem_type if isinstance(declared, ir.OptionalType) else declared
    if (
        isinstance(kind, ir.TensorType)
        and kind.dtype in ITEM_TYPES
        and (kind.shape is None or len(kind.shape))
    ):
        return kind
    return None


def _row_shape(kind: ir.TensorType) -> tuple[int, ...]:
    """The shape of one row as a Column has it."""
    dims = [None, None] if kind.shape is None else list(kind.shape)
    shape = tuple(max(dim, 0) if isinstance(dim, int) else 0 for dim in dims[1:])
    return () if shape == (1,) else shape


def _shaped(flat: Flat, column: Column, kind: ir.TensorType, path: Path) -> Array:
    if len(np.unique(flat.lengths)) > 1:
        raise FormatError(f"{path}: the rows of {column.name!r} differ in length, so they are no tensor")
    dims = column.shape or (1,) * (len(kind.shape or ()) - 1)
    try:
        return flat.items.reshape(len(flat.lengths), *(dim or -1 for dim in dims))
    except ValueError:
        raise FormatError(
            f"{path}: cannot tell how {flat.lengths[0]} values in a row fill {column.name!r}, which is {kind}"
        ) from None
