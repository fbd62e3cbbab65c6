"""Names. The IR links values by identity but a file by name, so an edit can make two names collide."""

from collections import ChainMap
from collections.abc import Iterable

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.passes.scopes import defined_in, entry_graphs, function_graphs, graphs_in, model_pass, roots


class FreshNames:
    """Hands out names that are not among `taken`, and none twice."""

    def __init__(self, taken: Iterable[str | None]) -> None:
        self._taken = set(taken)
        self._last: dict[str, int] = {}

    def like(self, stem: str) -> str:
        name, number = stem, self._last.get(stem, 0)
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        if number:
            self._last[stem] = number
        self._taken.add(name)
        return name


def value_names(graphs: Iterable[ir.Graph]) -> FreshNames:
    return FreshNames(value.name for graph in graphs for value in defined_in(graph))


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
    graphs = graphs_in(tops)
    kept = {value for top in tops if keep_interface for value in (*top.inputs, *top.outputs)}
    seen = {value.name for value in kept}
    # Training bindings name initializers, so these come first in line for their names.
    values = [value for top in tops for value in top.initializers.values()]
    values += (value for graph in graphs for value in defined_in(graph))
    clashing = []
    for value in dict.fromkeys(values):
        name = value.name
        if name is None or (name in seen and name and value not in kept):
            clashing.append(value)
        seen.add(name)
    _rename(clashing, FreshNames(seen))

    seen = set()
    nodes = []
    for graph in graphs:
        for node in graph:
            if not node.name or node.name in seen:
                nodes.append(node)
            seen.add(node.name)
    fresh = FreshNames(seen)
    for node in nodes:
        node.name = fresh.like(node.name or node.op_type)
    return bool(clashing or nodes)


def unshadow(model: ir.Model) -> None:
    """Rename each value of a subgraph that has the name of a value in a graph around it.

    Passes do this before they move uses, so that no subgraph's own value captures the one that comes in.
    """

    def hiding(graph: ir.Graph, outer: ChainMap[str | None, None]) -> list[ir.Value]:
        below = [inner for node in graph if node.attributes for inner in node.subgraphs()]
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
