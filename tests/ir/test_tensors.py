import numpy as np
import pytest

from bridge import BridgeError, InvalidTypeError, InvalidValueError, ir
from bridge.ir import DataType


@pytest.mark.parametrize(
    ("data", "expected"),
    [(True, "bool[]"), ([1, 2], "int64[2]"), ([[1, 2.5]], "float32[1,2]"), (["a", b"b"], "string[2]")],
)
def test_python_values_get_onnxs_usual_types(data, expected):
    assert str(ir.tensor(data).type) == expected


def test_an_array_is_neither_copied_nor_cast():
    array = np.arange(6.0).reshape(2, 3)
    assert np.shares_memory(ir.tensor(array).numpy(), array)
    with pytest.raises(InvalidTypeError, match="astype"):
        ir.tensor(array, DataType.FLOAT)


def test_bytes_are_little_endian_in_c_order_whatever_the_array():
    assert ir.tensor(np.array([[1, 2], [3, 4]], ">i2").T).tobytes() == b"\1\0\3\0\2\0\4\0"


def test_strings_keep_their_exact_bytes():
    tensor = ir.tensor(["a\0", b"\xff", "", "é"])
    assert tensor.string_data() == [b"a\0", b"\xff", b"", b"\xc3\xa9"]
    assert tensor.nbytes == 5
    with pytest.raises(InvalidTypeError, match="string_data"):
        tensor.tobytes()


@pytest.mark.parametrize(
    ("dtype", "values", "packed"),
    [
        (DataType.INT4, [1, -1, -8], b"\xf1\x08"),
        (DataType.UINT2, [0, 1, 2, 3, 1], b"\xe4\x01"),
        # The codes are 0b001000, 0b011111, 0b101000, 0b000001 and 0b010000.
        (DataType.FLOAT6E2M3, [1, 7.5, -1, 0.125, 2], b"\xc8\x87\x06\x10"),
    ],
)
def test_narrow_elements_pack_from_the_low_bits(dtype, values, packed):
    assert ir.tensor(values, dtype).tobytes() == packed
    assert ir.Tensor.from_bytes(packed, dtype, [len(values)]).numpy().tolist() == values


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([256], DataType.UINT8),
        ([-1], DataType.UINT64),
        ([1.5], DataType.INT32),
        ([float("nan")], DataType.INT32),
        ([2], DataType.BOOL),
        ([1e6], DataType.FLOAT16),
        ([2**63], None),
        (["1"], DataType.FLOAT),
        (["a", 1], None),
        (["\ud800"], None),
        ([[1], [2, 3]], None),
        ([], None),
        ([None], None),
        (np.ma.array([1], mask=[True]), None),
    ],
)
def test_nothing_is_lost_silently(data, dtype):
    with pytest.raises(BridgeError):
        ir.tensor(data, dtype)


def test_a_lazy_tensor_reads_only_when_asked():
    calls = []
    tensor = ir.Tensor.from_bytes(lambda: calls.append(1) or b"\7\0", DataType.INT16, [1])
    assert (str(tensor.type), tensor.nbytes, calls) == ("int16[1]", 2, [])
    assert tensor.numpy().tolist() == [7]


def test_bytes_of_the_wrong_length_are_refused():
    with pytest.raises(InvalidValueError, match=r"float32\[2\] takes 8 bytes, got 7"):
        ir.Tensor.from_bytes(bytes(7), DataType.FLOAT, [2])


def test_any_nonzero_byte_is_the_bool_one():
    assert ir.Tensor.from_bytes(b"\0\2", DataType.BOOL, [2]).tobytes() == b"\0\1"


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.complex64(1 + 2j), DataType.FLOAT),
        (np.datetime64("2020"), DataType.FLOAT),
        (np.timedelta64(1), DataType.INT32),
        (np.float64(2**63), DataType.INT64),
        (7.0, DataType.FLOAT4E2M1),
        (-100.0, DataType.FLOAT4E2M1),
        (float("inf"), DataType.FLOAT8E4M3FN),
    ],
)
def test_no_number_silently_becomes_another(value, dtype):
    with pytest.raises(BridgeError, match="cannot hold"):
        ir.tensor([value], dtype)


def test_a_number_just_past_the_largest_is_rounded():
    assert ir.tensor([6.9, np.float32(-6)], DataType.FLOAT4E2M1).numpy().tolist() == [6, -6]
