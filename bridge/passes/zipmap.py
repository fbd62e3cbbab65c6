"""A classifier's probabilities as one tensor, in place of one map for each row."""

import json

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.passes.scopes import (
    domain_of,
    graphs_in,
    is_needed,
    is_standard,
    model_pass,
    pinned_values,
    roots,
)

_FLOAT = ir.DataType.FLOAT


@model_pass
def remove_zipmap(model: ir.Model) -> bool:
    """Turn each model output that a ZipMap makes into a float32 tensor [rows, classes] of the same name.

    The class labels, in column order, go into the model's `metadata_props` as a JSON list under
    "<output name>.classlabels". The ZipMap stays only if something else still reads its maps.
    """
    graph = model.graph
    pinned = pinned_values(model, graphs_in(roots(model)))
    chains = {output: _chain(model, output) for output in graph.outputs if output not in pinned}
    # Every ZipMap is read before the first edit, so that a faulty one leaves the model as it was.
    found = {output: _scores_and_labels(chain[-1]) for output, chain in chains.items() if chain}
    for maps, (scores, labels) in found.items():
        node = _as_rows(model, scores, len(labels))
        graph.insert_after(chains[maps][0], node)
        _take_place(graph, maps, node.outputs[0])
        model.metadata_props[f"{node.outputs[0].name}.classlabels"] = json.dumps(labels, ensure_ascii=False)
    for maps in found:
        for node in chains[maps]:
            if node in graph and not any(is_needed(value) or value in pinned for value in node.outputs):
                graph.remove(node)
    return bool(found)


def zipmap_labels(model: ir.Model) -> dict[str, tuple[str, ...] | tuple[int, ...]]:
    """The class labels of each model output that a ZipMap makes."""
    chains = {output.name or "": _chain(model, output) for output in model.graph.outputs}
    return {name: _scores_and_labels(chain[-1])[1] for name, chain in chains.items() if chain}


def _chain(model: ir.Model, output: ir.Value) -> list[ir.Node]:
    """The nodes from `output` back through any Identity to a ZipMap. Empty if no ZipMap makes it."""
    chain: dict[ir.Node, None] = {}
    value: ir.Value | None = output
    while value is not None and (node := value.producer()) is not None and node not in chain:
        chain[node] = None
        if (node.domain, node.op_type) == ("ai.onnx.ml", "ZipMap"):
            return [] if node.op_identifier() in model.functions else list(chain)
        value = next(iter(node.inputs), None) if is_standard(model, node, "Identity") else None
    return []


def _scores_and_labels(zipmap: ir.Node) -> tuple[ir.Value, tuple[str, ...] | tuple[int, ...]]:
    texts, numbers = (zipmap.attributes.get(f"classlabels_{kind}") for kind in ("strings", "int64s"))
    lists = (texts.as_strings() if texts else (), numbers.as_ints() if numbers else ())
    scores = next(iter(zipmap.inputs), None)
    if scores is None or bool(lists[0]) == bool(lists[1]):
        raise InvalidValueError(
            f"the ZipMap that makes {zipmap.outputs[0].name!r} must have an input, "
            "and either classlabels_strings or classlabels_int64s"
        )
    return scores, lists[0] or lists[1]


def _as_rows(model: ir.Model, scores: ir.Value, classes: int) -> ir.Node:
    """A new node that gives one row of scores for each map. ZipMap also takes a single row, of rank 1."""
    graph, opsets = model.graph, model.opset_imports
    opset = next((version for domain, version in opsets.items() if not domain_of(domain)), None)
    opset = opset or opsets.setdefault("", 13)
    if scores.shape is not None and len(scores.shape) == 2:
        return ir.node("Identity", [scores], outputs=[ir.val(None, _FLOAT, [scores.shape[0], classes])])
    outputs = [ir.val(None, _FLOAT, [None, classes])]
    if opset < 5:
        return ir.node("Reshape", [scores], {"shape": [-1, classes]}, outputs=outputs)
    shape = graph.add_initializer([-1, classes], ir.DataType.INT64, graph.unique_name("rows_by_classes"))
    if model.ir_version < 4:  # those versions list every initializer as an input
        graph.inputs.append(shape)
    return ir.node("Reshape", [scores, shape], outputs=outputs)


def _take_place(graph: ir.Graph, maps: ir.Value, tensor: ir.Value) -> None:
    """Give `tensor` the name, the description and the positions of the output `maps`."""
    name = maps.name
    maps.name = graph.unique_name(f"{name}_maps")
    tensor.name, tensor.doc_string = name, maps.doc_string
    tensor.metadata_props.update(maps.metadata_props)
    graph.outputs[:] = [tensor if output is maps else output for output in graph.outputs]
