"""What a repair works on: one transformer, its parameters, and its nodes in the graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx

from bridge import ir, serde
from bridge.building.builder import Builder, declare_hashes
from bridge.building.ragged import Rows
from bridge.errors import UnsupportedError
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column


class _Nodes(dict[str, ir.Node]):
    def __missing__(self, op_type: str) -> ir.Node:
        raise UnsupportedError(f"ML.NET's export of it lacks the {op_type} node that the repair starts from")


class Transformer:
    """The last transformer of `chain`: its columns, and its trained parameters."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.before = chain, replace(chain, count=chain.count - 1)
        self.name = chain.model.stages[chain.count - 1].name
        self.made = {column.name: column for column in chain.layout.made[-1] if column.dtype}

    def get(self, path: str) -> Any:
        """Read a member, public or not, such as "_columns.*.Norm". A null member gives None.

        Raises UnsupportedError, with the member's name, if this release of ML.NET lacks it.
        """
        return self.chain.parameter(path)

    def kind(self, path: str = "") -> Any:
        """Name the public ML.NET type of a member (see Parameters.Kind), which tells what members it has."""
        return self.get(f"{path}.$kind")

    def aligned(self, path: str) -> Any:
        """Read one of ML.NET's AlignedArrays, without its padding. A null one is empty."""
        items, start, size = (self.get(f"{path}.{name}") for name in ("Items", "_base", "_size"))
        return np.array(items[start : start + size] if items else [], np.float32)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """The (output, input) column names of a transformer that computes each column from one other."""
        return [(output, source) for output, source in self.get("ColumnPairs")]

    @property
    def sources(self) -> list[Column]:
        return [self.source(name) for _, name in self.pairs]

    def source(self, name: str) -> Column:
        return next(column for column in self.before.layout.outputs if column.name == name)


class Step(Transformer):
    """A transformer that is being added to the graph. A repair edits or replaces ML.NET's nodes for it."""

    def __init__(self, chain: Chain, inputs: dict[str, Rows], b: Builder) -> None:
        super().__init__(chain)
        self.inputs, self.b = inputs, b
        self.outputs: dict[str, Rows] = {}
        self.exported: list[ir.Node] = []
        self.has_slot_names = False
        self.lowest_opset = 0  # For nodes whose meaning, and not only their form, depends on the opset.
        self.caveat = ""  # The kind of row on which the step is known to stay wrong.
        self.failure = ""  # Why a column that the step makes is missing from `outputs`.

    def nodes(self, op_type: str) -> list[ir.Node]:
        return [node for node in self.exported if node.op_type == op_type]

    def nodes_behind(self, output: str) -> dict[str, ir.Node]:
        """Return ML.NET's nodes that compute the column `output`, by operator type."""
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

    def replace(self, node: ir.Node, items: ir.Value) -> None:
        """Use `items` wherever the output of one of ML.NET's nodes is used."""
        node.outputs[0].replace_all_uses_with(items)
        for name, rows in self.outputs.items():
            if rows.items is node.outputs[0]:
                self.give(name, items, rows.lengths)

    def add_stock_nodes(self) -> None:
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
        """Assume that the step keeps each row's length. Where it does not, its repair sets the lengths."""
        read = {value for node in self.nodes_behind(output).values() for value in node.inputs}
        return next((rows.lengths for rows in self.inputs.values() if rows.items in read), None)


@dataclass(frozen=True)
class StepRepair:
    """`name` and `detail` appear in reports. `apply` returns whether the step needed the repair."""

    name: str
    detail: str
    apply: Callable[[Step], bool]


def repair(name: str, detail: str) -> Callable[[Callable[[Step], bool]], StepRepair]:
    return partial(StepRepair, name, detail)


@repair(
    "overwritten sources",
    "reads a column as it was before this stage, where ML.NET's graph reads what the stage writes to it",
)
def overwritten_sources(step: Step) -> bool:
    changed, pairs = False, step.pairs if step.kind() == "OneToOne" else []
    for name in {source for _, source in pairs} & step.outputs.keys():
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
