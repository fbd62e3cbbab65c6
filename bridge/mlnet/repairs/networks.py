"""ApplyOnnxModel: splices the network that the stage holds into the graph.

ML.NET runs the network on one row at a time. One that does not take a batch is therefore put in a Loop.
"""

import base64
import math
from collections.abc import Mapping
from functools import partial

import onnx
import onnx.version_converter

from bridge import ir, passes, serde
from bridge.building import opsets
from bridge.building.builder import INT64, Builder
from bridge.errors import BridgeError, UnsupportedError
from bridge.mlnet.repairs.step import Step, repair
from bridge.serde.native import call_onnx
from bridge.tables.columns import Column

_Shapes = Mapping[str, list[int]]


@repair("embedded network", "splices the stage's ONNX model into the graph, and makes it take batches")
def embedded_network(step: Step) -> bool:
    proto = onnx.ModelProto.FromString(base64.b64decode(step.get("Model.ModelStream")))
    network = serde.from_proto(proto)
    network.ir_version = max(
        network.ir_version, 4
    )  # Before 4, onnx overlooks initializers that are no inputs.
    passes.inline_functions(network)
    shapes = {name: _row_shape(step, name) for name in step.get("Inputs")}
    named = {name: step.made.get(_column_name(name)) for name in step.get("Outputs")}
    outputs = {name: column for name, column in named.items() if column and column.size}
    if not outputs:
        raise UnsupportedError("No output of its network is a tensor of a fixed size")
    # The rest of the network may need inputs that the stage does not feed.
    kept = [network.graph.value(name) for name in outputs]
    network.graph.outputs.clear()
    network.graph.outputs.extend(kept)
    passes.remove_unused_nodes(network)
    step.lowest_opset = max(opsets.LOWEST, network.opset_imports.get("", 0))
    made = step.b.later(
        [step.inputs[name].items for name in shapes],
        [ir.TensorType(column.dtype, [None, column.size]) for column in outputs.values()],
        partial(_splice, step.b, network, shapes, outputs),
    )
    for column, items in zip(outputs.values(), made, strict=True):
        step.give(column.name, items)
    return True


def _column_name(output: str) -> str:
    return output.replace(".output", "") if output.endswith(".output") else output


def _row_shape(step: Step, name: str) -> list[int]:
    """The shape in which ML.NET feeds one row to an input of the network."""
    place = step.get("Model.ModelInfo.InputsInfo.*.Name").index(name)
    dims = step.get(f"Model.ModelInfo.InputsInfo.{place}.Shape") or [1]
    dims[0] = abs(dims[0])
    if not (size := step.source(name).size):
        raise UnsupportedError(f"The column {name} that its network reads has no fixed size")
    return [dim if dim > 0 else size // math.prod(d for d in dims if d > 0) for dim in dims]


def _splice(
    b: Builder,
    network: ir.Model,
    shapes: _Shapes,
    outputs: Mapping[str, Column],
    model: ir.Model,
    inputs: list[ir.Value],
) -> list[ir.Value]:
    """Add the network's nodes in the opset of `model`. `inputs` and the results are [N, width]."""
    network = _in_opset(network, model.opset_imports[""])
    for domain, version in network.opset_imports.items():
        model.opset_imports[domain] = max(version, model.opset_imports.get(domain, 0))
    graph = network.graph
    in_batches = _takes_batches(network, shapes, outputs)
    inner, row = b if in_batches else Builder(), ir.val(None, type=ir.TensorType(INT64, []))
    # ONNX Runtime 1.26 cannot load some networks whose weights are outside the Loop's body.
    values: dict[ir.Value, ir.Value | None] = {
        value: inner.graph.add_initializer(value.const_value) for value in graph.initializers.values()
    }
    for (name, shape), items in zip(shapes.items(), inputs, strict=True):
        rows = items if in_batches else inner("Gather", items, row)
        values[graph.value(name)] = inner("Reshape", rows, [-1, *shape[1:]] if in_batches else shape)
    nodes = ir.clone_nodes(graph, values)
    inner.graph.extend(nodes)
    for node in nodes:
        node.name = None
        for value in node.outputs:
            value.name, value.type = None if value.name else value.name, None
    results = [
        inner("Reshape", values[graph.value(name)], [-1] * in_batches + [column.size])
        for name, column in outputs.items()
    ]
    if not in_batches:
        for result, column in zip(results, outputs.values(), strict=True):
            result.type = ir.TensorType(column.dtype, [column.size])
        results = _loop(b, inner, row, results, b("Gather", b("Shape", inputs[0]), 0))
    passes.make_names_unique(model)  # The network's subgraphs have kept their names.
    passes.remove_unused_initializers(model)
    return results


def _loop(
    b: Builder, body: Builder, row: ir.Value, results: list[ir.Value], count: ir.Value
) -> list[ir.Value]:
    """Run `body` with each `row` below `count`, and stack its results."""
    going = ir.val(None, type=ir.TensorType(ir.DataType.BOOL, []))
    still_going = body("Identity", going)
    still_going.type = going.type
    body.graph.inputs.extend([row, going])
    body.graph.outputs.extend([still_going, *results])
    loop = ir.node("Loop", [count, b.constant(True)], {"body": body.graph}, num_outputs=len(results))
    b.graph.append(loop)
    return list(loop.outputs)


def _takes_batches(network: ir.Model, shapes: _Shapes, outputs: Mapping[str, Column]) -> bool:
    """Whether the first axis of each input and output is open, both as declared and as inferred."""
    ends = [network.graph.value(name) for name in (*shapes, *outputs)]
    if any(shape[0] != 1 for shape in shapes.values()) or not all(map(_has_open_first_axis, ends)):
        return False
    for value in ends[len(shapes) :]:
        value.type = None
    passes.infer_shapes(network, strict=False)
    return all(value.shape is None or _has_open_first_axis(value) for value in ends)


def _has_open_first_axis(value: ir.Value) -> bool:
    first = value.shape[0] if value.shape else 1
    return not isinstance(first, int) or first < 0


def _in_opset(network: ir.Model, version: int) -> ir.Model:
    if (own := network.opset_imports.get("", version)) == version:
        return network
    try:
        return serde.from_proto(
            call_onnx(_converted, serde.to_proto(network).SerializeToString(), version=version)
        )
    except BridgeError as error:
        raise UnsupportedError(
            f"onnx cannot convert its network from opset {own} to {version}: {error}"
        ) from None


def _converted(content: bytes, version: int) -> onnx.ModelProto:
    return onnx.version_converter.convert_version(onnx.ModelProto.FromString(content), version)
