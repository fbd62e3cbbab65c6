"""Removing nodes that compute what another value holds already."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache

import onnx.defs

from bridge import ir
from bridge.ir import AttributeType
from bridge.passes.content import attribute_key
from bridge.passes.names import unshadow
from bridge.passes.rewiring import Rewiring
from bridge.passes.scopes import (
    FunctionId,
    callees_first,
    domain_of,
    function_graphs,
    graphs_in,
    is_standard,
    model_pass,
    nodes_in,
    nodes_of,
    pinned_values,
    roots,
)

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_GRAPH_TYPES = (AttributeType.GRAPH, AttributeType.GRAPHS)


class _Bypass:
    """Takes nodes out of one graph, whose outputs keep their names and stay distinct values made in it."""

    def __init__(
        self, graph: ir.Graph, pinned: set[ir.Value], prepare: Callable[[], None], rewiring: Rewiring
    ) -> None:
        self._rewiring = rewiring
        self._prepare = prepare
        self._graph = graph
        self._pinned = pinned
        self._places: dict[ir.Value, list[int]] = {}
        for index, value in enumerate(graph.outputs):
            self._places.setdefault(value, []).append(index)

    def __call__(self, node: ir.Node, instead: Sequence[ir.Value]) -> bool:
        """Put `instead` in the place of the node's outputs, if that can be done for all of them."""
        pairs = [(old, new) for old, new in zip(node.outputs, instead, strict=True) if old.name != ""]
        for old, new in pairs:
            if old in self._pinned or old is new or (old in self._places and not self._can_be_output(new)):
                return False
        self._prepare()
        for old, new in pairs:
            for index in self._places.get(old, ()):
                self._graph.outputs[index] = new
            self._rewiring.move(old, new)
        self._rewiring.settle(node)
        self._graph.remove(node)
        for old, new in pairs:
            if old in self._places:
                self._places[new] = self._places.pop(old)
                new.name, new.doc_string, new._metadata = old.name, old.doc_string, old._metadata
                new.type, new._stated, new.extra = old.type or new.type, old._stated, old.extra
            elif new.type is None and new.graph is self._graph and new.producer() is not None:
                new.type = old.type
        return True

    def _can_be_output(self, value: ir.Value) -> bool:
        made_here = value.producer() is not None and value.graph is self._graph
        return made_here and not value.is_graph_output() and value not in self._pinned


@model_pass
def eliminate_identities(model: ir.Model) -> bool:
    """Remove Identity nodes, but for those that make an output of an input, weight, outer value or output."""
    graphs = graphs_in(roots(model))
    pinned, unshadow_once = pinned_values(model, graphs), cache(lambda: unshadow(model))
    changed = False
    with Rewiring() as rewiring:
        for graph in graphs:
            bypass = _Bypass(graph, pinned, unshadow_once, rewiring)
            for node in nodes_of(graph):
                if is_standard(model, node, "Identity") and len(node.inputs) == len(node.outputs) == 1:
                    rewiring.settle(node)
                    source = node.inputs[0]
                    changed |= source is not None and bypass(node, [source])
    return changed


@cache
def _is_pure_operator(domain: str, op_type: str) -> bool:
    known = domain in ("", "ai.onnx.ml") and onnx.defs.has(op_type, domain)
    return known and not op_type.startswith(_RANDOM)


@model_pass
def eliminate_common_subexpressions(model: ir.Model) -> bool:
    """Replace each node by an earlier one, in its graph or one around it, with equal inputs and attributes.

    Random operators, operators that ONNX does not define, and nodes that hold subgraphs are never merged.
    """
    pure_functions: set[FunctionId] = set()

    def is_pure(node: ir.Node) -> bool:
        if model.functions and (key := node.op_identifier()) in model.functions:
            return key in pure_functions
        return _is_pure_operator(domain_of(node.domain), node.op_type)

    for function in callees_first(model):
        if all(map(is_pure, nodes_in(function_graphs(function)))):
            pure_functions.add(function.identifier())
    pinned, unshadow_once = pinned_values(model, graphs_in(roots(model))), cache(lambda: unshadow(model))
    seen: dict[Hashable, ir.Node] = {}
    rewiring = Rewiring()

    def merge(graph: ir.Graph) -> bool:
        bypass, outer_count, changed = _Bypass(graph, pinned, unshadow_once, rewiring), len(seen), False
        for node in nodes_of(graph):
            if node.attributes and any(a.type in _GRAPH_TYPES for a in node.attributes.values()):
                for inner in node.subgraphs():
                    changed |= merge(inner)
            elif is_pure(node):
                rewiring.settle(node)
                first = seen.setdefault(_computation(node), node)
                changed |= first is not node and bypass(node, first.outputs)
        while len(seen) > outer_count:
            seen.popitem()
        return changed

    changed = False
    with rewiring:
        for top in roots(model):
            changed |= merge(top)
    return changed


def _computation(node: ir.Node) -> Hashable:
    # The number of outputs can change their values, as in Split.
    wanted = tuple(value.name != "" for value in node.outputs)
    attributes = frozenset(map(attribute_key, node.attributes.values())) if node.attributes else None
    return node.domain, node.op_type, node.overload, node.inputs, wanted, attributes
