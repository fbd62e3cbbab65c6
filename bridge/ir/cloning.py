"""Copies of nodes and graphs that share their tensors, types and plain attributes."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Mapping

from bridge.ir import scopes
from bridge.ir.annotated import Annotated
from bridge.ir.attributes import Attr, AttributeType
from bridge.ir.graphs import Graph, Restatement
from bridge.ir.nodes import Node
from bridge.ir.values import Value


def copy_annotations(source: Annotated, target: Annotated) -> None:
    target.doc_string = source.doc_string
    target._metadata = copy.copy(source._metadata) if source._metadata else None
    target.extra = source.extra


class Cloner:
    """`values` leads from each original to what stands for it. A value that it lacks is used as it is."""

    def __init__(self, values: dict[Value, Value | None], attributes: Mapping[str, Attr] | None) -> None:
        self.values = values
        self._attributes = attributes
        self._given = set(values)
        self._pending: list[tuple[Graph, Graph]] = []

    def define(self, value: Value) -> Value:
        """A copy of the value's name, type and constant, which stands for it unless another was given."""
        made = Value(value._name, value.type, value._const_value)
        copy_annotations(value, made)
        made._stated = value._stated
        if value not in self._given:
            self.values[value] = made
        return made

    def graph(self, source: Graph) -> Graph:
        """An empty graph, which `finish` fills."""
        made = Graph(name=source.name)
        # A dict that was read from a file knows how its entries were written, and dict() would lose that.
        made.opset_imports = copy.copy(source.opset_imports)
        copy_annotations(source, made)
        made.quantization_annotations = [
            note._replace(parameters=dict(note.parameters)) for note in source.quantization_annotations
        ]
        self._pending.append((source, made))
        return made

    def nodes(self, sources: Iterable[Node]) -> list[Node]:
        sources = list(sources)
        outputs = [[self.define(value) for value in node._outputs] for node in sources]
        return [self._node(node, made) for node, made in zip(sources, outputs, strict=True)]

    def _node(self, source: Node, outputs: list[Value]) -> Node:
        made = Node(
            source.domain,
            source.op_type,
            [value and self.values.get(value, value) for value in source._inputs],
            filter(None, map(self.attribute, source.attributes.values())),
            overload=source.overload,
            outputs=outputs,
            name=source.name,
        )
        copy_annotations(source, made)
        return made

    def attribute(self, source: Attr) -> Attr | None:
        if source.ref_attr_name and self._attributes is not None:
            given = self._attributes.get(source.ref_attr_name)
            if given is None or (given.value is None and not given.is_ref()):
                return None
            if given.graphs():
                # The caller's graph: its references are the caller's, and each use needs values of its own.
                cloner = Cloner({}, None)
                given = cloner.attribute(given) or given
                cloner.finish()
            return dataclasses.replace(given, name=source.name)
        if not (graphs := [self.graph(graph) for graph in source.graphs()]):
            return source
        return dataclasses.replace(source, value=graphs[0] if source.type is AttributeType.GRAPH else graphs)

    def finish(self) -> None:
        """Fill the graphs, outer ones first. Edits are not checked: a copy is as sound as its source."""
        for source, made in self._pending:
            own = dict.fromkeys((*source.inputs, *source.initializers.values()))
            copies = {value: self.define(value) for value in own if value not in self._given}
            made._inputs._store(slice(None), [copies[value] for value in source.inputs if value in copies])
            for value in source.initializers.values():
                if value in copies:
                    made._initializers._store(copies[value])
            made._link(self.nodes(source))
            made._outputs._store(slice(None), [self.values.get(value) or value for value in source.outputs])
            made._declared = [self._declaration(entry) for entry in source._declared]
            made._restated_outputs = {i: self._restated(e) for i, e in source._restated_outputs.items()}
        self._pending.clear()

    def _declaration(self, entry: Value | Restatement) -> Value | Restatement:
        return (self.values.get(entry) or entry) if isinstance(entry, Value) else self._restated(entry)

    def _restated(self, entry: Restatement) -> Restatement:
        return entry._replace(value=self.values.get(entry.value) or entry.value)


def clone_nodes(
    nodes: Iterable[Node],
    values: dict[Value, Value | None] | None = None,
    attributes: Mapping[str, Attr] | None = None,
) -> list[Node]:
    """Copies of `nodes` that are in no graph yet, with the same value names.

    `values` substitutes inputs and captures (None omits an input), and gains the copy of each value that
    the nodes define. `attributes` resolves references; one that it lacks is left out.
    """
    cloner = Cloner({} if values is None else values, attributes)
    made = cloner.nodes(nodes)
    cloner.finish()
    scopes.adopt(made)
    return made
