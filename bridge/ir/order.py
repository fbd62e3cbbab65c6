"""Topological order: sorting, and telling cheaply whether a new use would close a cycle.

A graph that is edited keeps ranks that never fall along an edge. A use that goes up in rank is safe at once;
any other is searched only among the ranks between its two ends.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.errors import InvalidValueError
from bridge.ir.scopes import lift, needs

if TYPE_CHECKING:
    from bridge.ir.graphs import Graph
    from bridge.ir.nodes import Node

_GAP = 2**20
"""Room between two ranks for the nodes that are inserted later."""


def producers(node: Node) -> list[Node]:
    """The nodes of the same graph that must run before `node`."""
    graph = node._graph
    return [p for value in needs(node) if (p := value._producer) is not None and p._graph is graph]


def sorted_nodes(graph: Graph, *, strict: bool = True) -> list[Node]:
    """The nodes in their order, but with each one's producers pulled before it. `strict` refuses a cycle."""
    done: dict[Node, None] = {}
    waiting: set[Node] = set()
    position: dict[Node, int] = {}
    for first in graph:
        stack = [first]
        while stack:
            node = stack.pop()
            if node in done:
                continue
            missing = [] if node in waiting else [p for p in producers(node) if p not in done]
            if not missing:
                waiting.discard(node)
                done[node] = None
                continue
            waiting.add(node)
            if strict and not waiting.isdisjoint(missing):
                raise InvalidValueError(f"graph {graph.name!r} has a cycle through {node!r}")
            position = position or {each: i for i, each in enumerate(graph)}
            stack.append(node)
            stack += sorted((p for p in missing if p not in waiting), key=position.__getitem__, reverse=True)
    return list(done)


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
