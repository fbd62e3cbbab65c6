"""Tensors and attributes as dictionary keys that are equal only when every bit is."""

import hashlib
from array import array
from collections.abc import Hashable

import numpy as np

from bridge import ir
from bridge.ir import AttributeType
from bridge.ir.attributes import ITEM_TYPES

_CHUNK = 2**20


class Content:
    """A tensor's type and bytes. It holds a hash and no copy, and confirms a match byte for byte."""

    __slots__ = ("_hash", "_tensor")

    def __init__(self, tensor: ir.Tensor) -> None:
        self._tensor = tensor
        if tensor.dtype.is_string():
            self._hash = hash(tuple(tensor.string_data()))
        else:
            self._hash = hash(hashlib.sha256(tensor.raw().data).digest())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Content) or self._tensor.type != other._tensor.type:
            return False
        if self._tensor.dtype.is_string():
            return self._tensor.string_data() == other._tensor.string_data()
        ours, theirs = self._tensor.raw(), other._tensor.raw()
        return all(
            np.array_equal(ours[start : start + _CHUNK], theirs[start : start + _CHUNK])
            for start in range(0, ours.size, _CHUNK)
        )


def tensor_key(tensor: ir.Tensor | ir.SparseTensor) -> Hashable:
    if tensor.dtype is ir.DataType.UNDEFINED:
        # Its elements cannot be read, so it equals only itself.
        return id(tensor)
    if isinstance(tensor, ir.Tensor):
        return tensor.type, Content(tensor)
    return tensor.type, Content(tensor.values), Content(tensor.indices)


def attribute_key(attribute: ir.Attr) -> Hashable:
    value, kind = attribute.value, attribute.type
    if value is not None:
        items = value if kind in ITEM_TYPES else (value,)
        match ITEM_TYPES.get(kind, kind):
            case AttributeType.FLOAT:
                # As numbers, 0.0 would equal -0.0, and NaN not itself.
                value = array("f", items).tobytes()
            case AttributeType.TENSOR | AttributeType.SPARSE_TENSOR:
                value = tuple(map(tensor_key, items))
    # The value of an attribute of a newer type stands in `extra`.
    unknown = attribute.extra if kind is AttributeType.UNDEFINED else b""
    return attribute.name, kind, attribute.ref_attr_name, value, unknown
