"""Keeps optional outputs away from ONNX Runtime's C# API, which crashes the process on an empty one."""

import base64
from collections.abc import Callable, Sequence

import onnx
from onnx import helper

from bridge import ir
from bridge.codegen.members import Member


def value_name(output: Member) -> str:
    """The output to fetch for a property. For an optional it holds the value, or else an empty stand-in."""
    return f"{output.onnx_name}/onnx_bridge.value" if output.optional else output.onnx_name


def flag_name(output: Member) -> str:
    return f"{output.onnx_name}/onnx_bridge.present"


def appendix(outputs: Sequence[Member]) -> str:
    """In Base64, the bytes that add those outputs to a model file: Protobuf merges joined messages."""
    graph = onnx.GraphProto()
    for output in outputs:
        value, flag = value_name(output), flag_name(output)
        held, stand_in = f"{value}.held", f"{value}.empty"
        tensor = output.type.elem_type if isinstance(output.type, ir.SequenceType) else output.type
        assert isinstance(tensor, ir.TensorType)
        dtype = int(tensor.dtype)
        declare: Callable[[str, int, None], onnx.ValueInfoProto]
        if output.is_sequence:
            declare = helper.make_tensor_sequence_value_info
            empty = helper.make_node("SequenceEmpty", [], [stand_in], dtype=dtype)
        else:
            declare = helper.make_tensor_value_info
            empty = helper.make_node("Constant", [], [stand_in], value=helper.make_tensor("", dtype, [0], []))
        get = helper.make_node("OptionalGetElement", [output.onnx_name], [held])
        then = helper.make_graph([get], held, [], [declare(held, dtype, None)])
        otherwise = helper.make_graph([empty], stand_in, [], [declare(stand_in, dtype, None)])
        graph.node.append(helper.make_node("OptionalHasElement", [output.onnx_name], [flag]))
        graph.node.append(helper.make_node("If", [flag], [value], then_branch=then, else_branch=otherwise))
        graph.output.append(declare(value, dtype, None))
        graph.output.append(helper.make_tensor_value_info(flag, onnx.TensorProto.BOOL, []))
    return base64.b64encode(onnx.ModelProto(graph=graph).SerializeToString()).decode()
