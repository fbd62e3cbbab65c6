"""Decides what the generated class looks like: its properties, and whether it takes rows or whole values."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bridge import ir
from bridge.codegen.csharp_types import csharp_type, pitfalls
from bridge.codegen.declarations import Axes, Declared, declared, shared_dimensions
from bridge.codegen.members import FREE, Member, sizes
from bridge.codegen.names import literal, property_names
from bridge.errors import UnsupportedError
from bridge.testdata import DataSet
from bridge.validation.input_rules import stored_rules
from bridge.validation.metadata import CALLER_MUST, CLASSES, PROOF

_FIRST_IR_WITH_DEFAULTS = 4


@dataclass(frozen=True)
class Labels:
    """A classifier's classes: their C# type, a C# literal for each, and their entry in the metadata."""

    type: str
    literals: tuple[str, ...]
    key: str
    json: str


@dataclass(frozen=True)
class Api:
    """The public shape of a generated class.

    Attributes:
        is_table: Whether an Input is one row, and not the graph's whole values.
        row_by_row: Whether a table's rows must be run one at a time.
        independent_rows: Whether a row is known to get the same answer alone as in a batch.
        caller_must: The steps that make the inputs, where the graph leaves them to its caller.
        declared_inputs, declared_outputs: What any file that the class loads must have.
        shared_dimensions: By their name, the axes of the inputs that must have one size.
    """

    inputs: tuple[Member, ...]
    outputs: tuple[Member, ...]
    is_table: bool = False
    row_by_row: bool = False
    independent_rows: bool = False
    labels: Labels | None = None
    caller_must: tuple[str, ...] = ()
    declared_inputs: tuple[Declared, ...] = ()
    declared_outputs: tuple[Declared, ...] = ()
    shared_dimensions: Mapping[str, Axes] = field(default_factory=dict)

    @property
    def keeps_feed(self) -> bool:
        """Whether all rows have the same shapes, so that the tensors made for one can serve the next."""
        return self.is_table and all(member.width != FREE for member in self.inputs)


def describe(model: ir.Model, data_sets: Sequence[DataSet] = ()) -> Api:
    """The class for a model. `data_sets` correct the shapes that the graph declares for its outputs.

    Raises UnsupportedError for an input or output that ONNX Runtime's C# API cannot hold.
    """
    proof = _metadata(model, PROOF, dict)
    has_defaults = model.ir_version >= _FIRST_IR_WITH_DEFAULTS and not proof
    # ML.NET's optional column has a default. It is a column like any other if the export was proven with it.
    fed = {name for data_set in data_sets for name in data_set.inputs} if proof else set()
    taken = [
        value
        for value in model.graph.inputs
        if value.const_value is None or value.name in fed or (has_defaults and csharp_type(value.type))
    ]
    if not model.graph.outputs:
        raise UnsupportedError("the model has no outputs, so there is nothing to predict")
    inputs = tuple(
        replace(m, optional=False) if m.onnx_name in fed else m for m in _members(taken, "Input", "")
    )
    outputs = tuple(
        _corrected(each, data_sets) for each in _members(model.graph.outputs, "Output", ".output")
    )
    steps = tuple(map(str, _metadata(model, CALLER_MUST, list)))
    api = Api(inputs, outputs, labels=_labels(model), caller_must=steps)
    if table := _as_table(api, proof, data_sets):
        rules = stored_rules(model)
        api = replace(table, inputs=tuple(replace(m, rules=rules.get(m.onnx_name, ())) for m in table.inputs))
    values = {value.name: value for value in (*taken, *model.graph.outputs)}
    return replace(
        api,
        declared_inputs=tuple(declared(member, values[member.onnx_name]) for member in api.inputs),
        declared_outputs=tuple(declared(member, values[member.onnx_name]) for member in api.outputs),
        shared_dimensions=shared_dimensions(api.inputs, data_sets),
    )


def _metadata(model: ir.Model, key: str, kind: type) -> Any:
    try:
        value = json.loads(model.metadata_props.get(key, ""))
    except (ValueError, RecursionError):
        return kind()
    return value if isinstance(value, kind) else kind()


def _members(values: Sequence[ir.Value], owner: str, suffix: str) -> tuple[Member, ...]:
    by_name = {value.name or "": value for value in values}
    names = property_names([name.removesuffix(suffix) for name in by_name], owner)
    members = []
    for (onnx_name, value), name in zip(by_name.items(), names, strict=True):
        type = value.type.elem_type if isinstance(value.type, ir.OptionalType) else value.type
        if type is None or isinstance(type, ir.OptionalType) or not csharp_type(type):
            reasons = [*pitfalls(type, owner == "Input")] or ["the stock API has no such type"]
            raise UnsupportedError(
                f"{owner.lower()} {onnx_name!r} is {value.type or 'untyped'}, which a C# class cannot hold: "
                f"{reasons[-1]}. Convert it inside the model, for example with a Cast node"
            )
        if owner == "Output" and type is not value.type and "Dictionary" in str(csharp_type(type)):
            raise UnsupportedError(f"output {onnx_name!r} is {value.type}, which no ONNX operator can unwrap")
        has_default = owner == "Input" and value.const_value is not None
        members.append(Member(onnx_name, name, type, has_default or type is not value.type))
    return tuple(members)


def _corrected(output: Member, data_sets: Sequence[DataSet]) -> Member:
    """Converters declare wrong shapes, such as [1] for all labels, and ONNX Runtime only warns of them."""
    seen = [
        data.shape for each in data_sets if isinstance(data := each.outputs.get(output.onnx_name), ir.Tensor)
    ]
    if not seen or not isinstance(type := output.type, ir.TensorType):
        return output
    ranks = {len(shape) for shape in seen}
    if type.shape is None or ranks != {len(type.shape)}:
        # One rank in all data sets is no promise that it is always a scalar.
        shape = [None] * max(ranks) if len(ranks) == 1 and max(ranks) else None
        return replace(output, type=ir.TensorType(type.dtype, shape))
    dims = [
        dim if size == FREE or all(shape[axis] == size for shape in seen) else None
        for axis, (dim, size) in enumerate(zip(type.shape, sizes(type.shape), strict=True))
    ]
    return replace(output, type=ir.TensorType(type.dtype, dims))


def _as_table(api: Api, proof: dict[str, Any], data_sets: Sequence[DataSet]) -> Api | None:
    """A table's inputs and outputs all start with the same axis, which is free or has the size 1.

    Pictures and token ids have such an axis too, but stay tensors unless `export` made them of a table.
    """
    members = (*api.inputs, *api.outputs)
    shapes = [_table_shape(member) for member in members]
    if not api.inputs or not all(shapes) or not all(member.is_tensor for member in api.inputs):
        return None
    firsts = [sizes(shape)[0] for shape in shapes]
    rows = [replace(member, row=sizes(shape)[1:]) for member, shape in zip(members, shapes, strict=True)]
    inputs, outputs = tuple(rows[: len(api.inputs)]), tuple(rows[len(api.inputs) :])
    is_single, is_ragged = 1 in firsts, any(member.width == FREE for member in inputs)
    if not set(firsts) <= {1, FREE} or len(set(firsts[: len(inputs)])) > 1:
        return None
    if is_single and firsts[0] == FREE:
        return None
    if not proof:
        axes = {str(shape[0]) for shape in shapes if not re.fullmatch(r"\?|-?\d+|unk__\d+|", str(shape[0]))}
        if len(axes) > 1 or is_ragged or any(len(member.row or ()) > 1 for member in inputs):
            return None
    if any(len(counts := set(_row_counts(data_set))) > 1 or 0 in counts for data_set in data_sets):
        return None
    row_by_row = is_single or is_ragged or proof.get("batch_size") == 1
    row_by_row |= proof.get("verdict") == "agrees-row-by-row"
    # In a batch, an export pads each row's words or keys to the length of the longest.
    row_by_row |= bool(proof) and any(member.width == FREE for member in outputs)
    return replace(
        api,
        inputs=inputs,
        outputs=outputs,
        is_table=True,
        row_by_row=row_by_row,
        independent_rows=bool(proof),
    )


def _table_shape(member: Member) -> ir.Shape:
    """The shape of a member that can be a column, and otherwise an empty one."""
    match member.type:
        case ir.SequenceType(ir.MapType()) if not member.optional:
            return ir.Shape([None])
        case ir.TensorType(shape=ir.Shape() as shape) if not member.optional:
            row = sizes(shape)[1:]
            return shape if row.count(FREE) <= 1 and 0 < abs(math.prod(row)) < 2**31 else ir.Shape()
    return ir.Shape()


def _row_counts(data_set: DataSet) -> Iterator[int]:
    for data in (*data_set.inputs.values(), *data_set.outputs.values()):
        if isinstance(data, ir.Tensor):
            yield sizes(data.shape)[0] if data.shape else FREE
        elif isinstance(data, ir.Sequence):
            yield len(data)


def _labels(model: ir.Model) -> Labels | None:
    keys = [CLASSES, *(f"{value.name}.classlabels" for value in model.graph.outputs)]
    found = {key: labels for key in keys if (labels := _metadata(model, key, list))}
    key, labels = next(iter(found.items()), ("", []))
    if not labels or any(others != labels for others in found.values()):
        return None
    return Labels(*_spelled_labels(labels), key, model.metadata_props[key])


def _spelled_labels(labels: list[Any]) -> tuple[str, tuple[str, ...]]:
    kinds = set(map(type, labels))
    if kinds == {bool}:
        return "bool", tuple(str(label).lower() for label in labels)
    if kinds == {int} and all(abs(label) < 2**63 for label in labels):
        return "long", tuple(map(str, labels))
    if kinds == {float} and all(map(math.isfinite, labels)):
        return "double", tuple(map(repr, labels))
    return "string", tuple(literal(str(label)) for label in labels)
