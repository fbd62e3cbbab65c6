"""The tensors that stay in the model file, because ONNX Runtime reads them there while it loads the model."""

from collections.abc import Iterator

from bridge import ir

_MAX_VECTOR_BYTES = 2**20
"""Axes, pads and the sizes of a Split are bounded by a rank or a number of outputs, so are far shorter."""
_MAX_KEPT_BYTES = 2**30


def kept_in_model(model: ir.Model) -> set[int]:
    """The ids of the model's tensors that must not become external data. Reads no weights.

    Shape inference runs again after each optimization, so a constant behind an Identity, a Cast, a branch or
    a function call can come to be a shape. Shapes are therefore recognized by their type, not by their use.
    """
    graphs = [model.graph, *(function.graph for function in model.functions.values())]
    nodes = [node for graph in graphs for node in graph.all_nodes()]
    operators = {(node.domain, node.op_type, node.overload) for node in nodes}
    called = [function for function in model.functions.values() if function.identifier() in operators]

    # ONNX's default domain has no tensor attribute of more than one element, apart from Constant's.
    owners = [
        node for node in nodes if node.domain or (node.domain, node.op_type, node.overload) in model.functions
    ]
    attributes = [attribute for node in owners for attribute in node.attributes.values()]
    attributes += [attribute for function in called for attribute in function.attributes.values()]
    kept = [tensor for attribute in attributes for tensor in _tensors_of(attribute)]

    any_length = any(node.op_type == "SplitToSequence" for node in nodes)
    for constant in _constants(graphs, nodes):
        if isinstance(constant, ir.SparseTensor):
            kept.append(constant.indices)
            constant = constant.values
        if isinstance(constant, ir.Tensor) and _could_be_a_shape(constant, any_length):
            kept.append(constant)
    return _smallest(kept)


def _constants(graphs: list[ir.Graph], nodes: list[ir.Node]) -> Iterator[object]:
    """The values of Constant nodes, and of the initializers that are in use."""
    for node in nodes:
        if node.op_type == "Constant":
            yield from (attribute.value for attribute in node.attributes.values())
    for root in graphs:
        for graph in (root, *root.subgraphs()):
            yield from (v.const_value for v in graph.initializers.values() if v.uses() or v.is_graph_output())


def _could_be_a_shape(tensor: ir.Tensor, any_length: bool) -> bool:
    """Of any rank, since a Squeeze, a Reshape or a Gather makes a vector of it."""
    is_integers = tensor.dtype in (ir.DataType.INT32, ir.DataType.INT64)
    return is_integers and (any_length or tensor.nbytes < _MAX_VECTOR_BYTES)


def _tensors_of(attribute: ir.Attr) -> tuple[ir.Tensor, ...]:
    if attribute.value is None:
        return ()
    if attribute.type is ir.AttributeType.TENSOR:
        return (attribute.as_tensor(),)
    return attribute.as_tensors() if attribute.type is ir.AttributeType.TENSORS else ()


def _smallest(tensors: list[ir.Tensor]) -> set[int]:
    """As many as leave the model file well under protobuf's limit."""
    ids: set[int] = set()
    room = _MAX_KEPT_BYTES
    for tensor in sorted(tensors, key=lambda tensor: tensor.nbytes):
        room -= tensor.nbytes
        if room < 0:
            break
        ids.add(id(tensor))
    return ids
