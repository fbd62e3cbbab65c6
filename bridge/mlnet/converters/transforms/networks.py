"""ApplyOnnxModel: splices the network that the stage holds into the graph.

ML.NET runs the network on one row at a time. One that does not take a batch is therefore put in a Loop.
"""

import base64
import math
from collections.abc import Mapping, Sequence
from functools import partial

import onnx
import onnx.version_converter

from bridge import ir, passes, serde
from bridge.building import opsets, subgraphs
from bridge.building.builder import Builder
from bridge.building.operations.foreign import Network
from bridge.building.values import BOOL, INT64, Value
from bridge.errors import BridgeError, UnsupportedError
from bridge.mlnet.converters.step import Step
from bridge.mlnet.converters.transforms.pixels import ImageStage
from bridge.serde.native import call_onnx
from bridge.tables.columns import Column

_Shapes = Mapping[str, list[int]]


class OnnxModel(ImageStage):
    pattern = "^OnnxTransformer"
    workaround = "Only tensors of a fixed size export: state their sizes in shapeDictionary."

    def convert(self, step: Step) -> None:
        step.repaired(
            "embedded network", "splices the stage's ONNX model into the graph, and makes it take batches"
        )
        network = serde.from_proto(
            onnx.ModelProto.FromString(base64.b64decode(step.get("Model.ModelStream")))
        )
        # Before version 4, onnx overlooks initializers that are no inputs.
        network.ir_version = max(network.ir_version, 4)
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
        b, opset = step.b, max(opsets.LOWEST, network.opset_imports.get("", 0))
        made = b.apply(
            Network(opset, partial(_splice, b, network, shapes, outputs)),
            [b.cast(step.value(name), step.source(name).dtype) for name in shapes],
            *(Value(column.dtype, column.size) for column in outputs.values()),
        )
        for column, items in zip(outputs.values(), made, strict=True):
            step.give(column.name, items)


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
    inputs: Sequence[Value],
) -> Sequence[Value]:
    """Add the network's nodes in the opset of `model`. `inputs` and the results are [N, width]."""
    network = _in_opset(network, model.opset_imports[""])
    for domain, version in network.opset_imports.items():
        model.opset_imports[domain] = max(version, model.opset_imports.get(domain, 0))
    graph, in_batches = network.graph, _takes_batches(network, shapes, outputs)

    def run(b: Builder, given: Sequence[Value]) -> list[Value]:
        # ONNX Runtime 1.26 cannot load some networks whose weights are outside the Loop's body.
        values: dict[ir.Value, ir.Value | None] = {
            value: b.graph.add_initializer(value.const_value) for value in graph.initializers.values()
        }
        for (name, shape), rows in zip(shapes.items(), given, strict=True):
            values[graph.value(name)] = b("Reshape", rows, [-1, *shape[1:]] if in_batches else shape)
        for node in ir.clone_nodes(graph, values):
            node.name = None
            for value in node.outputs:
                value.name, value.type = None if value.name else value.name, None
            b.append(node)
        results = [Value(column.dtype) for column in outputs.values()]
        for (name, column), result in zip(outputs.items(), results, strict=True):
            sizes = b.constant([-1] * in_batches + [column.size])
            b.append(ir.node("Reshape", [values[graph.value(name)], sizes], outputs=[result]))
            result.type = None if in_batches else ir.TensorType(column.dtype, [column.size])
        return results

    def turn(body: Builder, row: Value, going: Value) -> list[Value]:
        return [going, *run(body, [body("Gather", items, row) for items in inputs])]

    if in_batches:
        results: Sequence[Value] = run(b, inputs)
    else:
        body, made = subgraphs.graph_of(b, turn, [INT64, BOOL])
        for scalar, dtype in zip((*body.inputs, body.outputs[0]), (INT64, BOOL, BOOL), strict=True):
            scalar.type = ir.TensorType(dtype, [])
        results = b.add(
            "Loop", [b("Gather", b("Shape", inputs[0]), 0), b.constant(True)], made[1:], body=body
        )
    passes.make_names_unique(model)  # The network's subgraphs have kept their names.
    return results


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
