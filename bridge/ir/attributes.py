"""The constant arguments of a node."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any, cast

import numpy as np

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.data import SparseTensor
from bridge.ir.graphs import Graph
from bridge.ir.tensors import Tensor, tensor
from bridge.ir.types import Type


class AttributeType(IntEnum):
    """ONNX's names and numbers."""

    UNDEFINED = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE_PROTO = 13
    TYPE_PROTOS = 14


ITEM_TYPES = {kind: AttributeType[kind.name[:-1]] for kind in AttributeType if kind.name.endswith("S")}
"""For each list type, the type of its items."""

_LIST_TYPES = {item: kind for kind, item in ITEM_TYPES.items()}


@dataclass(frozen=True, slots=True, repr=False)
class Attr:
    """A named constant. It cannot be changed, so nodes share it; `dataclasses.replace` makes a variant.

    Numbers become int or float, and lists tuples. A string is str if it is UTF-8, and bytes otherwise.
    The value is None in a reference to a function's attribute, and where a function gives no default.
    """

    name: str
    type: AttributeType
    value: Any
    ref_attr_name: str | None = None
    doc_string: str | None = field(default=None, kw_only=True, compare=False)
    extra: bytes = field(default=b"", kw_only=True, compare=False)
    """The encoded fields of the source message that the IR does not model."""
    _encoded: bytes = field(default=b"", init=False, compare=False)
    """The whole source message, if it holds no tensor or graph."""

    def __post_init__(self) -> None:
        if self.value is None:
            return
        item_type = ITEM_TYPES.get(self.type)
        if item_type is None:
            value = _normalise(self.name, self.type, self.value)
        elif isinstance(self.value, str | bytes) or not isinstance(self.value, Iterable):
            raise InvalidTypeError(
                f"attribute {self.name!r}: {self.type.name} takes a list, got {self.value!r}"
            )
        else:
            value = tuple(_normalise(self.name, item_type, item) for item in self.value)
        object.__setattr__(self, "value", value)

    def is_ref(self) -> bool:
        return bool(self.ref_attr_name)

    def graphs(self) -> tuple[Graph, ...]:
        """The graphs that this attribute holds; none for most types."""
        if self.value is None:
            return ()
        if self.type is AttributeType.GRAPH:
            return (self.value,)
        return self.as_graphs() if self.type is AttributeType.GRAPHS else ()

    def _as(self, kind: AttributeType) -> Any:
        if self.type is not kind:
            raise InvalidTypeError(f"attribute {self.name!r} is {self.type.name}, not {kind.name}")
        if self.value is None:
            raise InvalidTypeError(f"attribute {self.name!r} has no value of its own")
        return self.value

    def as_float(self) -> float:
        return cast(float, self._as(AttributeType.FLOAT))

    def as_int(self) -> int:
        return cast(int, self._as(AttributeType.INT))

    def as_string(self) -> str:
        return self._text(self._as(AttributeType.STRING))

    def as_tensor(self) -> Tensor:
        return cast(Tensor, self._as(AttributeType.TENSOR))

    def as_graph(self) -> Graph:
        return cast(Graph, self._as(AttributeType.GRAPH))

    def as_floats(self) -> tuple[float, ...]:
        return tuple(self._as(AttributeType.FLOATS))

    def as_ints(self) -> tuple[int, ...]:
        return tuple(self._as(AttributeType.INTS))

    def as_strings(self) -> tuple[str, ...]:
        return tuple(map(self._text, self._as(AttributeType.STRINGS)))

    def as_tensors(self) -> tuple[Tensor, ...]:
        return tuple(self._as(AttributeType.TENSORS))

    def as_graphs(self) -> tuple[Graph, ...]:
        return tuple(self._as(AttributeType.GRAPHS))

    def as_sparse_tensor(self) -> SparseTensor:
        return cast(SparseTensor, self._as(AttributeType.SPARSE_TENSOR))

    def as_type(self) -> Type:
        return cast(Type, self._as(AttributeType.TYPE_PROTO))

    def _text(self, item: str | bytes) -> str:
        if isinstance(item, bytes):
            raise InvalidValueError(
                f"attribute {self.name!r}: {item[:40]!r} is not UTF-8; .value has the bytes"
            )
        return item

    def __repr__(self) -> str:
        shown = f"@{self.ref_attr_name}" if self.is_ref() else repr(self.value)
        return f"Attr({self.name!r}, {self.type.name}, {shown})"


def RefAttr(name: str, ref_attr_name: str, type: AttributeType) -> Attr:
    """An attribute, inside a function, that takes the value of the function's attribute `ref_attr_name`."""
    return Attr(name, type, None, ref_attr_name)


def attribute(name: str, value: object) -> Attr:
    """An attribute whose type follows from the Python value."""
    if isinstance(value, Attr):
        if value.name != name:
            raise InvalidValueError(f"attribute {value.name!r} is given under the name {name!r}")
        return value
    if not isinstance(value, list | tuple | range):
        return Attr(name, _natural_type(name, value), value)
    kinds = {_natural_type(name, item) for item in value}
    if kinds == {AttributeType.INT, AttributeType.FLOAT}:
        kinds = {AttributeType.FLOAT}
    if len(kinds) != 1:
        raise InvalidValueError(
            f"attribute {name!r}: {'a mixed' if kinds else 'an empty'} list does not tell its type: "
            "pass an ir.Attr"
        )
    return Attr(name, _LIST_TYPES[kinds.pop()], value)


# A vocabulary or a forest has items by the 100,000, and the test for an abstract number is slow.
@cache
def _type_of_class(cls: type) -> AttributeType | None:
    for kind, classes in (
        (AttributeType.INT, numbers.Integral),
        (AttributeType.FLOAT, numbers.Real),
        (AttributeType.STRING, str | bytes),
        (AttributeType.GRAPH, Graph),
        (AttributeType.SPARSE_TENSOR, SparseTensor),
        (AttributeType.TYPE_PROTO, Type),
    ):
        if issubclass(cls, classes):
            return kind
    return None


def _natural_type(name: str, value: object) -> AttributeType:
    if isinstance(value, np.generic):
        value = value.item()
    cls: type = type(value)
    if kind := _type_of_class(cls):
        return kind
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        return AttributeType.TENSOR
    raise InvalidTypeError(f"attribute {name!r} cannot hold a {type(value).__name__}")


def _normalise(name: str, kind: AttributeType, value: Any) -> Any:
    found = _natural_type(name, value)
    if found is not kind and (found, kind) != (AttributeType.INT, AttributeType.FLOAT):
        raise InvalidTypeError(f"attribute {name!r}: expected {kind.name}, got {type(value).__name__}")
    match kind:
        case AttributeType.INT:
            if not -(2**63) <= int(value) < 2**63:
                raise InvalidValueError(f"attribute {name!r}: int64 cannot hold {value}")
            return int(value)
        case AttributeType.FLOAT:
            return float(value)
        case AttributeType.STRING:
            return text_or_bytes(value) if isinstance(value, bytes) else str(value)
        case AttributeType.TENSOR:
            return value if isinstance(value, Tensor) else tensor(value)
    return value


def text_or_bytes(encoded: bytes) -> str | bytes:
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        return bytes(encoded)
