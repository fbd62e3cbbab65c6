"""A few elements of an output that differs: enough to plot, and small enough to leave a worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge import compare, ir

_SPREAD = 64


class Point(NamedTuple):
    """One element. A complex number stands as its magnitude, and `error` is the true distance."""

    expected: float
    actual: float
    error: float
    differs: bool


@dataclass(frozen=True)
class Sample:
    """Some of the `total` elements at the first place where `output` differs, the worst among them."""

    output: str
    total: int
    points: tuple[Point, ...]


def sample(output: str, actual: ir.Data, expected: ir.Data, found: compare.Difference) -> Sample | None:
    """None if what was `found` is not a difference between numbers."""
    if found.kind != "values" or isinstance(found.first[0].expected, bytes):
        return None
    named = {element.index: element for element in (*found.first, found.worst) if element}
    points = [_point(element.actual, element.expected, True) for element in named.values()]
    got, wanted = _member(actual, found), _member(expected, found)
    if isinstance(got, ir.Tensor) and isinstance(wanted, ir.Tensor):
        points += _spread(got, wanted, found)
    return Sample(output, found.total, tuple(points))


def _member(data: ir.Data | None, found: compare.Difference) -> ir.Data | None:
    for key in found.path:
        data = _held(data)
        data = data[key] if isinstance(data, ir.Sequence) and isinstance(key, int) else None
    return _held(data)


def _held(data: ir.Data | None) -> ir.Data | None:
    return _held(data.value) if isinstance(data, ir.Optional) else data


def _spread(actual: ir.Tensor, expected: ir.Tensor, found: compare.Difference) -> Iterator[Point]:
    """Evenly spaced among all elements, and among the unequal ones, which may be rare."""
    got, wanted = actual.numpy().reshape(-1), expected.numpy().reshape(-1)
    with np.errstate(all="ignore"):
        pools = range(got.size), np.flatnonzero(got != wanted)
    named = {element.index for element in (*found.first, found.worst) if element}
    for at in sorted({int(at) for pool in pools for at in pool[:: len(pool) // _SPREAD + 1]}):
        if np.unravel_index(at, expected.numpy().shape) not in named:
            pair = ir.Tensor(got[at : at + 1]), ir.Tensor(wanted[at : at + 1])
            differs = compare.difference(*pair, found.tolerance or compare.Tolerance()) is not None
            yield _point(got[at].item(), wanted[at].item(), differs)


def _point(actual: complex | bytes, expected: complex | bytes, differs: bool) -> Point:
    assert not isinstance(actual, bytes) and not isinstance(expected, bytes)
    with np.errstate(all="ignore"):
        error = float(np.abs(complex(actual - expected)))
        x, y = (float(np.abs(v) if isinstance(v, complex) else v) for v in (expected, actual))
    return Point(x, y, error, differs)
