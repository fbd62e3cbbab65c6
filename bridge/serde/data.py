"""SequenceProto, MapProto and OptionalProto, and the choice of message for any run-time data."""

from typing import Any, TypeAlias

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import MapProto, OptionalProto, SequenceProto, SparseTensorProto, TensorProto

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError
from bridge.ir.dtypes import data_type
from bridge.serde.external import Folder
from bridge.serde.tensors import TensorWriter, read_sparse, read_tensor
from bridge.serde.wire import Fields, assign, check_nesting, parse, reading

DataProto: TypeAlias = TensorProto | SparseTensorProto | SequenceProto | MapProto | OptionalProto

# For each kind of data: its number as an elem_type, the stem of its field in a container, and its message.
_KINDS: dict[type, tuple[Any, str, type[DataProto]]] = {
    ir.TensorType: (SequenceProto.TENSOR, "tensor", TensorProto),
    ir.SparseTensorType: (SequenceProto.SPARSE_TENSOR, "sparse_tensor", SparseTensorProto),
    ir.SequenceType: (SequenceProto.SEQUENCE, "sequence", SequenceProto),
    ir.MapType: (SequenceProto.MAP, "map", MapProto),
    ir.OptionalType: (SequenceProto.OPTIONAL, "optional", OptionalProto),
}


def _kind(kind: ir.Type | None) -> tuple[Any, str, type[DataProto]]:
    found = _KINDS.get(ir.TensorType if kind is None else type(kind))
    if found is None:
        raise InvalidTypeError(f"ONNX has no message for a value of the type {kind}")
    return found


def parse_data(buffer: bytes, kind: ir.Type | None, folder: Folder) -> ir.Data:
    message = _kind(kind)[2]
    if not buffer and message is not OptionalProto:
        raise FormatError(f"it is empty, and so no {message.__name__}")
    proto = parse(message, buffer)
    if message is OptionalProto:
        # A sequence has an optional's layout, and protobuf would merge its elements into one.
        fields: Any = UnknownFieldSet(parse(Empty, buffer))
        if sum(field.field_number > 2 for field in fields) > 1:
            raise FormatError("not an OptionalProto: it is a tensor or a sequence, or is damaged")
    with reading():
        return read_data(proto, kind, folder)


def read_data(proto: DataProto, kind: ir.Type | None, folder: Folder, depth: int = 0) -> ir.Data:
    """`kind` only completes empty containers: whether the data has that type is for the caller to check."""
    if isinstance(proto, TensorProto):
        return read_tensor(proto, folder)
    if isinstance(proto, SparseTensorProto):
        return read_sparse(proto, folder)
    check_nesting(depth + 1, "containers")
    if isinstance(proto, MapProto):
        return _read_map(proto, kind if isinstance(kind, ir.MapType) else None, folder, depth)
    if isinstance(proto, SequenceProto):
        return _read_sequence(
            proto, kind.elem_type if isinstance(kind, ir.SequenceType) else None, folder, depth
        )
    inner = kind.elem_type if isinstance(kind, ir.OptionalType) else None
    name, held = _contents(proto, "value")
    if held is None:
        return ir.Optional(None, inner, name)
    return ir.Optional(read_data(held, inner, folder, depth + 1), name=name)


def _container_fields(proto: SequenceProto | MapProto | OptionalProto) -> Fields:
    # Any message parses as any other: a tensor would pass for an empty sequence, but for its strange fields.
    if len(UnknownFieldSet(proto)):
        raise FormatError(f"not a {type(proto).__name__}: it is another kind of message, or is damaged")
    return Fields(proto)


def _contents(proto: SequenceProto | OptionalProto, suffix: str) -> tuple[str | None, Any]:
    """The name, and the one field that holds the elements, if any does."""
    fields = _container_fields(proto)
    stated = proto.elem_type
    if not 0 <= stated <= len(_KINDS):
        raise FormatError(f"not a {type(proto).__name__}: its elem_type is {stated}")
    held = [(n, field) for n, stem, _ in _KINDS.values() if (field := f"{stem}_{suffix}") in fields.left]
    if len(held) > 1:
        raise FormatError(f"the {type(proto).__name__} has both {held[0][1]} and {held[1][1]}")
    if held and stated not in (0, held[0][0]):
        raise FormatError(f"the elem_type is {SequenceProto.DataType.Name(stated)}, but {held[0][1]} is set")
    return fields.text("name"), fields.take(held[0][1]) if held else None


def _read_sequence(proto: SequenceProto, inner: ir.Type | None, folder: Folder, depth: int) -> ir.Sequence:
    name, held = _contents(proto, "values")
    elements = [read_data(element, inner, folder, depth + 1) for element in held or ()]
    return ir.Sequence(elements, None if elements else inner, name)


def _read_map(proto: MapProto, kind: ir.MapType | None, folder: Folder, depth: int) -> ir.Map:
    name = _container_fields(proto).text("name")
    dtype = data_type(proto.key_type)
    if not (dtype.is_integer() or dtype.is_string()):
        raise FormatError(f"a map's keys are integers or strings, but key_type is {dtype}")
    if proto.keys if dtype.is_string() else proto.string_keys:
        raise FormatError(f"the map's key_type is {dtype}, but it has keys of the other kind")
    keys: list[Any] = list(proto.string_keys or proto.keys)
    if dtype is ir.DataType.UINT64:
        keys = [key % 2**64 for key in keys]
    inner = kind and kind.value_type
    values = _read_sequence(proto.values, inner, folder, depth)
    found = values.elem_type
    declares_rank = isinstance(inner, ir.TensorType) and inner.shape
    if len(values) and isinstance(found, ir.TensorType) and found.shape == (1,) and not declares_rank:
        # ONNX does not say how a number stands in a SequenceProto: writers use rank 0, or the shape [1].
        column = np.concatenate([np.asarray(value) for value in values])
        return ir.Map(ir.tensor(keys, dtype), column, name)
    return ir.Map(ir.tensor(keys, dtype), values, name)


def data_to_proto(data: ir.Data, name: str | None = None) -> DataProto:
    """`name` takes the place of the data's own."""
    proto = _kind(data.type)[2]()
    _write(proto, data, TensorWriter(), 0)
    assign(proto.values if isinstance(proto, SparseTensorProto) else proto, name=name)
    return proto


def _write(proto: Any, data: ir.Data, tensors: TensorWriter, depth: int) -> None:
    match data:
        case ir.Tensor():
            return tensors.dense(proto, data)
        case ir.SparseTensor():
            return tensors.sparse(proto, data)
    check_nesting(depth + 1, "containers")
    assign(proto, name=data.name)
    match data:
        case ir.Sequence():
            proto.elem_type, stem, _ = _kind(data.elem_type)
            for element in data:
                _write(getattr(proto, f"{stem}_values").add(), element, tensors, depth + 1)
        case ir.Optional():
            number, stem, _ = _kind(data.elem_type)
            proto.elem_type = OptionalProto.UNDEFINED if data.elem_type is None else number
            if data.value is not None:
                _write(getattr(proto, f"{stem}_value"), data.value, tensors, depth + 1)
        case ir.Map():
            proto.key_type = data.keys.dtype
            if data.keys.dtype.is_string():
                proto.string_keys.extend(data.keys.string_data())
            else:
                proto.keys.extend(data.keys.numpy().astype(np.int64).tolist())
            if isinstance(data.values, ir.Sequence):
                return _write(proto.values, data.values, tensors, depth)
            proto.values.elem_type = SequenceProto.TENSOR
            column = data.values.numpy()
            for index in range(len(column)):
                tensors.dense(proto.values.tensor_values.add(), ir.Tensor(column[index, ...]))
