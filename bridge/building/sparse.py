"""Keeps a matrix of n-gram counts sparse on its way to the predictor.

Repairs write their nodes for dense matrices. `keep_sparse` follows each matrix that is known by its entries
through the nodes that keep its zeros, and rewrites those that need only sums or a few slots. Any other node
goes on reading the dense matrix, which is pruned if none does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, Builder

OPSET = 16  # In which ScatterElements can add.


@dataclass(frozen=True)
class Entries:
    """The items of a matrix [count, width] that may differ from zero, as three lists without repeats."""

    rows: ir.Value
    slots: ir.Value
    items: ir.Value
    count: ir.Value
    width: int
    dtype: ir.DataType = FLOAT


@dataclass(frozen=True)
class _Dense:
    items: ir.Value
    width: int


# A matrix, as the blocks that stand side by side in it.
_Blocks = Sequence[Entries | _Dense]


def matrix(b: Builder, entries: Entries) -> ir.Value:
    """The dense form of `entries`, which are noted for `keep_sparse`."""
    at = b("Add", b("Mul", entries.rows, entries.width), entries.slots)
    zeros = _zeros(b, b("Mul", entries.count, entries.width), entries.dtype)
    dense = b("Reshape", b("ScatterElements", zeros, at, entries.items), [-1, entries.width])
    b.flat[dense] = entries
    return dense


def entries_of(b: Builder, dense: ir.Value, width: int, dtype: ir.DataType) -> Entries:
    """The entries of a matrix of this type, row by row."""
    if isinstance(known := b.flat.get(dense), Entries):
        return known
    return Entries(*nonzero(b, dense), b.size(dense, 0), width, dtype)


def nonzero(b: Builder, dense: ir.Value) -> tuple[ir.Value, ir.Value, ir.Value]:
    """The rows, slots and items of a matrix's cells that are not zero."""
    at = b("NonZero", b.cast(dense, ir.DataType.BOOL))
    pairs = b("Transpose", at, perm=[1, 0])
    # ONNX Runtime 1.20 cannot load a graph that twice takes both rows of a matrix with Gather.
    return b("Gather", at, 0), b("Gather", pairs, 1, axis=1), b("GatherND", dense, pairs)


def _zeros(b: Builder, shape: ir.Value, dtype: ir.DataType) -> ir.Value:
    return b("ConstantOfShape", shape, value=ir.tensor(np.zeros(1, dtype.numpy())))


def _type_of(blocks: _Blocks) -> ir.DataType:
    return next(block.dtype for block in blocks if isinstance(block, Entries))


def keep_sparse(b: Builder) -> None:
    """The graph must be sorted, and is not afterwards."""
    known: dict[ir.Value | None, _Blocks] = {
        value: [entries] for value, entries in b.flat.items() if isinstance(entries, Entries)
    }
    for node in list(b.graph):
        if not known.keys() & set(node.inputs):
            continue
        output = node.outputs[0]
        parts = [part for part in node.inputs if part is not None]
        if node.op_type == "Concat" and node.attributes["axis"].as_int() == 1:
            if all(part in known or b.widths.get(part) for part in parts):
                known[output] = [block for p in parts for block in known.get(p) or [_Dense(p, b.widths[p])]]
        elif blocks := known.get(node.inputs[0]):
            if passed := _passed_on(b, node, blocks):
                known[output] = passed
            else:
                _rewrite(b, node, blocks)


def _passed_on(b: Builder, node: ir.Node, blocks: _Blocks) -> _Blocks:
    """The blocks of the node's output, if that is sparse too."""
    given = {name: attribute.value for name, attribute in node.attributes.items()}
    match node.op_type, node.inputs:
        case "Identity", _:
            return blocks
        case "Cast", _ if given["to"] == _type_of(blocks):
            return blocks
        case "Cast", _ if (dtype := ir.DataType(given["to"])) in (FLOAT, DOUBLE):
            cast = [replace(block, items=b.cast(block.items, dtype)) for block in blocks]
            return [replace(block, dtype=dtype) if isinstance(block, Entries) else block for block in cast]
        case "Scaler", _ if _type_of(blocks) is FLOAT:
            return _scaled(b, blocks, given["scale"], given.get("offset", 0))
        case "Sub", [_, ir.Value(const_value=offset)] if offset is not None:
            return _scaled(b, blocks, 1, offset.numpy())
        case "Mul", [_, ir.Value(const_value=scale)] if scale is not None:
            return _scaled(b, blocks, scale.numpy(), 0)
        case "Mul", [_, ir.Value() as factors] if factors in b.row_factors:
            listed = b("Reshape", factors, [-1])
            return [
                replace(block, items=b("Mul", block.items, factors))
                if isinstance(block, _Dense)
                else replace(block, items=b("Mul", block.items, b("Gather", listed, block.rows)))
                for block in blocks
            ]
    return []


def _scaled(b: Builder, blocks: _Blocks, scale: Any, offset: Any) -> _Blocks:
    """`(x - offset) * scale`. Nothing is returned if a zero that is not stored would change."""
    width, scaled = sum(block.width for block in blocks), list[Entries | _Dense]()
    if any(np.shape(x) not in ((), (1,), (width,), (1, 1), (1, width)) for x in (scale, offset)):
        return []
    kind = _type_of(blocks).numpy()
    scales, offsets = (
        _cut(blocks, np.broadcast_to(np.ravel(x).astype(kind), width)) for x in (scale, offset)
    )
    for block, factors, less in zip(blocks, scales, offsets, strict=True):
        if isinstance(block, _Dense):
            block = replace(block, items=b("Mul", b("Sub", block.items, less), factors))
        elif less.any() or not np.isfinite(factors).all():
            return []
        elif (factors != 1).any():
            block = replace(block, items=b("Mul", block.items, b("Gather", factors, block.slots)))
        scaled.append(block)
    return scaled


def _cut(blocks: _Blocks, by_slot: np.ndarray) -> list[np.ndarray]:
    return np.split(by_slot, np.cumsum([block.width for block in blocks])[:-1])


def _rewrite(b: Builder, node: ir.Node, blocks: _Blocks) -> None:
    given = {name: attribute.value for name, attribute in node.attributes.items()}
    width, output = sum(block.width for block in blocks), node.outputs[0]

    def change(name: str, value: list[Any]) -> None:
        node.attributes[name] = replace(node.attributes[name], value=value)

    match node.op_type, node.inputs:
        case "ReduceSum" | "ReduceL1" | "ReduceL2", _ if [*given.get("axes", ())] == [1]:
            if given.get("keepdims", 1):
                output.replace_all_uses_with(_reduced(b, blocks, node.op_type))
        case "LinearRegressor" | "LinearClassifier", _:
            weights = np.array(given["coefficients"], np.float32).reshape(-1, width)
            weights = weights.astype(_type_of(blocks).numpy())
            node.replace_input_with(0, _product(b, blocks, weights.T))
            change("coefficients", np.eye(len(weights)).ravel().tolist())
        case "MatMul", [_, ir.Value(const_value=right)] if right is not None and len(right.shape) == 2:
            output.replace_all_uses_with(_product(b, blocks, right.numpy()))
        case "Gather", [_, ir.Value(const_value=slots)] if slots is not None and len(slots.shape) == 1:
            if given.get("axis") == 1 and len(slots.numpy()):
                used, order = np.unique(slots.numpy() % width, return_inverse=True)
                output.replace_all_uses_with(b("Gather", _selected(b, blocks, used), order, axis=1))
        case "TreeEnsembleRegressor" | "TreeEnsembleClassifier", _:
            used, order = np.unique(given["nodes_featureids"], return_inverse=True)
            node.replace_input_with(0, _selected(b, blocks, used))
            change("nodes_featureids", order.tolist())


def row_sums(b: Builder, entries: Entries, terms: ir.Value, columns: int = 1) -> ir.Value:
    """Add up terms [entries], or [entries, columns] if there are several, into [count, columns]."""
    if columns == 1:
        zeros = _zeros(b, entries.count, entries.dtype)
        sums = b("ScatterElements", zeros, entries.rows, terms, reduction="add")
        return b("Unsqueeze", sums, axes=[1])
    zeros = _zeros(b, b("Concat", entries.count, [columns], axis=0), entries.dtype)
    rows = b("Expand", b("Unsqueeze", entries.rows, axes=[1]), [1, columns])
    return b("ScatterElements", zeros, rows, terms, reduction="add")


def _total(b: Builder, sums: Sequence[ir.Value]) -> ir.Value:
    return b("Sum", *sums) if len(sums) > 1 else sums[0]


def _reduced(b: Builder, blocks: _Blocks, op_type: str) -> ir.Value:
    sums = []
    for block in blocks:
        x = block.items
        terms = b("Mul", x, x) if op_type == "ReduceL2" else b("Abs", x) if op_type == "ReduceL1" else x
        sums.append(
            b("ReduceSum", terms, axes=[1]) if isinstance(block, _Dense) else row_sums(b, block, terms)
        )
    return b("Sqrt", _total(b, sums)) if op_type == "ReduceL2" else _total(b, sums)


def _product(b: Builder, blocks: _Blocks, right: np.ndarray) -> ir.Value:
    sums, columns = [], right.shape[1]
    for block, weights in zip(blocks, _cut(blocks, right), strict=True):
        if isinstance(block, _Dense):
            sums.append(b("MatMul", block.items, weights))
            continue
        items = block.items if columns == 1 else b("Unsqueeze", block.items, axes=[1])
        found = b("Gather", weights[:, 0] if columns == 1 else weights, block.slots)
        sums.append(row_sums(b, block, b("Mul", found, items), columns))
    return _total(b, sums)


def _selected(b: Builder, blocks: _Blocks, used: np.ndarray) -> ir.Value:
    """The dense matrix of the slots `used`, which ascend."""
    is_used, parts = np.isin(np.arange(sum(block.width for block in blocks)), used), []
    for block, chosen in zip(blocks, map(np.flatnonzero, _cut(blocks, is_used)), strict=True):
        if len(chosen) and isinstance(block, _Dense):
            parts.append(b("Gather", block.items, chosen, axis=1))
        elif len(chosen) and isinstance(block, Entries):
            found = b.look_up(block.slots, {int(slot): place for place, slot in enumerate(chosen)}, -1)
            kept = b("Greater", found, -1)
            rows, slots, items = (b("Compress", each, kept) for each in (block.rows, found, block.items))
            parts.append(matrix(b, Entries(rows, slots, items, block.count, len(chosen), block.dtype)))
    return b("Concat", *parts, axis=1)
