"""Makes probe rows: edge values, values at the model's thresholds, and mixes of extremes."""

from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.tables.arrays import Flat, from_items
from bridge.tables.columns import Column, Known, Schema
from bridge.tables.reading import ROW
from bridge.validation.made_rows import RowMaker

# Far beyond ordinary data, yet far from where float32 overflows in sums of squares.
_EXTREME = 1e9
_MAX_LISTED = 8


def probe_rows(schema: Schema, data: Any = None) -> Any:
    """Return a batch of probe rows. Usual rows come first, unless the batch `data` has real ones."""
    maker = RowMaker(schema, data)
    usual = [pa.record_batch(maker.usual())] if data is None else []
    parts = [_edge_rows(schema, usual[0] if usual else data), maker.at_cuts(), maker.extreme()]
    rows = pa.concat_batches([*usual, *map(pa.record_batch, parts)])
    return rows.add_column(0, ROW, pa.array(np.arange(1, rows.num_rows + 1)))


def describe_made_up(schema: Schema) -> str:
    """Say what a validation with no data rests on."""
    used = [column.name for column in schema.columns if column.name in schema.required | schema.optional]
    blind = [name for name in used if name not in schema.known]
    if len(blind) == len(used):
        basis = "with arbitrary values, since the model holds no categories, words, ranges or thresholds"
    else:
        basis = "from the model's own categories, words, ranges and thresholds"
        shown = ", ".join(blind[:_MAX_LISTED]) + (" and others" if len(blind) > _MAX_LISTED else "")
        basis += f" (it holds none for {shown}, which got arbitrary values)" if blind else ""
    return f"no data was given, so rows were made up {basis}, and edge rows were added: real rows may differ"


def _edge_rows(schema: Schema, data: Any) -> dict[str, Any]:
    """Copies of the first row of `data`, each with one column set to a value that exports often get wrong."""
    base = {c.name: Flat.of(data.column(c.name)[:1]).items.tolist() for c in schema.columns}
    varied = [c for c in schema.columns if c.name in schema.required | schema.optional]
    rows = [base]
    for column in varied:
        rows += [base | {column.name: items} for items in _variants(column, base[column.name])]
        rows += [base | {column.name: [text]} for text in schema.known.get(column.name, Known()).texts]
    numeric = [c for c in varied if c.dtype.is_floating_point()]
    for change in (lambda _: 0.0, lambda value: -abs(value) - 1) if len(numeric) > 1 else ():
        rows.append(base | {c.name: [change(value) for value in base[c.name]] for c in numeric})
    return {c.name: from_items(c, [row[c.name] for row in rows]) for c in schema.columns}


def _variants(column: Column, items: list[Any]) -> list[list[Any]]:
    edges = _edges(column, items[0] if items else "one plain text" if column.dtype.is_string() else 1)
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
