"""A graph: nodes in order, between inputs and outputs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir import edits, names, order, printing, scopes
from bridge.ir.annotated import Annotated
from bridge.ir.node_list import Link, NodeList
from bridge.ir.nodes import Node
from bridge.ir.types import Type
from bridge.ir.value_lists import Initializers, ValueList, check_value
from bridge.ir.values import Value

if TYPE_CHECKING:
    from bridge.ir.attributes import Attr
    from bridge.ir.dtypes import DataTypeLike
    from bridge.ir.models import Function, Model, TrainingInfo


class Restatement(NamedTuple):
    """A file's second, different declaration of a value. It is written back while `value` keeps `type`."""

    value: Value
    type: Type | None
    stated: Value


class Graph(Annotated):
    """Iterating gives the nodes, and the graph may be edited meanwhile. Every edit is checked first."""

    __slots__ = (
        "_closed",
        "_declared",
        "_holder",
        "_initializers",
        "_inputs",
        "_names",
        "_nodes",
        "_outputs",
        "_owner",
        "_ranks",
        "_restated_outputs",
        "_searched",
        "_suffixes",
        "name",
        "opset_imports",
        "quantization_annotations",
    )

    def __init__(
        self,
        inputs: Iterable[Value] = (),
        outputs: Iterable[Value] = (),
        *,
        nodes: Iterable[Node] = (),
        initializers: Iterable[Value] = (),
        opset_imports: dict[str, int] | None = None,
        name: str | None = "graph",
        doc_string: str | None = None,
        metadata_props: dict[str, str] | None = None,
    ) -> None:
        self._annotate(doc_string, metadata_props)
        self.name = name
        self.opset_imports = dict(opset_imports or {})
        self.quantization_annotations: list[QuantizationAnnotation] = []
        self._nodes = NodeList()
        self._inputs = ValueList(self, is_input=True)
        self._outputs = ValueList(self, is_input=False)
        self._initializers = Initializers(self)
        # The source's value_info in its order, and its outputs that differ from the value they name.
        self._declared: list[Value | Restatement] = []
        self._restated_outputs: dict[int, Restatement] = {}
        self._holder: Node | None = None
        self._owner: Model | Function | TrainingInfo | None = None
        # A model's graph and a function's body have no scope around them.
        self._closed = False
        # What `names` and `order` keep to make edits cheap.
        self._names: dict[str, tuple[Value, ...]] | None = None
        self._suffixes: dict[str, int] = {}
        self._ranks: dict[Node, int] | None = None
        self._searched = 0
        try:
            self._inputs.extend(inputs)
            for value in initializers:
                self.register_initializer(value)
            self._outputs.extend(outputs)
            self.extend(nodes)
        except (InvalidTypeError, InvalidValueError):
            # The caller's values must stay free for the next attempt.
            del self._outputs[:], self._inputs[:]
            self._initializers.clear()
            raise
        self._names = self._ranks = None

    def _own(self, owner: Model | Function | TrainingInfo, *, closed: bool) -> None:
        self._owner, self._closed = owner, closed
        self._names = None
        scopes.adopt(self)

    @property
    def inputs(self) -> ValueList:
        return self._inputs

    @property
    def outputs(self) -> ValueList:
        return self._outputs

    @property
    def initializers(self) -> Initializers:
        """Dense and sparse initializers by name."""
        return self._initializers

    def register_initializer(self, value: Value) -> None:
        """Add a named value with a const_value. Its name must not be another initializer's."""
        name = self._initializers._check(value)
        if self._initializers.get(name, value) is not value:
            raise InvalidValueError(f"there is an initializer {name!r} already")
        self._initializers[name] = value

    def add_initializer(
        self, data: object, dtype: DataTypeLike | None = None, name: str | None = None
    ) -> Value:
        """Add anything that `ir.tensor` takes. Without `name` it gets a unique one."""
        from bridge.ir.builders import val

        if data is None:
            raise InvalidTypeError("an initializer needs data, got None")
        value = val(self.unique_name("const") if name is None else name, dtype, const_value=data)
        self.register_initializer(value)
        return value

    def unique_name(self, hint: str = "val") -> str:
        """`hint`, with a number if a value in, around or below this graph has it. No name is given twice."""
        return names.unique_name(self, hint)

    def value(self, name: str) -> Value:
        """The value of this name that this graph defines or sees."""
        around = scopes.lineage(self)
        found = {value.graph: value for value in names.named(around[-1], name)}
        for graph in around:
            if graph in found:
                return found[graph]
        raise InvalidValueError(f"graph {self.name!r} has no value named {name!r}")

    def _resolve(self, value: Value | str) -> Value:
        if isinstance(value, str):
            return self.value(value)
        check_value(value, "a value that is not given by name")
        return value

    def expose(self, value: Value | str) -> Value:
        """Make a value of this graph its last output, unless it is an output already."""
        value = self._resolve(value)
        if value.graph is not self:
            raise InvalidValueError(f"{value!r} cannot be an output: graph {self.name!r} does not define it")
        if not value._name:
            value.name = self.unique_name()
        if not value._as_output or value not in self._outputs._values:
            self._outputs.append(value)
        return value

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    def __reversed__(self) -> Iterator[Node]:
        return reversed(self._nodes)

    def __len__(self) -> int:
        return self._nodes.length

    def __bool__(self) -> bool:
        return True

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node._graph is self

    def __getitem__(self, index: int) -> Node:
        """The node at `index`, found by walking from the end that `index` counts from."""
        nodes, skip = (iter(self), index) if index >= 0 else (reversed(self), -index - 1)
        for node in itertools.islice(nodes, skip, None):
            return node
        raise IndexError(f"the graph has {len(self)} nodes, so no node {index}")

    def append(self, node: Node) -> None:
        self._insert([node], self._nodes.root)

    def extend(self, nodes: Iterable[Node]) -> None:
        self._insert(nodes, self._nodes.root)

    def insert_before(self, node: Node, new_nodes: Node | Iterable[Node]) -> None:
        self._insert(new_nodes, self._link_of(node))

    def insert_after(self, node: Node, new_nodes: Node | Iterable[Node]) -> None:
        self._insert(new_nodes, self._link_of(node).next)

    def remove(self, nodes: Node | Iterable[Node]) -> None:
        """Take nodes out and clear their inputs. Refused while anything that stays needs their outputs."""
        edits.remove(self, self._members(nodes))

    def replace(
        self,
        old_nodes: Node | Iterable[Node],
        new_nodes: Node | Iterable[Node],
        old_values: Sequence[Value] | None = None,
        new_values: Sequence[Value] | None = None,
    ) -> None:
        """Put new nodes where the last old one is, move the uses of `old_values`, and remove the old nodes.

        The values default to the outputs of the last old and the last new node. A new node's output takes
        over the type and the name that it lacks, and always the name of a graph output.
        """
        old, new = self._members(old_nodes), self._newcomers(new_nodes)
        if not old:
            raise InvalidValueError("there is no node to replace")
        before = old[-1].outputs if old_values is None else old_values
        after = (new[-1].outputs if new else ()) if new_values is None else new_values
        if len(before) != len(after):
            raise InvalidValueError(f"cannot replace {len(before)} values with {len(after)}")
        for value in (*before, *after):
            check_value(value, "each of old_values and new_values")
        edits.replace(self, old, new, list(zip(before, after, strict=True)))

    def sort(self) -> None:
        """Order the nodes topologically, in subgraphs too. Only nodes that are needed earlier move."""
        order.sort(self)

    def clone(
        self, values: dict[Value, Value | None] | None = None, attributes: Mapping[str, Attr] | None = None
    ) -> Graph:
        """A copy that shares the tensors, and captures the same outer values.

        The arguments are those of `ir.clone_nodes`. An input or initializer that is substituted is left out.
        """
        from bridge.ir.cloning import Cloner

        cloner = Cloner({} if values is None else values, attributes)
        made = cloner.graph(self)
        cloner.finish()
        return made

    def __copy__(self) -> Graph:
        return self.clone()

    def __getstate__(self) -> tuple[Any, ...]:
        # Flat lists, and no link from a value to a node, so that depth does not grow with the graph.
        lists = list(self._inputs), list(self._initializers.values()), list(self), list(self._outputs)
        return *lists, {slot: getattr(self, slot) for slot in _PLAIN_SLOTS}

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        inputs, initializers, nodes, outputs, plain = state
        Graph.__init__(self)
        self._inputs._store(slice(None), inputs)
        for value in initializers:
            self._initializers._store(value)
        self._link(nodes)
        self._outputs._store(slice(None), outputs)
        for slot, content in plain.items():
            setattr(self, slot, content)

    def _link(self, nodes: Iterable[Node]) -> None:
        """Append without any check."""
        for node in nodes:
            node._graph = self
            self._nodes.insert(node, self._nodes.root)

    def _members(self, nodes: Node | Iterable[Node]) -> list[Node]:
        members = _listed(nodes)
        for node in members:
            self._link_of(node)
        return list(dict.fromkeys(members))

    def _link_of(self, node: Node) -> Link:
        if node not in self or node._link is None:
            raise InvalidValueError(f"{node!r} is not in graph {self.name!r}")
        return node._link

    def _insert(self, nodes: Node | Iterable[Node], before: Link) -> None:
        if new := self._newcomers(nodes):
            edits.insert(self, new, before)

    def _newcomers(self, nodes: Node | Iterable[Node]) -> list[Node]:
        new = _listed(nodes)
        for node in new:
            if not isinstance(node, Node):
                raise InvalidTypeError(f"a graph holds ir.Node objects, got {type(node).__name__}")
            if node._graph is not None:
                raise InvalidValueError(f"{node!r} is in graph {node._graph.name!r} already")
        if len(set(new)) != len(new):
            raise InvalidValueError("the same node is given twice")
        return new

    def all_nodes(self) -> Iterator[Node]:
        """Every node, each followed by the nodes of its subgraphs."""
        for node in self:
            yield node
            if node.attributes and node._graph is self:
                for graph in node.subgraphs():
                    yield from graph.all_nodes()

    def subgraphs(self) -> Iterator[Graph]:
        """Every graph below this one, at any depth."""
        for node in self.all_nodes():
            if node.attributes:
                yield from node.subgraphs()

    def name_values(self) -> None:
        """Give each unnamed value, here and in subgraphs, a name that no other has."""
        values: list[Value] = []
        for graph in (self, *self.subgraphs()):
            values += (*graph.inputs, *graph.initializers.values(), *graph.outputs)
            for node in graph:
                values += node.outputs
                values += filter(None, node.inputs)
        around = scopes.lineage(self)
        taken = {value.name for value in values}
        free = (name for i in itertools.count() if (name := f"val_{i}") not in taken)
        unnamed = [value for value in dict.fromkeys(values) if value._name is None]
        for value in unnamed:
            value._name = next(free)
            while len(around) > 1 and names.named(around[-1], value._name):
                value._name = next(free)
        names.record(self, unnamed)

    def __str__(self) -> str:
        return printing.text(printing.graph_lines(self))

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, {self._inputs} -> {self._outputs}, {len(self)} nodes)"


_PLAIN_SLOTS = (
    *Annotated.__slots__,
    *("_declared", "_restated_outputs", "name", "opset_imports", "quantization_annotations"),
)


def _listed(nodes: Node | Iterable[Node]) -> list[Node]:
    return list(nodes) if isinstance(nodes, Iterable) else [nodes]


class QuantizationAnnotation(NamedTuple):
    """The names of the tensors that hold the quantization parameters of the tensor `tensor_name`."""

    tensor_name: str
    parameters: dict[str, str]
    extra: bytes = b""
