"""A graph as a list of its steps, which stays as it is when the graph's operations are expanded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bridge import ir
from bridge.building.builder import Operation, OperationNode
from bridge.validation import Stage


@dataclass(frozen=True)
class Line:
    """One node. `what` is an operation, or the name of an operator with its domain, if it has one."""

    what: Operation | str
    inputs: tuple[ir.Value | None, ...]
    outputs: tuple[ir.Value, ...]
    attributes: Mapping[str, Any]
    stage: Stage | None


@dataclass(frozen=True)
class Listing:
    inputs: tuple[ir.Value, ...]
    lines: tuple[Line, ...]
    outputs: tuple[ir.Value, ...]

    @classmethod
    def of(cls, graph: ir.Graph, stages: Mapping[ir.Node, Stage | None]) -> "Listing":
        """The graph must be sorted."""
        lines = (
            Line(
                node.operation if isinstance(node, OperationNode) else _name(node),
                tuple(node.inputs),
                tuple(node.outputs),
                {name: attribute.value for name, attribute in node.attributes.items()},
                stages.get(node),
            )
            for node in graph
        )
        return cls(tuple(graph.inputs), tuple(lines), tuple(graph.outputs))


def _name(node: ir.Node) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
