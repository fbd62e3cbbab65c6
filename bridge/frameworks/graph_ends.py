"""Reads a function's columns off its ONNX file, since the function itself declares none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.ir.tensors import Array
from bridge.names import doubt_about_order, match
from bridge.tables.arrays import is_list, take_apart
from bridge.tables.cells import is_text
from bridge.tables.columns import ITEM_TYPES, Column
from bridge.tables.reading import Table

BY_CASES = "`onnx-bridge record --outputs` makes a test case of whole tensors instead"
_D = ir.DataType


@dataclass(frozen=True)
class End:
    """An input or output of the graph.

    Attributes:
        row: The dimensions after the first, with 0 for an open one, or None if the graph declares no shape.
        classes: The keys of an output that a ZipMap makes.
    """

    name: str
    dtype: ir.DataType
    row: tuple[int, ...] | None
    classes: tuple[Any, ...] = ()

    @property
    def column(self) -> Column:
        shape = (0,) if self.row is None else () if self.row == (1,) else self.row
        return Column(self.name, self.dtype if self.dtype in ITEM_TYPES else _D.FLOAT, shape)


def inputs_of(model: ir.Model) -> tuple[End, ...]:
    values = [value for value in model.graph.inputs if value.const_value is None]
    if not values:
        raise InvalidValueError(f"the ONNX model has no inputs, so it takes no rows: {BY_CASES}")
    for value in values:
        if not isinstance(value.type, ir.TensorType) or (value.shape is not None and not len(value.shape)):
            raise InvalidValueError(f"the input {value.name!r} is {value.type}, and has no rows: {BY_CASES}")
    return tuple(map(_end, values))


def outputs_of(model: ir.Model) -> tuple[End, ...]:
    return tuple(map(_end, model.graph.outputs))


def _end(value: ir.Value) -> End:
    node = value.producer()
    while node and node.op_type == "Identity" and node.inputs[0]:
        node = node.inputs[0].producer()
    if node and node.op_type == "ZipMap":
        texts, numbers = (node.attributes.get(f"classlabels_{kind}") for kind in ("strings", "int64s"))
        classes = (texts.as_strings() if texts else ()) or (numbers.as_ints() if numbers else ())
        return End(value.name or "", _D.FLOAT, (len(classes),), classes)
    dims = None if value.shape is None else tuple(d if isinstance(d, int) else 0 for d in value.shape)[1:]
    return End(value.name or "", value.dtype or _D.UNDEFINED, dims)


def row_shape(end: End, table: Table) -> tuple[int, ...]:
    """The shape of one row of an input, with the dimensions that the graph leaves open taken from `table`."""
    stored, declared = table.shapes.get(end.name), end.row
    if stored and declared and len(stored) == len(declared):
        if all(wanted in (0, dim) for dim, wanted in zip(stored, declared, strict=True)):
            return stored
    elif stored and declared is None:
        return stored
    elif declared is not None and all(declared):
        # Flat rows can be folded. Rows of other dimensions, such as channels last, would be scrambled.
        if not stored or len(stored) == 1 or _squeezed(stored) == _squeezed(declared):
            return declared
    elif (values := table.first_values.get(end.name)) is not None and len(values):
        size = len(take_apart(values[:1])[0]) if is_list(values) else len(table.fields[end.name])
        fixed = math.prod(filter(None, declared or ()))
        if declared is None or (declared.count(0) == 1 and size % fixed == 0 and len(stored or ()) < 2):
            return tuple(dim or size // fixed for dim in declared or (0,))
    shown = "".join(f",{dim or '?'}" for dim in (0,) * (declared is None) + (declared or ()))
    got = f"got rows of shape {list(stored)}" if stored else "so give an .npz or arrays that show the shape"
    raise InvalidValueError(f"input {end.name!r}: the ONNX model takes [N{shown}], {got}")


def _squeezed(dims: Sequence[int]) -> list[int]:
    return [dim for dim in dims if dim != 1]


def stored_type(end: End, table: Table) -> ir.DataType:
    """Doubles stay doubles, so that the function sees the digits that a float32 graph cannot."""
    values = table.first_values.get(end.name)
    while is_list(values):
        values = take_apart(values)[0]
    is_double = values is not None and (is_text(values) or str(values.type) in ("double", "int64"))
    return _D.DOUBLE if is_double and end.dtype.is_floating_point() else end.column.dtype


def output_names(answer: Sequence[tuple[str, Array]], ends: Sequence[End]) -> list[str]:
    """The graph's output for each array of an answer: by name, else by position, else by type and size."""
    known = [end.name for end in ends]
    keys = [key for key, _ in answer]
    found = match(keys, known)
    names = [
        own if own and (own == key or found.count(own) == 1) else ""
        for key, own in zip(keys, found, strict=True)
    ]
    free = [end for end in ends if end.name not in names]
    places = [place for place, name in enumerate(names) if not name]
    in_order = list(zip(places, free, strict=False)) if len(answer) >= len(ends) else []
    rest, theirs = [keys[place] for place, _ in in_order], [end.name for _, end in in_order]
    if doubt := doubt_about_order(rest, theirs, "output", partly=any(names)):
        raise InvalidValueError(f"in the function's answer, {doubt}: use the ONNX model's names as its keys")
    for place in places:
        name, array = answer[place]
        fitting = [end for end in free if _fits(array, end)] if len(answer) < len(ends) else free
        if len(answer) < len(ends) and len(fitting) != 1:
            raise InvalidValueError(
                f"the function gives {len(answer)} of the ONNX model's outputs {', '.join(known)}: "
                "return a dict, whose keys say which"
            )
        names[place] = fitting[0].name if fitting else name or f"output {place + 1}"
        free = [end for end in free if end.name != names[place]]
    return names


def _fits(array: Array, end: End) -> bool:
    is_sized = end.row is None or not all(end.row) or math.prod(end.row) == math.prod(array.shape[1:])
    return is_sized and (array.dtype.kind == "f") == end.dtype.is_floating_point()
