"""What a value is while a program is compiled: a constant, some cells, or a list.

The batch has one row, so every shape is known, but for the length of a list.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np

from bridge import ir
from bridge.building.values import BOOL, DOUBLE, FLOAT, STRING
from bridge.errors import UnsupportedError
from bridge.ir.tensors import Array

BANKS = ("double", "long", "text")


@dataclass(frozen=True, eq=False)
class Cells:
    """A tensor. `at` has its shape, and holds the number of each item's cell, so reshaping costs nothing."""

    dtype: ir.DataType
    at: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at.shape


@dataclass(frozen=True)
class Items:
    """A list whose length differs from row to row: a ragged row, or the entries of a sparse one."""

    dtype: ir.DataType
    number: int


Fixed: TypeAlias = Array | Cells
Value: TypeAlias = Fixed | Items


@dataclass(frozen=True)
class Keyed:
    """An output that the ONNX file gives as a map."""

    keys: Sequence[Any]
    items: Value


def lacks(what: str) -> NoReturn:
    """The text completes "it needs ..."."""
    raise UnsupportedError(what)


def dtype_of(value: Value) -> ir.DataType:
    if isinstance(value, Cells | Items):
        return value.dtype
    return STRING if value.dtype.kind in "OU" else ir.DataType.from_numpy(value.dtype)


def bank_of(dtype: ir.DataType) -> str:
    """Floats and flags are held as doubles, and all integers as longs."""
    if dtype in (DOUBLE, FLOAT, BOOL):
        return "double"
    if dtype is not STRING and not (dtype.is_integer() and dtype.bitwidth >= 8):
        lacks(f"the type {dtype}")
    return "text" if dtype is STRING else "long"


def array_of(constant: object) -> Array:
    if not isinstance(constant, ir.Tensor):
        lacks("a sparse constant")
    if constant.dtype is not STRING:
        return np.asarray(constant.numpy())
    return np.array([text.decode() for text in constant.string_data()], object).reshape(
        constant.numpy().shape
    )


def held(items: Array) -> Array:
    """A constant's items, as its bank holds them."""
    kinds = {"double": np.float64, "long": np.int64, "text": object}
    return items.astype(kinds[bank_of(dtype_of(items))]).ravel()


def fixed(value: Value, operator: str) -> Fixed:
    return lacks(f"{operator} on rows whose lengths vary") if isinstance(value, Items) else value


def known(value: Value, what: str) -> Array:
    return value if isinstance(value, np.ndarray) else lacks(f"{what} that the model computes")
