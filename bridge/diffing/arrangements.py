"""Ways in which the same elements may stand in other places."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from bridge import ir
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

_MAX_AXES = 5
_CHANNELS = (3, 4)
_USUAL_ORDERS: dict[int, list[tuple[int, ...]]] = {3: [(1, 2, 0), (2, 0, 1)], 4: [(0, 2, 3, 1), (0, 3, 1, 2)]}


@dataclass(frozen=True)
class Arrangement:
    """Views of A and B, of one shape, in which the elements would face each other if `causes` were so."""

    a: Array
    b: Array
    causes: tuple[Cause, ...] = ()
    moves: int = 0


def arrangements(a: Array, b: Array) -> Iterator[Arrangement]:
    for layout in _layouts(a, b):
        yield layout
        for cause, x, y in _reversals(layout.a, layout.b):
            yield Arrangement(x, y, (*layout.causes, cause), layout.moves + 1)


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
                held = (
                    f"{letters[1]} order, and {name}'s in {letters[0]}" if letters else f"the order of {name}"
                )
                text = f"the same memory under another layout: {other}'s elements lie in {held}"
                text += f" ({ir.Shape(shape)} transposed by {list(order)})"
                memories.append(Arrangement(ours, theirs, (Cause("layout", text, details),), 1))
    yield from memories


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _readings(shaped: Array, flat: Array) -> list[tuple[int, ...]]:
    """Its shape; or if neither side has one to speak of, planes of colour."""
    if len(_squeezed(shaped.shape)) > 1 or len(_squeezed(flat.shape)) > 1:
        return [shaped.shape]
    return [(count, shaped.size // count) for count in _CHANNELS if not shaped.size % count]


def _orders(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Each transposition that moves elements. Axes of size 1 stay, except in the usual ones."""
    long = [axis for axis, size in enumerate(shape) if size > 1]
    usual = _USUAL_ORDERS.get(len(shape), [])
    yield from (order for order in usual if [axis for axis in order if axis in long] != long)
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


def _reversals(a: Array, b: Array) -> Iterator[tuple[Cause, Array, Array]]:
    for axis, size in enumerate(a.shape):
        where, details = f"axis {axis} of {ir.Shape(a.shape)}", dict[str, object](axis=axis)
        if size == 3:
            yield (
                Cause("channels", f"channels reversed (RGB as BGR), on {where}", details),
                np.flip(a, axis),
                b,
            )
        elif size > 1:
            yield Cause("reversed", f"reversed along {where}", details), np.flip(a, axis), b
        if size == 4:
            text = f"channels reversed (RGBA as BGRA), on {where}"
            yield Cause("channels", text, details), a.take([2, 1, 0, 3], axis), b
