"""One transformer, as a repair sees it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import onnx

from bridge import ir, serde
from bridge.errors import UnsupportedError
from bridge.mlnet.repairs.builder import Builder, declare_hashes
from bridge.mlnet.repairs.ragged import Rows
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column


class _Nodes(dict[str, ir.Node]):
    def __missing__(self, op_type: str) -> ir.Node:
        raise UnsupportedError(f"ML.NET's export of it lacks the {op_type} node that the repair starts from")


class Step:
    """ML.NET's own nodes for the step are in the graph, if it has any. A repair edits or replaces them."""

    def __init__(self, chain: Chain, before: Chain, inputs: dict[str, Rows], b: Builder) -> None:
        self.chain, self.before, self.inputs, self.b = chain, before, inputs, b
        self.name = chain.model.stages[chain.count - 1].name
        self.made = {column.name: column for column in chain.layout.made[-1] if column.dtype}
        self.outputs: dict[str, Rows] = {}
        self.exported: list[ir.Node] = []
        self.has_slot_names = False
        self.caveat = ""
        """The rows on which the step is known to stay wrong."""
        self.failure = ""
        """Why some column that the step makes is not among `outputs`."""

    def get(self, path: str) -> Any:
        return self.chain.parameter(path)

    def find(self, path: str) -> Any:
        try:
            return self.get(path)
        except UnsupportedError:
            return None

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """For a transformer that makes each column from one other: the two names, the output's first."""
        return [(output, source) for output, source in self.get("ColumnPairs")]

    def source(self, name: str) -> Column:
        return next(column for column in self.before.layout.outputs if column.name == name)

    def nodes(self, op_type: str) -> list[ir.Node]:
        return [node for node in self.exported if node.op_type == op_type]

    def nodes_behind(self, output: str) -> dict[str, ir.Node]:
        """ML.NET's nodes that compute one column, by operator."""
        found, seen = _Nodes(), set()
        pending = [self.outputs[output].items] if output in self.outputs else []
        while pending:
            if (node := pending.pop().producer()) in self.exported and node not in seen:
                assert node is not None
                found[node.op_type] = node
                seen.add(node)
                pending += filter(None, node.inputs)
        return found

    def give(self, name: str, items: ir.Value, lengths: ir.Value | None = None) -> None:
        self.outputs[name] = Rows(items, self.made[name].dtype, lengths)

    def take_export(self) -> None:
        export = self.chain.export(list(self.made), last_only=True)
        if export.failure or export.drops_a_stage:
            self.failure = export.failure or export.warnings[0]
            return
        piece = serde.from_proto(onnx.ModelProto.FromString(export.content)).graph
        self.has_slot_names = any((node.name or "").endswith(".SlotNames") for node in piece)
        read = (value for node in piece for value in node.inputs if value is not None)
        if any(not (value.producer() or value.is_initializer() or value.is_graph_input()) for value in read):
            self.failure = "ML.NET writes no node for it"
            return
        values: dict[ir.Value, ir.Value | None] = {
            value: self.b.graph.add_initializer(value.const_value) for value in piece.initializers.values()
        }
        values |= {
            value: self.inputs[value.name].items for value in piece.inputs if value.name in self.inputs
        }
        self.exported = ir.clone_nodes(piece, values)
        for node in self.exported:
            node.name = None
            for value in node.outputs:
                value.name, value.type = None, None  # ML.NET's declared shapes are often false.
        declare_hashes(self.exported)
        self.b.graph.extend(self.exported)
        for name, column in self.made.items():
            if (items := values[piece.value(onnx_name(name))]) is not None:
                self.give(name, items)
                if not column.size:
                    self.give(name, items, self._lengths_behind(name))

    def _lengths_behind(self, output: str) -> ir.Value | None:
        """Right for what works item by item. A repair sets the lengths of any other."""
        read = {value for node in self.nodes_behind(output).values() for value in node.inputs}
        return next((rows.lengths for rows in self.inputs.values() if rows.items in read), None)


def overwritten_sources(step: Step) -> bool:
    """reads a column as it was before this stage, where ML.NET's graph reads what the stage writes to it"""
    changed = False
    for name in {source for _, source in step.find("ColumnPairs") or ()} & step.outputs.keys():
        last = step.outputs[name].items.producer()
        if last is not None and last in step.exported and name in step.inputs:
            for node, place in first_input(last).uses():
                if node is not last and first_input(last).producer() in step.exported:
                    node.replace_input_with(place, step.inputs[name].items)
                    changed = True
    return changed


def first_input(node: ir.Node) -> ir.Value:
    assert node.inputs[0] is not None
    return node.inputs[0]


Mend = Callable[[Step], bool]
"""Repairs a step, and says whether there was anything to repair. Users are shown its name and docstring."""
