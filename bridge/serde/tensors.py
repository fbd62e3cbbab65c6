"""TensorProto and SparseTensorProto, in raw, typed and external storage."""

import math
from collections.abc import Container
from typing import Any

import numpy as np
from onnx import SparseTensorProto, TensorProto

from bridge.errors import FormatError, InvalidValueError, UnsupportedError
from bridge.ir import DataType, SparseTensor, Tensor, TensorType
from bridge.ir.dtypes import data_type
from bridge.ir.packing import Bytes, packed_size
from bridge.ir.tensors import Array, check_dims
from bridge.serde.external import MIN_EXTERNAL_BYTES, DataWriter, Folder, Span
from bridge.serde.types import is_newer
from bridge.serde.wire import MAX_BYTES, Fields, assign, read_entries, reading, write_entries

_ENTRY_TYPES: dict[str, Any] = {
    "float_data": np.float32,
    "double_data": np.float64,
    "int32_data": np.int32,
    "int64_data": np.int64,
    "uint64_data": np.uint64,
}
_STORAGE_FIELDS = ("raw_data", "string_data", *_ENTRY_TYPES)


class _StoredTensor(Tensor):
    """A tensor that remembers how its message held it, so that it is written back alike."""

    __slots__ = ("extra", "typed")

    extra: bytes
    typed: bool


class _OpaqueTensor(_StoredTensor):
    """A tensor of a newer dtype, or a segment. Its dtype reads UNDEFINED, and it can only be written back."""

    __slots__ = ("kind",)

    kind: str

    @property
    def nbytes(self) -> int:
        return self._source.length if isinstance(self._source, Span) else len(self.extra)

    def raw(self) -> Bytes:
        raise UnsupportedError(f"tensor {self.name!r} {self.kind}: it can be saved, but not read")

    def numpy(self) -> Array:
        return self.raw()

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r}, which {self.kind}>"


class _StoredSparseTensor(SparseTensor):
    __slots__ = ("extra",)

    extra: bytes


def read_tensor(proto: TensorProto, folder: Folder, in_model: bool = False) -> Tensor:
    """A model keeps a tensor whose elements we cannot read. As run-time data it is refused."""
    fields = Fields(proto)
    name = fields.text("name")
    opaque = in_model and (is_newer(proto.data_type) or "segment" in fields.left)
    with reading(f"tensor {name!r}" if name else ""):
        tensor = _read_opaque(fields, folder) if opaque else _read_elements(fields, folder)
    tensor.name = name
    tensor.doc_string = fields.text("doc_string")
    if props := fields.take("metadata_props"):
        tensor.metadata_props = read_entries(props)
    tensor.extra = fields.rest()
    return tensor


def _read_opaque(fields: Fields, folder: Folder) -> _StoredTensor:
    tensor = _OpaqueTensor.__new__(_OpaqueTensor)
    number = fields.left.get("data_type", 0)
    tensor.kind = f"has the unknown element type {number}" if is_newer(number) else "is a segment"
    tensor._dtype, tensor._dims = DataType.UNDEFINED, tuple(fields.take("dims", ()))
    check_dims(tensor._dims)
    tensor._array, tensor._source, tensor.metadata_props, tensor.typed = None, tensor.raw, {}, False
    if fields.left.get("data_location") == TensorProto.EXTERNAL:
        fields.take("data_location")
        tensor._source = folder.span(read_entries(fields.take("external_data", ())), None)
    return tensor


def _read_elements(fields: Fields, folder: Folder) -> _StoredTensor:
    if "segment" in fields.left:
        raise FormatError("not a whole tensor: it is a sequence, an optional, or a segment of a tensor")
    dtype = data_type(fields.take("data_type", 0))
    if not dtype:
        raise FormatError("not a tensor: it has no element type")
    dims = tuple(fields.take("dims", ()))
    check_dims(dims)
    count = math.prod(dims)
    stored = [name for name in _STORAGE_FIELDS if fields.left.get(name)]
    if fields.left.get("data_location") == TensorProto.EXTERNAL:
        stored.append("external_data")
    if len(stored) > 1:
        raise FormatError(f"the data is in both {stored[0]} and {stored[1]}")
    unstored = "raw_data" if "raw_data" in fields.left and not dtype.is_string() else dtype.storage_field
    field = stored[0] if stored else unstored
    if field != dtype.storage_field and (dtype.is_string() or field not in ("raw_data", "external_data")):
        raise FormatError(f"{dtype} belongs in {dtype.storage_field}, but the data is in {field}")
    data = fields.take(field, ())
    fields.take("raw_data")
    if field == "external_data":
        fields.take("data_location")
        span = folder.span(read_entries(data), packed_size(count, dtype.bitwidth))
        tensor = _StoredTensor.from_bytes(span, dtype, dims)
    elif field == "raw_data":
        tensor = _StoredTensor.from_bytes(data, dtype, dims)
    else:
        tensor = _from_typed(data, dtype, dims)
    tensor.typed = field == dtype.storage_field
    return tensor


def _from_typed(entries: Any, dtype: DataType, dims: tuple[int, ...]) -> _StoredTensor:
    field = dtype.storage_field
    count = wanted = math.prod(dims)
    if dtype in (DataType.COMPLEX64, DataType.COMPLEX128):
        wanted = 2 * count
    elif _packs_entries(dtype):
        wanted = packed_size(count, dtype.bitwidth)
    if len(entries) != wanted:
        raise FormatError(f"{TensorType(dtype, dims)} takes {wanted} entries of {field}, got {len(entries)}")
    if dtype.is_string():
        return _StoredTensor(np.fromiter(entries, object, count).reshape(dims))
    wide = np.array(entries, _ENTRY_TYPES[field])
    if dtype is DataType.BOOL:
        return _StoredTensor((wide != 0).reshape(dims))
    bits = 8 if _packs_entries(dtype) else dtype.bitwidth
    if bits < 8 * wide.itemsize:
        # Writers differ on whether a bit pattern is signed, so both readings pass.
        if count and not (-(2 ** (bits - 1)) <= int(wide.min()) and int(wide.max()) < 2**bits):
            raise FormatError(f"{field} holds a number that does not fit the {bits} bits of {dtype}")
        wide = (wide & (2**bits - 1)).astype(f"u{dtype.numpy().itemsize}")
    if _packs_entries(dtype):
        return _StoredTensor.from_bytes(wide, dtype, dims)
    return _StoredTensor(wide.view(dtype.numpy()).reshape(dims))


def _packs_entries(dtype: DataType) -> bool:
    """Whether an entry of int32_data is a byte of several elements. A 6-bit element has its own entry."""
    return not dtype.is_string() and dtype.bitwidth in (2, 4)


def to_typed(tensor: Tensor) -> Array:
    """The entries of the numeric tensor's typed field."""
    dtype = tensor.dtype
    if _packs_entries(dtype) or dtype is DataType.BOOL:
        return tensor.raw()
    flat = tensor.numpy().ravel()
    if dtype.is_integer():
        return flat
    if dtype.storage_field == "int32_data":
        return flat.view(f"u{flat.itemsize}")
    return flat.view(_ENTRY_TYPES[dtype.storage_field])


def read_sparse(proto: SparseTensorProto, folder: Folder, in_model: bool = False) -> SparseTensor:
    fields = Fields(proto)
    if "values" not in fields.left:
        raise FormatError("not a sparse tensor: it has no values")
    values = read_tensor(fields.take("values"), folder, in_model)
    stated = fields.take("indices")
    indices = np.empty(0, np.int64) if stated is None else read_tensor(stated, folder)
    with reading(f"sparse tensor {values.name!r}" if values.name else ""):
        sparse = _StoredSparseTensor(values, indices, fields.take("dims", ()))
    sparse.extra = fields.rest()
    return sparse


def _raw(tensor: Tensor) -> Bytes:
    source = tensor._source
    return source() if isinstance(tensor, _OpaqueTensor) and isinstance(source, Span) else tensor.raw()


def embedded_size(tensor: Tensor) -> int:
    """The bytes of data that the tensor brings into a message."""
    return 0 if isinstance(tensor._source, Span) and tensor._source.file is None else tensor.nbytes


class TensorWriter:
    """Fills tensor messages. With `external`, the large tensors go there, unless `kept` has their id."""

    def __init__(self, external: DataWriter | None = None, kept: Container[int] = ()) -> None:
        self._kept = kept
        self._external = external
        self._embedded = 0

    def dense(self, proto: TensorProto, tensor: Tensor, name: str | None = None) -> None:
        stored = tensor if isinstance(tensor, _StoredTensor) else None
        if stored is not None and stored.extra:
            proto.MergeFromString(stored.extra)
        assign(proto, name=tensor.name if name is None else name, doc_string=tensor.doc_string)
        opaque = isinstance(tensor, _OpaqueTensor)
        if not opaque:
            proto.data_type = tensor.dtype
        proto.dims.extend(tensor._dims)
        if tensor.metadata_props:
            write_entries(proto.metadata_props, tensor.metadata_props)
        if opaque and not isinstance(tensor._source, Span):
            self._embed(tensor)
        elif tensor.dtype.is_string():
            self._embed(tensor)
            proto.string_data.extend(tensor.string_data())
        elif (entries := self._place(tensor)) is not None:
            proto.data_location = TensorProto.EXTERNAL
            del proto.external_data[:]
            write_entries(proto.external_data, entries)
        elif stored is not None and stored.typed:
            self._embed(tensor)
            getattr(proto, tensor.dtype.storage_field).extend(to_typed(tensor).tolist())
        else:
            self._embed(tensor)
            proto.raw_data = _raw(tensor).tobytes()

    def sparse(self, proto: SparseTensorProto, sparse: SparseTensor, name: str | None = None) -> None:
        if isinstance(sparse, _StoredSparseTensor):
            proto.MergeFromString(sparse.extra)
        self.dense(proto.values, sparse.values, name)
        self.dense(proto.indices, sparse.indices)
        proto.dims.extend(dim for dim in sparse.shape if isinstance(dim, int))

    def _place(self, tensor: Tensor) -> dict[str, str] | None:
        """The entries of external_data, or None for a tensor that stays in the message."""
        span = tensor._source if isinstance(tensor._source, Span) else None
        external = self._external
        if span is not None and span.file is None:
            if external is not None:
                external.check_reference(span)
            return span.entries
        if external is None:
            return None
        kept = id(tensor) in self._kept
        if external.overwrites(span):
            # Even a tensor that stays in the message is written, as the caller's model reads it from there.
            entries = external.add(_raw(tensor), span)
            return None if kept else entries
        return None if kept or tensor.nbytes < MIN_EXTERNAL_BYTES else external.add(_raw(tensor), span)

    def _embed(self, tensor: Tensor) -> None:
        self._embedded += tensor.nbytes
        if self._embedded > MAX_BYTES:
            raise InvalidValueError(
                "the tensors take over 2 GiB, which one protobuf message cannot hold: "
                "save the model with external_data"
            )
