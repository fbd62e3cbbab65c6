"""Topological order: sorting, and telling cheaply whether a new use would close a cycle.

A graph that is edited keeps ranks that never fall along an edge. A use that goes up in rank is safe at once;
any other is searched only among the ranks between its two ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bridge.errors import InvalidValueError
from bridge.ir.scopes import held, lift, needs

if TYPE_CHECKING:
    from bridge.ir.graphs import Graph
    from bridge.ir.nodes import Node
    from bridge.ir.values import Value

_GAP = 2**20
"""Room between two ranks for the nodes that are inserted later."""
_WAITING = -1
"""In place of a position: the node's producers are being placed."""


def producers(node: Node) -> list[Node]:
    """The nodes of the same graph that must run before `node`."""
    graph = node._graph
    return [p for value in needs(node) if (p := value._producer) is not None and p._graph is graph]


def sorted_nodes(graph: Graph, *, strict: bool = True, holders: list[Node] | None = None) -> tuple[Node, ...]:
    """The nodes in their order, but with each one's producers pulled before it. `strict` refuses a cycle.

    The nodes that have subgraphs are added to `holders`, which spares the caller a walk of its own.
    """
    nodes = graph._nodes.listed()
    # The position of each node that is not placed yet.
    left: dict[Node | None, int] = dict(zip(nodes, range(len(nodes)), strict=True))
    done: list[Node] = []
    for first in nodes:
        stack = [first] if first in left else None
        while stack:
            node = stack.pop()
            if (position := left.get(node)) is None:
                continue
            if position != _WAITING:
                used: Sequence[Value | None] = node._inputs
                if node.attributes and held(node):
                    used = needs(node)
                    if holders is not None:
                        holders.append(node)
                if missing := [left[v._producer] for v in used if v is not None and v._producer in left]:
                    left[node] = _WAITING
                    stack.append(node)
                    missing.sort(reverse=True)
                    for index in missing:
                        if index not in (_WAITING, position):
                            stack.append(nodes[index])
                        elif strict:
                            raise InvalidValueError(f"graph {graph.name!r} has a cycle through {node!r}")
                    continue
            del left[node]
            done.append(node)
    return tuple(done)


def sort(top: Graph) -> tuple[bool, bool]:
    """Sort a graph and all below it, or none. Tells whether a node moved, and whether there are subgraphs."""
    graphs, orders = [top], []
    for graph in graphs:
        holders: list[Node] = []
        if (nodes := sorted_nodes(graph, holders=holders)) != graph._nodes.listed():
            orders.append((graph, nodes))
        graphs += [inner for node in holders for inner in held(node)]
    for graph, nodes in orders:
        graph._nodes.reorder(nodes)
    return bool(orders), len(graphs) > 1


def rank_new(node: Node, graph: Graph) -> None:
    """Rank a node that has just been linked."""
    if (ranks := graph._ranks) is not None:
        ranks[node] = 1 + max((ranks.get(p, 0) for p in producers(node)), default=0)


def admit(producer: Node, user: Node, graph: Graph) -> None:
    """Make the ranks allow that `user` depends on `producer`, or refuse it as a cycle."""
    ranks = graph._ranks
    if ranks is None or producer not in ranks or user not in ranks or graph._searched > 4 * len(graph):
        # Ranking anew undoes the ties that searches leave, and costs no more than they have.
        graph._ranks = ranks = {n: i * _GAP for i, n in enumerate(sorted_nodes(graph, strict=False), 1)}
        graph._searched = 0
    limit = ranks[producer]
    if limit < ranks[user]:
        return
    reached, pending = {user}, [user]
    while pending:
        node = pending.pop()
        if node is producer:
            raise InvalidValueError(f"{user!r} cannot depend on {producer!r}: that would make a cycle")
        for after in successors(node, graph):
            if after not in reached and ranks.get(after, 0) <= limit:
                reached.add(after)
                pending.append(after)
    graph._searched += len(reached)
    ranks.update(dict.fromkeys(reached, limit))


def successors(node: Node, graph: Graph) -> list[Node]:
    """The nodes of `graph` that take an output of `node`, themselves or in a subgraph."""
    found = [top for value in node._outputs for user in value.consumers() if (top := lift(user, graph))]
    for value in node._outputs:
        if value._as_output and value._as_output > graph._outputs._values.count(value):
            found += [other for other in graph if other.attributes and value in needs(other)]
    return found
