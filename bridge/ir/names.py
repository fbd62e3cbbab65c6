"""Value names: which are taken, new ones, and what follows a rename.

The outermost graph keeps an index of names, made at the first edit that needs it. Entries are only added;
those that no longer hold are dropped when they are looked up.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.scopes import adopt, defined, lineage

if TYPE_CHECKING:
    from bridge.ir.graphs import Graph
    from bridge.ir.values import Value


def _index(root: Graph) -> dict[str, tuple[Value, ...]]:
    # The key "" marks an index made before the graph had nodes, which a reader links without a record.
    if root._names is None or ("" in root._names and len(root)):
        adopt(root)
        root._names = {} if len(root) else {"": ()}
        for graph in (root, *root.subgraphs()):
            record(root, defined(graph))
    return root._names


def record(graph: Graph, values: Iterable[Value]) -> None:
    """Note values that `graph`, or a graph below it, has gained."""
    if (index := lineage(graph)[-1]._names) is not None:
        for value in values:
            if (name := value._name) and value not in (known := index.get(name, ())):
                index[name] = (*known, value)


def named(root: Graph, name: str) -> tuple[Value, ...]:
    """The values of this name in and below the outermost graph `root`."""
    index = _index(root)
    if name not in index:
        return ()
    index[name] = live = tuple(v for v in index[name] if v._name == name and v.graph is not None)
    return live


def check_free(graph: Graph, value: Value, name: str | None, leaving: Collection[Value] = ()) -> None:
    """Refuse a name that `graph` has, or a graph around or below it. Sibling graphs may share names."""
    if name:
        around = lineage(graph)
        for other in named(around[-1], name):
            home = other.graph
            if other is value or other in leaving or home is None:
                continue
            if home in around or graph in lineage(home):
                kind = "an initializer" if other.is_initializer() else "a value"
                raise InvalidValueError(
                    f"there is {kind} {name!r} already, in graph {home.name!r}: see Graph.unique_name"
                )


def check_all_free(graph: Graph, values: Iterable[Value], leaving: Collection[Value] = ()) -> None:
    """As `check_free`, for values that must also differ from one another."""
    seen: dict[str, Value] = {}
    for value in values:
        if name := value._name:
            if seen.setdefault(name, value) is not value:
                raise InvalidValueError(f"two values are named {name!r}")
            check_free(graph, value, name, leaving)


def unique_name(graph: Graph, hint: str) -> str:
    root = lineage(graph)[-1]
    name = hint
    while not name or name in root._suffixes or named(root, name):
        root._suffixes[hint] = suffix = root._suffixes.get(hint, 0) + 1
        name = f"{hint}_{suffix}"
    root._suffixes[name] = 0
    return name


def rename(value: Value, name: str | None) -> None:
    if name is not None and not isinstance(name, str):
        raise InvalidTypeError(f"a value's name is a str or None, got {name!r}")
    graph, old = value.graph, value._name
    if name == old:
        return
    if name == "" and (value._as_output or value._as_input or value.consumers()):
        raise InvalidValueError(f"{old!r} is in use, and the name '' marks an output that is left out")
    if graph is None:
        value._name = name
        return
    check_free(graph, value, name)
    if value.is_initializer():
        graph.initializers._rename(value, name)
    value._name = name
    record(graph, [value])
    if old and name:
        _follow(value, graph, old, name)


def _follow(value: Value, graph: Graph, old: str, new: str) -> None:
    """Update the places that refer to a value by its name."""

    def swap(name: str) -> str:
        return new if name == old else name

    for scope in {graph, *(user._graph for user in value.consumers())}:
        notes = [] if scope is None else scope.quantization_annotations
        for i, note in enumerate(notes):
            if note.tensor_name == old or old in note.parameters.values():
                parameters = {key: swap(name) for key, name in note.parameters.items()}
                notes[i] = note._replace(tensor_name=swap(note.tensor_name), parameters=parameters)
    # A binding leads from an initializer of the model or the algorithm to an output of a training graph.
    for info in graph._owner._training() if graph._owner is not None else ():
        first = graph is info.initialization
        info.initialization_binding = {
            (key if first else swap(key)): (swap(name) if first else name)
            for key, name in info.initialization_binding.items()
        }
        if not first:
            info.update_binding = {swap(key): swap(name) for key, name in info.update_binding.items()}
