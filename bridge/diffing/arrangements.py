"""Candidate causes that move elements: layout, reversed or reordered axes, and padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from bridge import ir
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

_MAX_AXES = 5
_MAX_REORDERED = 64
_LEAST_FLAT_PIXELS = 256
_CHANNELS = (3, 4)
_USUAL_ORDERS: dict[int, list[tuple[int, ...]]] = {3: [(1, 2, 0), (2, 0, 1)], 4: [(0, 2, 3, 1), (0, 3, 1, 2)]}


@dataclass(frozen=True)
class Arrangement:
    """Views of A and B, of one shape, whose elements correspond if `causes` are the true ones."""

    a: Array
    b: Array
    causes: tuple[Cause, ...] = ()
    moves: int = 0
    choices: int = 0
    """How many numbers were taken from the data to make it."""

    def then(self, cause: Cause, a: Array, choices: int = 0) -> "Arrangement":
        return Arrangement(a, self.b, (*self.causes, cause), self.moves + 1, choices)


def arrangements(a: Array, b: Array) -> Iterator[Arrangement]:
    for place, layout in enumerate(_layouts(a, b)):
        yield layout
        if not place and layout.a.dtype.kind != "O":
            yield from _repadded(layout)
        for reversal in _reversals(layout):
            yield reversal
            if reversal.causes[-1].kind == "channels":
                yield from (also for also in _reversals(reversal) if also.causes[-1].kind != "channels")
        if not place and layout.a.dtype.kind != "O":
            yield from _reordered(layout)


def _layouts(a: Array, b: Array) -> Iterator[Arrangement]:
    shapes = f"{ir.Shape(a.shape)} in A and {ir.Shape(b.shape)} in B"
    frame = max(b.shape, a.shape, key=lambda shape: sum(size > 1 for size in shape)) or (1,)
    reshaped = (Cause("shape", f"the same memory under another shape: {shapes}"),) * (a.shape != b.shape)
    yield Arrangement(a.reshape(frame), b.reshape(frame), reshaped)

    memories = []
    for name, other, shaped, flat in (("B", "A", b, a), ("A", "B", a, b)):
        for shape in _readings(shaped, flat):
            for order in _orders(shape):
                moved = tuple(shape[axis] for axis in order)
                views = flat.reshape(moved).transpose(np.argsort(order)), shaped.reshape(shape)
                ours, theirs = views if name == "B" else views[::-1]
                details: dict[str, object] = {"of": name, "shape": shape, "order": order}
                letters = _letters(shape, order)
                if _squeezed(moved) == _squeezed(flat.shape) and shape == shaped.shape:
                    text = f"axes permuted: {other} is {name} transposed by {list(order)}"
                    text += f" ({other} is {letters[1]}, and {name} is {letters[0]})" if letters else ""
                    yield Arrangement(ours, theirs, (Cause("axes", text, details),), 1)
                    continue
                text = f"the same memory under another layout: {other} holds the elements of {name}, "
                text += f"{ir.Shape(shape)}, transposed by {list(order)}"
                if letters:
                    text += f" ({other}'s lie in {letters[1]} order, and {name}'s in {letters[0]})"
                elif len(shape) == 2:
                    text += " (by columns, not by rows)"
                memories.append(Arrangement(ours, theirs, (Cause("layout", text, details),), 1))
    yield from memories


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _readings(shaped: Array, flat: Array) -> list[tuple[int, ...]]:
    """The shapes to try: the array's own or, if both sides are flat, those of an image's colour planes."""
    if len(_squeezed(shaped.shape)) > 1 or len(_squeezed(flat.shape)) > 1:
        return [shaped.shape]
    return [(count, shaped.size // count) for count in _CHANNELS if not shaped.size % count]


def _orders(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Each transposition that moves elements. Axes of size 1 stay, except in the usual ones."""
    long = [axis for axis, size in enumerate(shape) if size > 1]
    usual = _USUAL_ORDERS.get(len(shape), []) if 1 not in shape[-3:] else []
    yield from usual
    for moved in list(permutations(long))[1:] if len(long) <= _MAX_AXES else ():
        places = dict(zip(long, moved, strict=True))
        if (order := tuple(places.get(axis, axis) for axis in range(len(shape)))) not in usual:
            yield order


def _letters(shape: tuple[int, ...], order: tuple[int, ...]) -> tuple[str, str] | None:
    """The usual names of an image's layout and of its transposition."""
    if len(shape) not in (3, 4) or not (shape[-3] in _CHANNELS or shape[-1] in _CHANNELS):
        return None
    last = shape[-1] in _CHANNELS and (shape[-3] not in _CHANNELS or order[-3] == len(shape) - 1)
    own = ("NHWC" if last else "NCHW")[-len(shape) :]
    return own, "".join(own[axis] for axis in order)


def _reversals(placed: Arrangement) -> Iterator[Arrangement]:
    shape = placed.a.shape
    for axis, size in enumerate(shape):
        where, details = f"axis {axis} of {ir.Shape(shape)}", dict[str, object](axis=axis)
        # Planes of a flat image are the only two axes that hold colour; a table's rows and columns do not.
        is_image = len(_squeezed(shape)) > 2 or (len(shape) == 2 and max(shape) >= _LEAST_FLAT_PIXELS)
        if size == 3 and is_image:
            cause = Cause("channels", f"channels reversed (RGB as BGR), on {where}", details)
            yield placed.then(cause, np.flip(placed.a, axis))
        elif size > 1:
            yield placed.then(Cause("reversed", f"reversed along {where}", details), np.flip(placed.a, axis))
        if size == 4 and is_image and axis in (len(shape) - 3, len(shape) - 1):
            cause = Cause("channels", f"channels reversed (RGBA as BGRA), on {where}", details)
            yield placed.then(cause, placed.a.take([2, 1, 0, 3], axis))


def _reordered(placed: Arrangement) -> Iterator[Arrangement]:
    """Columns or channels in any order, matched by a weighted sum, whose ranking a scale leaves alone."""
    for axis, size in enumerate(placed.a.shape):
        if 2 < size <= _MAX_REORDERED and size < placed.a.size:
            weights = np.random.default_rng(0).random(placed.a.size // size)
            ours, theirs = (_ranking(side, axis, weights) for side in (placed.a, placed.b))
            order = ours[np.argsort(theirs)].tolist()
            text = f"another order along axis {axis} of {ir.Shape(placed.a.shape)}: B has A's {order}"
            if order != sorted(order):
                cause = Cause("order", text, {"axis": axis, "order": order})
                yield placed.then(cause, placed.a.take(order, axis), size)


def _ranking(array: Array, axis: int, weights: Array) -> Array:
    rows = np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
    sums = rows @ weights
    return np.argsort(sums if np.isfinite(sums).all() else np.nan_to_num(rows) @ weights, kind="stable")


def _repadded(placed: Arrangement) -> Iterator[Arrangement]:
    """Tokens with their padding at the other end."""
    a = placed.a
    if a.ndim > 2 or a.dtype.kind == "f" or a.shape[-1] < 2:
        return
    for step, ends in ((1, "left in A and on the right"), (-1, "right in A and on the left")):
        rows = a[..., ::step]
        counts = (rows != placed.b[..., ::step][..., -1].min()).argmax(axis=-1)[..., None]
        moved = np.take_along_axis(rows, (np.arange(a.shape[-1]) + counts) % a.shape[-1], -1)
        if counts.any() and not (moved == moved[..., :1]).all():
            yield placed.then(Cause("padding", f"padded on the {ends} in B"), moved[..., ::step])
