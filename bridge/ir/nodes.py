"""One operator call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir import edits, printing, scopes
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
        self._connect()

    def _connect(self) -> None:
        for graph in self.subgraphs() if self.attributes else ():
            graph._holder = scopes.holder(graph) or self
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
        if value is not None and self._graph is not None:
            edits.check_use(value, self._graph, self)
        old = self._inputs[index]
        self._inputs = (*self._inputs[:index], value, *self._inputs[index + 1 :])
        if old is not None and old not in self._inputs:
            old._drop_user(self)
        if value is not None:
            value._add_user(self)

    def resize_inputs(self, new_size: int) -> None:
        """Drop inputs from the end, or add omitted ones."""
        if new_size < 0:
            raise InvalidValueError(f"{self.op_type} cannot have {new_size} inputs")
        self._set_inputs((*self._inputs, *[None] * new_size)[:new_size])

    def _set_inputs(self, inputs: tuple[Value | None, ...]) -> None:
        for old in set(self._inputs).difference(inputs):
            if old is not None:
                old._drop_user(self)
        self._inputs = inputs
        for value in inputs:
            if value is not None:
                value._add_user(self)

    def predecessors(self) -> tuple[Node, ...]:
        """The producers of the inputs, each once."""
        return tuple(dict.fromkeys(v._producer for v in self._inputs if v and v._producer))

    def successors(self) -> tuple[Node, ...]:
        """The consumers of the outputs, each once."""
        return tuple(dict.fromkeys(user for value in self._outputs for user in value.consumers()))

    def __copy__(self) -> Node:
        from bridge.ir.cloning import clone_nodes

        return clone_nodes([self])[0]

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple([getattr(self, slot) for slot in _PICKLED])

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        for slot, content in zip(_PICKLED, state, strict=True):
            setattr(self, slot, content)
        self._graph = self._link = None
        self._connect()

    def subgraphs(self) -> Iterator[Graph]:
        """The graphs in this node's own attributes."""
        for attribute in self.attributes.values():
            yield from attribute.graphs()

    def __str__(self) -> str:
        return printing.text(printing.node_lines(self))

    def __repr__(self) -> str:
        inputs = [value and value.name for value in self._inputs]
        return f"Node({self.op_type!r}, {inputs} -> {[value.name for value in self._outputs]})"


_PICKLED = [slot for slot in (*Annotated.__slots__, *Node.__slots__) if slot not in ("_graph", "_link")]


def by_name(attributes: Iterable[Attr] | Mapping[str, Attr]) -> dict[str, Attr]:
    return {a.name: a for a in (attributes.values() if isinstance(attributes, Mapping) else attributes)}
