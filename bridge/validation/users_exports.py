"""Explains those faults of a user's own export that belong to no stage of the model."""

import re
from typing import Any

import onnx

from bridge.validation.comparison import Comparison
from bridge.validation.results import Verdict

_NOT_THE_EXPORT = (
    "A new export of this model does not go wrong in this way, so the file was changed, or is of another "
    "model or columns."
)
_TRACED = (
    "The graph may hold the batch size that it was traced with, as int(x.shape[0]), len(x) or a loop over "
    "the rows leaves it, or it may mix the rows of a batch."
)


def fixed_batch_size(content: bytes) -> str:
    """Say which input of a serialized model takes only one batch size, or return ""."""
    graph = onnx.ModelProto.FromString(content).graph
    constants = {tensor.name for tensor in graph.initializer}
    for value in graph.input:
        dims = value.type.tensor_type.shape.dim
        if value.name not in constants and dims and (size := dims[0].dim_value) > 0:
            return (
                f"The batch size of input {value.name!r} is fixed at {size}. Export with an open first "
                "dimension, such as dynamic_axes or dynamic_shapes give in PyTorch, and None in skl2onnx."
            )
    return ""


def traced_batch_size(comparison: Comparison, rows: Any) -> str:
    """Say that tracing may have fixed the batch size inside the graph, or return ""."""
    return _TRACED if _looks_traced(comparison, rows) else ""


def unlike_a_new_export(comparison: Comparison, rows: Any) -> str:
    """Say why the file goes wrong on `rows` although a new export does not."""
    findings = comparison.run(rows).findings
    return comparison.source.explain_file(findings, comparison.outputs) or _NOT_THE_EXPORT


def _looks_traced(comparison: Comparison, rows: Any) -> bool:
    """Whether the graph is wrong only in batches, or gives several rows for one, or cannot index one."""
    found = comparison.run(rows).findings
    tallies = found.engines.values()
    firsts = {shape[0] for t in tallies for shapes in t.shapes.values() for shape in shapes if len(shape) > 1}
    return (
        found.verdict is Verdict.AGREES_ROW_BY_ROW
        or bool(firsts - {"N"})
        or any(re.search("(Reshape|Expand|Gather|Split) node", tally.failure) for tally in tallies)
    )
