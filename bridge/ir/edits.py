"""The edits that change a graph's nodes and edges. Each is made whole, or refused with nothing changed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from bridge.errors import BridgeError, InvalidValueError
from bridge.ir import names, order, scopes

if TYPE_CHECKING:
    from bridge.ir.graphs import Graph
    from bridge.ir.node_list import Link
    from bridge.ir.nodes import Node
    from bridge.ir.values import Value


def check_use(value: Value, graph: Graph, user: Node | None) -> None:
    """Refuse that `user`, or with None the outputs of `graph`, take a value out of sight or downstream."""
    home = value.graph
    if value._name == "" and value._producer is not None:
        raise InvalidValueError(f"that output of {value._producer!r} is left out: name it before using it")
    if home is not graph:
        around = scopes.lineage(graph)
        if home is None or home not in around:
            # A graph that is in no model or function yet may still become a subgraph of the value's.
            if around[-1]._closed or (home is not None and around[-1] in scopes.lineage(home)):
                raise InvalidValueError(
                    f"{value!r} is defined nowhere: first insert its node, or make it an input or initializer"
                    if home is None
                    else f"{value!r} of graph {home.name!r} is not visible in graph {graph.name!r}"
                )
            return
        nearer = around[: around.index(home)]
        for other in names.named(around[-1], value._name) if value._name else ():
            if other.graph in nearer:
                raise InvalidValueError(f"{value!r} is hidden in graph {graph.name!r} by another of its name")
        user = nearer[-1]._holder
    if user is not None and value._producer is not None:
        order.admit(value._producer, user, home)


def insert(graph: Graph, nodes: list[Node], before: Link, leaving: Collection[Value] = ()) -> None:
    """`leaving` are values that are about to go, so that their names are free."""
    nested = [inner for node in nodes if node.attributes for inner in scopes.below(node)]
    if nested and not set(nested).isdisjoint(scopes.lineage(graph)):
        raise InvalidValueError(f"graph {graph.name!r} cannot be its own subgraph")
    outputs = [value for node in nodes for value in node._outputs]
    names.check_all_free(graph, outputs, leaving)
    holders = [inner._holder for inner in nested]
    scopes.adopt(nodes)
    linked = 0
    try:
        for node in nodes:
            node._graph = graph
            graph._nodes.insert(node, before)
            linked += 1
            order.rank_new(node, graph)
            for user in order.successors(node, graph) if _is_awaited(node) else ():
                order.admit(node, user, graph)
        for node in nodes:
            for value in scopes.needs(node):
                if value.graph is not graph or value._name == "":
                    check_use(value, graph, node)
    except BridgeError:
        unlink(graph, nodes[:linked])
        for inner, holder in zip(nested, holders, strict=True):
            inner._holder = holder
        raise
    for inner in nested:
        inner._names = None
        outputs += scopes.defined(inner)
    names.record(graph, outputs)


def _is_awaited(node: Node) -> bool:
    return any(user._graph is not None for value in node._outputs for user in value.consumers())


def unlink(graph: Graph, nodes: list[Node]) -> None:
    for node in nodes:
        graph._nodes.remove(graph._link_of(node))
        node._graph = node._link = None
        if graph._ranks is not None:
            graph._ranks.pop(node, None)


def remove(graph: Graph, nodes: list[Node]) -> None:
    # A subgraph that another node has taken over stays whole.
    tops = [top for node in nodes for top in node.subgraphs() if _goes_with(top, node)]
    nested = [inner for top in tops for inner in (top, *top.subgraphs())]
    leaving = {*nodes, *(node for inner in nested for node in inner)}
    nested_outputs = [value for inner in nested for value in inner.outputs]
    for node in nodes:
        for value in node._outputs:
            if value._as_output and value._as_output > nested_outputs.count(value):
                raise InvalidValueError(f"cannot remove {node.op_type}: {value.name!r} is a graph output")
            for user in value.consumers():
                if user not in leaving and user._graph is not None:
                    raise InvalidValueError(
                        f"cannot remove {node.op_type}: {user.op_type} still uses {value.name!r}"
                    )
    for node in leaving:
        for used in node._inputs:
            if used is not None:
                used._drop_user(node)
        node._inputs = (None,) * len(node._inputs)
    for inner in nested:
        del inner.outputs[:]
    unlink(graph, nodes)


def _goes_with(graph: Graph, node: Node) -> bool:
    holder = scopes.holder(graph)
    return holder is None or holder is node or holder._graph is None


def _output_of(value: Value) -> list[Graph]:
    """The graphs that have `value` among their outputs."""
    home = value.graph
    if not value._as_output or home is None:
        return []
    if home._outputs._values.count(value) == value._as_output:
        return [home]
    return [graph for graph in (home, *home.subgraphs()) if value in graph._outputs._values]


class Rewiring:
    """Moves uses from one value to another, and can move them back."""

    def __init__(self) -> None:
        self._inputs: list[tuple[Node, tuple[Value | None, ...]]] = []
        self._outputs: list[tuple[Graph, list[Value]]] = []

    def move(self, old: Value, new: Value, users: Sequence[Node], outputs: bool) -> None:
        for user in users:
            if user._graph is not None:
                check_use(new, user._graph, user)
            self._inputs.append((user, user._inputs))
            user._set_inputs(tuple([new if value is old else value for value in user._inputs]))
        for graph in _output_of(old) if outputs else ():
            before = list(graph._outputs)
            graph._outputs[:] = [new if value is old else value for value in before]
            self._outputs.append((graph, before))

    def undo(self, graph: Graph | None) -> None:
        for node, inputs in reversed(self._inputs):
            node._set_inputs(inputs)
        for changed, outputs in reversed(self._outputs):
            changed._outputs._store(slice(None), outputs)
        if graph is not None and (self._inputs or self._outputs):
            for each in scopes.lineage(graph):
                each._ranks = None


def replace_uses(old: Value, new: Value, outputs: bool) -> None:
    if old is new:
        return
    rewiring = Rewiring()
    try:
        rewiring.move(old, new, [user for user in old.consumers() if user is not new._producer], outputs)
    except BridgeError:
        rewiring.undo(old.graph)
        raise


def replace(graph: Graph, old: list[Node], new: list[Node], pairs: list[tuple[Value, Value]]) -> None:
    going = set(old)
    freed = {value for node in old for value in node._outputs}
    for value, _ in pairs:
        if value not in freed:
            raise InvalidValueError(f"{value!r} is not an output of the nodes that are replaced")
    for node in new:
        for value in freed.intersection(scopes.needs(node)):
            raise InvalidValueError(f"{node!r} uses {value.name!r}, whose node is replaced")
    holders = [(inner, inner._holder) for node in new for inner in node.subgraphs()]
    insert(graph, new, graph._link_of(old[-1]), freed)
    rewiring = Rewiring()
    try:
        for before, after in pairs:
            rewiring.move(before, after, [user for user in before.consumers() if user not in going], True)
        remove(graph, old)
    except BridgeError:
        rewiring.undo(graph)
        unlink(graph, new)
        for inner, holder in holders:
            inner._holder = holder
        raise
    made, root = set(new), scopes.lineage(graph)[-1]
    for before, after in pairs:
        if after._producer in made:
            after.type = after.type or before.type
            name = before._name
            if name and (not after._name or after._as_output) and _is_free(root, graph, name):
                after.name = name


def _is_free(root: Graph, graph: Graph, name: str) -> bool:
    return all(value.graph is not graph for value in names.named(root, name))
