import ml_dtypes
import numpy as np
import onnx
import pytest

from bridge import FormatError, InvalidTypeError, ir
from bridge.dotnet.host import clr_type
from bridge.dotnet.protos import from_clr_proto, to_clr_proto

FLOAT = ir.TensorType(ir.DataType.FLOAT)


def new(name):
    return clr_type(f"OnnxBridge.Protos.{name}")()


def raw(byte_string):
    return bytes(byte_string.ToByteArray())


def test_a_tensor_is_a_dotnet_message_with_onnxs_layout():
    message = to_clr_proto(ir.tensor(np.array([[1, 2, 3], [4, 5, 6]], ">i2").T, name="größe"))
    assert message.GetType().FullName == "OnnxBridge.Protos.TensorProto"
    assert (message.Name, list(message.Dims), message.DataType) == ("größe", [3, 2], onnx.TensorProto.INT16)
    assert raw(message.RawData) == b"\1\0\4\0\2\0\5\0\3\0\6\0"


@pytest.mark.parametrize(
    "dtype",
    [bool, np.uint64, np.float16, np.complex128, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4],
)
@pytest.mark.parametrize("shape", [(), (0, 3), (5,)])
def test_a_tensor_comes_back_the_same(dtype, shape):
    array = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    np.testing.assert_array_equal(from_clr_proto(to_clr_proto(array)).numpy(), array, strict=True)


def test_strings_keep_their_bytes():
    strings = [b"a\0", b"\xff\xfe", b""]
    message = to_clr_proto(ir.tensor(strings))
    assert [raw(item) for item in message.StringData] == strings
    assert list(from_clr_proto(message).string_data()) == strings


def test_a_message_built_in_dotnet_is_read_from_its_typed_field():
    message = new("TensorProto")
    message.DataType = onnx.TensorProto.BOOL
    message.Dims.Add(2)
    message.Int32Data.Add(1)
    message.Int32Data.Add(0)
    as_interface = clr_type("Google.Protobuf.IMessage")(message)
    for given in (message, as_interface):
        np.testing.assert_array_equal(from_clr_proto(given).numpy(), np.array([True, False]), strict=True)


def test_a_sparse_tensor_crosses_both_ways():
    message = to_clr_proto(ir.SparseTensor(np.array([7, 8], np.float32), [1, 2], [2, 2]))
    assert (type(message).__name__, list(message.Dims)) == ("SparseTensorProto", [2, 2])
    assert from_clr_proto(message).numpy().tolist() == [[0, 7], [8, 0]]


def test_nested_containers_cross_both_ways():
    message = to_clr_proto(ir.Optional([{"a": 1.5}, {"b": 2.5, "c": 3.5}]))
    assert [raw(key) for key in message.SequenceValue.MapValues[1].StringKeys] == [b"b", b"c"]
    assert ir.to_python(from_clr_proto(message)) == [{"a": 1.5}, {"b": 2.5, "c": 3.5}]
    assert ir.to_python(from_clr_proto(to_clr_proto({3: "x"}))) == {3: "x"}


@pytest.mark.parametrize(("empty", "kind"), [([], ir.SequenceType(FLOAT)), (None, ir.OptionalType(FLOAT))])
def test_type_completes_an_empty_container(empty, kind):
    data = from_clr_proto(to_clr_proto(empty), kind)
    assert (data.type, ir.to_python(data)) == (kind, empty)


def test_a_message_with_no_bytes_is_an_empty_optional():
    assert from_clr_proto(new("OptionalProto")).value is None


def test_what_is_no_data_message_is_refused_by_name():
    for given, name in [(onnx.TensorProto(), "onnx.*TensorProto"), (new("ModelProto"), "ModelProto")]:
        with pytest.raises(InvalidTypeError, match=f"got .*{name}"):
            from_clr_proto(given)


def test_data_too_short_for_its_dims_is_refused():
    message = to_clr_proto(np.zeros(2, np.float32))
    message.Dims[0] = 2**40
    with pytest.raises(FormatError):
        from_clr_proto(message)


def test_a_message_that_holds_itself_is_an_error_and_no_stack_overflow():
    message = new("SequenceProto")
    message.SequenceValues.Add(message)
    with pytest.raises(FormatError, match="nested more than 100 deep, or holds itself"):
        from_clr_proto(message)
