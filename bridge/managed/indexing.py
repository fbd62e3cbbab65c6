"""Operators that pick items by their places, or by flags."""

import math
from typing import Any

import numpy as np

from bridge.managed.fields import ints
from bridge.managed.program import Program, lowers
from bridge.managed.shapes import moved
from bridge.managed.values import Cells, Fixed, Items, Value, bank_of, dtype_of, fixed, held, lacks


def _picked(p: Program, data: Fixed, groups: Any, indices: Value) -> Any:
    """For each index, that item of the last axis of its group of `data`."""
    fields = data.shape[-1], ints(groups), p.place(data), p.place(indices)
    shape = None if isinstance(indices, Items) else indices.shape
    return p.emit("Move", bank_of(dtype_of(data)), "Pick", *fields, gives=(dtype_of(data), shape))


@lowers("Gather")
def gather(p: Program, data: Value, indices: Value, axis: int = 0) -> Any:
    data, dtype = fixed(data, "Gather"), dtype_of(data)
    if isinstance(indices, np.ndarray):
        return moved(data, lambda at: np.take(at, indices, axis))
    axis %= len(data.shape)
    others = data.shape[:axis] + data.shape[axis + 1 :]
    if isinstance(indices, Items) and (axis or isinstance(data, Cells)) and math.prod(others) > 1:
        lacks("Gather on rows whose lengths vary")
    shape = None if isinstance(indices, Items) else (*indices.shape, *others)
    if isinstance(data, np.ndarray):
        table = held(np.moveaxis(data, axis, 0)), math.prod(others)
        made = p.emit("Move", bank_of(dtype), "Take", *table, p.place(indices), gives=(dtype, shape))
    elif shape is None:
        made = _picked(p, moved(data, np.ravel), [], indices)
    else:
        each = moved(indices, lambda at: np.broadcast_to(at.reshape(at.shape + (1,) * len(others)), shape))
        groups = np.broadcast_to(np.arange(math.prod(others)).reshape(others), shape)
        made = _picked(p, moved(data, lambda at: np.moveaxis(at, axis, -1)), groups, each)
    if shape is None:
        return made
    rank = len(shape) - len(others)
    return moved(made, lambda at: np.moveaxis(at, range(rank), range(axis, axis + rank)))


@lowers("GatherElements")
def gather_elements(p: Program, data: Value, indices: Value, axis: int = 0) -> Any:
    data, indices = fixed(data, "GatherElements"), fixed(indices, "GatherElements")
    key: Any = [*np.indices(indices.shape)]
    if isinstance(indices, np.ndarray):
        key[axis] = indices
        return moved(data, lambda at: at[tuple(key)])
    del key[axis]
    turned = moved(data, lambda at: np.moveaxis(at, axis, -1))
    return _picked(p, turned, np.ravel_multi_index(key, turned.shape[:-1]) if key else [], indices)


@lowers("Compress")
def compress(p: Program, data: Value, flags: Value, axis: int | None = None) -> Any:
    if isinstance(flags, np.ndarray):
        return moved(data, lambda at: np.compress(flags, at, axis))
    if axis is not None:
        lacks("Compress along an axis")
    dtype = dtype_of(data)
    return p.emit("Move", bank_of(dtype), "Compress", p.place(data), p.place(flags), gives=(dtype, None))
