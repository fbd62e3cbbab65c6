"""Initializers: making them of Constant nodes, and keeping each once."""

from collections import ChainMap, Counter
from collections.abc import Hashable
from numbers import Integral

import numpy as np

from bridge import ir
from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.passes.content import tensor_key
from bridge.passes.names import unshadow
from bridge.passes.rewiring import Rewiring
from bridge.passes.scopes import (
    entry_graphs,
    graphs_below,
    graphs_in,
    is_standard,
    model_pass,
    nodes_of,
    pinned_values,
    roots,
)

_PLAIN_CONSTANTS: dict[str, type] = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_string": object,
    "value_strings": object,
}


@model_pass
def deduplicate_initializers(model: ir.Model, size_limit: int | None = None) -> bool:
    """Replace each initializer by an earlier one, in its graph or one around it, with the same bytes.

    Those with more than `size_limit` elements are not read. One that is a graph input or output stays,
    as does one whose dtype is UNDEFINED.
    """
    if not isinstance(size_limit, Integral | None):
        raise InvalidTypeError(f"size_limit is a number of elements or None, got {size_limit!r}")
    if size_limit is not None and size_limit < 0:
        raise InvalidValueError(f"size_limit cannot be negative, got {size_limit}")
    graphs = graphs_in(roots(model))
    pinned = pinned_values(model, graphs)
    candidates = {
        value: constant
        for graph in graphs
        for value in graph.initializers.values()
        # The caller may feed an input and training may update a weight, so neither stands for another.
        if (constant := value.const_value) is not None and not value.is_graph_input() and value not in pinned
        if size_limit is None
        or (constant if isinstance(constant, ir.Tensor) else constant.values).size <= size_limit
    }
    # A weight that is alone in its type and shape is never read.
    types = Counter(constant.type for constant in candidates.values())
    copies: list[tuple[ir.Graph, ir.Value, ir.Value]] = []

    def find(graph: ir.Graph, outer: ChainMap[Hashable, ir.Value]) -> None:
        seen = outer.new_child()
        for value in graph.initializers.values():
            if value in candidates and types[candidates[value].type] > 1:
                first = seen.setdefault(tensor_key(candidates[value]), value)
                if first is not value and not value.is_graph_output():
                    copies.append((graph, value, first))
        for inner in graphs_below(graph):
            find(inner, seen)

    # All reading comes before any edit, since external data may turn out unreadable.
    for top in roots(model):
        find(top, ChainMap())
    if copies:
        unshadow(model)
    with Rewiring() as rewiring:
        for graph, value, first in copies:
            rewiring.move(value, first)
            del graph.initializers[value.name or ""]
    return bool(copies)


@model_pass
def lift_constants_to_initializers(model: ir.Model) -> bool:
    """Turn Constant nodes into initializers, except in functions, sparse ones, and graph outputs.

    One whose dtype is UNDEFINED stays too, since the initializer's type could not be stated.
    Before IR version 4 an initializer must be listed as an input, which only the main graph has room for.
    """
    must_be_inputs = model.ir_version < 4
    constants = [
        (graph, node, tensor)
        for graph in ([model.graph] if must_be_inputs else graphs_in(entry_graphs(model)))
        for node in nodes_of(graph)
        if is_standard(model, node, "Constant") and len(node.outputs) == 1
        if node.outputs[0].name != "" and not node.outputs[0].is_graph_output()
        if (tensor := _constant(node)) is not None and tensor.dtype is not ir.DataType.UNDEFINED
    ]
    if constants:
        unshadow(model)
    with Rewiring() as rewiring:
        for graph, node, tensor in constants:
            old = node.outputs[0]
            name, old.name = old.name or graph.unique_name("const"), None
            new = ir.Value(name, tensor.type, tensor, old.doc_string, old._metadata)
            graph.register_initializer(new)
            rewiring.move(old, new)
            rewiring.settle(node)
            graph.remove(node)
            if must_be_inputs:
                graph.inputs.append(new)
    return bool(constants)


def _constant(node: ir.Node) -> ir.Tensor | None:
    match list(node.attributes.values()):
        case [ir.Attr(name="value", value=ir.Tensor() as tensor)]:
            return tensor
        case [ir.Attr(name=name, value=value)] if name in _PLAIN_CONSTANTS and value is not None:
            return ir.Tensor(np.array(value, _PLAIN_CONSTANTS[name]))
    return None
