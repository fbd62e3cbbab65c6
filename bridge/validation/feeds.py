"""Feeds a table's columns to the inputs of a graph."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge import ir
from bridge.errors import RunError
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column


@dataclass(frozen=True)
class GraphInput:
    """An input as the graph declares it. `dtype` is None if it is no tensor."""

    name: str
    dtype: ir.DataType | None
    shape: Sequence[object]
    has_default: bool = False


@dataclass(frozen=True)
class Binding:
    """The graph's input `name` takes `columns` side by side, as `dtype`. A `flat` one has the shape [N]."""

    name: str
    columns: tuple[Column, ...]
    dtype: ir.DataType
    flat: bool = False


def bind(columns: Sequence[Column], inputs: Sequence[GraphInput], fixed_layout: bool) -> list[Binding]:
    """Find the columns for each input. With a fixed layout, it is the one of the same name, as it is."""
    bindings = []
    for wanted in inputs:
        chosen = [column for column in columns if column.name == wanted.name]
        if not chosen and wanted.has_default:
            continue
        if not chosen and not fixed_layout:
            # skl2onnx replaces the characters that C does not allow in a name.
            chosen = [column for column in columns if _letters(column.name) == _letters(wanted.name)]
            if len(chosen) != 1:
                chosen = list(columns) if sum(not other.has_default for other in inputs) == 1 else []
        if not chosen:
            raise RunError(f"the graph takes {wanted.name!r}, which is no column of the model")
        if fixed_layout or wanted.dtype is None:
            bindings.append(Binding(wanted.name, tuple(chosen), chosen[0].dtype))
        else:
            bindings.append(Binding(wanted.name, tuple(chosen), wanted.dtype, len(wanted.shape) == 1))
    return bindings


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name)


class Feeds:
    """A table's rows as ONNX inputs: [rows, 1] for a scalar, and [rows, dimensions...] for a vector."""

    def __init__(self, bindings: Sequence[Binding], batch: Any) -> None:
        self._whole: dict[str, Array] = {}
        self._ragged: list[tuple[str, Column, Array, list[int]]] = []
        for binding in bindings:
            flats = [Flat.of(batch.column(column.name)) for column in binding.columns]
            items = [
                _converted(flat.items, c, binding) for c, flat in zip(binding.columns, flats, strict=True)
            ]
            if not (first := binding.columns[0]).size:
                self._ragged.append((binding.name, first, items[0], flats[0].starts().tolist()))
                continue
            parts = [shaped(c, part, batch.num_rows) for c, part in zip(binding.columns, items, strict=True)]
            joined = parts[0] if len(parts) == 1 else np.hstack(parts)
            self._whole[binding.name] = joined[:, 0] if binding.flat and joined.shape[1:] == (1,) else joined

    def of(self, rows: range) -> dict[str, Array]:
        feed = {name: array[rows.start : rows.stop] for name, array in self._whole.items()}
        for name, column, items, starts in self._ragged:
            feed[name] = shaped(column, items[starts[rows.start] : starts[rows.stop]], len(rows))
        return feed


def _converted(items: Array, column: Column, binding: Binding) -> Array:
    """As the caller of the graph would have to convert them. What that loses shows in the answers."""
    if column.dtype is binding.dtype or column.dtype.is_string():
        return items
    with np.errstate(all="ignore"):
        return (
            items.astype(str).astype(object)
            if binding.dtype.is_string()
            else items.astype(binding.dtype.numpy())
        )


def shaped(column: Column, items: Array, rows: int) -> Array:
    if column.size:
        return items.reshape(rows, *(column.shape or (1,)))
    fixed = int(np.prod([dim for dim in column.shape if dim]))
    return items.reshape(rows, *(dim or items.size // rows // fixed for dim in column.shape))
