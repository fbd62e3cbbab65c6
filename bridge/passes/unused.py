"""Removing what no output depends on."""

from bridge import ir
from bridge.passes.scopes import (
    called_functions,
    domain_of,
    entry_graphs,
    function_graphs,
    graphs_in,
    is_needed,
    model_pass,
    nodes_in,
    nodes_of,
    pinned_values,
    roots,
)


@model_pass
def remove_unused_nodes(model: ir.Model) -> bool:
    """Remove the nodes whose outputs nothing needs. One that has no outputs is there for its effect."""
    graphs = graphs_in(roots(model))
    pinned = pinned_values(model, graphs)
    waiting = [node for graph in graphs for node in nodes_of(graph)]
    changed = False
    while waiting:
        # In rounds, so that a node with many outputs is not looked at again for each user that goes.
        sources: dict[ir.Node, None] = {}
        for node in reversed(waiting):
            graph, outputs = node._graph, node._outputs
            if graph is None or not outputs or any(map(is_needed, outputs)) or not pinned.isdisjoint(outputs):
                continue
            released = list(node.inputs)
            if node.attributes:
                released += (value for inner in nodes_in(node.subgraphs()) for value in inner.inputs)
            graph.remove(node)
            sources.update((source, None) for value in released if value and (source := value.producer()))
            changed = True
        waiting = list(sources)
    return changed


@model_pass
def remove_unused_initializers(model: ir.Model) -> bool:
    """Remove the initializers that nothing needs, except for the default of an input.

    Before IR version 4 every initializer is listed as an input, and the main graph loses that entry too.
    """
    graphs = graphs_in(roots(model))
    pinned = pinned_values(model, graphs)
    changed = False
    for graph in graphs:
        only_listed = model.ir_version < 4 and graph is model.graph
        unused = {
            value
            for value in graph.initializers.values()
            if not is_needed(value) and value not in pinned and (only_listed or not value.is_graph_input())
        }
        changed |= _drop(graph, unused)
    return changed


@model_pass
def remove_unused_inputs(model: ir.Model) -> bool:
    """Remove the model's unused inputs, with their defaults. Subgraphs and functions take theirs by place."""
    pinned = pinned_values(model, graphs_in(roots(model)))
    return _drop(model.graph, {v for v in model.graph.inputs if not is_needed(v) and v not in pinned})


def _drop(graph: ir.Graph, values: set[ir.Value]) -> bool:
    if not values:
        return False
    if not values.isdisjoint(graph.inputs):
        # Unchecked: the values are unused, and the others stay as they are.
        graph.inputs._store(slice(None), [value for value in graph.inputs if value not in values])
    for name in [name for name, value in graph.initializers.items() if value in values]:
        del graph.initializers[name]
    return True


@model_pass
def remove_unused_functions(model: ir.Model) -> bool:
    """Remove the functions that no chain of calls reaches from the model's graphs."""
    unused = model.functions.keys() - called_functions(model).keys()
    for key in unused:
        del model.functions[key]
    return bool(unused)


@model_pass
def remove_unused_opsets(model: ir.Model) -> bool:
    """Remove the imports, of the model and of each function, that no node needs. ONNX's own domain stays."""
    changed = False
    in_model = {node.domain for node in nodes_in(entry_graphs(model))}
    for function in model.functions.values():
        in_function = {node.domain for node in nodes_in(function_graphs(function))}
        changed |= _keep_opsets(function.opset_imports, in_function)
        # A runtime inlines the body, and then looks its operators up in the model's imports.
        in_model |= {function.domain, *in_function}
    return _keep_opsets(model.opset_imports, in_model) or changed


def _keep_opsets(imports: dict[str, int], used: set[str]) -> bool:
    unused = [domain for domain in imports if domain_of(domain) and domain not in used]
    if len(unused) == len(imports):
        # ONNX demands at least one import.
        unused = unused[1:]
    for domain in unused:
        del imports[domain]
    return bool(unused)
