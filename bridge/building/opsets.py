"""Moves a graph from the forms of opset 12, in which converters write, to the opset that is wanted."""

import onnx

from bridge import ir
from bridge.building.builder import Builder
from bridge.errors import InvalidValueError

LOWEST, USUAL = 9, 12
_ML, _LOWEST_ML = "ai.onnx.ml", 2
# Attributes that later opsets take as the second input.
_MOVED = ("axes", "split")


def lowest_opset(node: ir.Node) -> int:
    """The first opset of the node's domain that has its operator, attributes, inputs and known types.

    A node that fits none is left for validation to refuse.
    """
    first, last = (_LOWEST_ML, onnx.defs.onnx_ml_opset_version()) if node.domain else (LOWEST, highest())
    return next((version for version in range(first, last + 1) if _fits(node, version)), first)


def checked(opset: int | None) -> int | None:
    if opset is not None and not LOWEST <= opset <= highest():
        raise InvalidValueError(f"the opset must be {LOWEST} to {highest()}, got {opset}")
    return opset


def highest() -> int:
    return int(onnx.helper.VERSION_TABLE[-1][2])


def set_opset(model: ir.Model, b: Builder, version: int) -> None:
    """No node may need more than `version`."""
    nodes = list(model.graph.all_nodes())
    ml = max((lowest_opset(node) for node in nodes if node.domain == _ML), default=_LOWEST_ML)
    model.opset_imports.update({"": version, _ML: ml})
    used = [onnx.helper.make_opsetid(domain, model.opset_imports[domain]) for domain in ("", _ML)]
    model.ir_version = onnx.helper.find_min_ir_version_for(used)
    for node in (node for node in nodes if not node.domain and onnx.defs.has(node.op_type, version)):
        known = onnx.defs.get_schema(node.op_type, version).attributes
        for name in _MOVED:
            if name in node.attributes and name not in known:
                node.resize_inputs(2)
                node.replace_input_with(1, b.constant(node.attributes.pop(name).value, ir.DataType.INT64))
        if "num_outputs" in known and len(node.inputs) == 1:
            node.attributes["num_outputs"] = ir.Attr("num_outputs", ir.AttributeType.INT, len(node.outputs))


def _fits(node: ir.Node, version: int) -> bool:
    if not onnx.defs.has(node.op_type, version, node.domain):
        return False
    schema = onnx.defs.get_schema(node.op_type, version, node.domain)
    if node.attributes.keys() - schema.attributes.keys() - {*_MOVED} or len(node.inputs) > schema.max_input:
        return False
    if version < 18 and "reduction" in node.attributes and node.attributes["reduction"].value != "add":
        return False
    if version < 11 and "axis" in node.attributes and node.attributes["axis"].as_int() < 0:
        return False
    return all(
        value is None or value.dtype is None or f"tensor({value.dtype.name.lower()})" in formal.types
        for value, formal in zip(node.inputs, schema.inputs, strict=False)
    )
