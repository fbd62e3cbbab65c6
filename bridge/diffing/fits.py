"""Changes whose numbers must be found: a scale, a mean and a deviation, each perhaps followed by truncation.

Each function ends in the arguments of a `numbers.Change`.
"""

import numpy as np

from bridge import ir
from bridge.compare import Tolerance
from bridge.compare.elements import differing
from bridge.diffing.formulas import normalized, scaled
from bridge.diffing.results import Cause
from bridge.diffing.significance import is_significant, is_whole
from bridge.ir.tensors import Array

# Of the spread. Otherwise any two tensors that each lie close to a large constant would be a scale apart.
_MAX_UNEXPLAINED = 0.05
_MAX_CHANNELS = 1024
_LEAST_TRUNCATED = 32
_SLACK = 1e-6


def scale(near: Tolerance, a: Array, b: Array, strict: bool) -> list[Cause] | None:
    x, y = _rows(a, None), _rows(b, None)
    known_x, known_y = _known(x, y)
    factor = float((known_x * known_y).sum() / (known_x * known_x).sum())
    if not _fits(x * factor, y, near, strict) or (strict and not is_significant(x, y, 1)):
        return None
    return [scaled("B", "A", factor)]


def normalization(
    near: Tolerance, rounding: float, axis: int | None, a: Array, b: Array, strict: bool
) -> list[Cause] | None:
    if axis is not None and a.shape[axis] > _MAX_CHANNELS:
        return None
    x, y = _rows(a, axis), _rows(b, axis)
    slope, offset = _lines(x, y)
    # Each side was rounded at its own size, so near either's zero the other has few digits to give.
    allowed = Tolerance(
        near.rtol, near.atol + min(near.rtol, rounding) * float(np.nan_to_num(np.abs(offset).max(), posinf=0))
    )
    if not _fits(x * slope + offset, y, allowed, strict):
        return None
    if strict:
        # A line goes through any two values. Most channels must have enough more, and vouch for the flags.
        counts = 1 + (np.diff(np.sort(_known(x, y)[0]), axis=1) > 0).sum(axis=1)
        varying = int((counts > 1).sum())
        proven = axis is None or 2 * (counts > 3).sum() >= varying
        if not (slope.all() and varying and proven and is_significant(x, y, 2 * varying)):
            return None
        # Channels that stayed as they were prove nothing of the others.
        changed = ~np.isclose(x, y, near.rtol, near.atol, equal_nan=True).all(axis=1)
        if not is_significant(x[changed], y[changed], 2 * int((counts[changed] > 1).sum())):
            return None
    # The raw side is the one that lies further from zero, for its spread.
    away = [abs(known.mean()) / known.std() for known in _known(x, y)]
    if away[0] >= away[1]:
        return [normalized("B", "A", axis, slope, offset, x)]
    return [normalized("A", "B", axis, 1 / slope, -offset / slope, y)]


def stepped_scale(side: str, how: str, a: Array, b: Array, strict: bool) -> list[Cause] | None:
    """`side` is the other times a factor, truncated or rounded. Each element bounds the factor."""
    (cut, full), other = ((a, b), "B") if side == "A" else ((b, a), "A")
    if not is_whole(cut) or ((cut != 0) & (np.sign(cut) != np.sign(full))).any() or not full.any():
        return None
    sizes, steps = (np.abs(array[full != 0].astype(np.float64)) for array in (full, cut))
    steps -= 0.5 * (how == "rounded")
    least, most = (steps / sizes).max() * (1 - _SLACK), ((steps + 1) / sizes).min() * (1 + _SLACK)
    if not least <= most or (strict and not (most < least * 1.05 and _are_steps(full, cut))):
        return None
    factor, step = _roundest(least, most), np.rint if how == "rounded" else np.trunc
    # Where the bounds only touch, it is for the rounding of some real arithmetic to decide.
    made = (x for kind in "fd" for x in (full.astype(kind) * factor, full.astype(kind) / (1 / (factor or 1))))
    if most < least * (1 + 3 * _SLACK) and not any(np.array_equal(step(x), cut) for x in made):
        return None
    return [scaled(side, other, factor), _stepped(side, how)]


def truncated_line(side: str, axis: int | None, a: Array, b: Array, strict: bool) -> list[Cause] | None:
    (cut, full), other = ((a, b), "B") if side == "A" else ((b, a), "A")
    if not is_whole(cut) or not np.isfinite(full).all() or (axis is not None and a.shape[axis] > 4):
        return None
    if np.ptp(cut) <= 2:
        return None
    lines = []
    for x, y in zip(_rows(full, axis), _rows(cut, axis), strict=True):
        if (line := _line_through_steps(x, y)) is None or (
            strict and not (_are_steps(x, y) and np.ptp(y) > 2)
        ):
            return None
        lines.append(line)
    slope, offset = np.array(lines).T
    return [normalized(side, other, axis, slope, offset, full), _stepped(side, "truncated")]


def _line_through_steps(x: Array, y: Array) -> tuple[float, float] | None:
    """A line that truncates to `y`. How far the best offset misses is convex in the slope."""
    guess = float(_lines(x[None], y[None])[0].item())
    if np.std(y - guess * x) > 0.7:
        return None
    low, high = y - (y <= 0), y + (y >= 0)

    def offsets(slope: float) -> tuple[float, float]:
        return (low - slope * x).max(), (high - slope * x).min()

    start, end = sorted((guess / 2, guess * 2))
    for _ in range(48):
        near, far = start + (end - start) / 3, end - (end - start) / 3
        start, end = (start, far) if np.subtract(*offsets(near)) < np.subtract(*offsets(far)) else (near, end)
    least, most = offsets(start)
    return (start, (least + most) / 2) if least <= most + _SLACK * np.abs(y).max() else None


def _are_steps(full: Array, cut: Array) -> bool:
    """The bounds have slack for rounding, so it must be checked that equal numbers went to one step."""
    if is_whole(full) and np.abs(full.astype(np.float64) - cut).max() <= 1:
        return False  # Some factor near 1 would turn any such mistake into steps.
    order = np.argsort(full, axis=None)
    x, y = full.ravel()[order], cut.ravel()[order]
    steady = not ((x[1:] == x[:-1]) & (y[1:] != y[:-1])).any()
    return steady and cut.size >= _LEAST_TRUNCATED and is_significant(full, cut, 2)


def _rows(array: Array, axis: int | None) -> Array:
    """One row for each channel."""
    moved = array[None] if axis is None else np.moveaxis(array, axis, 0)
    return moved.reshape(len(moved), -1).astype(np.float64, copy=False)


def _known(x: Array, y: Array) -> tuple[Array, Array]:
    """With each pair that is not finite replaced by another of its row, which changes no exact fit."""
    finite = np.isfinite(x) & np.isfinite(y)
    if finite.all():
        return x, y
    first = finite.argmax(axis=1, keepdims=True)
    return np.where(finite, x, np.take_along_axis(x, first, 1)), np.where(
        finite, y, np.take_along_axis(y, first, 1)
    )


def _lines(x: Array, y: Array) -> tuple[Array, Array]:
    """Each row's slope and offset by least squares. A constant row has the slope 1."""
    x, y = _known(x, y)
    mean_x, mean_y = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
    slope = ((x - mean_x) * (y - mean_y)).sum(axis=1, keepdims=True) / np.square(x - mean_x).sum(
        1, keepdims=True
    )
    slope = np.where(np.ptp(x, axis=1, keepdims=True) > 0, slope, 1)
    return slope, mean_y - slope * mean_x


def _fits(made: Array, y: Array, near: Tolerance, strict: bool) -> bool:
    if differing(made.ravel(), y.ravel(), ir.DataType.DOUBLE, near).size:
        return False
    made, y = _known(made, y)
    spread = np.where(np.ptp(y, axis=1) > 0, y.std(axis=1), 0)
    left = np.where(np.ptp(made, axis=1) + spread > 0, (made - y).std(axis=1), 0)
    return not strict or bool(spread.any() and (left <= _MAX_UNEXPLAINED * spread).all())


def _roundest(least: float, most: float) -> float:
    """The factor in the range with the fewest digits, in itself or in its inverse."""
    flipped = most < 1 and least > 0
    low, high = (1 / most, 1 / least) if flipped else (least, most)
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    found = next((number for number in rounded if low <= number <= high), low)
    return 1 / found if flipped and found else found


def _stepped(side: str, how: str) -> Cause:
    return Cause(how, f"{side} was then {how} to integers", {"of": side})
