"""Chooses the output columns and the export that a validation checks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import onnx

from bridge import ir, serde
from bridge.errors import InvalidValueError
from bridge.files import StrPath
from bridge.serde.wire import parse, reading
from bridge.tables.columns import Column
from bridge.validation.metadata import proven_columns
from bridge.validation.source import Compiler, Export, Signature, Source, choose

_MAX_LISTED = 12

UsersExport: TypeAlias = StrPath | ir.Model | onnx.ModelProto | bytes
"""The forms in which a caller may give an export of their own."""


def users_model(export: UsersExport) -> ir.Model:
    if isinstance(export, bytes):
        with reading("the ONNX model"):
            export = parse(onnx.ModelProto, export)
    if isinstance(export, onnx.ModelProto):
        export = serde.from_proto(export)
    return export if isinstance(export, ir.Model) else serde.load(export)


@dataclass(frozen=True)
class Request:
    """What the caller asked to have checked.

    Attributes:
        repaired: Whether a new export is the repaired one, rather than the stock one.
        onnx: The user's own export, in place of a new one.
        names: The output columns, or None for the default ones.
        all_outputs: Whether the default is every column, rather than the predictions.
        compiler: If given, the export's program for the managed runtime is proven too.
    """

    repaired: bool
    onnx: UsersExport | None
    names: Sequence[str] | None
    all_outputs: bool = True
    plain_names: bool = False
    compiler: Compiler | None = None

    @property
    def is_ours(self) -> bool:
        """Whether what is checked is a new repaired export."""
        return self.repaired and self.onnx is None


def choose_export(
    source: Source, given: frozenset[str], request: Request
) -> tuple[Export, tuple[Column, ...], list[str]]:
    """Return the export, the columns to compare, and notes on what that leaves out."""
    signature, names, notes = source.signature, request.names, []
    possible = signature.determined_by(given)
    outputs = choose(possible, names)
    if absent := [column for column in signature.inputs.columns if column.name not in given]:
        notes.append(f"the data lacks {_listed(absent)}")
    if names is None and not request.all_outputs and signature.predictions:
        outputs = tuple(column for column in outputs if column.name in signature.predictions)
    _check_computed(signature, outputs, names)
    if request.onnx is not None:
        model = users_model(request.onnx)
        export = Export(serde.to_proto(model).SerializeToString())
        proven = {*proven_columns(model), *signature.predictions}
        if names is None and proven_columns(model) and not proven.isdisjoint(signature.computed):
            outputs = tuple(column for column in outputs if column.name in proven)
            _check_computed(signature, outputs, names)
    elif not request.repaired:
        export = source.stock_export(outputs)
    else:
        export = source.repaired_export(outputs)
        lost = [column for column in outputs if column.name in export.lost]
        if names is None and lost and signature.predictions and signature.predictions.isdisjoint(export.lost):
            notes.append(f"left out {_listed(lost)}, which no prediction needs: {export.failure}")
            outputs = tuple(column for column in outputs if column not in lost)
            export = source.repaired_export(outputs)
        if request.plain_names and not export.failure:
            export = replace(export, content=_with_plain_names(export.content, signature, outputs))
    if left_out := [column for column in signature.outputs if column not in outputs]:
        if not request.repaired or names is not None or request.all_outputs:
            notes.append(f"not compared: {', '.join(column.name for column in left_out)}")
        elif computed := [column for column in left_out if column.name in signature.computed]:
            advice = "--all-outputs keeps those that can be exported"
            notes.append(f"left out {_listed(computed)}, as the file gives only predictions: {advice}")
    return export, outputs, notes


def _check_computed(signature: Signature, outputs: Sequence[Column], names: Sequence[str] | None) -> None:
    if not outputs or (signature.computed and signature.computed.isdisjoint(c.name for c in outputs)):
        subject = "the data determines" if names is None else f"{', '.join(names)} would check"
        raise InvalidValueError(f"{subject} none of the columns that the model computes")


def _listed(columns: Sequence[Column]) -> str:
    """The last columns are the model's own, and matter most."""
    shown = ", ".join(column.name for column in columns[-_MAX_LISTED:])
    return f"{shown} and {len(columns) - _MAX_LISTED} more" if len(columns) > _MAX_LISTED else shown


def _with_plain_names(content: bytes, signature: Signature, outputs: Sequence[Column]) -> bytes:
    """Name each output as its column, unless an input or another output has that name."""
    model = serde.from_proto(onnx.ModelProto.FromString(content))
    graph = model.graph
    by_name = {value.name: value for value in graph.outputs}
    taken = {value.name for value in graph.inputs} | by_name.keys()
    inner = {value.name: value for node in graph.all_nodes() for value in node.outputs}
    inner |= {value.name: value for value in graph.initializers.values()}
    for column in outputs:
        if column.name not in taken:
            if column.name in inner:
                inner[column.name].name = None
            by_name[signature.onnx_names[column.name][0]].name = column.name
    return serde.to_proto(model).SerializeToString()
