"""Cutting the part between given values out of a graph or model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import overload

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir import scopes
from bridge.ir.cloning import Cloner
from bridge.ir.graphs import Graph
from bridge.ir.models import Function, Model
from bridge.ir.nodes import Node
from bridge.ir.values import Value

Values = Iterable[Value | str]


@overload
def extract(source: Model, /, inputs: Values, outputs: Values) -> Model: ...
@overload
def extract(source: Graph | Function, /, inputs: Values, outputs: Values) -> Graph: ...
def extract(source: Model | Graph | Function, /, inputs: Values, outputs: Values) -> Model | Graph:
    """A copy of what computes `outputs` from `inputs`, with the initializers and functions that it needs.

    Tensors are shared. What a subgraph captures is computed too, unless it is among `inputs`.
    """
    graph = source.graph if isinstance(source, Model | Function) else source
    if not isinstance(graph, Graph) or isinstance(inputs, str | Value) or isinstance(outputs, str | Value):
        raise InvalidTypeError("extract takes a model, graph or function, and two lists of values or names")
    starts, ends = list(dict.fromkeys(map(graph._resolve, inputs))), list(map(graph._resolve, outputs))
    around = scopes.lineage(graph)[::-1]
    for value in (*starts, *ends):
        if value.graph not in around:
            raise InvalidValueError(f"{value!r} is not a value of graph {graph.name!r}")
    nodes, reached = _reach(starts, ends)
    cloner = Cloner({}, None)
    made = Graph(map(cloner.define, starts), name=graph.name, opset_imports=around[0].opset_imports)
    for scope in around:
        for value in scope.initializers.values():
            if value in reached and value not in cloner.values:
                made.register_initializer(cloner.define(value))
                if value._as_input and isinstance(source, Model) and source.ir_version < 4:
                    made.inputs.append(made.initializers[value.name or ""])
    for value in made.inputs:
        if not value.is_initializer():
            value._const_value = None
    given = dict(cloner.values)
    cloner._given.update(given)
    made._link(cloner.nodes(node for scope in around for node in scope if node in nodes))
    cloner.finish()
    made.outputs.extend(cloner.values[value] or value for value in ends)
    made._names = None
    for node in made:
        # A node may be needed for one output while another has become an input.
        for value in node.outputs:
            if value.name and any(value.name == start.name for start in starts):
                value._name = made.unique_name(value.name)
    made._names = None
    made.sort()
    kept = {value.name for value in scopes.defined(made)}
    made.quantization_annotations = [
        note._replace(parameters=dict(note.parameters))
        for note in graph.quantization_annotations
        if kept.issuperset((note.tensor_name, *note.parameters.values()))
    ]
    return _as_model(source, made) if isinstance(source, Model) else made


def _reach(starts: list[Value], ends: list[Value]) -> tuple[set[Node], set[Value]]:
    nodes: set[Node] = set()
    reached, pending = set(starts), list(ends)
    while pending:
        value = pending.pop()
        if value in reached:
            continue
        reached.add(value)
        if (node := value._producer) is None:
            if not value.is_initializer():
                raise InvalidValueError(f"the outputs need {value.name!r}, which is not among the inputs")
        elif node not in nodes:
            nodes.add(node)
            pending += scopes.needs(node)
    return nodes, reached


def _as_model(source: Model, graph: Graph) -> Model:
    for value in graph.inputs:
        if value.type is None:
            raise InvalidValueError(
                f"the input {value.name!r} has no type: set it, or run passes.infer_shapes first"
            )
    model, called, bodies = source._around(graph), set(), [graph]
    for body in bodies:
        for node in body.all_nodes():
            if (key := node.op_identifier()) in source.functions and key not in called:
                called.add(key)
                bodies.append(source.functions[key].graph)
                bodies += [g for a in source.functions[key].attributes.values() for g in a.graphs()]
    model.functions = {key: f.clone() for key, f in source.functions.items() if key in called}
    graph.name_values()
    return model
