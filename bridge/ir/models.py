"""A model, with its functions and its training graphs."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bridge.errors import InvalidTypeError
from bridge.ir import printing
from bridge.ir.annotated import Annotated
from bridge.ir.attributes import Attr
from bridge.ir.cloning import Cloner
from bridge.ir.graphs import Graph
from bridge.ir.nodes import Node, by_name
from bridge.ir.value_lists import ValueList


def _set(owner: Model | Function | TrainingInfo, name: str, content: Any, *, closed: bool) -> None:
    """Set a field. A graph learns whose it is, which decides what it sees and what follows its renames."""
    object.__setattr__(owner, name, content)
    if isinstance(content, Graph):
        content._own(owner, closed=closed)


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

    def __setattr__(self, name: str, content: Any) -> None:
        _set(self, name, content, closed=True)

    def _training(self) -> list[TrainingInfo]:
        return []

    def clone(self) -> Function:
        """A copy that shares the tensors."""
        cloner = Cloner({}, None)
        graph = cloner.graph(self.graph)
        attributes = list(filter(None, map(cloner.attribute, self.attributes.values())))
        cloner.finish()
        return Function(*self.identifier(), graph=graph, attributes=attributes)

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

    def __str__(self) -> str:
        return printing.text(printing.function_lines(self))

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

    def __setattr__(self, name: str, content: Any) -> None:
        _set(self, name, content, closed=False)

    def _training(self) -> list[TrainingInfo]:
        return [self]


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

    def __setattr__(self, name: str, content: Any) -> None:
        _set(self, name, content, closed=True)

    def _training(self) -> list[TrainingInfo]:
        return self.training_info

    def _around(self, graph: Graph) -> Model:
        """A model of `graph` with this one's plain fields, and no functions or training."""
        made = Model.__new__(Model)
        for slot in {*Model.__slots__, *Annotated.__slots__} - {"graph", "functions", "training_info"}:
            setattr(made, slot, copy.copy(getattr(self, slot)))
        made.graph, made.functions, made.training_info = graph, {}, []
        return made

    def clone(self) -> Model:
        """A copy that shares the tensors, and can be edited on its own."""
        cloner = Cloner({}, None)
        made = self._around(cloner.graph(self.graph))
        made.functions = {key: function.clone() for key, function in self.functions.items()}
        made.training_info = [
            dataclasses.replace(
                info,
                initialization=info.initialization and cloner.graph(info.initialization),
                algorithm=info.algorithm and cloner.graph(info.algorithm),
                initialization_binding=dict(info.initialization_binding),
                update_binding=dict(info.update_binding),
            )
            for info in self.training_info
        ]
        cloner.finish()
        return made

    def __copy__(self) -> Model:
        return self.clone()

    @property
    def opset_imports(self) -> dict[str, int]:
        """The version of each operator domain; "" is ONNX's own."""
        return self.graph.opset_imports

    def graphs(self) -> Iterator[Graph]:
        """The main graph and every graph below it."""
        yield self.graph
        yield from self.graph.subgraphs()

    def __str__(self) -> str:
        return printing.text(printing.model_lines(self))

    def __repr__(self) -> str:
        return f"Model({self.graph!r}, ir_version={self.ir_version}, opset_imports={self.opset_imports})"
