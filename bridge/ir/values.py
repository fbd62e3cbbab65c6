"""The edges of a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from bridge.errors import InvalidTypeError
from bridge.ir import edits, names
from bridge.ir.annotated import Annotated
from bridge.ir.data import SparseTensor
from bridge.ir.tensors import Tensor
from bridge.ir.types import SparseTensorType, TensorType
from bridge.text import printable

if TYPE_CHECKING:
    from bridge.ir.dtypes import DataType
    from bridge.ir.graphs import Graph
    from bridge.ir.nodes import Node
    from bridge.ir.types import Shape, Type


class Usage(NamedTuple):
    """One input slot of one node."""

    node: Node
    idx: int


class Value(Annotated):
    """A graph input, an initializer or a node's output. It knows its producer and its uses.

    The name None means "not named yet"; the name "" marks an optional output that is left out.
    """

    __slots__ = (
        "_as_input",
        "_as_output",
        "_const_value",
        "_graph",
        "_name",
        "_producer",
        "_stated",
        "_users",
        "type",
    )

    def __init__(
        self,
        name: str | None = None,
        type: Type | None = None,
        const_value: Tensor | SparseTensor | None = None,
        doc_string: str | None = None,
        metadata_props: dict[str, str] | None = None,
    ) -> None:
        self._name = name
        self.type = type
        self._const_value = const_value
        self.doc_string = doc_string
        self._metadata = dict(metadata_props) if metadata_props else None
        self.extra = b""
        self._producer: Node | None = None
        # Most values have one consumer, which is held bare; more are held in a dict, as an ordered set.
        self._users: Node | dict[Node, None] | None = None
        self._graph: Graph | None = None
        self._as_input = self._as_output = 0
        # The type as it was read, and its message (None if absent), written back until `type` changes.
        self._stated: tuple[Type | None, bytes | None] | None = None

    @property
    def name(self) -> str | None:
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        names.rename(self, name)

    @property
    def const_value(self) -> Tensor | SparseTensor | None:
        """The data of an initializer. A type that was the old constant's own follows the new one."""
        return self._const_value

    @const_value.setter
    def const_value(self, constant: Tensor | SparseTensor | None) -> None:
        old = self._const_value
        if constant is not None:
            if not isinstance(constant, Tensor | SparseTensor):
                raise InvalidTypeError(
                    f"the const_value of {self._name!r} must be an ir.Tensor, got {type(constant).__name__}: "
                    "make one with ir.tensor"
                )
            if old is not None and self.type == old.type != constant.type:
                self.type = constant.type
        self._const_value = constant

    @property
    def dtype(self) -> DataType | None:
        """The element type of a tensor or sparse tensor; None for any other value."""
        return self.type.dtype if isinstance(self.type, TensorType | SparseTensorType) else None

    @property
    def shape(self) -> Shape | None:
        """The shape of a tensor or sparse tensor; None if the rank is unknown, and for any other value."""
        return self.type.shape if isinstance(self.type, TensorType | SparseTensorType) else None

    @property
    def graph(self) -> Graph | None:
        """The graph that defines this value."""
        return self._graph if self._producer is None else self._producer.graph

    def producer(self) -> Node | None:
        return self._producer

    def index(self) -> int | None:
        """The position among the producer's outputs."""
        return None if self._producer is None else self._producer.outputs.index(self)

    def consumers(self) -> tuple[Node, ...]:
        """Each node that takes this value, once, those in subgraphs included."""
        users = self._users
        if users is None:
            return ()
        return tuple(users) if isinstance(users, dict) else (users,)

    def uses(self) -> tuple[Usage, ...]:
        """Each input slot that holds this value."""
        return tuple(
            Usage(node, i)
            for node in self.consumers()
            for i, value in enumerate(node.inputs)
            if value is self
        )

    def replace_all_uses_with(self, replacement: Value, /, replace_graph_outputs: bool = False) -> None:
        """Make every node take `replacement` instead, in subgraphs too, except the one that produces it.

        A graph output stays as it is unless `replace_graph_outputs`; it then has the replacement's name.
        """
        if not isinstance(replacement, Value):
            raise InvalidTypeError(f"a replacement must be an ir.Value, got {type(replacement).__name__}")
        edits.replace_uses(self, replacement, replace_graph_outputs)

    def is_graph_input(self) -> bool:
        return self._as_input > 0

    def is_graph_output(self) -> bool:
        return self._as_output > 0

    def is_initializer(self) -> bool:
        return self._graph is not None and self._graph.initializers.get(self._name or "") is self

    def _add_user(self, node: Node) -> None:
        users = self._users
        if users is None:
            self._users = node
        elif isinstance(users, dict):
            users[node] = None
        elif users is not node:
            self._users = {users: None, node: None}

    def _drop_user(self, node: Node) -> None:
        if isinstance(self._users, dict):
            self._users.pop(node, None)
        elif self._users is node:
            self._users = None

    def __getstate__(self) -> tuple[Any, ...]:
        # Nodes and graphs restore the links, which pickle would follow down a whole chain.
        stated = self._stated, self.extra
        return self._name, self.type, self._const_value, self.doc_string, self._metadata, *stated

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Value.__init__(self, *state[:-2])
        self._stated, self.extra = state[-2:]

    def __repr__(self) -> str:
        return (
            f"Value({self._name!r})"
            if self.type is None
            else f"Value({self._name!r}, {printable(str(self.type))})"
        )
