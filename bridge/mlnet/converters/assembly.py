"""Joins the converted steps into one model, and declares its inputs and outputs correctly."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Features, Ragged
from bridge.building.finishing import finish, pruned
from bridge.building.operations.ragged import FromInput, ToOutput, zero
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.catalog import converter_of
from bridge.mlnet.converters.step import Step, held_type
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column, Schema
from bridge.tables.moments import NAT, YEAR_ONE
from bridge.validation import Export, Repair, Stage

_DECLARED_SHAPES = Repair(
    "declared shapes", "leaves out the dummy nodes that hold slot names, whose shapes are false"
)
_OPTIONAL_COLUMNS = Repair("optional columns", "gives an absent column its default in every row")


def repaired_export(
    chain: Chain, inputs: Schema, outputs: Sequence[Column], start: int = 0, opset: int | None = None
) -> Export:
    """Export `outputs` from the `inputs` of stage `start`. Only a step that they depend on can fail."""
    b, lost = Builder(opset), dict[ir.Value, tuple[Stage, str]]()
    ordered = sorted(inputs.columns, key=lambda column: column.name in inputs.optional)
    columns = {column.name: _input(b, column, inputs) for column in ordered}
    # The repairs and caveats in the order of their steps, and for each column those that lie behind it.
    notes: list[Repair | str] = [_OPTIONAL_COLUMNS]
    behind = {name: {notes[0]} for name in inputs.optional if inputs.optional != columns.keys()}
    for index, prefix in chain.by_step(start):
        b.stage = stage = chain.model.stages[index]
        if not (step := Step(prefix, columns, b)).made:
            continue
        failure, sources = _convert(step)
        for name in [name for name in step.made if name not in step.outputs]:
            # An input stands in for it, so that pruning shows whether it is needed.
            b.graph.inputs.append(stand_in := Value(held_type(step.made[name])))
            step.give(name, stand_in)
            lost[stand_in] = stage, f"{step.name} cannot be exported. {failure}"
        caveat = f"stage {stage.index}, {stage.name}, stays wrong for {step.caveat}"
        own: list[Repair | str] = [*step.repairs, *[caveat] * bool(step.caveat)]
        notes += own
        behind |= {
            name: set(own).union(*(behind.get(read, ()) for read in sources.get(name, step.inputs)))
            for name in step.outputs
        }
        columns |= step.outputs
    b.stage = None
    for column in outputs:
        _output(b, column, columns[column.name])

    model = pruned(b)
    for value, (stage, reason) in lost.items():
        if value.is_graph_input():
            names = _made_from(lost, dict(zip(b.graph.outputs, outputs, strict=True)))
            return Export(b"", reason, stage=stage, lost=names)
    notes = [note for note in notes if any(note in behind.get(column.name, ()) for column in outputs)]
    export = finish(
        model, b, [n for n in notes if isinstance(n, Repair)], [n for n in notes if isinstance(n, str)]
    )
    more = _signature_repairs(model, inputs) if export.content else []
    return replace(export, repairs=(*export.repairs, *more))


def _convert(step: Step) -> tuple[str, dict[str, list[str]]]:
    """Return why any output is missing, and the inputs of each output whose own are known."""
    converter = converter_of(step.name)
    try:
        pairs = step.pairs if step.kind() == "OneToOne" else []
        if any(source in dict(pairs[:place]) for place, (_, source) in enumerate(pairs)):
            step.repaired_overwriting()
        if not converter.takes_times:
            _refuse_times(step, dict(pairs).values())
        converter.convert(step)
        if not converter.takes_times:
            _refuse_times(step, step.inputs)
    except UnsupportedError as error:
        step.outputs, step.repairs = {}, []
        return f"{error}.", {}
    step.repairs += [_DECLARED_SHAPES] * converter.names_slots
    reads_others = step.inputs.keys() - dict(pairs).values()
    return converter.workaround, {output: [source, *reads_others] for output, source in pairs}


def _refuse_times(step: Step, names: Collection[str]) -> None:
    for column in step.before.layout.outputs:
        if column.clock and column.name in names:
            raise UnsupportedError(
                f"It reads the DateTime {column.name}. Convert that to a number first, or export only the "
                "later stages with --from"
            )


def _shape(column: Column, rows: str | None = "N") -> list[int | str | None]:
    return [rows, *(dim or None for dim in column.shape or (1,))]


def _input(b: Builder, column: Column, inputs: Schema) -> Features:
    """Inside the graph, every column of a fixed size has the shape [N, width]."""
    is_optional = column.name in inputs.optional
    value = b.input(column.name, column.dtype, _shape(column, None if is_optional else "N"))
    items = b("Flatten", value, axis=1) if len(column.shape) > 1 else value
    if is_optional:
        default = np.full((1, *(column.shape or (1,))), zero(column.dtype), column.dtype.numpy())
        value.const_value = ir.tensor(default)
        b.graph.register_initializer(value)
        if isinstance(first := b.graph.inputs[0], Value) and first.name not in inputs.optional:
            items = b("Expand", items, b("Concat", b.size(first, 0), [1], axis=0))
    if column.clock:
        items = b("Where", b("Equal", items, NAT), YEAR_ONE, items)
    items = b.cast(items, held_type(column))
    items.width = column.size
    return Features.of(items if column.size else Ragged(b.apply(FromInput(), [items], Value(items.dtype))[0]))


def _output(b: Builder, column: Column, features: Features) -> None:
    if isinstance(form := features.columns[0].form, Ragged):
        items = b.cast(b.apply(ToOutput(), [form.value], Value(form.value.dtype))[0], column.dtype)
    else:
        items = features.matrix(b, column.dtype)
    if len(column.shape) > 1 and column.size:
        items = b("Reshape", items, [-1, *column.shape])
    elif len(column.shape) > 1:
        varying = b("Div", b.size(items, 1), math.prod(filter(None, column.shape)))
        items = b(
            "Reshape", items, b("Concat", [0], *([dim] if dim else varying for dim in column.shape), axis=0)
        )
    b.output(onnx_name(column.name), items, _shape(column))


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
