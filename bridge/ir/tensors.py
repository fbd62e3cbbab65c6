"""Dense tensors: over a numpy array, or over bytes in ONNX's raw layout that are read on demand."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, Self, cast

import numpy as np
import numpy.typing as npt

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.dtypes import DataType, DataTypeLike, data_type
from bridge.ir.packing import Bytes, pack, packed_size, unpack
from bridge.ir.types import Shape, TensorType

Array = npt.NDArray[Any]
Buffer = bytes | bytearray | memoryview | Bytes

MAX_RANK = 64
"""numpy's own limit."""


class Tensor:
    """A dense tensor. It shares the memory of the array that it was made from; strings are copied."""

    __slots__ = ("_array", "_dims", "_dtype", "_source", "doc_string", "metadata_props", "name")

    def __init__(self, array: Array, name: str | None = None) -> None:
        if isinstance(array, np.ma.MaskedArray):
            raise InvalidTypeError("ONNX has no masked arrays: call .filled() first")
        self._dtype = DataType.from_numpy(array.dtype)
        if self._dtype is DataType.STRING:
            array = _object_array(encode_strings(array), array.shape)
        elif not array.dtype.isnative:
            array = array.astype(self._dtype.numpy())
        self._array: Array | None = np.asarray(array)
        self._source: Buffer | Callable[[], Buffer] | None = None
        self._dims: tuple[int, ...] = array.shape
        self.name = name
        self.doc_string: str | None = None
        self.metadata_props: dict[str, str] = {}

    @classmethod
    def from_bytes(
        cls,
        source: Buffer | Callable[[], Buffer],
        dtype: DataTypeLike,
        shape: Iterable[int],
        name: str | None = None,
    ) -> Self:
        """A tensor over bytes in raw_data's layout, with no copy. A callable is asked on each access."""
        tensor = cls.__new__(cls)
        tensor._dtype, tensor._dims = data_type(dtype), fixed_dims(shape)
        tensor._array, tensor._source = None, source
        tensor.name, tensor.doc_string, tensor.metadata_props = name, None, {}
        if tensor._dtype is DataType.STRING:
            raise InvalidTypeError("a string tensor has no raw bytes: pass its strings to ir.tensor")
        check_dims(tensor._dims)
        if not callable(source):
            tensor.raw()
        return tensor

    @property
    def dtype(self) -> DataType:
        return self._dtype

    @property
    def shape(self) -> Shape:
        return Shape(self._dims)

    @property
    def type(self) -> TensorType:
        return TensorType(self._dtype, self._dims)

    @property
    def size(self) -> int:
        return math.prod(self._dims)

    @property
    def nbytes(self) -> int:
        """The length of `tobytes()`; for strings, the sum of their lengths."""
        if self._dtype is DataType.STRING:
            return sum(map(len, self.numpy().flat))
        return packed_size(self.size, self._dtype.bitwidth)

    def numpy(self) -> Array:
        """The elements, with no copy unless they are packed. Strings come as an object array of bytes."""
        if self._array is not None:
            return self._array
        raw, bits = self.raw(), self._dtype.bitwidth
        return (
            (unpack(raw, bits, self.size) if bits < 8 else raw).view(self._dtype.numpy()).reshape(self._dims)
        )

    def raw(self) -> Bytes:
        """`tobytes()` as a flat uint8 array, which shares this tensor's memory where the layout allows."""
        if self._dtype is DataType.STRING:
            raise InvalidTypeError("a string tensor has no raw bytes: use string_data()")
        if self._source is None:
            flat = np.ascontiguousarray(self._array).reshape(-1).view(np.uint8)
            if self._dtype is DataType.BOOL:
                return clean_bools(flat)
            return pack(flat, self._dtype.bitwidth) if self._dtype.bitwidth < 8 else flat
        buffer = self._source() if callable(self._source) else self._source
        raw = np.frombuffer(buffer, np.uint8)
        if raw.size != self.nbytes:
            raise InvalidValueError(f"{self.type} takes {self.nbytes} bytes, got {raw.size}")
        return clean_bools(raw) if self._dtype is DataType.BOOL else raw

    def tobytes(self) -> bytes:
        """The elements as in raw_data: C order, little-endian, sub-byte types packed."""
        return self.raw().tobytes()

    def string_data(self) -> list[bytes]:
        """A string tensor's exact bytes, in C order."""
        if self._dtype is not DataType.STRING:
            raise InvalidTypeError(f"a {self._dtype} tensor has no strings: use tobytes()")
        strings: list[bytes] = self.numpy().ravel().tolist()
        return strings

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        """Shares the memory. As in numpy, a dtype that DLPack cannot carry is a BufferError."""
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # The CPU.

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        _, slots = cast(tuple[None, dict[str, Any]], super().__getstate__())
        if isinstance(self._source, memoryview):
            slots["_source"] = self.raw()
        return None, slots

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {self.name!r}"
        small = self.size <= 8 and not callable(self._source)
        return f"<Tensor{name} {self.type}{f' {self.numpy().tolist()}' if small else ''}>"


def fixed_dims(shape: Iterable[int]) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, shape))
    except TypeError:
        raise InvalidTypeError(f"the shape of data is a list of ints, got {shape!r:.80}") from None


def _from_dlpack(data: Any) -> Array:
    try:
        return np.from_dlpack(data)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InvalidTypeError(f"numpy cannot take this {type(data).__name__} by DLPack: {error}") from None


def check_dims(dims: tuple[int, ...]) -> None:
    """Refuse dimensions that no array can have, also when a zero among them leaves no element."""
    if len(dims) > MAX_RANK:
        raise InvalidValueError(f"a tensor has at most {MAX_RANK} dimensions, got {len(dims)}")
    if min(dims, default=0) < 0:
        raise InvalidValueError(f"a tensor cannot have a negative dimension, got {Shape(dims)}")
    if math.prod(filter(None, dims)) >= 2**59:
        raise InvalidValueError(f"the dimensions {Shape(dims)} are too large for any tensor")


def clean_bools(flat: Bytes) -> Bytes:
    """The bytes as 0 and 1 only. numpy reads any other byte as true; ONNX Runtime does not."""
    return np.minimum(flat, 1) if flat.size and flat.max() > 1 else flat


def encode_strings(array: Array) -> list[bytes]:
    """The elements as bytes, in C order: str is encoded as UTF-8, and bytes stay as they are."""
    items = array.ravel().tolist()
    try:
        return [item if type(item) is bytes else _encode(item) for item in items]
    except UnicodeEncodeError as error:
        raise InvalidValueError(
            f"the string {error.object[:40]!a} holds a lone surrogate, which UTF-8 cannot encode: pass bytes"
        ) from None


def _encode(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    raise InvalidTypeError(f"a string tensor holds str or bytes, got {type(item).__name__} {item!r:.40}")


def _object_array(items: list[Any], shape: tuple[int, ...]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def tensor(data: object, dtype: DataTypeLike | None = None, name: str | None = None) -> Tensor:
    """Make a tensor from an array (with no copy, and no cast), or from Python scalars or nested lists.

    Without `dtype`, Python's ints are int64 and its floats float32. A number that `dtype` cannot hold is
    an error; floats are rounded.
    """
    wanted = None if dtype is None else data_type(dtype)
    if isinstance(data, Tensor):
        made = Tensor.__new__(Tensor)
        for slot in Tensor.__slots__:
            setattr(made, slot, getattr(data, slot))
        made.name, made.metadata_props = data.name if name is None else name, dict(data.metadata_props)
    elif hasattr(data, "__array__"):
        made = Tensor(np.asanyarray(data), name)
    elif hasattr(data, "__dlpack__"):
        made = Tensor(_from_dlpack(data), name)
    else:
        return Tensor(_from_python(data, wanted), name)
    if wanted is not None and made.dtype is not wanted:
        raise InvalidTypeError(
            f"expected {wanted}, got an array of {made.dtype}: cast it with astype() first"
        )
    return made


def _from_python(data: object, dtype: DataType | None) -> Array:
    try:
        # Through objects, since numpy's own string types drop trailing NULs and turn numbers into text.
        objects = np.array(data, dtype=object)
    except ValueError as error:
        raise InvalidValueError(f"the lists do not form a tensor: {error}") from None
    kinds = set(map(type, objects.flat))
    if any(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        raise InvalidValueError("the lists do not form a tensor: their lengths differ")
    if dtype is None:
        dtype = _natural_type(data, kinds)
    if dtype is DataType.STRING:
        return objects
    for kind in kinds:
        no_number = issubclass(kind, str | bytes | np.datetime64 | np.timedelta64 | np.void)
        if no_number or not issubclass(kind, int | float | complex | np.generic):
            raise InvalidTypeError(f"a {dtype} tensor cannot hold a {kind.__name__}")
    if any(issubclass(kind, np.generic) for kind in kinds):
        # Python's numbers compare exactly, and never drop an imaginary part.
        items = [item.item() if isinstance(item, np.generic) else item for item in objects.flat]
        objects = _object_array(items, objects.shape)
    if dtype.is_integer() or dtype is DataType.BOOL:
        low, high = (dtype.min, dtype.max) if dtype.is_integer() else (0, 1)
        for item in objects.flat:
            if isinstance(item, complex) or not (low <= item <= high and item == int(item)):
                raise InvalidValueError(f"{dtype} cannot hold {item!r}")
        return objects.astype(np.int64 if low else np.uint64).astype(dtype.numpy())
    try:
        wide = objects.astype(np.float64 if dtype.is_floating_point() else np.complex128)
    except (TypeError, OverflowError) as error:
        raise InvalidValueError(f"{dtype} cannot hold these numbers: {error}") from None
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = wide.astype(dtype.numpy())
        lost = (np.isfinite(wide) != np.isfinite(narrow)) | (np.isnan(wide) != np.isnan(narrow))
        if dtype.bitwidth < 8:
            # These have no infinity or NaN to overflow to: they would saturate from half a step past max.
            half_step = 2.0 ** (math.frexp(dtype.max)[1] - 2) * dtype.eps
            lost |= np.abs(wide) >= dtype.max + half_step
    if lost.any():
        raise InvalidValueError(f"{dtype} cannot hold {wide[lost][0].item()!r}")
    return narrow


def _natural_type(data: object, kinds: set[type]) -> DataType:
    if not kinds:
        raise InvalidValueError("an empty list does not tell its element type: pass dtype")
    if any(issubclass(kind, str | bytes) for kind in kinds):
        return DataType.STRING
    for dtype, allowed in (
        (DataType.BOOL, {bool}),
        (DataType.INT64, {bool, int}),
        (DataType.FLOAT, {bool, int, float}),
        (DataType.COMPLEX64, {bool, int, float, complex}),
    ):
        if kinds <= allowed:
            return dtype
    found = np.array(data).dtype
    if found.kind == "O":
        raise InvalidTypeError(f"cannot make a tensor of {', '.join(sorted(k.__name__ for k in kinds))}")
    return DataType.from_numpy(found)
