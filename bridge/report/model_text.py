"""A model at a glance: signature, opsets, operators and weights."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from bridge import ir
from bridge.codegen.csharp_types import csharp_type, pitfalls
from bridge.report.model_warnings import model_warnings
from bridge.report.terminal import counted
from bridge.text import printable
from bridge.validation.input_rules import stored_clocks

_MAX_OVERRIDABLE = 10
_counted = partial(counted, spec=",")


def model_lines(model: ir.Model, ort_dir: Path | None = None) -> Iterator[str]:
    """No weight is read. The lines hold the user's text as it is: escape them for their medium."""
    graph = model.graph
    fed = [value for value in graph.inputs if not value.is_initializer()]
    overridable = [value for value in graph.inputs if value.is_initializer()]
    producer = " ".join(filter(None, (model.producer_name, model.producer_version)))
    yield f"graph {graph.name!r}, IR version {model.ir_version}{f', from {producer}' if producer else ''}"
    opsets = (f"{domain or 'ai.onnx'} {version}" for domain, version in model.opset_imports.items())
    yield f"opsets: {', '.join(opsets) or 'none'}"
    yield from _signature("inputs", fed, stored_clocks(model))
    if overridable:
        yield from _signature("inputs with a default", overridable[:_MAX_OVERRIDABLE])
        if len(overridable) > _MAX_OVERRIDABLE:
            yield f"  ... and {len(overridable) - _MAX_OVERRIDABLE} more"
    yield from _signature("outputs", graph.outputs)

    bodies = [graph, *(function.graph for function in model.functions.values())]
    nodes = [node for body in bodies for node in body.all_nodes()]
    operators = Counter(".".join(filter(None, (node.domain, node.op_type))) for node in nodes)
    in_functions = f", with {_counted(len(bodies) - 1, 'function')}" if model.functions else ""
    yield ""
    yield f"operators: {_counted(len(nodes), 'node')}{in_functions}"
    yield from _table([(str(count).rjust(6), name) for name, count in operators.most_common()])
    sizes = [_nbytes(weight) for weight in _weights(bodies, nodes)]
    yield ""
    yield f"weights: {_size(sum(sizes))} in {_counted(len(sizes), 'tensor')}"

    sides = (("input", graph.inputs), ("output", graph.outputs))
    warnings = [
        f"warning: {role} {value.name!r}: {pitfall}"
        for role, values in sides
        for value in values
        for pitfall in pitfalls(value.type, role == "input")
    ]
    warnings += [f"warning: {warning}" for warning in model_warnings(model, nodes, ort_dir)]
    if sum(sizes) >= 2**31:
        warnings.append("warning: the model is 2 GiB or more: C# must open it by its path, not as a byte[]")
    yield from ["", *warnings] if warnings else ()


def _signature(
    title: str, values: Sequence[ir.Value], clocks: Mapping[str, str] | None = None
) -> Iterator[str]:
    yield ""
    yield f"{title}:{'' if values else ' none'}"
    yield from _table(
        [(v.name or "", str(v.type or "?"), csharp_type(v.type) or "no C# type") for v in values]
    )
    for name, clock in (clocks or {}).items():
        meaning = f"microseconds since 1970 {'in UTC' if clock == 'utc' else 'on its wall clock'}"
        yield f"  {printable(name)} is a timestamp: {meaning}, and a DateTime in the generated class"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    shown = [list(map(printable, row)) for row in rows]
    widths = [min(60, max(map(len, column))) for column in zip(*shown, strict=True)]
    for row in shown:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _weights(bodies: list[ir.Graph], nodes: list[ir.Node]) -> Iterator[ir.Tensor | ir.SparseTensor]:
    for graph in (graph for body in bodies for graph in (body, *body.subgraphs())):
        yield from (value.const_value for value in graph.initializers.values() if value.const_value)
    for attribute in (attribute for node in nodes for attribute in node.attributes.values()):
        held = attribute.value if isinstance(attribute.value, tuple) else (attribute.value,)
        yield from (item for item in held if isinstance(item, ir.Tensor | ir.SparseTensor))


def _nbytes(weight: ir.Tensor | ir.SparseTensor) -> int:
    return weight.nbytes if isinstance(weight, ir.Tensor) else weight.values.nbytes + weight.indices.nbytes


def _size(nbytes: int) -> str:
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if nbytes >= 2**power:
            return f"{nbytes / 2**power:.1f} {unit}"
    return _counted(nbytes, "byte")
