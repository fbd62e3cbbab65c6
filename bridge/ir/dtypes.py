"""ONNX's element types, and the one table of facts about them."""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from bridge.errors import InvalidTypeError


class DataType(IntEnum):
    """An element type, under ONNX's name and number. A fact that does not apply is a TypeError."""

    UNDEFINED = 0
    FLOAT = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    UINT32 = 12
    UINT64 = 13
    COMPLEX64 = 14
    COMPLEX128 = 15
    BFLOAT16 = 16
    FLOAT8E4M3FN = 17
    FLOAT8E4M3FNUZ = 18
    FLOAT8E5M2 = 19
    FLOAT8E5M2FNUZ = 20
    UINT4 = 21
    INT4 = 22
    FLOAT4E2M1 = 23
    FLOAT8E8M0 = 24
    UINT2 = 25
    INT2 = 26
    FLOAT6E2M3 = 27
    FLOAT6E3M2 = 28

    @classmethod
    def from_numpy(cls, dtype: npt.DTypeLike) -> "DataType":
        """The type of a numpy dtype of either byte order. object, str_, bytes_, StringDType are STRING."""
        if isinstance(dtype, str) and dtype in _NARROW:
            return _NARROW[dtype]
        try:
            given = np.dtype(dtype)
        except TypeError:
            raise InvalidTypeError(f"{dtype!r} is not a numpy dtype") from None
        if given.kind in "OUST":
            return cls.STRING
        native = given if given.isnative else given.newbyteorder("=")
        found = _BY_NUMPY.get(native) or _narrow_by_numpy().get(native)
        if found is None:
            raise InvalidTypeError(f"ONNX has no element type for numpy's {given}")
        return found

    @classmethod
    def from_dotnet(cls, name: str) -> "DataType":
        """The type that a .NET type, given by its full name, stands for."""
        for dtype, row in _TABLE.items():
            if row.dotnet == name:
                return dtype
        raise InvalidTypeError(f"ONNX has no element type for .NET's {name}")

    def numpy(self) -> np.dtype[Any]:
        """The numpy dtype: one byte an element for the sub-byte types, object for STRING."""
        dtype = self._row("numpy dtype").numpy
        return _narrow(dtype) if isinstance(dtype, str) else dtype

    @property
    def storage_field(self) -> str:
        """The typed field of TensorProto that holds this type when raw_data does not."""
        return self._row("storage field").field

    @property
    def dotnet_type(self) -> str:
        """The full name of the element type in ONNX Runtime's C# API."""
        name = self._row(".NET type").dotnet
        if name is None:
            raise self._lacks(".NET type")
        return name

    def is_string(self) -> bool:
        return self is DataType.STRING

    def is_integer(self) -> bool:
        return self in _TABLE and _TABLE[self].kind == "int"

    def is_floating_point(self) -> bool:
        """Whether this is a real floating-point type; the complex types are not."""
        return self in _TABLE and _TABLE[self].kind == "float"

    @property
    def bitwidth(self) -> int:
        """The bits that one element takes in raw_data and in ONNX Runtime."""
        bits = self._row("bitwidth").bits
        if not bits:
            raise self._lacks("bitwidth")
        return bits

    @property
    def exponent_bitwidth(self) -> int:
        return int(self._finfo("exponent_bitwidth").nexp)

    @property
    def mantissa_bitwidth(self) -> int:
        """The stored bits of the fraction, without the implicit one."""
        return int(self._finfo("mantissa_bitwidth").nmant)

    @property
    def eps(self) -> float:
        """The step from 1 to the next larger value."""
        return 1 if self.is_integer() else float(self._finfo("eps").eps)

    @property
    def tiny(self) -> float:
        """The smallest positive normal value."""
        return 1 if self.is_integer() else float(self._finfo("tiny").tiny)

    @property
    def min(self) -> float:
        """The lowest finite value."""
        return int(self._iinfo().min) if self.is_integer() else float(self._finfo("min").min)

    @property
    def max(self) -> float:
        """The highest finite value."""
        return int(self._iinfo().max) if self.is_integer() else float(self._finfo("max").max)

    @property
    def precision(self) -> int:
        """About how many decimal digits are kept."""
        return 0 if self.is_integer() else int(self._finfo("precision").precision)

    @property
    def resolution(self) -> float:
        """10 ** -precision, as this type holds it."""
        return 1 if self.is_integer() else float(self._finfo("resolution").resolution)

    def __str__(self) -> str:
        return _NAMES[self]

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __repr__(self) -> str:
        return f"DataType.{self.name}"

    def _row(self, fact: str) -> "_Row":
        if not self:
            raise self._lacks(fact)
        return _TABLE[self]

    def _iinfo(self) -> Any:
        return _ml_dtypes().iinfo(self.numpy())

    def _finfo(self, fact: str) -> Any:
        if not self.is_floating_point():
            raise self._lacks(fact)
        return _ml_dtypes().finfo(self.numpy())

    def _lacks(self, fact: str) -> InvalidTypeError:
        return InvalidTypeError(f"{self} has no {fact}")


class _Row(NamedTuple):
    numpy: np.dtype[Any] | str  # a string names a type of ml_dtypes
    kind: str
    bits: int
    field: str
    dotnet: str | None


def _row(
    scalar: type | str, kind: str, bits: int, field: str = "int32_data", dotnet: str | None = None
) -> _Row:
    return _Row(scalar if isinstance(scalar, str) else np.dtype(scalar), kind, bits, field, dotnet)


@cache
def _ml_dtypes() -> Any:
    """It has the narrow types, and an iinfo and a finfo that know them. Most programs never need it."""
    import ml_dtypes

    return ml_dtypes


@cache
def _narrow(name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(getattr(_ml_dtypes(), name))
    return dtype


@cache
def _narrow_by_numpy() -> dict[np.dtype[Any], DataType]:
    return {_narrow(name): dtype for name, dtype in _NARROW.items()}


_TABLE = {
    DataType.FLOAT: _row(np.float32, "float", 32, "float_data", "System.Single"),
    DataType.UINT8: _row(np.uint8, "int", 8, dotnet="System.Byte"),
    DataType.INT8: _row(np.int8, "int", 8, dotnet="System.SByte"),
    DataType.UINT16: _row(np.uint16, "int", 16, dotnet="System.UInt16"),
    DataType.INT16: _row(np.int16, "int", 16, dotnet="System.Int16"),
    DataType.INT32: _row(np.int32, "int", 32, dotnet="System.Int32"),
    DataType.INT64: _row(np.int64, "int", 64, "int64_data", "System.Int64"),
    DataType.STRING: _row(object, "string", 0, "string_data", "System.String"),
    DataType.BOOL: _row(np.bool_, "bool", 8, dotnet="System.Boolean"),
    DataType.FLOAT16: _row(np.float16, "float", 16, dotnet="Microsoft.ML.OnnxRuntime.Float16"),
    DataType.DOUBLE: _row(np.float64, "float", 64, "double_data", "System.Double"),
    DataType.UINT32: _row(np.uint32, "int", 32, "uint64_data", "System.UInt32"),
    DataType.UINT64: _row(np.uint64, "int", 64, "uint64_data", "System.UInt64"),
    DataType.COMPLEX64: _row(np.complex64, "complex", 64, "float_data"),
    DataType.COMPLEX128: _row(np.complex128, "complex", 128, "double_data"),
    DataType.BFLOAT16: _row("bfloat16", "float", 16, dotnet="Microsoft.ML.OnnxRuntime.BFloat16"),
    DataType.FLOAT8E4M3FN: _row("float8_e4m3fn", "float", 8),
    DataType.FLOAT8E4M3FNUZ: _row("float8_e4m3fnuz", "float", 8),
    DataType.FLOAT8E5M2: _row("float8_e5m2", "float", 8),
    DataType.FLOAT8E5M2FNUZ: _row("float8_e5m2fnuz", "float", 8),
    DataType.UINT4: _row("uint4", "int", 4),
    DataType.INT4: _row("int4", "int", 4),
    DataType.FLOAT4E2M1: _row("float4_e2m1fn", "float", 4),
    DataType.FLOAT8E8M0: _row("float8_e8m0fnu", "float", 8),
    DataType.UINT2: _row("uint2", "int", 2),
    DataType.INT2: _row("int2", "int", 2),
    DataType.FLOAT6E2M3: _row("float6_e2m3fn", "float", 6),
    DataType.FLOAT6E3M2: _row("float6_e3m2fn", "float", 6),
}
_BY_NUMPY = {row.numpy: dtype for dtype, row in _TABLE.items() if not isinstance(row.numpy, str)}
_NARROW = {row.numpy: dtype for dtype, row in _TABLE.items() if isinstance(row.numpy, str)}
_NAMES = {dtype: dtype.name.lower() for dtype in DataType} | {
    DataType.FLOAT: "float32",
    DataType.DOUBLE: "float64",
}

DataTypeLike = DataType | int | npt.DTypeLike


def data_type(given: DataTypeLike) -> DataType:
    """A DataType from itself, from ONNX's number for it, or from a numpy dtype."""
    if not isinstance(given, int):
        return DataType.from_numpy(given)
    try:
        return DataType(given)
    except ValueError:
        raise InvalidTypeError(f"ONNX has no element type with the number {given}") from None
