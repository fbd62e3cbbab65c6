"""The norm of each row, over columns that keep their forms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Dense, Features
from bridge.building.mapping import mapped
from bridge.building.monotone import Function
from bridge.building.operations.linear import linear
from bridge.building.operations.sparse import Sparse
from bridge.building.values import Value


def row_norms(b: Builder, parts: Sequence[Value | Sparse], kind: str, dtype: ir.DataType) -> Value:
    """The norm "l1", "l2" or "max" as [N, 1]. Items are squared in their own type, and added in `dtype`."""

    def sizes(items: Value) -> Value:
        return b.cast(b("Mul", items, items) if kind == "l2" else b("Abs", items), dtype)

    def total(part: Value | Sparse) -> Value:
        if isinstance(part, Sparse):
            return (part.row_maxima if kind == "max" else part.row_sums)(b, sizes(part.items))
        if kind == "l2" and part.dtype is dtype:
            return b("ReduceSumSquare", part, axes=[1])
        return b("ReduceMax" if kind == "max" else "ReduceSum", sizes(part), axes=[1])

    totals = [*map(total, parts)]
    norm = b("Max", *totals) if kind == "max" and len(totals) > 1 else b.added(totals)
    return b("Sqrt", norm) if kind == "l2" else norm


def rescaled(b: Builder, parts: Sequence[Value | Sparse], op_type: str, factors: Value) -> Features:
    """Apply Mul or Div with each row's item of `factors` [N, 1], in their type, and round the result."""

    def changed(items: Value, by: Value) -> Value:
        return b.cast(b(op_type, b.cast(items, by.dtype), by), items.dtype)

    made = (
        replace(part, items=changed(part.items, part.by_row(b, factors)))
        if isinstance(part, Sparse)
        else changed(part, factors)
        for part in parts
    )
    return Features.of(*made)


def squared_norms(b: Builder, features: Features, dtype: ir.DataType) -> Value:
    terms = []
    for run, places in features.runs():
        if isinstance(run.columns[0].form, Dense):
            terms.append(b("ReduceSumSquare", run.matrix(b, dtype), axes=[1]))
        else:
            squares = mapped(b, run, dtype, lambda x, _: b("Mul", x, x), Function(lambda x, _: x * x, True))
            terms.append(linear(b, squares, np.ones((len(places), 1)), 0, dtype))
    return b.added(terms)
