"""The product of columns and weights. A one-hot column picks a row of them, and a sparse one a few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Column, Dense, Features, OneHot
from bridge.building.operations.sparse import Sparse
from bridge.building.values import DOUBLE, Value
from bridge.ir.tensors import Array

_FEW = 3  # So many inputs are taken one by one, which is quicker than joining them.
_CANCELLING = 1e4  # Terms so many times the bias leave it 12 digits.


@dataclass(frozen=True, eq=False)
class Linear:
    """`bias`, plus a term for each matrix of k columns.

    The inputs are a value for each of `dense`, then the codes that pick a row from each of `tables`, and
    then the rows, slots, items and count for each of `sparse`.
    """

    dense: Sequence[Array]
    tables: Sequence[Array]
    sparse: Sequence[Array]
    bias: Array

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        given = iter(inputs)
        matrices, codes = ([next(given) for _ in part] for part in (self.dense, self.tables))
        terms = self._picked(b, codes)
        for weights in self.sparse:
            entries = Sparse(next(given), next(given), next(given), next(given), len(weights))
            if len(self.bias) == 1:
                terms.append(
                    entries.row_sums(b, b("Mul", b("Gather", weights[:, 0], entries.slots), entries.items))
                )
            else:
                found, items = (
                    b("Gather", stored(b, weights), entries.slots),
                    b("Unsqueeze", entries.items, axes=[1]),
                )
                terms.append(entries.row_sums(b, b("Mul", found, items), len(self.bias)))
        if not codes and (self.bias.any() or not terms):
            terms.append(b.constant(self.bias))
        total = b.added(terms)
        # ONNX Runtime would merge a scalar factor into a MatMul, as a float32. It leaves Gemm alone.
        for matrix, weights in zip(matrices, self.dense, strict=True):
            total = b("Gemm", matrix, stored(b, weights), total)
        return [total]

    def _picked(self, b: Builder, codes: Sequence[Value]) -> list[Value]:
        """The terms of the tables, the first of which takes the bias in."""
        tables = [table if at else table + self.bias for at, table in enumerate(self.tables)]
        is_single = len(self.bias) == 1
        tables = [table[:, 0] for table in tables] if is_single else tables
        if len(tables) <= _FEW:
            picked = [b("Gather", table, own) for table, own in zip(tables, codes, strict=True)]
            return picked if is_single or not picked else [b("Flatten", b.added(picked), axis=1)]
        places = b("Add", b.joined(codes), np.cumsum([0, *map(len, tables[:-1])]))
        return [
            b("ReduceSum", b("Gather", np.concatenate(tables), places), axes=[1], keepdims=int(is_single))
        ]


def linear(
    b: Builder, features: Features | Value, weights: Any, bias: Any = 0, dtype: ir.DataType = DOUBLE
) -> Value:
    """`features @ weights + bias` in `dtype`, for weights of the shape [width, k]."""
    features = Features.of(features) if isinstance(features, Value) else features
    weights, kind, starts = np.asarray(weights, np.float64), dtype.numpy(), features.starts
    assert weights.ndim == 2 and len(weights) == features.width, f"{weights.shape} for {features.width} slots"
    bias = np.broadcast_to(np.ravel(bias).astype(np.float64), weights.shape[1])
    dense, tables, sparse = list[tuple[Column, Array]](), list[Array](), list[Array]()
    codes, entries = list[Value](), list[Value]()
    for column, own in zip(features.columns, np.split(weights, starts[1:-1]), strict=True):
        if isinstance(form := column.form, OneHot) and np.isfinite(form.off).all():
            table = np.zeros((form.count, len(bias)))
            np.add.at(table, form.keys, (form.on.astype(np.float64) - form.off)[:, None] * own)
            bias = bias + form.off[form.off != 0] @ own[form.off != 0]  # A weight may be infinite.
            tables.append(table.astype(kind))
            codes.append(form.codes)
        elif isinstance(form, Sparse):
            sparse.append(own.astype(kind))
            entries += [form.rows, form.slots, b.cast(form.items, dtype), form.count]
        else:
            plain, scaled, bias = _unscaled(column, own, bias)
            dense.append((plain, scaled))
    is_few = len(dense) <= _FEW and any(column.width > 1 for column, _ in dense)
    groups = [[part] for part in dense] if is_few or not dense else [dense]
    matrices = [Features(tuple(column for column, _ in group)).matrix(b, dtype) for group in groups]
    blocks = [np.concatenate([own for _, own in group]).astype(kind) for group in groups]
    operation = Linear(blocks, tables, sparse, bias.astype(kind))
    return b.apply(operation, [*matrices, *codes, *entries], Value(dtype, len(bias)))[0]


def _unscaled(column: Column, weights: Array, bias: Array) -> tuple[Column, Array, Array]:
    """Move a scaler of doubles into the weights and the bias, which saves its nodes.

    Its subtraction stays where large terms would cancel, or where a centered row might be an exact tie:
    between several scores, or with a bias of 0.
    """
    if found := _operands(column, "Div"):
        column, weights = found[0], weights / found[1][:, None]
    if len(bias) == 1 and (found := _operands(column, "Sub")):
        terms = found[1] * weights[:, 0]
        if abs(terms).sum() < _CANCELLING * abs(bias[0]):
            column, bias = found[0], bias - terms.sum()
    return column, weights, bias


def _operands(column: Column, op_type: str) -> tuple[Column, Array] | None:
    """The column and the constant from which this operator has made a column of doubles, if it has."""
    node = column.form.value.producer() if isinstance(column.form, Dense) else None
    if node is not None and node.op_type == op_type and column.dtype is DOUBLE:
        match node.inputs:
            case Value(width=column.width) as value, Value(const_value=ir.Tensor() as constant):
                return Column(Dense(value)), np.ravel(constant.numpy())
    return None


def stored(b: Builder, weights: Array) -> Value:
    """A matrix that float32 holds exactly is stored so. ONNX Runtime widens it once, as it loads."""
    with np.errstate(over="ignore"):
        narrow = weights.astype(np.float32)
    is_exact = weights.size > 64 and np.array_equal(weights, narrow)
    return b.cast(b.constant(narrow if is_exact else weights), ir.DataType.from_numpy(weights.dtype))
