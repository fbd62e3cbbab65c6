"""Chooses the elements that a report plots: few enough to draw, and to send back from a worker process."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bridge.compare.elements import Array

LIMIT = 1000


class Point(NamedTuple):
    """One pair of elements. A complex number is plotted as its magnitude; `error` is the true distance."""

    expected: float
    actual: float
    error: float
    differs: bool

    @classmethod
    def of(cls, expected: complex, actual: complex, differs: bool) -> "Point":
        x, y = (_magnitude(v) if isinstance(v, complex) else float(v) for v in (expected, actual))
        return cls(x, y, _magnitude(actual - expected), differs)


def sample_points(actual: Array, expected: Array, differing: Array, limit: int = LIMIT) -> list[Point]:
    """Sample two flat arrays: up to `limit` of the places that are `differing`, then as many that agree."""
    wrong = np.zeros(expected.size, bool)
    wrong[differing] = True
    at = _chosen(wrong, limit)
    return list(map(Point.of, expected[at].tolist(), actual[at].tolist(), wrong[at].tolist()))


def thinned(points: Sequence[Point]) -> list[Point]:
    """Reduce several samples, joined together, to the size of one."""
    return [points[at] for at in _chosen(np.array([point.differs for point in points], bool), LIMIT)]


def _chosen(wrong: Array, limit: int) -> Array:
    """The two kinds are sampled apart, so that rare errors show. A stride could hit one column only."""
    random = np.random.default_rng(0)
    groups = np.flatnonzero(wrong), np.flatnonzero(~wrong)
    return np.concatenate([np.sort(random.choice(g, min(g.size, limit), replace=False)) for g in groups])


def _magnitude(number: complex) -> float:
    return math.hypot(number.real, number.imag)  # `abs` raises where the result overflows.
