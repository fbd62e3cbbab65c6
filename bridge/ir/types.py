"""The types of values: shapes, tensors, and containers of them."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self, SupportsIndex, TypeAlias

from bridge.errors import InvalidTypeError
from bridge.ir.dtypes import DataType, DataTypeLike, data_type


class SymbolicDim:
    """A dimension that has a name, or with None one of which nothing is known. It equals its name."""

    __slots__ = ("_value",)

    def __init__(self, value: str | None) -> None:
        self._value = value

    @property
    def value(self) -> str | None:
        return self._value

    def __eq__(self, other: object) -> bool:
        return self._value == (other._value if isinstance(other, SymbolicDim) else other)

    def __hash__(self) -> int:
        return hash(self._value)

    def __str__(self) -> str:
        return "?" if self._value is None else self._value

    def __repr__(self) -> str:
        return f"SymbolicDim({self._value!r})"


Dim: TypeAlias = int | SymbolicDim
ShapeLike: TypeAlias = Iterable[SupportsIndex | str | SymbolicDim | None]


def _dim(given: SupportsIndex | str | SymbolicDim | None) -> Dim:
    if type(given) is int or isinstance(given, SymbolicDim):
        return given
    if given is None or isinstance(given, str):
        return SymbolicDim(given)
    try:
        return operator.index(given)
    except TypeError:
        raise InvalidTypeError(f"a dimension is an int, a name or None, got {given!r}") from None


class Shape(tuple[Dim, ...]):
    """A tuple of dimensions. A negative number, as some exporters write, is kept and counts as dynamic."""

    denotations: tuple[str | None, ...] | None = None

    def __new__(cls, dims: ShapeLike = (), denotations: Iterable[str | None] | None = None) -> Self:
        if isinstance(dims, str) or not isinstance(dims, (tuple, list, Iterable)):  # the last is slow to ask
            raise InvalidTypeError(f"a shape is a list of dimensions, got {dims!r}")
        shape = super().__new__(cls, map(_dim, dims))
        if denotations is not None:
            shape.denotations = tuple(denotations)
        return shape

    @property
    def dims(self) -> tuple[Dim, ...]:
        return tuple(self)

    def rank(self) -> int:
        return len(self)

    def is_static(self) -> bool:
        return all(map(_is_fixed, self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | list) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __str__(self) -> str:
        return f"[{','.join(map(str, self))}]"

    def __repr__(self) -> str:
        return f"Shape({[dim if isinstance(dim, int) else dim.value for dim in self]})"


def _is_fixed(dim: Dim) -> bool:
    return isinstance(dim, int) and dim >= 0


@dataclass(frozen=True, slots=True, init=False)
class _Shaped:
    dtype: DataType
    shape: Shape | None
    """None when not even the rank is known."""
    denotation: str | None = field(repr=False, compare=False)

    def __init__(
        self, dtype: DataTypeLike, shape: ShapeLike | None = None, *, denotation: str | None = None
    ) -> None:
        object.__setattr__(self, "dtype", dtype if type(dtype) is DataType else data_type(dtype))
        object.__setattr__(self, "shape", shape if shape is None or type(shape) is Shape else Shape(shape))
        object.__setattr__(self, "denotation", denotation)

    def __str__(self) -> str:
        return str(self.dtype) if self.shape is None else f"{self.dtype}{self.shape}"


class TensorType(_Shaped):
    __slots__ = ()


class SparseTensorType(_Shaped):
    __slots__ = ()

    def __str__(self) -> str:
        return f"sparse<{super().__str__()}>"


@dataclass(frozen=True, slots=True)
class SequenceType:
    elem_type: "Type | None"
    """None when it is not known, as for an empty sequence read without its model."""
    denotation: str | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __str__(self) -> str:
        return f"sequence<{self.elem_type or '?'}>"


@dataclass(frozen=True, slots=True)
class OptionalType:
    elem_type: "Type | None"
    denotation: str | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __str__(self) -> str:
        return f"optional<{self.elem_type or '?'}>"


@dataclass(frozen=True, slots=True)
class MapType:
    key_type: DataType
    value_type: "Type | None"
    denotation: str | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key_type", data_type(self.key_type))

    def __str__(self) -> str:
        return f"map<{self.key_type},{self.value_type or '?'}>"


@dataclass(frozen=True, slots=True)
class OpaqueType:
    domain: str = ""
    name: str = ""
    denotation: str | None = field(default=None, repr=False, compare=False, kw_only=True)

    def __str__(self) -> str:
        return f"opaque<{self.domain},{self.name}>"


Type: TypeAlias = TensorType | SparseTensorType | SequenceType | OptionalType | MapType | OpaqueType


def conforms(actual: Type | None, declared: Type | None, dims: bool = True) -> bool:
    """Whether nothing that is known of one type contradicts the other. `dims=False` ignores shapes."""
    match actual, declared:
        case (None, _) | (_, None):
            return True
        case (TensorType(), TensorType()) | (SparseTensorType(), SparseTensorType()):
            assert isinstance(actual, _Shaped) and isinstance(declared, _Shaped)
            same = actual.dtype == declared.dtype or not actual.dtype or not declared.dtype
            return same and (not dims or _fits(actual.shape, declared.shape))
        case (SequenceType(ours), SequenceType(theirs)) | (OptionalType(ours), OptionalType(theirs)):
            return conforms(ours, theirs, dims)
        case MapType(our_key, ours), MapType(their_key, theirs):
            return our_key == their_key and conforms(ours, theirs, dims)
    return actual == declared


def _fits(actual: Shape | None, declared: Shape | None) -> bool:
    if actual is None or declared is None:
        return True
    return len(actual) == len(declared) and all(
        a == d or not (_is_fixed(a) and _is_fixed(d)) for a, d in zip(actual, declared, strict=True)
    )
