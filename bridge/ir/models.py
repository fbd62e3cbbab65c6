"""A model, with its functions and its training graphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from bridge.errors import InvalidTypeError
from bridge.ir.annotated import Annotated
from bridge.ir.attributes import Attr
from bridge.ir.graphs import Graph
from bridge.ir.nodes import Node, by_name
from bridge.ir.value_lists import ValueList


class Function:
    """An operator defined by `graph`, which also holds its opsets, doc string and metadata.

    An attribute whose value is None has no default.
    """

    __slots__ = ("attributes", "domain", "graph", "name", "overload")

    def __init__(
        self,
        domain: str,
        name: str,
        overload: str = "",
        *,
        graph: Graph,
        attributes: Iterable[Attr] | Mapping[str, Attr] = (),
    ) -> None:
        self.domain = domain
        self.name = name
        self.overload = overload
        self.graph = graph
        self.attributes = by_name(attributes)

    def identifier(self) -> tuple[str, str, str]:
        return self.domain, self.name, self.overload

    @property
    def inputs(self) -> ValueList:
        return self.graph.inputs

    @property
    def outputs(self) -> ValueList:
        return self.graph.outputs

    @property
    def opset_imports(self) -> dict[str, int]:
        return self.graph.opset_imports

    def __iter__(self) -> Iterator[Node]:
        return iter(self.graph)

    def __repr__(self) -> str:
        return f"Function{self.identifier()!r}"


@dataclass(slots=True, eq=False)
class TrainingInfo:
    """One training step. Its graphs may use the values of the model's graph."""

    initialization: Graph | None = None
    algorithm: Graph | None = None
    initialization_binding: dict[str, str] = field(default_factory=dict)
    update_binding: dict[str, str] = field(default_factory=dict)
    extra: bytes = b""


class Model(Annotated):
    """A graph and what is needed to run it. Making one names the graph's unnamed values."""

    __slots__ = (
        "domain",
        "functions",
        "graph",
        "ir_version",
        "model_version",
        "producer_name",
        "producer_version",
        "training_info",
    )

    def __init__(
        self,
        graph: Graph,
        *,
        ir_version: int = 10,
        opset_imports: dict[str, int] | None = None,
        producer_name: str | None = None,
        producer_version: str | None = None,
        domain: str | None = None,
        model_version: int | None = None,
        doc_string: str | None = None,
        functions: Iterable[Function] = (),
        metadata_props: dict[str, str] | None = None,
    ) -> None:
        if not isinstance(graph, Graph):
            raise InvalidTypeError(f"a model is made of an ir.Graph, got {type(graph).__name__}")
        self._annotate(doc_string, metadata_props)
        self.graph = graph
        self.ir_version = ir_version
        self.producer_name = producer_name
        self.producer_version = producer_version
        self.domain = domain
        self.model_version = model_version
        self.functions = {function.identifier(): function for function in functions}
        self.training_info: list[TrainingInfo] = []
        graph.opset_imports.update(opset_imports or {})
        graph.name_values()

    @property
    def opset_imports(self) -> dict[str, int]:
        """The version of each operator domain; "" is ONNX's own."""
        return self.graph.opset_imports

    def graphs(self) -> Iterator[Graph]:
        """The main graph and every graph below it."""
        yield self.graph
        yield from self.graph.subgraphs()

    def __repr__(self) -> str:
        return f"Model({self.graph!r}, ir_version={self.ir_version}, opset_imports={self.opset_imports})"
