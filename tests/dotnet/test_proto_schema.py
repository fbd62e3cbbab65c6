"""Our short .proto, as compiled into OnnxBridge.Protos, against the onnx package's own descriptors."""

import onnx
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from onnx import helper

from bridge.dotnet.host import clr_type

DATA = [onnx.TensorProto, onnx.SparseTensorProto, onnx.SequenceProto, onnx.MapProto, onnx.OptionalProto]
# Newer than onnx 1.22, the oldest release that we support.
NEWER_DTYPES = {"FLOAT6E2M3": 27, "FLOAT6E3M2": 28}


@pytest.fixture(scope="module")
def ours():
    wire = clr_type("OnnxBridge.Protos.TensorProto").Descriptor.File.SerializedData.ToByteArray()
    file = descriptor_pb2.FileDescriptorProto.FromString(bytes(memoryview(wire)))
    return descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString()).message_types_by_name


def describe(field):
    oneof = field.containing_oneof
    return field.number, field.type, field.is_repeated, field.is_packed, oneof and oneof.name


def numbers(enum):
    return {value.name: value.number for value in enum.values}


def assert_matches(mine, theirs, *, whole, seen):
    if mine.full_name in seen:
        return
    seen.add(mine.full_name)
    if whole:
        assert set(mine.fields_by_name) == set(theirs.fields_by_name), mine.full_name
        for enum in theirs.enum_types:
            newer = NEWER_DTYPES if enum.full_name == "onnx.TensorProto.DataType" else {}
            assert numbers(mine.enum_types_by_name[enum.name]) == newer | numbers(enum)
    for field in mine.fields:
        original = theirs.fields_by_name[field.name]
        assert describe(field) == describe(original), field.full_name
        if field.message_type:
            assert_matches(field.message_type, original.message_type, whole=whole, seen=seen)


@pytest.mark.parametrize("message", DATA)
def test_a_data_message_has_every_field_of_onnxs(ours, message):
    assert_matches(ours[message.DESCRIPTOR.name], message.DESCRIPTOR, whole=True, seen=set())


def test_each_field_of_the_signature_is_one_of_onnxs(ours):
    seen = set()
    assert_matches(ours["ModelProto"], onnx.ModelProto.DESCRIPTOR, whole=False, seen=seen)
    assert "onnx_bridge.TensorShapeProto.Dimension" in seen


def test_the_signature_of_a_real_model_parses():
    weights = helper.make_tensor("w", onnx.TensorProto.FLOAT, [1], [2])
    sparse = helper.make_sparse_tensor(
        helper.make_tensor("s", onnx.TensorProto.FLOAT, [1], [3]),
        helper.make_tensor("", onnx.TensorProto.INT64, [1], [0]),
        [4],
    )
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", 4]) for name in "xy")
    node = helper.make_node("Sum", ["x", "w", "s"], ["y"])
    model = helper.make_model(
        helper.make_graph([node], "g", [x], [y], [weights], sparse_initializer=[sparse])
    )
    wire = clr_type("System.Array")[clr_type("System.Byte")](model.SerializeToString())

    graph = clr_type("OnnxBridge.Protos.ModelProto").Parser.ParseFrom(wire).Graph

    dims = graph.Input[0].Type.TensorType.Shape.Dim
    assert (graph.Input[0].Name, dims[0].DimParam, dims[1].DimValue) == ("x", "N", 4)
    assert (graph.Output[0].Name, graph.Initializer[0].Name) == ("y", "w")
    assert graph.SparseInitializer[0].Values.Name == "s"
