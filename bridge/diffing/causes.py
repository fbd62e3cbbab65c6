"""Searches for the fewest mistakes, such as a wrong layout or scale, that explain a difference."""

import math
from collections.abc import Iterator

import numpy as np

from bridge import ir
from bridge.compare import Tolerance, difference
from bridge.diffing import numbers, pictures, texts
from bridge.diffing.arrangements import Arrangement, arrangements
from bridge.diffing.results import Cause
from bridge.diffing.significance import spare_choices
from bridge.diffing.tokens import explain_ids
from bridge.ir.tensors import Array

MAX_ELEMENTS = 2**25
_SAMPLE = 512
_DEFAULT = Tolerance()
_ROUNDING = Cause("rounding", "rounding: the errors are in the last digits of a typical element")


def explain(a: ir.Data, b: ir.Data, tolerance: Tolerance = _DEFAULT, *, name: str = "") -> tuple[Cause, ...]:
    """Return the causes that turn one value into the other, or none if they agree or no cause fits.

    A `name` such as "input_ids" says that the values are token ids, where they do not show it themselves.
    """
    return explain_difference(a, b, tolerance, name) if difference(a, b, tolerance) else ()


def explain_difference(a: ir.Data, b: ir.Data, tolerance: Tolerance, name: str) -> tuple[Cause, ...]:
    """`explain`, for values that are known to differ."""
    arrays = paired_arrays(a, b)
    if arrays is None or max(array.size for array in arrays) > MAX_ELEMENTS:
        return ()
    with np.errstate(all="ignore"):
        if causes := explain_ids(a, b, name):
            return causes
        if not pictures.rules_out_exact_causes(*arrays, tolerance):
            return _exact_causes(arrays, tolerance) or pictures.explain(*arrays)
        if (causes := pictures.explain(*arrays)) or not pictures.may_hold_the_same_values(*arrays):
            return causes
        return _exact_causes(arrays, tolerance)


def _exact_causes(arrays: tuple[Array, Array], tolerance: Tolerance) -> tuple[Cause, ...]:
    if not 0 < arrays[0].size == arrays[1].size:
        return ()
    best: tuple[float, tuple[Cause, ...]] = math.inf, ()
    with np.errstate(all="ignore"):
        for reading in _readings(*arrays, tolerance):
            changes = sorted(reading.changes, key=lambda change: change[0])
            extremes, spare = {}, spare_choices(reading.a, reading.b)
            for placed in arrangements(reading.a, reading.b):
                spent = len(reading.causes) + placed.moves
                if spent >= best[0] or (spent and spare < spent - 1 + placed.choices):
                    continue
                if placed.b.strides not in extremes:
                    extremes[placed.b.strides] = _extremes(placed.b)
                sample = _sample(placed, extremes[placed.b.strides])
                if (sample[0] == sample[0].flat[0]).all():
                    sample = _sample(placed, extremes[placed.b.strides] + _extremes(placed.a))
                for cost, change in changes:
                    if spent + cost >= best[0]:
                        break
                    if change(*sample, False) is None or (found := change(placed.a, placed.b, True)) is None:
                        continue
                    best = spent + cost, (*reading.causes, *placed.causes, *found) or (_ROUNDING,)
    return best[1]


def paired_arrays(a: ir.Data, b: ir.Data) -> tuple[Array, Array] | None:
    """Return both values as arrays, or None if their containers differ too."""
    match a, b:
        case ir.Tensor(), ir.Tensor():
            return a.numpy(), b.numpy()
        case ir.SparseTensor(), ir.SparseTensor() if _is_small(a) and _is_small(b):
            return a.numpy(), b.numpy()
        case ir.Optional(), ir.Optional() if a.value is not None and b.value is not None:
            return paired_arrays(a.value, b.value)
        case ir.Map(), ir.Map() if difference(a.keys, b.keys) is None:
            return paired_arrays(a.values, b.values)
        case ir.Map(), ir.Map() if difference(a.values, b.values) is None:
            return paired_arrays(a.keys, b.keys)
        case ir.Sequence(), ir.Sequence() if len(a) == len(b) > 0:
            members = [pair for pair in map(paired_arrays, a, b) if pair]
            if (
                len(members) == len(a)
                and len({(x.shape, y.shape, x.dtype, y.dtype) for x, y in members}) == 1
            ):
                return np.stack([x for x, _ in members]), np.stack([y for _, y in members])
    return None


def _is_small(sparse: ir.SparseTensor) -> bool:
    return math.prod(size for size in sparse.shape if isinstance(size, int)) <= MAX_ELEMENTS


def _readings(a: Array, b: Array, tolerance: Tolerance) -> Iterator[numbers.Reading]:
    kinds = {a.dtype.kind, b.dtype.kind}
    if kinds == {"O"}:
        yield numbers.Reading(a, b, (), list(texts.changes()))
    elif kinds.isdisjoint("Oc"):
        yield from numbers.readings(a, b, tolerance)


def _extremes(array: Array) -> list[tuple[int, ...]]:
    if array.dtype.kind == "O":
        return []
    axes = np.argsort(np.abs(array.strides))[::-1]
    stored = array.transpose(axes)  # in the order of memory, which spares a copy
    places = (np.unravel_index(place, stored.shape) for place in (stored.argmin(), stored.argmax()))
    return [tuple(np.array(place)[np.argsort(axes)].tolist()) for place in places]


def _sample(placed: Arrangement, extremes: list[tuple[int, ...]]) -> tuple[Array, Array]:
    """A small grid of both, on which most guesses fail at once. With the extremes it is not all zeros."""
    if placed.b.size <= _SAMPLE:
        return placed.a, placed.b
    count = max(3, round(_SAMPLE ** (1 / sum(size > 1 for size in placed.b.shape))))
    grid = np.ix_(
        *(
            np.unique([*np.linspace(0, size - 1, count, dtype=int), *(place[axis] for place in extremes)])
            for axis, size in enumerate(placed.b.shape)
        )
    )
    return placed.a[grid], placed.b[grid]
