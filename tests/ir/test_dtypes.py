import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest

from bridge import InvalidTypeError
from bridge.ir import DataType

FACTS = ("exponent_bitwidth", "mantissa_bitwidth", "eps", "tiny", "min", "max", "precision", "resolution")


@pytest.mark.parametrize("number", sorted(onnx.helper.get_all_tensor_dtypes()))
def test_names_numpy_dtypes_and_fields_are_onnxs(number):
    dtype = DataType(number)
    assert dtype.name == onnx.TensorProto.DataType.Name(number)
    assert dtype.numpy() == onnx.helper.tensor_dtype_to_np_dtype(number)
    assert dtype.storage_field == onnx.helper.tensor_dtype_to_field(number)
    assert DataType.from_numpy(dtype.numpy()) is dtype


@pytest.mark.parametrize(
    ("dtype", "bits", "exponent", "mantissa", "eps", "tiny", "highest"),
    [
        (DataType.FLOAT, 32, 8, 23, 2**-23, 2**-126, (2 - 2**-23) * 2**127),
        (DataType.FLOAT16, 16, 5, 10, 2**-10, 2**-14, 65504),
        (DataType.BFLOAT16, 16, 8, 7, 2**-7, 2**-126, (2 - 2**-7) * 2**127),
        (DataType.FLOAT8E4M3FN, 8, 4, 3, 2**-3, 2**-6, 448),
        (DataType.FLOAT8E5M2, 8, 5, 2, 2**-2, 2**-14, 57344),
        (DataType.FLOAT6E2M3, 6, 2, 3, 2**-3, 1, 7.5),
        (DataType.FLOAT6E3M2, 6, 3, 2, 2**-2, 0.25, 28),
        (DataType.FLOAT4E2M1, 4, 2, 1, 0.5, 1, 6),
    ],
)
def test_floats_have_the_limits_of_their_formats(dtype, bits, exponent, mantissa, eps, tiny, highest):
    assert (dtype.bitwidth, dtype.exponent_bitwidth, dtype.mantissa_bitwidth) == (bits, exponent, mantissa)
    assert (dtype.eps, dtype.tiny, dtype.min, dtype.max) == (eps, tiny, -highest, highest)
    assert dtype.is_floating_point() and not dtype.is_integer() and not dtype.is_string()


@pytest.mark.parametrize("dtype", [dtype for dtype in DataType if "INT" in dtype.name], ids=str)
def test_integers_span_their_bits(dtype):
    bits = int(dtype.name.partition("INT")[2])
    low = 0 if dtype.name.startswith("U") else -(2 ** (bits - 1))
    assert (dtype.bitwidth, dtype.min, dtype.max) == (bits, low, low + 2**bits - 1)
    assert (dtype.eps, dtype.tiny, dtype.resolution, dtype.precision) == (1, 1, 1, 0)
    with pytest.raises(TypeError, match="has no exponent_bitwidth"):
        _ = dtype.exponent_bitwidth


@pytest.mark.parametrize("dtype", [DataType.STRING, DataType.BOOL, DataType.COMPLEX64, DataType.UNDEFINED])
def test_a_fact_that_does_not_apply_is_a_type_error(dtype):
    for fact in FACTS:
        with pytest.raises(InvalidTypeError, match=f"{dtype} has no {fact}"):
            getattr(dtype, fact)


@pytest.mark.parametrize("given", [object, np.str_, np.bytes_, "U5", np.dtypes.StringDType()])
def test_all_of_numpys_strings_are_string(given):
    assert DataType.from_numpy(given) is DataType.STRING


def test_byte_order_is_ignored_and_foreign_dtypes_are_refused():
    assert DataType.from_numpy(">f4") is DataType.FLOAT
    for foreign in ("datetime64[s]", ml_dtypes.float8_e3m4, "nonsense"):
        with pytest.raises(InvalidTypeError):
            DataType.from_numpy(foreign)


def test_dotnet_types_map_both_ways():
    assert DataType.INT8.dotnet_type == "System.SByte"
    assert DataType.from_dotnet("Microsoft.ML.OnnxRuntime.BFloat16") is DataType.BFLOAT16
    with pytest.raises(InvalidTypeError, match="complex64 has no"):
        _ = DataType.COMPLEX64.dotnet_type


def test_a_narrow_type_is_known_by_name_before_anything_has_imported_ml_dtypes():
    program = """
import sys
from bridge import dotnet, ir
assert not {"ml_dtypes", "onnx"} & set(sys.modules)
assert ir.DataType.from_numpy("bfloat16").numpy().name == "bfloat16"
"""
    subprocess.run([sys.executable, "-c", program], check=True)
