"""Lowers a graph's steps one by one, and gives the program its inputs and outputs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import onnx

from bridge import ir, serde
from bridge.building import opsets
from bridge.building.builder import Builder, Operation
from bridge.building.listing import Line, Listing
from bridge.building.values import Value as Built
from bridge.errors import UnsupportedError
from bridge.managed import fields, files
from bridge.managed.program import RULES, Program
from bridge.managed.values import Cells, Items, Keyed, Value, array_of, dtype_of, lacks
from bridge.validation import Export, Stage

ADVICE = "Leave out `--runtime managed`, so that the class uses ONNX Runtime"


class _AtStageError(UnsupportedError):
    stage: Stage | None = None


class Compiler:
    """What validation needs of the managed runtime."""

    def compiled(self, export: Export, given: Collection[str] = ()) -> bytes | Export:
        """The program of an export, or why there is none. `given` are inputs fed despite a default."""
        model = serde.from_proto(onnx.ModelProto.FromString(export.content))
        try:
            return program_of(model, export.listing, given)
        except UnsupportedError as error:
            stage = getattr(error, "stage", None)
            subject = stage.name if stage else "The model"
            failure = f"{subject} cannot run in the managed runtime, since it needs {error}. {ADVICE}."
            return Export(b"", failure, stage=stage)

    def sealed(self, program: bytes, metadata: Mapping[str, str]) -> bytes:
        """The program's file."""
        return fields.sealed(program, metadata)


def program_of(model: ir.Model, listing: Listing | None, given: Collection[str] = ()) -> bytes:
    """`listing` has the operations from which `model` was expanded, where those are known."""
    versions = model.opset_imports
    p = Program(opsets.USUAL if listing else versions.get("", opsets.USUAL), versions.get("ai.onnx.ml", 2))
    taken = [value for value in model.graph.inputs if value.const_value is None or value.name in given]
    inputs = {value.name: _input(p, value) for value in taken}
    if listing is None:
        made = files.outputs_of(p, model, {value: inputs[value.name] for value in taken})
    else:
        made = lowered(p, listing, {one: inputs[one.name] for one in listing.inputs if one.name in inputs})
    outputs = zip(model.graph.outputs, made, strict=True)
    return p.finished(
        (
            len(inputs),
            *(_port(p, name, value) for name, value in inputs.items()),
            len(made),
            *(_port(p, declared.name, value) for declared, value in outputs),
        )
    )


def _input(p: Program, value: ir.Value) -> Cells | Items:
    if not isinstance(value.type, ir.TensorType) or not value.type.shape:
        lacks(f"an input {value.name!r} that is not a table's column")
    row = [*value.type.shape][1:]
    if all(isinstance(size, int) and size >= 0 for size in row):
        return p.new(value.type.dtype, [1, *row])
    return (
        p.new(value.type.dtype, None)
        if len(row) == 1
        else lacks(f"an input {value.name!r} of no fixed shape")
    )


def _port(p: Program, name: str | None, value: Any) -> tuple[Any, ...]:
    keys, value = ([*map(str, value.keys)], value.items) if isinstance(value, Keyed) else ([], value)
    shape = [-1] if isinstance(value, Items) else value.shape[1:]
    if not isinstance(value, Items) and value.shape[:1] != (1,):
        lacks(f"an output {name!r} whose first axis does not count rows")
    return name or "", dtype_of(value).name.lower(), fields.ints(shape), fields.texts(keys), p.place(value)


def lowered(p: Program, listing: Listing, inputs: Mapping[ir.Value, Any]) -> list[Any]:
    found: dict[ir.Value | None, Any] = dict([(None, None), *inputs.items()])

    def value_of(value: ir.Value | None) -> Any:
        if value not in found:
            assert value is not None
            found[value] = array_of(value.const_value)
        return found[value]

    for line in listing.lines:
        try:
            made = _results(p, line, [*map(value_of, line.inputs)])
        except UnsupportedError as error:
            if line.stage is None:
                raise
            raised = _AtStageError(str(error))
            raised.stage = line.stage
            raise raised from None
        found.update(zip(line.outputs, made if isinstance(made, list | tuple) else [made], strict=False))
    return [*map(value_of, listing.outputs)]


def _results(p: Program, line: Line, inputs: list[Any]) -> Any:
    if not isinstance(line.what, str):
        return applied(p, line.what, inputs)
    attributes = {n: array_of(v) if isinstance(v, ir.Tensor) else v for n, v in line.attributes.items()}
    if line.what == "Split":
        attributes["num_outputs"] = len(line.outputs)
    return p(line.what, *inputs, **attributes)


def applied(p: Program, operation: Operation, inputs: Sequence[Value]) -> Any:
    """An operation that has no kernel is lowered through its expansion."""
    if type(operation) in RULES:
        return RULES[type(operation)](p, operation, *inputs)
    ragged = f"{type(operation).__name__} on rows whose lengths vary"
    if any(isinstance(value, Items) for value in inputs):
        lacks(ragged)
    b = Builder(expands=True)
    given = [Built(dtype_of(v), v.shape[1] if len(getattr(v, "shape", ())) == 2 else 0) for v in inputs]  # type: ignore[union-attr]
    b.graph.inputs.extend(given)
    results = operation.expand(b, given)
    if not all(isinstance(value, ir.Value) for value in results):
        lacks(ragged)
    b.graph.outputs.extend([b("Identity", value) for value in results])
    b.graph.sort()
    return lowered(p, Listing.of(b.graph, {}), dict(zip(given, inputs, strict=True)))
