"""The values of a graph under construction, and the rules by which a node's type and width follow."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx

from bridge import ir

BOOL, INT64, STRING = ir.DataType.BOOL, ir.DataType.INT64, ir.DataType.STRING
FLOAT, DOUBLE = ir.DataType.FLOAT, ir.DataType.DOUBLE

_ELEMENTWISE = """
    Abs Add And Atan BitwiseAnd BitwiseXor Cast Ceil Clip Cos CumSum Div Equal Erf Exp Floor Greater
    GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Log Max Min Mod Mul Neg Not Or Pow Reciprocal
    RegexFullMatch Relu Round Sigmoid Sign Sin Softmax Softplus Sqrt StringConcat Sub Sum Tanh Where Xor
""".split()  # noqa: SIM905


class Value(ir.Value):
    """A tensor of a known dtype. `width` is its second size if its shape is [N, width], and otherwise 0."""

    __slots__ = ("_dtype", "width")

    def __init__(self, dtype: ir.DataType, width: int = 0) -> None:
        super().__init__()
        self._dtype, self.width = dtype, width

    @property
    def dtype(self) -> ir.DataType:
        return self._dtype


def domain_of(op_type: str) -> str:
    """Besides the standard domains, exports use two operators of ONNX Runtime's own."""
    return next((d for d in ("", "ai.onnx.ml") if onnx.defs.has(op_type, domain=d)), "com.microsoft")


@cache
def _formals(op_type: str) -> tuple[list[str], list[str], dict[str, ir.DataType]]:
    """The type variable of each input and output, and those variables that allow only one type."""
    if op_type == "Pow":  # ONNX Runtime lacks most of the mixed types that the standard allows.
        return ["T"], ["T"], {}
    schema = onnx.defs.get_schema(op_type, domain_of(op_type))
    only = {
        formal.type_str: ir.DataType[next(iter(formal.types))[len("tensor(") : -1].upper()]
        for formal in (*schema.inputs, *schema.outputs)
        if len(formal.types) == 1
    }
    return [f.type_str for f in schema.inputs], [f.type_str for f in schema.outputs], only


def operand_types(op_type: str, inputs: Sequence[object]) -> list[ir.DataType | None]:
    """The type that the operator requires of each input, as far as the Values among them settle it."""
    if domain_of(op_type) == "com.microsoft":
        return [None] * len(inputs)
    formals, _, only = _formals(op_type)
    variables, found = [formals[min(at, len(formals) - 1)] for at in range(len(inputs))], dict(only)
    for variable, given in zip(variables, inputs, strict=True):
        if isinstance(given, Value):
            wanted = found.setdefault(variable, given.dtype)
            assert wanted is given.dtype, f"{op_type} takes {wanted} here, and got {given.dtype}"
    return [found.get(variable) for variable in variables]


def results(op_type: str, inputs: Sequence[Value], attributes: Mapping[str, Any]) -> list[Value]:
    """New values for the outputs of a standard operator."""
    if op_type == "Cast":
        return [Value(ir.DataType(attributes["to"]), inputs[0].width)]
    if op_type == "ConstantOfShape":
        return [Value(attributes["value"].dtype)]
    formals, outputs, only = _formals(op_type)
    found = only | {variable: given.dtype for variable, given in zip(formals, inputs, strict=False)}
    return [Value(found[variable], _width(op_type, inputs, attributes)) for variable in outputs]


def _width(op_type: str, inputs: Sequence[Value], attributes: Mapping[str, Any]) -> int:
    first, axis = inputs[0], attributes.get("axis", 0)
    constants: list[Any] = [
        None if value.const_value is None else value.const_value.shape for value in inputs
    ]
    if op_type in _ELEMENTWISE:
        widths = [
            value.width if shape is None else (shape[-1] if shape else 1) * (len(shape) <= 2)
            for value, shape in zip(inputs, constants, strict=True)
        ]
        return max(widths) if all(widths) and None in constants else 0
    if op_type.startswith(("Reduce", "Arg")):
        return int(
            bool(first.width) and [*attributes.get("axes", [axis])] == [1] and attributes.get("keepdims", 1)
        )
    match op_type, constants:
        case "Concat", _ if axis == 1 and all(value.width for value in inputs):
            return sum(value.width for value in inputs)
        case "Gather", [None, (count,)] if axis == 1 and first.width:
            return int(count)
        case ("Gather", [(_,), None]) | ("GatherElements", _):
            return inputs[1].width
        case "Gemm" | "MatMul", [None, (rows, columns), *_] if first.width:
            return int(rows if attributes.get("transB") else columns)
        case "Reshape", [None, (2,)] if _items(inputs[1])[0] == -1:
            return _items(inputs[1])[1]
        case "TopK", [None, (1,)] if first.width and attributes.get("axis", 1) == 1:
            return _items(inputs[1])[0]
    return 0


def _items(constant: Value) -> list[int]:
    assert isinstance(constant.const_value, ir.Tensor)
    return [int(item) for item in np.ravel(constant.const_value.numpy())]
