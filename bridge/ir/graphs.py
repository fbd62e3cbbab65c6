"""A graph: nodes in order, between inputs and outputs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.annotated import Annotated
from bridge.ir.node_list import Link, NodeList
from bridge.ir.nodes import Node
from bridge.ir.types import Type
from bridge.ir.value_lists import Initializers, ValueList
from bridge.ir.values import Value


class Restatement(NamedTuple):
    """A file's second, different declaration of a value. It is written back while `value` keeps `type`."""

    value: Value
    type: Type | None
    stated: Value


class Graph(Annotated):
    """Iterating gives the nodes, and the graph may be edited meanwhile. Every edit is checked first."""

    __slots__ = (
        "_declared",
        "_initializers",
        "_inputs",
        "_nodes",
        "_outputs",
        "_restated_outputs",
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
        try:
            self._inputs.extend(inputs)
            self._outputs.extend(outputs)
            for value in initializers:
                self.register_initializer(value)
            self.extend(nodes)
        except (InvalidTypeError, InvalidValueError):
            # The caller's values must stay free for the next attempt.
            del self._inputs[:], self._outputs[:]
            self._initializers.clear()
            raise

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
        links = {node: self._link_of(node) for node in ([nodes] if isinstance(nodes, Node) else nodes)}
        nested = [graph for node in links for top in node.subgraphs() for graph in (top, *top.subgraphs())]
        leaving = {*links, *itertools.chain.from_iterable(nested)}
        nested_outputs = [value for graph in nested for value in graph.outputs]
        for node in links:
            for value in node.outputs:
                if value._as_output > nested_outputs.count(value):
                    raise InvalidValueError(f"cannot remove {node.op_type}: {value.name!r} is a graph output")
                for user in value.consumers():
                    if user not in leaving:
                        raise InvalidValueError(
                            f"cannot remove {node.op_type}: {user.op_type} still uses {value.name!r}"
                        )
        for node in leaving:
            for used in node.inputs:
                if used is not None:
                    used._drop_user(node)
            node._inputs = (None,) * len(node.inputs)
        for graph in nested:
            del graph.outputs[:]
        for node, link in links.items():
            self._nodes.remove(link)
            node._graph = node._link = None

    def _link_of(self, node: Node) -> Link:
        if node not in self or node._link is None:
            raise InvalidValueError(f"{node!r} is not in graph {self.name!r}")
        return node._link

    def _insert(self, nodes: Node | Iterable[Node], before: Link) -> None:
        new = [nodes] if isinstance(nodes, Node) else list(nodes)
        for node in new:
            if not isinstance(node, Node):
                raise InvalidTypeError(f"a graph holds ir.Node objects, got {type(node).__name__}")
            if node._graph is not None:
                raise InvalidValueError(f"{node!r} is in graph {node._graph.name!r} already")
        if len(set(new)) != len(new):
            raise InvalidValueError("the same node is given twice")
        for node in new:
            node._graph = self
            self._nodes.insert(node, before)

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
        taken = {value.name for value in values}
        names = (name for i in itertools.count() if (name := f"val_{i}") not in taken)
        for value in values:
            if value.name is None:
                value.name = next(names)

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, {self._inputs} -> {self._outputs}, {len(self)} nodes)"


class QuantizationAnnotation(NamedTuple):
    """The names of the tensors that hold the quantization parameters of the tensor `tensor_name`."""

    tensor_name: str
    parameters: dict[str, str]
    extra: bytes = b""
