"""Bypasses nodes that only move data where two steps meet. Each costs time, for a single row above all."""

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.ir.tensors import Array

_MAX_BLOCKS = 3


def take_shortcuts(b: Builder) -> None:
    """Only the order of a sum of doubles may change. The bypassed nodes are left for pruning.

    Each of the graph's outputs must be made by an Identity, a Reshape or an ArgMax.
    """
    for node in [node for node in b.graph if not node.domain]:
        if node.op_type == "Gather":
            _read_column_directly(b, node)
        elif node.op_type == "Reshape":
            _reshape_once(node)
        elif node.op_type == "Add":
            _multiply_by_blocks(b, node)
        elif node.op_type == "Abs" and (positive := node.inputs[0]) and _made_by(positive, "Sigmoid"):
            node.outputs[0].replace_all_uses_with(positive)


def flattened(b: Builder, column: ir.Value) -> ir.Value:
    """A new value of shape [N], from one of shape [N, 1]."""
    maker = _made_by(column, "ArgMax")
    settings = {name: attribute.value for name, attribute in maker.attributes.items()} if maker else {}
    if maker and settings.get("axis") == 1 and settings.get("keepdims", 1):
        return b("ArgMax", maker.inputs[0], **{**settings, "keepdims": 0})
    return b("Reshape", column, [-1])


def _read_column_directly(b: Builder, gather: ir.Node) -> None:
    """skl2onnx's encoders take all their columns as one matrix, and then pick each one out again."""
    joined, places = _made_by(gather.inputs[0], "Concat"), _constant(gather.inputs[1])
    if joined is None or places is None or places.shape != (1,) or not _axis(gather) == _axis(joined) == 1:
        return
    parts = [part for part in joined.inputs if part is not None]
    if all(b.widths.get(part) == 1 for part in parts):
        gather.outputs[0].replace_all_uses_with(parts[places[0]])


def _reshape_once(reshape: ir.Node) -> None:
    """A shape with no 0 in it does not depend on the input's shape, and neither does a Cast."""
    if (shape := _constant(reshape.inputs[1])) is None or not np.all(shape):
        return
    reader = reshape
    while (value := reader.inputs[0]) is not None:
        if earlier := _made_by(value, "Reshape"):
            reader.replace_input_with(0, earlier.inputs[0])
        elif (cast := _made_by(value, "Cast")) and len(value.uses()) == 1 and not value.is_graph_output():
            reader = cast
        else:
            return


def _multiply_by_blocks(b: Builder, add: ir.Node) -> None:
    """A linear model can take a few blocks of doubles one by one, which is quicker than joining them."""
    product, bias = _made_by(add.inputs[0], "MatMul"), _constant(add.inputs[1])
    if product is None or bias is None or (joined := _made_by(product.inputs[0], "Concat")) is None:
        return
    weights, parts = _constant(product.inputs[1]), [part for part in joined.inputs if part is not None]
    if weights is None or weights.dtype != np.float64 or weights.ndim != 2 or len(parts) > _MAX_BLOCKS:
        return
    ends = np.cumsum([b.widths.get(part, 0) for part in parts])
    if (
        _axis(joined) == 1
        and ends[-1] == len(weights)
        and bias.shape[-1:] == (bias.size,) == weights.shape[1:]
    ):
        total = b.constant(bias.reshape(-1))
        for part, own in zip(parts, np.split(weights, ends[:-1]), strict=True):
            total = b("Gemm", part, own, total)
        add.outputs[0].replace_all_uses_with(total)


def _made_by(value: ir.Value | None, op_type: str) -> ir.Node | None:
    node = None if value is None else value.producer()
    return node if node is not None and (node.domain, node.op_type) == ("", op_type) else None


def _constant(value: ir.Value | None) -> Array | None:
    return None if value is None or value.const_value is None else value.const_value.numpy()


def _axis(node: ir.Node) -> int:
    return node.attributes["axis"].as_int() if "axis" in node.attributes else 0
