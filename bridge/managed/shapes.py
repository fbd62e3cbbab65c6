"""Operators that only rearrange items. NumPy applies them to the cells' numbers, so they add no kernel."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from bridge.building.values import INT64
from bridge.ir.tensors import Array
from bridge.managed.program import Program, lowers
from bridge.managed.values import Cells, Fixed, Items, Value, bank_of, dtype_of, fixed, known, lacks


def moved(value: Value, move: Callable[[Array], Any]) -> Fixed:
    value = fixed(value, "a change of shape")
    return (
        Cells(value.dtype, np.asarray(move(value.at)))
        if isinstance(value, Cells)
        else np.asarray(move(value), value.dtype)
    )


def numbers(given: Any, what: str) -> list[int]:
    """An attribute, or an input that took its place in a later opset."""
    return [*map(int, np.ravel(known(given, what) if isinstance(given, Cells | Items) else given))]


def length(p: Program, items: Items) -> Cells:
    made: Cells = p.emit("Move", bank_of(items.dtype), "Length", p.place(items), gives=(INT64, (1, 1)))
    return made


def spread(p: Program, value: Value, like: Items) -> Items:
    """One item as a list that is as long as another."""
    if isinstance(value, Items):
        return value
    if np.prod(value.shape) != 1:
        lacks("arithmetic between rows of a fixed and of a varying length")
    fields = bank_of(dtype_of(value)), "Repeat", p.place(value), p.place(length(p, like))
    made: Items = p.emit("Move", *fields, gives=(dtype_of(value), None))
    return made


@lowers("Identity")
def identity(p: Program, value: Any) -> Any:
    return value


@lowers("Constant")
def constant(p: Program, **attribute: Any) -> Array:
    [(name, value)] = attribute.items()
    kinds = {"float": np.float32, "int": np.int64, "string": object}
    return np.asarray(value, kinds.get(name.removeprefix("value_").removesuffix("s")))


@lowers("ConstantOfShape")
def constant_of_shape(p: Program, shape: Value, value: Array | None = None) -> Array:
    item = np.zeros(1, np.float32) if value is None else value
    return np.full(numbers(shape, "a shape"), item.flat[0], item.dtype)


@lowers("Shape")
def shape_of(p: Program, value: Value, start: int = 0, end: int | None = None) -> Array:
    return np.array(fixed(value, "Shape").shape[start:end], np.int64)


@lowers("Size")
def size_of(p: Program, value: Value) -> Array:
    return np.asarray(np.prod(fixed(value, "Size").shape), np.int64)


@lowers("Range")
def range_of(p: Program, *given: Value) -> Array:
    start, limit, step = (known(one, "a range").flat[0] for one in given)
    return np.asarray(np.arange(start, limit, step, dtype=start.dtype))


@lowers("Reshape")
def reshape(p: Program, value: Value, shape: Any, allowzero: int = 0) -> Value:
    if isinstance(value, Items):
        return (
            value if np.prod(numbers(shape, "a shape")) == -1 else lacks("Reshape on rows whose lengths vary")
        )
    sizes = [
        size if size or allowzero else value.shape[at] for at, size in enumerate(numbers(shape, "a shape"))
    ]
    return moved(value, lambda at: at.reshape(sizes))


@lowers("Flatten")
def flatten(p: Program, value: Value, axis: int = 1) -> Value:
    return (
        value
        if isinstance(value, Items)
        else moved(value, lambda at: at.reshape(int(np.prod(at.shape[:axis])), -1))
    )


@lowers("Squeeze")
def squeeze(p: Program, value: Value, axes: Any = None) -> Value:
    return moved(value, lambda at: at.squeeze(None if axes is None else tuple(numbers(axes, "an axis"))))


@lowers("Unsqueeze")
def unsqueeze(p: Program, value: Value, axes: Any) -> Value:
    return moved(value, lambda at: np.expand_dims(at, numbers(axes, "an axis")))


@lowers("Transpose")
def transpose(p: Program, value: Value, perm: Sequence[int] | None = None) -> Value:
    return moved(value, lambda at: at.transpose(perm))


@lowers("Expand")
def expand(p: Program, value: Value, shape: Any) -> Value:
    return moved(
        value, lambda at: np.broadcast_to(at, np.broadcast_shapes(at.shape, numbers(shape, "a shape")))
    )


@lowers("Tile")
def tile(p: Program, value: Value, repeats: Value) -> Value:
    return moved(value, lambda at: np.tile(at, numbers(repeats, "a shape")))


@lowers("Slice")
def cut(p: Program, value: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Value:
    shape = fixed(value, "Slice").shape
    count, key = len(numbers(starts, "a slice")), [slice(None)] * len(shape)
    given = range(count) if axes is None else axes, starts, ends, [1] * count if steps is None else steps
    for axis, start, end, step in zip(*(numbers(one, "a slice") for one in given), strict=True):
        key[axis] = slice(max(start, -shape[axis]), end, step)
    return moved(value, lambda at: at[tuple(key)])


@lowers("Split")
def split(p: Program, value: Value, split: Any = None, axis: int = 0, num_outputs: int = 0) -> list[Value]:
    sizes = [-(-fixed(value, "Split").shape[axis] // num_outputs)] * num_outputs if split is None else split
    ends = np.cumsum([0, *numbers(sizes, "a size")])
    return [cut(p, value, start, end, [axis]) for start, end in pairwise(ends)]


@lowers("Concat")
def concat(p: Program, *values: Any, axis: int) -> Value:
    dtype = dtype_of(values[0])
    if any(isinstance(value, Items) for value in values):
        bank = bank_of(dtype)
        joined: Value = reduce(
            lambda a, b: p.emit("Move", bank, "Join", p.place(a), p.place(b), gives=(dtype, None)), values
        )
        return joined
    if all(isinstance(value, np.ndarray) for value in values):
        return np.concatenate(values, axis)
    return Cells(dtype, np.concatenate([p.cells(value).at for value in values], axis))


@lowers("Pad")
def pad(
    p: Program, value: Value, pads: Any, filler: Any = None, axes: Any = None, mode: str = "constant"
) -> Value:
    cells, widths = p.cells(fixed(value, "Pad")), np.reshape(numbers(pads, "a size"), (2, -1)).T
    if mode != "constant" or axes is not None or (widths < 0).any():
        lacks("this kind of Pad")
    item = p.cells(np.zeros(1, cells.dtype.numpy()) if filler is None else filler).at.flat[0]
    return Cells(cells.dtype, np.pad(cells.at, widths, constant_values=item))
