"""Feeds a table's columns to the inputs of a graph."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np
import onnx

from bridge import ir
from bridge.errors import RunError
from bridge.ir.tensors import Array
from bridge.names import doubt_about_order, match, numbers
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column

_DTYPES = {int(dtype): dtype for dtype in ir.DataType if dtype}


@dataclass(frozen=True)
class GraphInput:
    """An input as the graph declares it. `dtype` is None if it is no tensor."""

    name: str
    dtype: ir.DataType | None
    shape: Sequence[object]
    has_default: bool = False

    @property
    def row(self) -> tuple[int, ...] | None:
        """The dimensions after the first, if they are all fixed."""
        dims = tuple(dim for dim in self.shape[1:] if isinstance(dim, int) and dim > 0)
        return dims if len(dims) == len(self.shape) - 1 else None

    @property
    def width(self) -> int | None:
        return None if self.row is None else math.prod(self.row)


def graph_inputs(content: bytes) -> list[GraphInput]:
    """The inputs of a serialized model."""
    graph = onnx.ModelProto.FromString(content).graph
    defaults = {tensor.name for tensor in graph.initializer}
    tensors = {value.name: value.type.tensor_type for value in graph.input}
    return [
        GraphInput(
            name,
            _DTYPES.get(own.elem_type),
            [dim.dim_value or None for dim in own.shape.dim],
            name in defaults,
        )
        for name, own in tensors.items()
    ]


@dataclass(frozen=True)
class Binding:
    """The graph's input `name` takes `columns` side by side, as `dtype`.

    Attributes:
        row: The shape of one row, where the graph settles it.
        slots: The items of a row that the input takes, if it takes only a part of one vector.
    """

    name: str
    columns: tuple[Column, ...]
    dtype: ir.DataType
    row: tuple[int, ...] | None = None
    slots: Sequence[int] | None = None


def bind(
    columns: Sequence[Column],
    inputs: Sequence[GraphInput],
    exact: bool,
    fields: Mapping[str, Sequence[str]],
) -> list[Binding]:
    """Find the columns for each input. If `exact`, it is the one of the same name, as it is.

    Otherwise letter case and punctuation do not count, and the inputs that no column's name fits share the
    remaining columns in order. Raises RunError if their names speak against that order. `fields` has
    the data's names for the items of a matrix, which count as columns if several inputs share it.
    """
    by_name = {column.name: column for column in columns}
    inputs = [wanted for wanted in inputs if wanted.name in by_name or not wanted.has_default]
    if exact:
        if stranger := next((wanted for wanted in inputs if wanted.name not in by_name), None):
            raise RunError(f"the graph takes {stranger.name!r}, which is no column of the model")
        return [Binding(each.name, (by_name[each.name],), by_name[each.name].dtype) for each in inputs]
    if len(columns) == 1 < len(inputs):
        header = fields.get(columns[0].name, ())
        if len(set(filter(None, header))) == columns[0].size > 1:
            return _parts(columns[0], header, inputs)
    bindings, unnamed = [], []
    for wanted, name in zip(inputs, match([wanted.name for wanted in inputs], by_name), strict=True):
        if name is not None and (len(columns) == len(inputs) or _is_one_column(wanted, by_name[name])):
            bindings.append(_binding(wanted, [by_name[name]]))
        else:
            unnamed.append(wanted)
    taken = {binding.columns[0] for binding in bindings}
    shared = _shared([column for column in columns if column not in taken], unnamed)
    _check_order(shared, partly=bool(bindings))
    return bindings + shared


def _parts(matrix: Column, header: Sequence[str], inputs: Sequence[GraphInput]) -> list[Binding]:
    """Give each input the items of `matrix` that it would get if each were a column named by `header`."""
    slots = {Column(name, matrix.dtype): slot for slot, name in enumerate(header)}
    return [
        replace(binding, columns=(matrix,), slots=[slots[column] for column in binding.columns])
        for binding in bind(list(slots), inputs, False, {})
    ]


def _is_one_column(wanted: GraphInput, column: Column) -> bool:
    """The usual name of a matrix input, X, may also be that of one of its columns."""
    if wanted.width is None:
        return wanted.name.upper() != "X" or wanted.name == column.name or column.size != 1
    return not column.size or wanted.width == column.size


def _check_order(shared: Sequence[Binding], partly: bool) -> None:
    """Texts go to inputs of text and numbers to the others, so the order counts only within each kind."""
    for is_text in (True, False):
        alike = [binding for binding in shared if binding.dtype.is_string() is is_text]
        names = [binding.name for binding in alike]
        places = [" ".join(column.name for column in binding.columns) for binding in alike]
        doubt = doubt_about_order(names, places, "column", partly=partly)
        if not doubt and (order := numbers(names)) != sorted(order) and order != numbers(places):
            doubt = f"{', '.join(names):.200} are not in the order of their numbers"
        if doubt:
            raise RunError(f"among the graph's inputs, {doubt}: name each input after its column")


def _binding(wanted: GraphInput, columns: Sequence[Column], slots: range | None = None) -> Binding:
    return Binding(wanted.name, tuple(columns), wanted.dtype or columns[0].dtype, wanted.row, slots)


def _shared(columns: Sequence[Column], inputs: Sequence[GraphInput]) -> list[Binding]:
    """One input takes all the columns, or several take texts and numbers apart, or the parts of a matrix."""
    if len(inputs) < 2 and (columns or not inputs):
        return [_binding(wanted, columns) for wanted in inputs]
    widths = [wanted.width or 1 for wanted in inputs]
    if sum(widths) == sum(column.size for column in columns):
        if len(columns) == 1:
            spans = pairwise(accumulate(widths, initial=0))
            return [_binding(w, columns, range(*span)) for w, span in zip(inputs, spans, strict=True)]
        left = {kind: iter([c for c in columns if c.dtype.is_string() is kind]) for kind in (True, False)}
        groups = [
            [*islice(left[wanted.dtype is ir.DataType.STRING], width)]
            for wanted, width in zip(inputs, widths, strict=True)
        ]
        if [sum(column.size for column in group) for group in groups] == widths:
            return [_binding(wanted, group) for wanted, group in zip(inputs, groups, strict=True)]
    raise RunError(f"the graph takes {inputs[0].name!r}, which is no column of the model")


class Feeds:
    """A table's rows as ONNX inputs: [rows, 1] for a scalar, and [rows, dimensions...] for a vector."""

    def __init__(self, bindings: Sequence[Binding], batch: Any) -> None:
        self._whole: dict[str, Array] = {}
        self._ragged: list[tuple[str, Column, Array, list[int]]] = []
        for binding in bindings:
            flats = [Flat.of(batch.column(column.name)) for column in binding.columns]
            if slots := binding.slots:
                part = flats[0].items.reshape(batch.num_rows, -1).take(slots, axis=1)
                self._whole[binding.name] = _folded(_converted(part, binding.columns[0], binding), binding)
                continue
            items = [
                _converted(flat.items, c, binding) for c, flat in zip(binding.columns, flats, strict=True)
            ]
            if not (first := binding.columns[0]).size:
                self._ragged.append((binding.name, first, items[0], flats[0].starts().tolist()))
                continue
            parts = [shaped(c, part, batch.num_rows) for c, part in zip(binding.columns, items, strict=True)]
            joined = parts[0] if len(parts) == 1 else np.hstack(parts)
            self._whole[binding.name] = _folded(joined, binding)

    def of(self, rows: range) -> dict[str, Array]:
        feed = {name: array[rows.start : rows.stop] for name, array in self._whole.items()}
        for name, column, items, starts in self._ragged:
            feed[name] = shaped(column, items[starts[rows.start] : starts[rows.stop]], len(rows))
        return feed


def _folded(rows: Array, binding: Binding) -> Array:
    """Rows of another size are left as they are, for the engine to refuse."""
    fits = binding.row is not None and math.prod(binding.row) == math.prod(rows.shape[1:])
    return rows.reshape(len(rows), *binding.row or ()) if fits else rows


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
