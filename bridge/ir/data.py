"""Run-time data other than dense tensors: sparse tensors, sequences, maps and optionals."""

import collections.abc
import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias, overload

import numpy as np

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.dtypes import DataType
from bridge.ir.tensors import Array, Tensor, check_dims, fixed_dims, tensor
from bridge.ir.types import (
    MapType,
    OptionalType,
    SequenceType,
    Shape,
    SparseTensorType,
    TensorType,
    Type,
    conforms,
)


class SparseTensor:
    """`values` [N] at `indices`, which are flat [N] or coordinates [N, rank], in ascending order."""

    __slots__ = ("indices", "shape", "values")

    def __init__(self, values: object, indices: object, shape: Iterable[int]) -> None:
        self.values = values if isinstance(values, Tensor) else tensor(values)
        self.indices = indices if isinstance(indices, Tensor) else _indices(indices)
        dims = fixed_dims(shape)
        check_dims(dims)
        self.shape = Shape(dims)
        count = self.values.size
        if self.values.shape != (count,) or self.indices.shape not in ((count,), (count, len(dims))):
            raise InvalidValueError(
                f"a sparse tensor of shape {self.shape} takes values [N] and indices [N] or [N,{len(dims)}], "
                f"got {self.values.shape} and {self.indices.shape}"
            )
        if not self.indices.dtype.is_integer():
            raise InvalidTypeError(f"a sparse tensor's indices are integers, got {self.indices.dtype}")
        given = self.indices.numpy().astype(np.int64)
        if ((given < 0) | (given >= (math.prod(dims) if given.ndim == 1 else np.array(dims)))).any():
            raise InvalidValueError(f"a sparse tensor has an index outside its shape {self.shape}")
        if (np.diff(self.flat_indices()) <= 0).any():
            raise InvalidValueError("a sparse tensor's indices must ascend, with none repeated")

    @property
    def name(self) -> str | None:
        return self.values.name

    @name.setter
    def name(self, name: str | None) -> None:
        self.values.name = name

    @property
    def dtype(self) -> DataType:
        return self.values.dtype

    @property
    def type(self) -> SparseTensorType:
        return SparseTensorType(self.dtype, self.shape)

    def flat_indices(self) -> Array:
        """The int64 position of each value in the dense tensor, in C order."""
        given = self.indices.numpy().astype(np.int64, copy=False)
        if given.ndim == 1:
            return given
        dims = np.array(self.shape, np.int64)
        flat: Array = given @ np.array([dims[axis + 1 :].prod() for axis in range(len(dims))], np.int64)
        return flat

    def numpy(self) -> Array:
        """A new dense array."""
        dims = np.array(self.shape, np.int64)
        dense = np.full(dims, b"", object) if self.dtype.is_string() else np.zeros(dims, self.dtype.numpy())
        dense.reshape(-1)[self.flat_indices()] = self.values.numpy()
        return dense

    def __repr__(self) -> str:
        return f"<SparseTensor {self.type} with {self.values.size} values>"


def _indices(given: object) -> Tensor:
    return tensor(given, None if isinstance(given, np.ndarray) else DataType.INT64)


class Sequence(collections.abc.Sequence["Data"]):
    """Elements of one type, whose shapes may differ. `elem_type` tells that of an empty one."""

    __slots__ = ("elem_type", "elements", "name")

    def __init__(
        self, elements: Iterable[object] = (), elem_type: Type | None = None, name: str | None = None
    ) -> None:
        if not isinstance(elements, Iterable) or getattr(elements, "ndim", 1) == 0:
            raise InvalidTypeError(f"a sequence takes a list of elements, got {type(elements).__name__}")
        self.elements: tuple[Data, ...] = tuple(to_data(element, elem_type) for element in elements)
        self.name = name
        self.elem_type = self.elements[0].type if self.elements else elem_type
        for index, element in enumerate(self.elements[1:], 1):
            found = element.type
            if found != self.elem_type:
                if not conforms(found, self.elem_type, dims=False):
                    raise InvalidTypeError(
                        f"a sequence holds one type, but element {index} is {found} after {self.elem_type}"
                    )
                self.elem_type = _common(found, self.elem_type)

    @property
    def type(self) -> SequenceType:
        return SequenceType(self.elem_type)

    def __len__(self) -> int:
        return len(self.elements)

    def __iter__(self) -> Iterator["Data"]:
        return iter(self.elements)

    @overload
    def __getitem__(self, index: int) -> "Data": ...
    @overload
    def __getitem__(self, index: slice) -> "tuple[Data, ...]": ...
    def __getitem__(self, index: int | slice) -> "Data | tuple[Data, ...]":
        return self.elements[index]

    def __repr__(self) -> str:
        return f"<Sequence {self.type} of {len(self)}>"


def _common(a: Type | None, b: Type | None) -> Type | None:
    """The narrowest type of both, given that they differ only in shapes and unknown parts."""
    match a, b:
        case (TensorType() | SparseTensorType()) as one, (TensorType() | SparseTensorType()) as other:
            if one.shape is None or other.shape is None or len(one.shape) != len(other.shape):
                return type(one)(one.dtype)
            dims = [x if x == y else None for x, y in zip(one.shape, other.shape, strict=True)]
            return type(one)(one.dtype, dims)
        case SequenceType(ours), SequenceType(theirs):
            return SequenceType(_common(ours, theirs))
        case OptionalType(ours), OptionalType(theirs):
            return OptionalType(_common(ours, theirs))
        case MapType(key, ours), MapType(_, theirs):
            return MapType(key, _common(ours, theirs))
    return a or b


class Map:
    """Distinct integer or string `keys` [N], and their `values`.

    Scalar values, which are all that ONNX Runtime holds, are one tensor [N]; others are a Sequence.
    """

    __slots__ = ("keys", "name", "values")

    def __init__(self, keys: object, values: object, name: str | None = None) -> None:
        self.keys = keys if isinstance(keys, Tensor) else tensor(keys)
        self.values = _map_values(values)
        self.name = name
        if not (self.keys.dtype.is_integer() or self.keys.dtype.is_string()):
            raise InvalidTypeError(f"a map's keys are integers or strings, got {self.keys.dtype}")
        found = self.values.shape if isinstance(self.values, Tensor) else Shape([len(self.values)])
        if len(self.keys.shape) != 1 or found != self.keys.shape:
            raise InvalidValueError(f"a map takes keys [N] and values [N], got {self.keys.shape} and {found}")
        if len(set(self.keys.numpy().tolist())) != self.keys.size:
            raise InvalidValueError("a map's keys must be distinct")

    @property
    def type(self) -> MapType:
        values = self.values
        return MapType(
            self.keys.dtype, TensorType(values.dtype) if isinstance(values, Tensor) else values.elem_type
        )

    def __len__(self) -> int:
        return self.keys.size

    def __repr__(self) -> str:
        return f"<Map {self.type} of {len(self)}>"


def _map_values(values: object) -> Tensor | Sequence:
    if not isinstance(values, Sequence):
        return values if isinstance(values, Tensor) else tensor(values)
    kind = values.elem_type
    if not isinstance(kind, TensorType) or kind.shape or (len(values) and kind.shape is None):
        return values
    scalars = [element.numpy() for element in values if isinstance(element, Tensor)]
    return Tensor(np.stack(scalars) if scalars else np.empty(0, kind.dtype.numpy()))


class Optional:
    """A value, or with None no value. `elem_type` tells the type of an empty one."""

    __slots__ = ("elem_type", "name", "value")

    def __init__(self, value: object = None, elem_type: Type | None = None, name: str | None = None) -> None:
        self.value: Data | None = None if value is None else to_data(value, elem_type)
        self.elem_type: Type | None = elem_type if self.value is None else self.value.type
        self.name = name

    @property
    def type(self) -> OptionalType:
        return OptionalType(self.elem_type)

    def __repr__(self) -> str:
        return f"<Optional {self.type} {'empty' if self.value is None else self.value!r}>"


Data: TypeAlias = Tensor | SparseTensor | Sequence | Map | Optional


def to_data(value: object, type: Type | None = None) -> Data:
    """IR data from a Python value; arrays are neither copied nor cast.

    A list is a sequence, a dict a map and None an empty optional, unless `type` says otherwise. The result
    has the kind and dtypes of `type`; dimensions are not checked.
    """
    try:
        data = _convert(value, type)
    except RecursionError:
        raise InvalidValueError("the value is nested too deeply, or holds itself") from None
    if type is not None and not conforms(data.type, type, dims=False):
        raise InvalidTypeError(f"expected {type}, got {data.type}")
    return data


def _convert(value: object, kind: Type | None) -> Data:
    inner = kind.elem_type if isinstance(kind, SequenceType | OptionalType) else None
    match value:
        case Optional(elem_type=None) | None:
            return Optional(None, inner if isinstance(kind, OptionalType) else None)
        case Optional():
            return value
        case _ if isinstance(kind, OptionalType):
            return Optional(value, inner)
        case Sequence(elem_type=None):
            return Sequence((), inner, value.name)
        case Tensor() | SparseTensor() | Sequence() | Map():
            return value
        case collections.abc.Mapping():
            return _from_dict(value, kind if isinstance(kind, MapType) else None)
        case list() | tuple() if not isinstance(kind, TensorType):
            return Sequence(value, inner)
    plain = not hasattr(value, "__array__") and not hasattr(value, "__dlpack__")
    return tensor(value, kind.dtype if plain and isinstance(kind, TensorType) and kind.dtype else None)


def _from_dict(items: collections.abc.Mapping[object, object], kind: MapType | None) -> Map:
    if not items and kind is None:
        raise InvalidValueError("an empty dict does not tell its key and value types: pass type")
    keys = tensor(list(items), None if kind is None else kind.key_type)
    values, value_type = list(items.values()), kind and kind.value_type
    scalars = all(isinstance(value, int | float | complex | str | bytes | np.generic) for value in values)
    if scalars and isinstance(value_type, TensorType):
        return Map(keys, tensor(values, value_type.dtype))
    return Map(keys, tensor(values) if scalars and values else Sequence(values, value_type))


def to_python(data: Data) -> object:
    """The data as Python's onnxruntime gives it: arrays (strings as str), lists, dicts and None.

    A sparse tensor stays as it is. Strings that are not UTF-8 are an error.
    """
    match data:
        case Tensor():
            return _text(data) if data.dtype.is_string() else data.numpy()
        case Sequence():
            return [to_python(element) for element in data]
        case Map():
            return dict(zip(_items(data.keys), _items(data.values), strict=True))
        case Optional():
            return None if data.value is None else to_python(data.value)
    return data


def _items(column: Tensor | Sequence) -> list[object]:
    converted = to_python(column)
    items: list[object] = converted.tolist() if isinstance(converted, np.ndarray) else converted  # type: ignore[assignment]
    return items


def _text(strings: Tensor) -> Array:
    try:
        decoded = [item.decode() for item in strings.string_data()]
    except UnicodeDecodeError as error:
        raise InvalidValueError(
            f"the string {error.object[:40]!r} is not UTF-8: read it as ir data, whose strings are bytes"
        ) from None
    return np.fromiter(decoded, object, len(decoded)).reshape(strings.numpy().shape)
