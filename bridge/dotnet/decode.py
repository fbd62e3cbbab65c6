"""A reply into IR data, or straight into the Python values that onnxruntime gives."""

import math
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.wire import Handle, Reply, Tag
from bridge.ir.packing import Bytes, packed_size
from bridge.ir.tensors import Array

_DTYPES = list(ir.DataType)


def read_type(reply: Reply, of_value: bool = False) -> ir.Type:
    """In a signature an unknown rank looks like a scalar's, so both come as an unknown shape."""
    tag, dtype, dims = reply.word(), _DTYPES[reply.word()], reply.counted()
    shape = [reply.text() or (None if dim < 0 else dim) for dim in dims] or (() if of_value else None)
    match tag:
        case Tag.TENSOR:
            return ir.TensorType(dtype, shape)
        case Tag.SPARSE:
            return ir.SparseTensorType(dtype, shape)
        case Tag.SEQUENCE:
            return ir.SequenceType(read_type(reply))
        case Tag.OPTIONAL:
            return ir.OptionalType(read_type(reply))
        case Tag.MAP:
            return ir.MapType(dtype, read_type(reply))
    return ir.OpaqueType()


def read_data(reply: Reply, owner: Handle | None = None) -> ir.Data:
    """The next value. `owner` is the value that was asked about, whose memory the reply may point to."""
    return _data(reply.word(), reply, owner)


def read_python(reply: Reply) -> Any:
    """`ir.to_python(read_data(reply))`, with no IR object made for each string or map."""
    match tag := reply.word():
        case Tag.STRINGS:
            return _strings(reply, as_text=True)
        case Tag.MAPS:
            read_type(reply)
            sizes = reply.counted()
            pairs = zip(read_python(reply).tolist(), read_python(reply).tolist(), strict=True)
            return [dict(islice(pairs, size)) for size in sizes]
    return ir.to_python(_data(tag, reply, None))


def _data(tag: int, reply: Reply, owner: Handle | None) -> ir.Data:
    match tag:
        case Tag.STRINGS:
            return ir.Tensor(_strings(reply, as_text=False))
        case Tag.SEQUENCE:
            elem_type = read_type(reply)
            return ir.Sequence([read_data(reply) for _ in range(reply.word())], elem_type)
        case Tag.MAP:
            return ir.Map(read_data(reply), read_data(reply))
        case Tag.MAPS:
            elem_type, bounds = read_type(reply), pairwise(accumulate(reply.counted(), initial=0))
            keys, values = np.asarray(read_data(reply)), np.asarray(read_data(reply))
            return ir.Sequence([ir.Map(keys[a:b], values[a:b]) for a, b in bounds], elem_type)
        case Tag.SPARSE:
            return _sparse(reply)
        case Tag.OPTIONAL:
            return ir.Optional()
    return _tensor(tag, reply, owner)


def _tensor(tag: int, reply: Reply, owner: Handle | None) -> ir.Tensor:
    dtype, dims = _DTYPES[reply.word()], reply.counted()
    raw: Bytes
    if tag == Tag.COPIED:
        raw = np.array(reply.bytes())
    else:
        holder = owner if tag == Tag.BORROWED and owner else reply.handle()
        raw = holder.memory(reply.word(), packed_size(math.prod(dims), dtype.bitwidth))
    if dtype.bitwidth < 8:
        return ir.Tensor.from_bytes(raw, dtype, dims)
    return ir.Tensor(raw.view(dtype.numpy()).reshape(dims))


def _strings(reply: Reply, as_text: bool) -> Array:
    reply.word()
    dims, joined, ends = reply.counted(), reply.bytes(), np.frombuffer(reply.bytes(), np.int64)
    items: list[Any] = []
    if as_text:
        try:
            items = str(joined, "utf-8").split("\0")
        except UnicodeDecodeError:
            items = []  # ir.to_python names the string at fault
    if len(items) == len(ends) + 1:
        return np.fromiter(items, object, len(ends)).reshape(dims)
    content = bytes(joined)
    items = [content[before + 1 : end] for before, end in pairwise([-1, *ends.tolist()])]
    strings = np.fromiter(items, object, len(items)).reshape(dims)
    return np.asarray(ir.to_python(ir.Tensor(strings))) if as_text else strings


def _sparse(reply: Reply) -> ir.SparseTensor:
    shape, values = reply.counted(), np.asarray(read_data(reply))
    indices = flat = np.frombuffer(reply.bytes(), np.int64)
    if indices.size != values.size:
        indices = indices.reshape(-1, 2)
        flat = indices[:, 0] * shape[1] + indices[:, 1]
    order = np.argsort(flat)  # ONNX wants them ascending, and ONNX Runtime does not insist
    return ir.SparseTensor(values[order], indices[order], shape)
