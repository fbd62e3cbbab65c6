"""Names. The IR links values by identity but a file by name, so an edit can make two names collide."""

from collections import ChainMap
from collections.abc import Iterable

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.ir.scopes import held
from bridge.passes.scopes import (
    defined_in,
    entry_graphs,
    function_graphs,
    given_to,
    graphs_below,
    graphs_in,
    model_pass,
    nodes_of,
    roots,
)


class FreshNames:
    """Hands out names that are not among `taken`, which it takes over, and none twice."""

    def __init__(self, taken: set[str | None]) -> None:
        self._taken = taken
        # Every number up to a stem's last is in use, so numbered names need not be stored.
        self._last: dict[str, int] = {}

    def like(self, stem: str) -> str:
        number = self._last.get(stem, 0)
        if not number and stem not in self._taken and not self._is_numbered(stem):
            self._taken.add(stem)
            return stem
        number += 1
        while (name := f"{stem}_{number}") in self._taken:
            number += 1
        self._last[stem] = number
        return name

    def _is_numbered(self, name: str) -> bool:
        stem, _, digits = name.rpartition("_")
        last = str(self._last.get(stem, 0))
        is_number = digits.isascii() and digits.isdigit() and not digits.startswith("0")
        return is_number and (len(digits), digits) <= (len(last), last)


def value_names(graphs: Iterable[ir.Graph]) -> FreshNames:
    return FreshNames({value._name for graph in graphs for value in defined_in(graph)})


@model_pass
def make_names_unique(model: ir.Model) -> bool:
    """Give every value and node a name of its own, within the model's graphs and within each function.

    The model's inputs and outputs keep theirs; two of them with one name are an InvalidValueError.
    """
    interface: dict[str, ir.Value] = {}
    for value in (*model.graph.inputs, *model.graph.outputs):
        if value.name and interface.setdefault(value.name, value) is not value:
            raise InvalidValueError(
                f"two inputs or outputs of the model are named {value.name!r}: rename one"
            )
    changed = _make_unique(entry_graphs(model), keep_interface=True)
    for function in model.functions.values():
        changed |= _make_unique(function_graphs(function), keep_interface=False)
    return changed


def _make_unique(tops: list[ir.Graph], keep_interface: bool) -> bool:
    kept = {value for top in tops if keep_interface for value in (*top.inputs, *top.outputs)}
    seen = {value._name for value in kept}
    clashing: list[ir.Value] = []

    def claim(values: Iterable[ir.Value]) -> None:
        for value in values:
            if (name := value._name) is not None and name not in seen:
                seen.add(name)
            elif name is None or (name and value not in kept):
                clashing.append(value)

    # Training bindings name initializers, so these come first in line for their names.
    weights = dict.fromkeys(value for top in tops for value in top.initializers.values())
    claim(weights)
    node_names: set[str | None] = set()
    nodes = []
    graphs = list(tops)
    for graph in graphs:
        claim(value for value in given_to(graph) if value not in weights)
        for node in nodes_of(graph):
            claim(node._outputs)
            if not node.name or node.name in node_names:
                nodes.append(node)
            else:
                node_names.add(node.name)
            if node.attributes:
                graphs += held(node)
    _rename(clashing, FreshNames(seen))
    fresh = FreshNames(node_names)
    for node in nodes:
        node.name = fresh.like(node.name or node.op_type)
    return bool(clashing or nodes)


def unshadow(model: ir.Model) -> None:
    """Rename each value of a subgraph that has the name of a value in a graph around it.

    Passes do this before they move uses, so that no subgraph's own value captures the one that comes in.
    """

    def hiding(graph: ir.Graph, outer: ChainMap[str | None, None]) -> list[ir.Value]:
        below = graphs_below(graph)
        if not below and not outer:
            return []
        values = defined_in(graph)
        found = [value for value in values if value.name and value.name in outer]
        scope = outer.new_child(dict.fromkeys(value.name for value in values))
        for inner in below:
            found += hiding(inner, scope)
        return found

    for top in roots(model):
        if values := hiding(top, ChainMap()):
            _rename(values, value_names(graphs_in([model.graph, top])))


def _rename(values: list[ir.Value], fresh: FreshNames) -> None:
    for value in values:
        value.name = fresh.like(value.name or "val")
