import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from bridge import FormatError, ir, serde

NUMERIC = [ir.DataType(n) for n in sorted(helper.get_all_tensor_dtypes()) if n != TensorProto.STRING]


def sample(dtype, shape):
    if dtype is ir.DataType.FLOAT8E8M0:
        # make_tensor rounds this type's lowest value up, so a test of its own has that one.
        values = [2**-126, dtype.max, 1]
    elif dtype.is_integer() or dtype.is_floating_point():
        values = [dtype.min, dtype.max, 1, dtype.tiny, 1]
    else:
        values = [True, False] if dtype is ir.DataType.BOOL else [1 + 2j, -3j]
    return np.resize(np.array(values, dtype.numpy()), shape)


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_every_dtype_reads_and_writes_as_onnx_does(dtype, raw):
    for shape in [(), (0, 2), (7,), (3, 3)]:
        array = sample(dtype, shape)
        stored = numpy_helper.from_array(array).raw_data if raw else array.ravel()
        proto = helper.make_tensor("t", dtype, shape, stored, raw=raw)
        tensor = serde.from_proto(proto)
        assert (tensor.name, tensor.dtype, tensor.shape) == ("t", dtype, shape)
        assert tensor.numpy().dtype == array.dtype
        assert tensor.numpy().tolist() == array.tolist()
        assert serde.to_proto(tensor) == proto
        assert serde.to_proto(ir.tensor(array, name="t")) == numpy_helper.from_array(array, "t")


def test_a_six_bit_float_has_an_entry_of_its_own():
    proto = TensorProto(data_type=27, dims=[3], int32_data=[0b001000, 0b011111, 0b101000])
    assert serde.from_proto(proto).numpy().tolist() == [1, 7.5, -1]
    assert serde.to_proto(serde.from_proto(proto)) == proto


def test_the_zero_code_of_float8e8m0_is_its_lowest_value():
    assert serde.from_proto(TensorProto(data_type=24, int32_data=[0])).numpy().item() == 2**-127


def test_strings_keep_their_bytes():
    strings = [b"a\0", b"\xff\xfe", b"", "é".encode()]
    proto = TensorProto(data_type=TensorProto.STRING, dims=[2, 2], string_data=strings)
    assert serde.from_proto(proto).numpy().tolist() == [strings[:2], strings[2:]]
    assert serde.to_proto(ir.tensor([strings[:2], strings[2:]])) == proto


def test_a_bit_pattern_may_be_written_signed():
    proto = TensorProto(data_type=TensorProto.FLOAT16, dims=[2], int32_data=[0xBC00, 0xBC00 - 2**16])
    assert serde.from_proto(proto).numpy().tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [2], "raw_data": bytes(7)}, "takes 8 bytes, got 7"),
        ({"dims": [2], "raw_data": bytes(12)}, "takes 8 bytes, got 12"),
        ({"dims": [2], "float_data": [1]}, "takes 2 entries of float_data, got 1"),
        ({"dims": [2], "float_data": [1, 2, 3]}, "takes 2 entries of float_data, got 3"),
        ({"dims": [2**40]}, "got 0"),
        ({"dims": [2**40], "data_type": TensorProto.STRING}, "got 0"),
        ({"dims": [2**40], "data_type": TensorProto.INT4, "raw_data": b"x"}, "got 1"),
        ({"dims": [-1, -1], "float_data": [1]}, "negative"),
        ({"dims": [0, 2**62, 2**62]}, "too large"),
        ({"dims": [1] * 65, "float_data": [1]}, "at most 64"),
        ({"int64_data": [1]}, "belongs in float_data"),
        ({"float_data": [1], "raw_data": bytes(4)}, "both raw_data and float_data"),
        ({"data_type": TensorProto.STRING, "raw_data": b"x"}, "belongs in string_data"),
        ({"data_type": TensorProto.UINT8, "int32_data": [256]}, "does not fit"),
        ({"data_type": TensorProto.UINT32, "uint64_data": [2**32]}, "does not fit"),
        ({"data_type": 0}, "no element type"),
        ({"data_type": 99}, "number 99"),
    ],
)
def test_a_faulty_tensor_is_an_error_that_names_file_and_cause(tmp_path, fields, message):
    path = tmp_path / "bad.pb"
    path.write_bytes(TensorProto(**{"name": "w", "data_type": 1, **fields}).SerializeToString())
    with pytest.raises(FormatError, match=rf"bad\.pb: tensor 'w': .*{message}"):
        serde.load_data(path, ir.TensorType(np.float32))


@pytest.mark.parametrize("stored", [{"int32_data": [0, 1, 2, 256]}, {"raw_data": b"\0\1\2\xff"}], ids=str)
def test_any_bool_that_is_not_zero_is_true(stored):
    tensor = serde.from_proto(TensorProto(data_type=TensorProto.BOOL, dims=[4], **stored))
    assert tensor.numpy().view(np.uint8).tolist() == [0, 1, 1, 1]
