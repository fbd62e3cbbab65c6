"""Joins the repaired steps into one model, and declares its inputs and outputs correctly."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bridge import ir
from bridge.building import ragged, sparse
from bridge.building.builder import Builder
from bridge.building.finishing import finish, prune, pruned
from bridge.building.ragged import Rows
from bridge.errors import UnsupportedError
from bridge.mlnet.repairs import catalog
from bridge.mlnet.repairs.step import Step
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column, Schema
from bridge.validation import Export, Repair, Stage

_DECLARED_SHAPES = Repair(
    "declared shapes", "leaves out the dummy nodes that hold slot names, whose shapes are false"
)


def repaired_export(
    chain: Chain, inputs: Schema, outputs: Sequence[Column], start: int = 0, opset: int | None = None
) -> Export:
    """Export `outputs` from the `inputs` of stage `start`. Only a step that they depend on can fail."""
    b, stages = Builder(opset), chain.model.stages
    columns, optional = _inputs(b, inputs)
    lost: dict[ir.Value, tuple[Stage, str]] = {}
    done: list[tuple[Repair, list[ir.Value]]] = []
    caveats: dict[ir.Value, str] = {}
    makers: dict[ir.Node, tuple[Stage, int]] = {}
    b.widths |= {columns[column.name].items: column.size for column in inputs.columns}
    for index, prefix in chain.by_step(start):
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
        b.widths |= {rows.items: step.made[name].size for name, rows in step.outputs.items()}
        makers |= {node: (stage, step.lowest_opset) for node in b.graph.all_nodes() if node not in makers}
    for column in outputs:
        _output(b, column, columns[column.name])

    model = pruned(b)
    for stand_in, (stage, reason) in lost.items():
        if stand_in.is_graph_input():
            names = _made_from(lost, dict(zip(b.graph.outputs, outputs, strict=True)))
            return Export(b"", reason, stage=stage, lost=names)
    repairs = [repair for repair, values in [*optional, *done] if any(_is_used(b, v) for v in values)]
    remaining = tuple(dict.fromkeys(caveat for value, caveat in caveats.items() if value.graph))
    if b.allows(sparse.OPSET):
        sparse.keep_sparse(b)
    if any(node.op_type == "Tokenizer" for node in b.graph):
        ragged.take_empty_batches(b)
    prune(model)
    return finish(model, b, makers, opset, [*repairs, *_signature_repairs(model, inputs)], remaining)


def _is_used(b: Builder, value: ir.Value) -> bool:
    return bool(value.graph or (value in b.flat and b.flat[value].items.graph))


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


def _made_from(sources: Iterable[ir.Value], outputs: Mapping[ir.Value, Column]) -> frozenset[str]:
    reached, pending = set(), list(sources)
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            pending += (made for node, _ in value.uses() for made in node.outputs)
    return frozenset(column.name for value, column in outputs.items() if value in reached)


def _signature_repairs(model: ir.Model, inputs: Schema) -> list[Repair]:
    repairs, taken = [], {value.name for value in model.graph.inputs}
    if any(node.domain == "com.microsoft" for node in model.graph.all_nodes()):
        repairs.append(Repair("opset imports", "imports com.microsoft, whose operators the graph uses"))
    if unused := [column.name for column in inputs.columns if column.name not in taken]:
        repairs.append(Repair("unused inputs", f"leaves out {', '.join(unused)}, which no output needs"))
    return repairs
