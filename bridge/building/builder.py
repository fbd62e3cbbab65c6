"""Adds typed nodes and operations to a graph, which is sorted afterwards."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from bridge import ir
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING, Value, domain_of, operand_types, results
from bridge.validation import Stage

END = 2**63 - 1
OPERATIONS = "onnx_bridge"
"""The domain of the nodes that stand for operations."""


class Operation(Protocol):
    """A computation that is larger than an operator, such as a forest. It stays one node until the end."""

    def expand(self, b: "Builder", inputs: Sequence[Any]) -> Sequence[Any]:
        """Add standard nodes, and return a Value for each output.

        For a ragged output it returns any object, which the operations that read that output then get.
        """


class OperationNode(ir.Node):
    __slots__ = ("operation",)

    def __init__(self, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        super().__init__(OPERATIONS, type(operation).__name__, inputs, outputs=outputs)
        self.operation = operation


class Builder:
    """Nodes are written in their opset 12 form, if they have one.

    Attributes:
        stage: The stage that is being converted. `stages` keeps it for each node.
        expands: Whether an operation is expanded at once, as it is inside another's expansion.
    """

    def __init__(self, opset: int | None = None, *, expands: bool = False) -> None:
        self.opset, self.expands, self.graph = opset, expands, ir.Graph()
        self.stage: Stage | None = None
        self.stages: dict[ir.Node, Stage | None] = {}

    def allows(self, opset: int) -> bool:
        """Whether a quicker graph may need `opset`: not if the user asked for a lower one."""
        return self.opset is None or self.opset >= opset

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> Value:
        """Add a standard node, and return its last output.

        An input that is no Value becomes a constant of the type that the operator needs beside the other
        inputs. Where nothing settles that, it has the type that NumPy gives it.
        """
        return self.all(op_type, *inputs, **attributes)[-1]

    def all(self, op_type: str, *inputs: Any, **attributes: Any) -> Sequence[Value]:
        """The same, for all of the node's outputs."""
        values = [
            given if isinstance(given, Value) else self.constant(given, dtype)
            for given, dtype in zip(inputs, operand_types(op_type, inputs), strict=True)
        ]
        return self.add(op_type, values, results(op_type, values, attributes), **attributes)

    def add(
        self, op_type: str, inputs: Sequence[Value | None], outputs: Sequence[Value], **attributes: Any
    ) -> Sequence[Value]:
        """Add a node whose `outputs` the caller makes, since their types do not follow from the inputs."""
        self.append(ir.node(op_type, inputs, attributes, domain=domain_of(op_type), outputs=outputs))
        return outputs

    def apply(self, operation: Operation, inputs: Sequence[Value], *outputs: Value) -> Sequence[Value]:
        """Add an operation. `outputs` are new values, which declare the types and widths of its results."""
        if not self.expands:
            self.append(OperationNode(operation, inputs, outputs))
            return outputs
        made = operation.expand(self, inputs)
        for declared, value in zip(outputs, made, strict=True):
            if isinstance(value, Value):
                assert value.dtype is declared.dtype, f"{type(operation).__name__} gave {value.dtype}"
                value.width = declared.width
        return made

    def append(self, node: ir.Node) -> None:
        self.graph.append(node)
        self.stages[node] = self.stage

    def constant(self, data: Any, dtype: ir.DataType | None = None) -> Value:
        array = np.asarray(data, object if dtype is STRING or isinstance(data, str) else None)
        if dtype is not None:
            assert array.dtype.kind != "f" or dtype.is_floating_point() or not (array % 1).any()
            with np.errstate(over="ignore"):
                array = array.astype(dtype.numpy(), copy=False)
        tensor = ir.tensor(array)
        value = Value(tensor.dtype)
        value.name, value.type, value.const_value = self.graph.unique_name("const"), tensor.type, tensor
        self.graph.register_initializer(value)
        return value

    def input(self, name: str, dtype: ir.DataType, shape: Sequence[int | str | None]) -> Value:
        value = Value(dtype, shape[1] if len(shape) == 2 and isinstance(shape[1], int) else 0)
        value.name, value.type = name, ir.TensorType(dtype, shape)
        self.graph.inputs.append(value)
        return value

    def output(self, name: str, value: Value, shape: Sequence[int | str | None]) -> None:
        output = self("Identity", value)
        output.name, output.type = name, ir.TensorType(value.dtype, shape)
        self.graph.outputs.append(output)

    def cast(self, value: Value, dtype: ir.DataType) -> Value:
        return value if value.dtype is dtype else self("Cast", value, to=int(dtype))

    def joined(self, values: Sequence[Value], axis: int = 1) -> Value:
        return values[0] if len(values) == 1 else self("Concat", *values, axis=axis)

    def added(self, values: Sequence[Value]) -> Value:
        """ONNX Runtime's Add is quicker than its Sum of two."""
        return values[0] if len(values) == 1 else self("Add" if len(values) == 2 else "Sum", *values)

    def where(self, mask: Value, chosen: Value, other: object) -> Value:
        """`chosen` where `mask` is true, and elsewhere the constant `other`."""
        if chosen.dtype in (STRING, FLOAT, DOUBLE, INT64):  # ONNX Runtime's Where takes no others.
            return self("Where", mask, chosen, other)
        return self.cast(self("Where", mask, self.cast(chosen, INT64), other), chosen.dtype)

    def without_nan(self, value: Value, other: object) -> Value:
        return self("Where", self("IsNaN", value), other, value)

    def cut(self, value: Value, start: int, end: int, axis: int, step: int = 1) -> Value:
        part = self("Slice", value, [start], [end], [axis], [step])
        part.width = len(range(value.width)[start:end:step]) if axis == 1 else value.width
        return part

    def size(self, value: Value, axis: int) -> Value:
        """The size of one axis, as a tensor of shape [1]."""
        return self("Gather", self("Shape", value), [axis])

    def zeros(self, shape: Value, dtype: ir.DataType = INT64) -> Value:
        return self("ConstantOfShape", shape, value=ir.tensor(np.zeros(1, dtype.numpy())))

    def filled(self, like: Value, rank: int, item: object, dtype: ir.DataType) -> Value:
        """A tensor full of `item`, shaped as the first `rank` axes of `like` and an axis of size 1."""
        shape = self("Concat", self.cut(self("Shape", like), 0, rank, 0), [1], axis=0)
        value = self("Expand", self.constant(item, dtype), shape)
        value.width = int(rank == 1)
        return value
