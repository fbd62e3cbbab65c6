"""The builder's operations on numbers, each as one kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.operations import bins, coupling, foreign, lookup, ragged, sigmoid, sparse
from bridge.building.operations.linear import Linear
from bridge.building.values import DOUBLE, INT64
from bridge.ir.tensors import Array
from bridge.managed.arithmetic import cast, each, rounded
from bridge.managed.fields import doubles, ints
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.shapes import length, spread
from bridge.managed.values import Items, Value, bank_of, dtype_of, fixed, held, lacks


def linear(
    p: Program,
    dtype: ir.DataType,
    bias: Array,
    dense: Sequence[tuple[Any, Array]],
    tables: Sequence[tuple[Value, Array]] = (),
    entries: Sequence[tuple[Value, Value, Array]] = (),
) -> Any:
    """Each term is its values, and then their weights."""
    cells = [p.cells(fixed(value, "a product with weights")) for value, _ in dense]
    made = p.emit(
        "Linear",
        doubles(bias),
        np.concatenate([np.empty(0), *(weights.ravel() for _, weights in dense)]),
        ints(np.concatenate([[], *(own.at.ravel() for own in cells)])),
        len(tables),
        *((doubles(table), p.place(codes)) for codes, table in tables),
        len(entries),
        *((doubles(weights), p.place(slots), p.place(items)) for slots, items, weights in entries),
        gives=(dtype, (1, len(bias))),
        reads=cells,
    )
    return rounded(p, made, dtype)


@lowers(Linear)
def _linear(p: Program, own: Linear, *inputs: Value) -> Any:
    given = iter(inputs)
    dense, tables = ([(next(given), weights) for weights in part] for part in (own.dense, own.tables))
    entries = [(*[next(given) for _ in range(4)][1:3], weights) for weights in own.sparse]
    return linear(p, ir.DataType.from_numpy(own.bias.dtype), own.bias, dense, tables, entries)  # type: ignore[arg-type]


@lowers(lookup.Lookup)
def look_up(p: Program, own: lookup.Lookup, value: Value) -> Any:
    kernel, dtype = f"Find{bank_of(dtype_of(own.keys)).title()}", dtype_of(own.values)
    value = cast(p, value, dtype_of(own.keys))
    if dtype.is_integer():
        return each(p, [kernel, held(own.keys), held(own.values)], dtype, value)
    return p(
        "Gather", own.values, each(p, [kernel, held(own.keys), np.arange(len(own.values))], INT64, value)
    )


@lowers(bins.Bins)
def _bins(p: Program, own: bins.Bins, value: Value) -> Any:
    starts = ints(np.cumsum([0, *map(len, own.bounds)]))
    return each(p, ["Bins", doubles(np.concatenate(own.bounds)), starts], INT64, value)


@lowers(coupling.Coupling)
def _coupling(p: Program, own: coupling.Coupling, wins: Value) -> Any:
    return p.emit("Coupling", own.count, p.place(wins), gives=(DOUBLE, (1, own.count)))


def with_rows(p: Program, slots: Items, items: Items) -> list[Value]:
    """The four values of a sparse matrix of one row: its rows, slots, items and count."""
    return [spread(p, np.zeros(1, np.int64), slots), slots, items, np.ones(1, np.int64)]


@lowers(sparse.Entries)
def _entries(p: Program, _: sparse.Entries, matrix: Value) -> list[Value]:
    dtype = dtype_of(matrix)
    slots, items = p.emit_all(
        "Entries", p.place(cast(p, matrix, DOUBLE)), gives=[(INT64, None), (DOUBLE, None)]
    )
    return with_rows(p, slots, cast(p, items, dtype))[:3]


@lowers(sparse.Densify)
def _densify(p: Program, own: sparse.Densify, _: Value, slots: Value, items: Value, __: Value) -> Any:
    is_long = bank_of(dtype := dtype_of(items)) == "long"
    fields = p.place(slots), p.place(cast(p, items, DOUBLE))
    return cast(p, p.emit("Densify", *fields, gives=(DOUBLE if is_long else dtype, (1, own.width))), dtype)


@lowers(sparse.RowSums)
def _row_sums(p: Program, own: sparse.RowSums, _: Value, terms: Value, __: Value) -> Any:
    return p("ReduceSum", terms) if own.width == 1 else lacks("sums of the vectors of sparse entries")


RULES[sparse.RowMaxima] = lambda p, _, rows, terms, count: p("Max", p("ReduceMax", terms), 0)
RULES[sigmoid.Sigmoid] = lambda p, _, value: p("Sigmoid", value)
RULES[ragged.Pad] = lambda p, _, items: [items, length(p, items)]
RULES[ragged.Mask] = lambda p, _, items, __: spread(p, np.ones(1, bool), items)
RULES[ragged.Keep] = lambda p, _, items, flags: p("Compress", items, flags)
# A list has no padding.
RULES[ragged.Unpad] = RULES[ragged.FromInput] = RULES[ragged.ToOutput] = lambda p, _, items, *__: items
RULES[foreign.Network] = lambda *_: lacks("a neural network of its own")
