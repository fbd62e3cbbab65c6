"""One operator call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.annotated import Annotated
from bridge.ir.values import Value

if TYPE_CHECKING:
    from bridge.ir.attributes import Attr
    from bridge.ir.graphs import Graph
    from bridge.ir.node_list import Link


class Node(Annotated):
    """An operator with its inputs, attributes and outputs. An omitted optional input is None."""

    __slots__ = (
        "_graph",
        "_inputs",
        "_link",
        "_outputs",
        "attributes",
        "domain",
        "name",
        "op_type",
        "overload",
    )

    def __init__(
        self,
        domain: str,
        op_type: str,
        inputs: Iterable[Value | None],
        attributes: Iterable[Attr] | Mapping[str, Attr] = (),
        *,
        overload: str = "",
        num_outputs: int | None = None,
        outputs: Sequence[Value] | None = None,
        name: str | None = None,
        doc_string: str | None = None,
        metadata_props: dict[str, str] | None = None,
    ) -> None:
        self._annotate(doc_string, metadata_props)
        self.domain = domain
        self.op_type = op_type
        self.overload = overload
        self.name = name
        self.attributes = by_name(attributes)
        self._graph: Graph | None = None
        self._link: Link | None = None
        self._inputs = tuple(inputs)
        for i, given in enumerate(self._inputs):
            self._check_input(i, given)
        self._outputs = self._new_outputs(num_outputs, outputs)
        for value in self._outputs:
            value._producer = self
        for given in self._inputs:
            if given is not None:
                given._add_user(self)

    def _check_input(self, index: int, value: object) -> None:
        if value is not None and not isinstance(value, Value):
            raise InvalidTypeError(
                f"{self.op_type}: input {index} must be an ir.Value or None, got {type(value).__name__}; "
                "make one with ir.val"
            )

    def _new_outputs(self, count: int | None, outputs: Sequence[Value] | None) -> tuple[Value, ...]:
        if outputs is None:
            if count is not None and count < 0:
                raise InvalidValueError(f"{self.op_type}: num_outputs is {count}")
            return tuple(Value() for _ in range(1 if count is None else count))
        if count is not None and count != len(outputs):
            raise InvalidValueError(f"{self.op_type}: num_outputs is {count}, but {len(outputs)} are given")
        for i, value in enumerate(outputs):
            if not isinstance(value, Value):
                raise InvalidTypeError(
                    f"{self.op_type}: output {i} must be an ir.Value, got {type(value).__name__}; "
                    "make one with ir.val"
                )
            if value._producer is not None or value._graph is not None:
                raise InvalidValueError(f"{self.op_type}: output {value.name!r} is already defined elsewhere")
        if len(set(outputs)) != len(outputs):
            raise InvalidValueError(f"{self.op_type}: the same value is given for two outputs")
        return tuple(outputs)

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._outputs

    @property
    def graph(self) -> Graph | None:
        return self._graph

    def op_identifier(self) -> tuple[str, str, str]:
        """The key under which `Model.functions` would hold this operator."""
        return self.domain, self.op_type, self.overload

    def replace_input_with(self, index: int, value: Value | None) -> None:
        """Put `value` in one input slot, and keep the uses of both values right."""
        self._check_input(index, value)
        if not 0 <= index < len(self._inputs):
            raise InvalidValueError(f"{self.op_type} has {len(self._inputs)} inputs, so no input {index}")
        old = self._inputs[index]
        self._inputs = (*self._inputs[:index], value, *self._inputs[index + 1 :])
        if old is not None and old not in self._inputs:
            old._drop_user(self)
        if value is not None:
            value._add_user(self)

    def subgraphs(self) -> Iterator[Graph]:
        """The graphs in this node's own attributes."""
        for attribute in self.attributes.values():
            yield from attribute.graphs()

    def __repr__(self) -> str:
        inputs = [value and value.name for value in self._inputs]
        return f"Node({self.op_type!r}, {inputs} -> {[value.name for value in self._outputs]})"


def by_name(attributes: Iterable[Attr] | Mapping[str, Attr]) -> dict[str, Attr]:
    return {a.name: a for a in (attributes.values() if isinstance(attributes, Mapping) else attributes)}
