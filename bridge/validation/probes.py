"""Makes edge rows: copies of one row, each with a value that exports often get wrong."""

from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.tables import moments
from bridge.tables.arrays import Flat, from_items
from bridge.tables.columns import Column, Known, Schema
from bridge.tables.reading import ROW
from bridge.validation.made_rows import RowMaker

UNSEEN_TEXT = "never seen before"
# Far beyond ordinary data, yet far from where float32 overflows in sums of squares.
_EXTREME = 1e9
_MAX_LISTED = 8
_MOST_BLOCKS = 100  # With more columns than this, several change in the same row.


def probe_rows(schema: Schema) -> Any:
    """A batch of made-up rows, among which to look for one that the model accepts."""
    maker = RowMaker(schema)
    usual = pa.record_batch(maker.usual())
    others = edge_rows(schema, usual, far=False), maker.extreme()
    rows = pa.concat_batches([usual, *map(pa.record_batch, others)])
    return rows.add_column(0, ROW, pa.array(np.arange(1, rows.num_rows + 1)))


def describe_made_up(schema: Schema, has_trees: bool) -> str:
    """Say what a validation with no data rests on."""
    used = [column.name for column in schema.columns if column.name in schema.required | schema.optional]
    blind = [] if has_trees else [name for name in used if name not in schema.known]
    if len(blind) == len(used):
        basis = "with arbitrary values, since the model holds no categories, words, ranges or thresholds"
    else:
        basis = "from the model's own categories, words, ranges and thresholds"
        shown = ", ".join(blind[:_MAX_LISTED]) + (" and others" if len(blind) > _MAX_LISTED else "")
        basis += f" (it holds none for {shown}, which got arbitrary values)" if blind else ""
    return f"no data was given, so rows were made up {basis}: real rows may differ"


def edge_rows(schema: Schema, data: Any, *, far: bool) -> dict[str, Any]:
    """Rows that real use can meet or, if `far`, extreme ones, by column. They copy the first of `data`."""
    first = {c.name: Flat.of(data.column(c.name)[:1]).items.tolist() for c in schema.columns}
    varied = [c for c in schema.columns if c.name in schema.required | schema.optional]
    own = {c.name: _variants(c, first[c.name], far) for c in varied}
    for name in () if far else own:
        own[name] += ([text] for text in schema.known.get(name, Known()).texts)
        own[name] += ([edge] * len(first[name]) for edge in schema.known.get(name, Known()).edges)
    blocks = [[*own][at::_MOST_BLOCKS] for at in range(min(len(own), _MOST_BLOCKS))]
    starts = np.cumsum([1, *(max(len(own[name]) for name in block) for block in blocks)])
    start_of = {name: start for block, start in zip(blocks, starts, strict=False) for name in block}
    arrays = {}
    for column in schema.columns:
        rows, variants = [first[column.name]], own.get(column.name, [])
        chosen = np.zeros(starts[-1] + 1, int)
        chosen[start_of.get(column.name, 0) + np.arange(len(variants))] = 1 + np.arange(len(variants))
        if column.name in own and column.dtype.is_floating_point():  # In the last row, all numbers change.
            variants = [*variants, [-abs(value) - 1 if far else 0.0 for value in rows[0]]]
            chosen[-1] = len(variants)
        arrays[column.name] = from_items(column, rows + variants).take(chosen)
    return arrays


def _variants(column: Column, items: list[Any], far: bool) -> list[list[Any]]:
    value = items[0] if items else "one plain text" if column.dtype.is_string() else 1
    edges = _far_edges(column, value) if far else _near_edges(column, value)
    variants = [[edge] * max(1, len(items)) for edge in edges]
    if len(items) > 1:
        variants += [[edge, *items[1:]] for edge in edges]
    return variants if column.size or far else [*variants, [], items * 2]


def _near_edges(column: Column, value: Any) -> list[Any]:
    dtype = column.dtype
    if column.clock:
        return [moments.NAT, *moments.EDGES]
    if dtype.is_string():
        others = [value.upper(), f" {value} ", f"{value}, {value}!", "Éa ß 日本語 \U0001f642"]
        return ["", " ", UNSEEN_TEXT, *others]
    if dtype is ir.DataType.BOOL:
        return [False, True]
    if column.key_count:
        return [0, 1, column.key_count]
    return [0] if dtype.is_integer() else [np.nan, 0.0]


def _far_edges(column: Column, value: Any) -> list[Any]:
    dtype = column.dtype
    if column.clock:
        return [*moments.FAR]
    if dtype.is_string() or dtype is ir.DataType.BOOL or column.key_count:
        return []
    if dtype.is_integer():
        return sorted({max(-1, dtype.min), dtype.min, dtype.max})
    near = [float(np.nextafter(value, np.inf))] if dtype is ir.DataType.DOUBLE else []
    return [np.nan, -abs(value) - 1, 1 / _EXTREME, _EXTREME, -_EXTREME, *near]
