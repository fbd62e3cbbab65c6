"""Writes Python values into a request. C# then converts them to the types of the parameters."""

import datetime
import decimal
import enum
import os
import struct
import sys
import uuid
from array import ArrayType
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.dotnet.host import clr_type
from bridge.dotnet.owner import HANDLES, Owner
from bridge.dotnet.wire import Handle, Request
from bridge.dotnet.wrapping.kinds import DTYPES, Kind, Wrapped
from bridge.dotnet.wrapping.registry import register
from bridge.errors import InvalidValueError
from bridge.ir.frames import is_frame
from bridge.ir.tensors import Array

MAX_DEPTH = 64
NUMBERS = {dtype: number for number, dtype in enumerate(DTYPES)}
EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_as_double, _as_word = struct.Struct("d").pack, struct.Struct("q").unpack


@dataclass(frozen=True)
class Encoded:
    """A value that is given as its words and buffers, and then perhaps another value."""

    words: tuple[int, ...]
    buffers: tuple[Any, ...]
    inner: Any = None


def texts(shape: tuple[int, ...], offsets: Any, content: Any) -> Encoded:
    return Encoded((Kind.TEXTS, len(shape), *shape), (offsets, content))


def referred(target: Any) -> Handle:
    """A handle for an object of pythonnet's."""
    return Handle(clr_type(HANDLES).Refer(getattr(target, "__implementation__", target)))


def is_clr(value: Any) -> bool:
    return type(type(value)).__name__ == "CLRMetatype"


def write(request: Request, value: Any, keeps: bool = False, depth: int = 0) -> None:
    """With `keeps`, C# can ask for each container again, as an OrtValue or a proto."""
    words = request.words
    if depth > MAX_DEPTH:
        raise InvalidValueError(f"an argument is nested more than {MAX_DEPTH} deep, or holds itself")
    if _write_single(request, value):
        return
    is_table = is_frame(value) or (
        hasattr(value, "__arrow_c_stream__") and not hasattr(value, "dtype") and not hasattr(value, "type")
    )
    if callable(value) or is_table:
        _refer(request, Kind.TABLE if is_table else Kind.FUNCTION, value)
        return
    if keeps:
        _refer(request, Kind.KEPT, value)
    if isinstance(value, bytes | bytearray | memoryview | ArrayType):
        _write_array(request, np.asarray(memoryview(value)), depth)
    elif hasattr(value, "__array__"):
        _write_array(request, value if isinstance(value, np.ndarray) else _as_array(value), depth)
    elif isinstance(value, Mapping):
        words += Kind.DICTIONARY, len(value)
        for item in (*value.keys(), *value.values()):
            write(request, item, keeps, depth + 1)
    elif isinstance(value, Iterable):
        items = [*value]
        words += Kind.TUPLE if isinstance(value, tuple) else Kind.LIST, len(items)
        for item in items:
            write(request, item, keeps, depth + 1)
    else:
        _refer(request, Kind.OTHER, value)


def _as_array(column: Any) -> Array:
    """A Series or the like. Missing integers and texts become None, where NumPy would give NaN."""
    array: Array = np.asanyarray(column)
    if (
        array.dtype.kind == "f"
        and "int" in str(getattr(column, "type", getattr(column, "dtype", ""))).lower()
    ):
        return np.array(column.to_pylist() if hasattr(column, "to_pylist") else [*column], object)
    if array.dtype.kind == "O" and hasattr(column, "isna"):
        return np.where(column.isna(), np.array(None), array)
    if (
        array.dtype.kind != "O"
        and array.flags.writeable
        and not np.may_share_memory(array, np.asarray(column))
    ):
        return np.broadcast_to(array, array.shape)  # It is read-only, since a write to a copy would be lost.
    return array


def _refer(request: Request, kind: Kind, value: Any) -> None:
    entry = register(value, is_owned=kind is Kind.FUNCTION)
    request.handles.append(entry)  # type: ignore[arg-type]
    request.words += kind, entry.number


def _write_single(request: Request, value: Any) -> bool:
    words = request.words
    match value:
        case None:
            words.append(Kind.NONE)
        case Wrapped():
            words.append(Kind.OBJECT)
            request.handle(value._handle)
        case enum.Enum() if hasattr(value, "_clr_number"):
            words += Kind.ENUM, value._clr_number, (value.value + 2**63) % 2**64 - 2**63
        case bool():
            words += Kind.BOOL, value
        case float():
            words += Kind.REAL, *_as_word(_as_double(value))
        case int() if -(2**63) <= value < 2**63:
            words += Kind.INTEGER, int(value)
        case str() | os.PathLike():
            words.append(Kind.TEXT)
            request.bytes(os.fsdecode(value).encode("utf-16-le", "surrogatepass"))
        case int() | decimal.Decimal() | uuid.UUID():
            exact = Kind.DIGITS if isinstance(value, int) else Kind.DECIMAL
            words.append(Kind.GUID if isinstance(value, uuid.UUID) else exact)
            request.text(str(value))
        case np.generic() | complex() if not isinstance(value, np.bytes_ | np.void):
            words.append(Kind.SCALAR)
            _write_array(request, np.array([value]), 0)
        case datetime.datetime() if value != value:  # pandas' NaT
            words.append(Kind.NONE)
        case datetime.datetime():
            clock, offset = (value.replace(tzinfo=None) - EPOCH) // _MICROSECOND, value.utcoffset()
            words += Kind.TIME, clock, offset is not None, int(offset.total_seconds()) if offset else 0
        case datetime.date():
            words += Kind.DATE, value.toordinal()
        case datetime.time(tzinfo=None):
            words += Kind.CLOCK, (datetime.datetime.combine(EPOCH, value) - EPOCH) // _MICROSECOND
        case datetime.timedelta():
            words += Kind.DURATION, value // _MICROSECOND
        case Encoded():
            words += value.words
            for buffer in value.buffers:
                request.buffer(buffer)
            if value.inner is not None:
                write(request, value.inner)
        case _ if isinstance(value, Owner) or is_clr(value):
            words.append(Kind.OBJECT)
            request.handle(referred(value.clr if isinstance(value, Owner) else value))
        case _ if value is getattr(sys.modules.get("pandas"), "NA", None):
            words.append(Kind.NONE)
        case _:
            return False
    return True


def _write_array(request: Request, array: Array, depth: int) -> None:
    if isinstance(array, np.ma.MaskedArray):
        raise InvalidValueError("a masked array would lose its mask: use `filled`")
    if not array.ndim:
        write(request, array[()], depth=depth + 1)
    elif array.dtype.kind in "UOT":
        _write_objects(request, array, depth)
    else:
        dtype = (
            np.dtype(f"{array.dtype.kind}8[us]")
            if array.dtype.kind in "mM"
            else array.dtype.newbyteorder("=")
        )
        dtype = array.dtype if array.dtype in NUMBERS else dtype
        if dtype not in NUMBERS:
            _refer(request, Kind.OTHER, array)
            return
        plain = np.require(array, dtype, ["C", "A", "E"])
        is_writable = (plain.flags.writeable and np.may_share_memory(plain, array)) or not array.size
        request.words += Kind.ARRAY, NUMBERS[dtype], is_writable, plain.ndim, *plain.shape
        request.buffer(plain.reshape(-1).view(np.uint8))


def _write_objects(request: Request, array: Array, depth: int) -> None:
    try:
        encoded = [text.encode() for text in array.ravel().tolist()]
    except (AttributeError, UnicodeEncodeError):  # Some are no texts, or no UTF-8.
        write(request, array.tolist(), depth=depth + 1)
    else:
        write(
            request, texts(array.shape, np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))
        )


def described(value: Any) -> str:
    """An argument, for a message."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{[*value.shape]}".replace(" ", "")
    return repr(value) if isinstance(value, int | float | None) else type(value).__name__
