"""Quick tests that spare large pictures the search for exact causes."""

from itertools import product

import numpy as np

from bridge.compare import Tolerance
from bridge.diffing.pictures import layouts
from bridge.diffing.pictures.alignment import Orientation
from bridge.ir.tensors import Array

_LEAST_ELEMENTS = 2**15
_HALF_GRID = 16
_SAMPLE = 8192
_ALIKE = 0.995
_MAX_DROPS = 0.03
_LEAST_RTOL = 2.0**-20


def rules_out_exact_causes(a: Array, b: Array, tolerance: Tolerance) -> bool:
    """Whether both are a large picture, and no channel of A, however it is turned, ranks pixels as B does.

    Every exact cause keeps or inverts the ranking of a channel's values or of their magnitudes, but for a
    few jumps where numbers wrap around. Noise of a single level upsets it all over.
    """
    ours, theirs = (layouts.read(a, b), layouts.read(b, a)) if a.size >= _LEAST_ELEMENTS else (None, None)
    if ours is None or theirs is None or ours.overrun or theirs.overrun or len(ours.pixels) > 1:
        return False
    if ours.pixels.shape[:2] != theirs.pixels.shape[:2]:
        return False
    grid, y = (
        _grid(ours.pixels[0]),
        max(_grid(theirs.pixels[0]), key=lambda plane: len(np.unique(plane))).ravel(),
    )
    rtol = max(tolerance.rtol, _LEAST_RTOL)
    for flags in product((False, True), repeat=3):
        for x in Orientation(*flags).apply(grid).reshape(len(grid), -1):
            for u, v in ((x, y), (x, -y), (np.abs(x), np.abs(y))):
                ranked = v[np.lexsort((v, u))]
                allowed = 2 * (tolerance.atol + rtol * np.abs(ranked[1:]))
                if (np.diff(ranked) < -allowed).mean() < _MAX_DROPS:
                    return False
    return True


def _grid(planes: Array) -> Array:
    """The pixels at places that a flip maps onto each other."""
    halves = [(size, np.linspace(0, size // 2 - 1, _HALF_GRID, dtype=int)) for size in planes.shape[1:]]
    rows, columns = (np.r_[half, size - 1 - half[::-1]] for size, half in halves)
    return planes[:, rows[:, None], columns].astype(np.float64)


def may_hold_the_same_values(a: Array, b: Array) -> bool:
    """Whether samples of both are distributed alike, but for a scale, as in a layout that no picture has."""
    places = np.random.default_rng(0).integers(0, min(a.size, b.size), _SAMPLE)
    x, y = (np.sort(array.flat[places].astype(np.float64)) for array in (a, b))
    return bool(np.corrcoef(x, y)[0, 1] > _ALIKE)
