"""Finds the two neighbouring numbers between which a condition changes, for many conditions at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bridge.ir.tensors import Array


def ranks(values: Array) -> Array:
    """Each number's place among all numbers of its type, as int64. Both zeros have the place 0."""
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    sizes = np.abs(values).view(f"i{values.dtype.itemsize}").astype(np.int64)
    return np.where(values < 0, -sizes, sizes)


def from_ranks(places: Array, dtype: np.dtype[Any]) -> Array:
    """The numbers of this type that have these `ranks`."""
    if dtype.kind != "f":
        return places.astype(dtype)
    sizes = np.abs(places).astype(f"i{dtype.itemsize}").view(dtype)
    return np.where(places < 0, -sizes, sizes)


def bisect(holds: Callable[[Array], Array], inside: Array, outside: Array) -> tuple[Array, Array]:
    """For each item, a number for which `holds` is true and its neighbour for which it is false.

    `holds` is taken to be true at `inside` and false at `outside`, either of which may be the greater. They
    are floats or signed integers of one type and shape, and may be infinite but not NaN. `holds` gets arrays
    of that type and shape, at most once for each bit of the type. Where it changes more than once between
    the two, one of the changes is found. Where it is true throughout, the result is `outside` and the number
    before it.
    """
    true, false = ranks(inside), ranks(outside)
    while True:
        middle = (true >> 1) + (false >> 1) + (true & false & 1)  # Their sum may overflow.
        is_open = (middle != true) & (middle != false)
        if not is_open.any():
            return from_ranks(true, inside.dtype), from_ranks(false, inside.dtype)
        is_true = np.asarray(holds(from_ranks(middle, inside.dtype)), bool)
        true, false = np.where(is_open & is_true, middle, true), np.where(is_open & ~is_true, middle, false)


def narrow(holds: Callable[[Array], Array], low: Array, high: Array, ways: int) -> tuple[Array, Array]:
    """`bisect` for lists of floats with `low` below `high`, in fewer calls of `holds`.

    Each call cuts every span into `ways` parts, so it gets an array [ways - 1, items].
    """
    true, false, every = ranks(low), ranks(high), np.arange(len(low))
    while (true + 1 < false).any():
        step = np.maximum(false // ways - true // ways, 1)
        inner = np.minimum(true + step * np.arange(1, ways)[:, None], false - 1)
        count = np.logical_and.accumulate(holds(from_ranks(inner, low.dtype))).sum(axis=0)
        ends = np.vstack([true, inner, false])
        true, false = ends[count, every], ends[count + 1, every]
    return from_ranks(true, low.dtype), from_ranks(false, low.dtype)
