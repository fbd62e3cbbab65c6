"""Joins the repaired steps into one model, and declares its inputs and outputs correctly."""

import math
from collections.abc import Sequence

import numpy as np

from bridge import __version__, ir, passes, serde
from bridge.errors import UnsupportedError
from bridge.mlnet.repairs import catalog, ragged
from bridge.mlnet.repairs.builder import Builder
from bridge.mlnet.repairs.ragged import Rows
from bridge.mlnet.repairs.step import Step
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column, Schema
from bridge.validation import Export, Repair, Stage

_OPSETS = {"": 12, "ai.onnx.ml": 2, "com.microsoft": 1}
_NEWER_OPERATORS, _NEWER_OPSET = ("StringConcat", "BitwiseAnd"), 20
_DECLARED_SHAPES = Repair(
    "declared shapes", "leaves out the dummy nodes that hold slot names, whose shapes are false"
)


def repaired_export(chain: Chain, inputs: Schema, outputs: Sequence[Column]) -> Export:
    """Export `outputs`. A step that cannot be exported is a failure only if they depend on it."""
    b, stages = Builder(), chain.model.stages
    columns, optional = _inputs(b, inputs)
    lost: dict[ir.Value, tuple[Stage, str]] = {}
    done: list[tuple[Repair, list[ir.Value]]] = []
    caveats: dict[ir.Value, str] = {}
    for index, prefix in chain.by_step():
        stage, step = stages[index], Step(prefix, dict(columns), b)
        repairs = _repair_step(step, stage)
        for name in step.made.keys() - step.outputs.keys():
            # An input stands in for it, so that pruning shows whether it is needed.
            b.graph.inputs.append(stand_in := ir.val(None))
            step.give(name, stand_in, None if step.made[name].size else stand_in)
            lost[stand_in] = stage, f"{step.name} cannot be exported. {step.failure}"
        repairs += [_DECLARED_SHAPES] * step.has_slot_names
        done += [(repair, [rows.items for rows in step.outputs.values()]) for repair in repairs]
        if step.caveat:
            caveat = f"stage {stage.index}, {stage.name}, stays wrong for {step.caveat}"
            caveats |= {rows.items: caveat for rows in step.outputs.values()}
        columns |= step.outputs
    for column in outputs:
        _output(b, column, columns[column.name])

    b.graph.sort()
    model = ir.Model(
        b.graph,
        ir_version=7,
        opset_imports=_OPSETS,
        producer_name="onnx-dotnet-bridge",
        producer_version=__version__,
    )
    for prune in (passes.remove_unused_nodes, passes.remove_unused_inputs, passes.remove_unused_initializers):
        prune(model)
    for stand_in, (stage, reason) in lost.items():
        if stand_in.is_graph_input():
            return Export(b"", reason, (), (), stage)
    repairs = [repair for repair, values in [*optional, *done] if any(value.graph for value in values)]
    remaining = tuple(dict.fromkeys(caveat for value, caveat in caveats.items() if value.graph))
    if any(node.op_type in _NEWER_OPERATORS for node in b.graph.all_nodes()):
        _raise_opset(model, b)
    passes.remove_unused_opsets(model)
    repairs += _signature_repairs(model, chain)
    for tidy in (passes.deduplicate_initializers, passes.eliminate_identities):
        tidy(model)
    return Export(
        serde.to_proto(model).SerializeToString(), "", (), tuple(dict.fromkeys(repairs)), None, remaining
    )


def _repair_step(step: Step, stage: Stage) -> list[Repair]:
    if not step.made:
        return []
    step.add_stock_nodes()
    repairs = []
    try:
        for repair in catalog.repairs_for(step.name):
            if repair.apply(step):
                repairs.append(Repair(repair.name, repair.detail, stage))
        step.failure = catalog.workaround(step.name)
    except UnsupportedError as error:
        step.outputs, step.failure = {}, f"{error}."
    return repairs


def _type(column: Column, rows: str | None = "N") -> ir.TensorType:
    return ir.TensorType(column.dtype, [rows, *(dim or None for dim in column.shape or (1,))])


def _inputs(b: Builder, inputs: Schema) -> tuple[dict[str, Rows], list[tuple[Repair, list[ir.Value]]]]:
    """Add the graph's inputs. Inside the graph, every column has the shape [N, width]."""
    columns, repairs = {}, []
    for column in sorted(inputs.columns, key=lambda column: column.name in inputs.optional):
        value = ir.val(column.name, type=_type(column, None if column.name in inputs.optional else "N"))
        b.graph.inputs.append(value)
        items = b("Flatten", value, axis=1) if len(column.shape) > 1 else value
        if column.name in inputs.optional:
            default = np.full((1, *(column.shape or (1,))), ragged.zero(column.dtype), column.dtype.numpy())
            value.const_value = ir.tensor(default)
            b.graph.register_initializer(value)
            if inputs.optional != {column.name for column in inputs.columns}:
                items = b("Expand", items, b("Concat", b.size(b.graph.inputs[0], 0), [1], axis=0))
                repairs.append(
                    (Repair("optional columns", "gives an absent column its default in every row"), [items])
                )
        columns[column.name] = (
            Rows(items, column.dtype) if column.size else ragged.from_input(b, items, column.dtype)
        )
    return columns, repairs


def _output(b: Builder, column: Column, rows: Rows) -> None:
    items = rows.items if rows.lengths is None else ragged.to_output(b, rows)
    if len(column.shape) > 1 and column.size:
        items = b("Reshape", items, [-1, *column.shape])
    elif len(column.shape) > 1:
        varying = b("Div", b.size(items, 1), math.prod(filter(None, column.shape)))
        items = b(
            "Reshape", items, b("Concat", [0], *([dim] if dim else varying for dim in column.shape), axis=0)
        )
    output = b("Identity", items)
    output.name, output.type = onnx_name(column.name), _type(column)
    b.graph.outputs.append(output)


def _raise_opset(model: ir.Model, b: Builder) -> None:
    """Move to opset 20. For the operators that are used, the only change is that `axes` is an input."""
    model.opset_imports[""], model.ir_version = _NEWER_OPSET, 9
    for node in model.graph:
        if not node.domain and (axes := node.attributes.pop("axes", None)):
            node.resize_inputs(2)
            node.replace_input_with(1, b.constant(axes.value))


def _signature_repairs(model: ir.Model, chain: Chain) -> list[Repair]:
    repairs, taken = [], {value.name for value in model.graph.inputs}
    if "com.microsoft" in model.opset_imports:
        repairs.append(Repair("opset imports", "imports com.microsoft, whose operators the graph uses"))
    if unused := [column.name for column in chain.inputs if column.name not in taken]:
        repairs.append(Repair("unused inputs", f"leaves out {', '.join(unused)}, which no output needs"))
    return repairs
