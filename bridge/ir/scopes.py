"""How graphs nest, and what a nested graph takes from those around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.ir.graphs import Graph
    from bridge.ir.nodes import Node
    from bridge.ir.values import Value


def holder(graph: Graph) -> Node | None:
    """The node that has `graph` as an attribute. Attributes are a plain dict, so the record is verified."""
    node = graph._holder
    return node if node is not None and graph in node.subgraphs() else None


def held(node: Node) -> list[Graph]:
    """The graphs in the node's own attributes."""
    graphs: list[Graph] = []
    for attribute in node.attributes.values():
        if not attribute._encoded:
            graphs += attribute.graphs()
    return graphs


def adopt(nodes: Iterable[Node]) -> bool:
    """Record the holder of every graph below `nodes`, and tell whether any was not known."""
    found, pending = False, [nodes]
    while pending:
        for node in pending.pop():
            if node.attributes:
                for attribute in node.attributes.values():
                    if not attribute._encoded:
                        for graph in attribute.graphs():
                            found |= graph._holder is not node
                            graph._holder = node
                            pending.append(graph)
    return found


def lineage(graph: Graph) -> list[Graph]:
    """`graph` and the graphs around it, innermost first."""
    graphs = [graph]
    while (node := holder(graphs[-1])) is not None and node._graph is not None:
        graphs.append(node._graph)
    return graphs


def lift(node: Node, graph: Graph) -> Node | None:
    """The node of `graph` that is `node`, or holds it at any depth."""
    at: Node | None = node
    while at is not None and at._graph is not graph:
        at = None if at._graph is None else holder(at._graph)
    return at


def below(node: Node) -> list[Graph]:
    """The graphs inside `node`, at any depth."""
    graphs = list(node.subgraphs()) if node.attributes else []
    for graph in graphs:
        graphs += [inner for child in graph if child.attributes for inner in child.subgraphs()]
    return graphs


def defined(graph: Graph) -> Iterator[Value]:
    """The graph's inputs, initializers and node outputs, each once."""
    yield from graph._inputs
    yield from (value for value in graph._initializers._order if not value._as_input)
    for node in graph:
        yield from node._outputs


def needs(node: Node) -> list[Value]:
    """The node's inputs, and the values that its subgraphs capture."""
    values = [value for value in node._inputs if value is not None]
    if node.attributes and (graphs := below(node)):
        inside = set(graphs)
        for graph in graphs:
            used = [value for child in graph for value in child._inputs if value is not None]
            values += [value for value in (*used, *graph._outputs) if value.graph not in inside]
    return values


def is_used(value: Value, graph: Graph) -> bool:
    """Whether a node in or below `graph` takes `value`. Nodes that were never inserted do not count."""
    users = [user for user in value.consumers() if user._graph is not None]
    if any(lift(user, graph) for user in users):
        return True
    return bool(users) and adopt(graph) and any(lift(user, graph) for user in users)
