"""Makes edge rows: copies of one row, each with one column set to a value that exports often get wrong."""

from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.tables.arrays import Flat, from_items
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import ROW

# Far beyond ordinary data, yet far from where float32 overflows in sums of squares.
_EXTREME = 1e9
_VARYING_SIZE = 3


def probe_rows(schema: Schema, data: Any = None) -> Any:
    """Return a batch of edge rows. They start from the first row of the batch `data`, if there is one."""
    base = {
        c.name: _plain(c) if data is None else Flat.of(data.column(c.name)[:1]).items.tolist()
        for c in schema.columns
    }
    varied = [c for c in schema.columns if c.name in schema.required | schema.optional]
    rows = [base]
    for column in varied:
        rows += [base | {column.name: items} for items in _variants(column, base[column.name])]
    numeric = [c for c in varied if c.dtype.is_floating_point()]
    for change in (lambda _: 0.0, lambda value: -abs(value) - 1) if len(numeric) > 1 else ():
        rows.append(base | {c.name: [change(value) for value in base[c.name]] for c in numeric})
    arrays = {c.name: from_items(c, [row[c.name] for row in rows]) for c in schema.columns}
    return pa.record_batch({ROW: pa.array(np.arange(1, len(rows) + 1)), **arrays})


def _plain(column: Column) -> list[Any]:
    slots = range(column.size or _VARYING_SIZE)
    if column.dtype.is_string():
        return ["one plain text" for _ in slots]
    return [1 + slot % 4 / 2 if column.dtype.is_floating_point() else 1 for slot in slots]


def _variants(column: Column, items: list[Any]) -> list[list[Any]]:
    edges = _edges(column, items[0] if items else _plain(column)[0])
    variants = [[edge] * max(1, len(items)) for edge in edges]
    if len(items) > 1:
        variants += [[edge, *items[1:]] for edge in edges]
    return variants if column.size else [*variants, [], items * 2]


def _edges(column: Column, value: Any) -> list[Any]:
    dtype = column.dtype
    if dtype.is_string():
        others = [value.upper(), f" {value} ", f"{value}, {value}!", "Éa ß 日本語 \U0001f642"]
        return ["", " ", "never seen before", *others]
    if dtype is ir.DataType.BOOL:
        return [False, True]
    if column.key_count:
        return [0, 1, column.key_count]
    if dtype.is_integer():
        return sorted({0, max(-1, dtype.min), dtype.min, dtype.max})
    near = [float(np.nextafter(value, np.inf))] if dtype is ir.DataType.DOUBLE else []
    return [np.nan, 0.0, -abs(value) - 1, 1 / _EXTREME, _EXTREME, -_EXTREME, *near]
