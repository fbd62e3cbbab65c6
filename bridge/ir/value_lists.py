"""A graph's inputs, outputs and initializers: containers that tell each value what role it has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence
from typing import TYPE_CHECKING, Any, overload

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir import edits, names, scopes
from bridge.ir.values import Value

if TYPE_CHECKING:
    from bridge.ir.graphs import Graph


def check_value(value: object, role: str) -> None:
    if not isinstance(value, Value):
        raise InvalidTypeError(
            f"{role} must be an ir.Value, got {type(value).__name__}; make one with ir.val"
        )


def check_definable(value: Value, graph: Graph, role: str) -> None:
    check_value(value, role)
    if value._producer is not None:
        raise InvalidValueError(f"{value.name!r} cannot be {role}: {value._producer.op_type} produces it")
    if value._graph not in (None, graph):
        raise InvalidValueError(f"{value.name!r} cannot be {role}: it belongs to another graph")


def _release(value: Value) -> None:
    if not value.is_graph_input() and not value.is_initializer():
        value._graph = None


def _check_unneeded(value: Value, graph: Graph, role: str) -> None:
    if value._as_output or scopes.is_used(value, graph):
        raise InvalidValueError(f"cannot remove {role} {value.name!r}: it is still in use")


class ValueList(MutableSequence[Value]):
    """The inputs or the outputs of a graph; used as a list."""

    __slots__ = ("_graph", "_is_input", "_values")

    def __init__(self, graph: Graph, *, is_input: bool) -> None:
        self._graph = graph
        self._is_input = is_input
        self._values: list[Value] = []

    def _check(self, value: Value) -> None:
        if self._is_input:
            check_definable(value, self._graph, "a graph input")
        else:
            check_value(value, "a graph output")
            edits.check_use(value, self._graph, None)

    def _splice(self, where: int | slice, new: list[Value] | None) -> None:
        for value in new or ():
            self._check(value)
        if self._is_input:
            self._check_inputs(self._values[where] if isinstance(where, slice) else [self[where]], new or [])
        self._store(where, new)

    def _check_inputs(self, old: list[Value], new: list[Value]) -> None:
        gone = set(old).difference(new)
        for value in old:
            if value in gone and not value.is_initializer():
                _check_unneeded(value, self._graph, "the input")
        moved = set(old)
        if len(set(new)) != len(new) or any(value._as_input and value not in moved for value in new):
            raise InvalidValueError(f"a value would be an input of graph {self._graph.name!r} twice")
        names.check_all_free(self._graph, new, {value for value in gone if not value.is_initializer()})

    def _store(self, where: int | slice, new: list[Value] | None) -> None:
        """The change itself, with no check."""
        old = self._values[where] if isinstance(where, slice) else [self._values[where]]
        if new is None:
            del self._values[where]
        elif isinstance(where, slice):
            self._values[where] = new
        else:
            self._values[where] = new[0]
        for values, step in ((new or [], 1), (old, -1)):
            for value in values:
                if self._is_input:
                    value._as_input += step
                    value._graph = self._graph
                    _release(value)
                else:
                    value._as_output += step
        if self._is_input and new:
            names.record(self._graph, new)

    @overload
    def __getitem__(self, where: int) -> Value: ...
    @overload
    def __getitem__(self, where: slice) -> list[Value]: ...
    def __getitem__(self, where: int | slice) -> Value | list[Value]:
        return self._values[where]

    def __setitem__(self, where: int | slice, new: Any) -> None:
        self._splice(where, list(new) if isinstance(where, slice) else [new])

    def __delitem__(self, where: int | slice) -> None:
        self._splice(where, None)

    def insert(self, index: int, value: Value) -> None:
        self._splice(slice(index, index), [value])

    def extend(self, values: Iterable[Value]) -> None:
        self._splice(slice(len(self), None), list(values))

    def clear(self) -> None:
        del self[:]

    def reverse(self) -> None:
        self._values.reverse()

    def __iter__(self) -> Iterator[Value]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | ValueList) and self._values == list(other)

    def __repr__(self) -> str:
        return repr(self._values)


class Initializers(MutableMapping[str, Value]):
    """A graph's initializers by name; used as a dict. A value that is renamed keeps its place."""

    __slots__ = ("_by_name", "_graph", "_order")

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_name: dict[str, Value] = {}
        self._order: dict[Value, None] = {}

    def _check(self, value: Value) -> str:
        check_definable(value, self._graph, "an initializer")
        if not value.name:
            raise InvalidValueError("an initializer needs a name")
        if value.const_value is None:
            raise InvalidValueError(f"initializer {value.name!r} needs a const_value")
        return value.name

    def _rename(self, value: Value, name: str | None) -> None:
        if not name:
            raise InvalidValueError(f"initializer {value.name!r} cannot lose its name")
        if self._by_name.get(name, value) is not value:
            raise InvalidValueError(f"cannot rename {value.name!r}: there is an initializer {name!r} already")
        self._by_name[name] = self._by_name.pop(value.name or "")

    def __getitem__(self, name: str) -> Value:
        return self._by_name[name]

    def __setitem__(self, name: str, value: Value) -> None:
        if self._check(value) != name:
            raise InvalidValueError(f"initializer {value.name!r} cannot be stored under the name {name!r}")
        old = self._by_name.get(name, value)
        names.check_free(self._graph, value, name, () if old._as_input else (old,))
        if old is not value:
            del self[name]
        self._store(value)

    def _store(self, value: Value) -> None:
        self._by_name[value._name or ""] = value
        self._order[value] = None
        value._graph = self._graph
        names.record(self._graph, [value])

    def __delitem__(self, name: str) -> None:
        value = self._by_name[name]
        if not value._as_input:
            _check_unneeded(value, self._graph, "the initializer")
        del self._by_name[name], self._order[value]
        _release(value)

    def clear(self) -> None:
        for value in self._order:
            if not value._as_input:
                _check_unneeded(value, self._graph, "the initializer")
        for name in list(self):
            del self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return (value.name or "" for value in self._order)

    def __len__(self) -> int:
        return len(self._order)

    def __repr__(self) -> str:
        return repr(dict(self))
