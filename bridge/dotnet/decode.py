"""A reply into IR data, or straight into the Python values that onnxruntime gives."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain, islice, pairwise
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.wire import Handle, Reply, Tag
from bridge.ir.packing import Bytes, packed_size
from bridge.ir.tensors import Array

_DTYPES = list(ir.DataType)
_CHARACTERS_AT_ONCE = 8192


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
        case Tag.COPIED | Tag.HANDED:
            return _array(*_raw(tag, reply, None))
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
    raw, dtype, dims = _raw(tag, reply, owner)
    if dtype.bitwidth < 8:
        return ir.Tensor.from_bytes(raw, dtype, dims)
    return ir.Tensor(_array(raw, dtype, dims))


def _raw(tag: int, reply: Reply, owner: Handle | None) -> tuple[Bytes, ir.DataType, list[int]]:
    dtype, dims = _DTYPES[reply.word()], reply.counted()
    if tag == Tag.COPIED:
        return np.array(reply.bytes()), dtype, dims
    holder = owner if tag == Tag.BORROWED and owner else reply.handle()
    return holder.memory(reply.word(), packed_size(math.prod(dims), dtype.bitwidth)), dtype, dims


def _array(raw: Bytes, dtype: ir.DataType, dims: list[int]) -> Array:
    if dtype.bitwidth < 8:
        return ir.Tensor.from_bytes(raw, dtype, dims).numpy()
    return raw.view(dtype.numpy()).reshape(dims)


def _strings(reply: Reply, as_text: bool) -> Array:
    _, dims, joined, ends = reply.word(), reply.counted(), reply.strings(), reply.bytes()
    count = math.prod(dims)
    if as_text and not ends:
        with suppress(UnicodeDecodeError):  # ir.to_python then names the string at fault
            return np.fromiter(chain.from_iterable(_split(str(joined, "utf-8"))), object, count).reshape(dims)
    content = bytes(joined)
    if ends:  # Some string holds a NUL of its own.
        items = [content[before + 1 : end] for before, end in pairwise([-1, *ends.cast("q")])]
    else:
        items = content.split(b"\0")
    strings = np.fromiter(items, object, count).reshape(dims)
    return np.asarray(ir.to_python(ir.Tensor(strings))) if as_text else strings


def _split(text: str) -> Iterator[list[str]]:
    """The strings that NULs close, in lists that are short enough to stay in the processor's cache."""
    start = 0
    while start < len(text):
        end = text.index("\0", min(start + _CHARACTERS_AT_ONCE, len(text) - 1))
        yield text[start:end].split("\0")
        start = end + 1


def _sparse(reply: Reply) -> ir.SparseTensor:
    shape, values = reply.counted(), np.asarray(read_data(reply))
    indices = flat = np.frombuffer(reply.bytes(), np.int64)
    if indices.size != values.size:
        indices = indices.reshape(-1, 2)
        flat = indices[:, 0] * shape[1] + indices[:, 1]
    order = np.argsort(flat)  # ONNX wants them ascending, and ONNX Runtime does not insist
    return ir.SparseTensor(values[order], indices[order], shape)
