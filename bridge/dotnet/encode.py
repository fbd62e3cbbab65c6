"""IR data into a request. Tensors of whole-byte dtypes cross as pointers to their own memory.

A whole call crosses into .NET once:

1. This module writes each array's dtype, shape and address into a flat request, and packs strings into one
   buffer. A repeated call reuses its request (plans.py).
2. Wire/ValueReader.cs creates an OrtValue over the same memory, which Python keeps alive.
3. InferenceSession runs the model.
4. Wire/ValueWriter.cs copies a small output into the reply, and gives a large one as a pointer and a handle.
5. decode.py makes an array over that memory. The OrtValue is disposed when the last such array is freed.
"""

import numpy as np

from bridge import ir
from bridge.dotnet.wire import Request, Tag
from bridge.errors import UnsupportedError
from bridge.ir.tensors import Array, encode_strings

# An empty container of unknown type still needs some type in ONNX Runtime.
_ANY_TYPE = ir.TensorType(ir.DataType.FLOAT)
_STRINGS_AT_ONCE = 1024


def write_data(request: Request, data: ir.Data) -> None:
    match data:
        case ir.Tensor() if data.dtype.is_string():
            write_strings(request, data.numpy())
        case ir.Tensor():
            request.words += (Tag.TENSOR, data.dtype)
            request.counted(data.shape)
            raw = data.raw()
            request.buffer(raw)
            request.read_only |= not raw.flags.writeable
        case ir.Sequence():
            if data.elem_type is None:
                raise UnsupportedError("ONNX Runtime must know an empty sequence's element type: pass type")
            request.words.append(Tag.SEQUENCE)
            _write_type(request, data.elem_type)
            request.words.append(len(data))
            for element in data:
                write_data(request, element)
        case ir.Map():
            if not isinstance(data.values, ir.Tensor):
                raise UnsupportedError(f"ONNX Runtime cannot hold a {data.type}: its maps hold scalars")
            request.words.append(Tag.MAP)
            write_data(request, data.keys)
            write_data(request, data.values)
        case ir.SparseTensor():
            _write_sparse(request, data)
        case ir.Optional(value=None):
            request.words.append(Tag.OPTIONAL)
        case ir.Optional(value=held) if held is not None:
            write_data(request, held)


def write_strings(request: Request, strings: Array) -> None:
    """All the strings in one buffer, each followed by a NUL. If some hold one too, also where each ends."""
    try:
        joined = joined_texts(strings)
    except (TypeError, ValueError):
        joined = b"\0".join([*encode_strings(strings), b""])
        has_nuls = _count_nuls(joined) != strings.size
    else:
        has_nuls = False
    request.words.append(Tag.STRINGS)
    request.counted(strings.shape)
    request.buffer(joined)
    request.words.append(int(has_nuls))
    if has_nuls:
        request.buffer(np.cumsum([len(item) + 1 for item in encode_strings(strings)], dtype=np.int64) - 1)


def joined_texts(strings: Array) -> bytes:
    """The buffer of an array of str. Raises TypeError or ValueError for bytes, a NUL or a lone surrogate."""
    flat = strings.ravel()
    if len(flat) <= _STRINGS_AT_ONCE:
        items = flat.tolist()
    else:  # Each string is visited four times, so short lists keep them in the processor's cache.
        starts = range(0, len(flat), _STRINGS_AT_ONCE)
        items = ["\0".join(flat[start : start + _STRINGS_AT_ONCE].tolist()) for start in starts]
    items.append("")
    joined = "\0".join(items).encode()
    if _count_nuls(joined) != strings.size:
        raise ValueError("a string holds a NUL")
    return joined


def _count_nuls(joined: bytes) -> int:
    if len(joined) < 4096:  # numpy is much quicker for each byte, but slower to call
        return joined.count(0)
    return len(joined) - int(np.count_nonzero(np.frombuffer(joined, np.uint8)))


def _write_sparse(request: Request, sparse: ir.SparseTensor) -> None:
    # ONNX Runtime takes coordinates for a matrix only, and its sparse operators want them there.
    coordinates = len(sparse.shape) == 2 and len(sparse.indices.shape) == 2
    indices = np.ascontiguousarray(sparse.indices.numpy() if coordinates else sparse.flat_indices(), np.int64)
    request.words.append(Tag.SPARSE)
    request.counted(sparse.shape)
    write_data(request, sparse.values)
    request.words.append(indices.size)
    request.buffer(indices)


def _write_type(request: Request, type: ir.Type | None) -> None:
    inner: ir.Type | None = None
    match known := type or _ANY_TYPE:
        case ir.TensorType():
            request.words += (Tag.TENSOR, known.dtype)
        case ir.SparseTensorType():
            request.words += (Tag.SPARSE, known.dtype)
        case ir.MapType():
            request.words += (Tag.MAP, known.key_type)
            inner = known.value_type or _ANY_TYPE
        case ir.SequenceType() | ir.OptionalType():
            request.words += (Tag.SEQUENCE if isinstance(known, ir.SequenceType) else Tag.OPTIONAL, 0)
            inner = known.elem_type or _ANY_TYPE
        case ir.OpaqueType():
            request.words += (Tag.OPAQUE, 0)
    request.words.append(inner is not None)
    if inner is not None:
        _write_type(request, inner)
