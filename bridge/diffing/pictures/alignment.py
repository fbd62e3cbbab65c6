"""Lays picture B over picture A: finds the flips and the part of A that B shows, whatever the colors.

A *window* holds, for rows and then for columns, where B starts and ends in A, which runs from 0 to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from bridge.ir.tensors import Array

_THUMBNAIL = 96
_COARSE = 24
_FINE = 40
_BLUR = 0.6  # the Gaussian's deviation, in samples
_LEAST_SHARE = 0.25
_LEAST_COARSE_SCORE = 0.7
_STEPS = 10
_HOPELESS = 0.5
_WHOLE = np.array([[0.0, 1.0], [0.0, 1.0]])
# Resizers disagree on where a pixel's center is. That moves the edges by less than either of these.
_SLACK_PIXELS, _SLACK_SHARE = 1.0, 0.02


class Orientation(NamedTuple):
    """What is done to A, in this order, to make it lie as B does."""

    transposed: bool
    upside_down: bool
    mirrored: bool

    def apply(self, planes: Array) -> Array:
        turned = planes.swapaxes(-1, -2) if self.transposed else planes
        return turned[..., :: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]


UPRIGHT = Orientation(False, False, False)


@dataclass(frozen=True)
class Match:
    """`x` and `y` are blurred samples of what both `a` and `b` show. All four are CHW, and lie as B does."""

    a: Array
    b: Array
    x: Array
    y: Array
    orientation: Orientation
    window: Array
    is_cropped: bool
    error: float
    """The share of the deviation of `y` that no mix of the channels of `x` explains."""


def align(a: Array, b: Array) -> Match | None:
    """Return the simplest placement that is about as good as the best, or None if none comes close."""
    content_a, content_b = _content(a), _content(b)
    small_a, small_b = _thumbnail(content_a), _thumbnail(content_b)
    if not all(np.isfinite(small).all() and np.ptp(small, axis=(1, 2)).any() for small in (small_a, small_b)):
        return None
    guesses = list(_guesses(small_a, small_b))
    best = max(score for score, _, _ in guesses)
    if not best > _LEAST_COARSE_SCORE:
        return None
    pixels = min(*content_a.shape[1:], *content_b.shape[1:])
    slack = max(_SLACK_PIXELS / pixels, _SLACK_SHARE)
    matches, box_b = [], content_box(b)
    for score, orientation, guess in guesses:
        if 1 - score > 2 * (1 - best) + (0.1 if orientation == UPRIGHT else 0.03):
            continue
        box_a = content_box(orientation.apply(a))
        uncropped = _relative(box_b, box_a)
        for start, reach in ((uncropped, slack), (guess, np.inf)):
            if not _overlaps(start):
                continue
            found, x, y, error = _refined(orientation.apply(small_a), small_b, start, reach, pixels)
            is_cropped = bool(np.abs(found - uncropped).max() > slack * 1.001)
            window = _absolute(_absolute(_relative(_WHOLE, box_b), found), box_a)
            matches.append(Match(orientation.apply(a), b, x, y, orientation, window, is_cropped, error))
            if np.abs(found - guess).max() < slack and np.abs(found - start).max() < 0.9 * slack:
                break  # the guess would lead to the same place
    least = min((match.error for match in matches), default=0)
    good = sorted((match for match in matches if match.error <= 1.4 * least + 0.005), key=_oddness)
    if not good or not good[0].is_cropped or good[0].orientation == UPRIGHT:
        return good[0] if good else None
    # In a repeating pattern, some part matches in several orientations, and none of them is proven.
    return good[0] if len({match.orientation for match in good}) == 1 else None


def _oddness(match: Match) -> tuple[int, float]:
    """A chessboard that is flipped is also its own negative, but the flip is the likelier mistake."""
    is_negative = _centered(match.x).sum(axis=0) @ _centered(match.y).sum(axis=0) < 0
    return match.is_cropped + sum(match.orientation) + 2 * int(is_negative), match.error


def _relative(window: Array, frame: Array) -> Array:
    return np.asarray((window - frame[:, :1]) / np.diff(frame))


def _absolute(window: Array, frame: Array) -> Array:
    return np.asarray(frame[:, :1] + window * np.diff(frame))


def _overlaps(window: Array) -> bool:
    return bool((np.diff(window.clip(0, 1)) >= _LEAST_SHARE * np.maximum(np.diff(window), 1)).all())


def content_box(planes: Array) -> Array:
    """The window inside a letterbox's bars, which would outweigh the picture, or else the whole."""
    box = _WHOLE.copy()
    for axis, lines in enumerate((planes, planes.swapaxes(1, 2))):
        probes = lines[:, :, :: lines.shape[2] // 32 + 1]
        before, after = (
            int((p == p[:, :1, :1]).all(axis=(0, 2)).argmin()) for p in (probes, probes[:, ::-1])
        )
        size = lines.shape[1]
        # The line next to a bar is often a blend of both.
        start, end = before + (before > 0), size - after - (after > 0)
        if end - start >= max(_LEAST_SHARE * size, _COARSE):
            box[axis] = start / size, end / size
    return box if (box == _WHOLE).all(axis=1).any() else _WHOLE


def _content(planes: Array) -> Array:
    rows, columns = np.rint(content_box(planes) * np.array(planes.shape[1:])[:, None]).astype(int)
    return planes[:, slice(*rows), slice(*columns)]


def _thumbnail(planes: Array) -> Array:
    """Shrink by averaging, each output pixel over exactly its share of the area."""
    small = planes if planes.dtype in (np.float32, np.float64) else planes.astype(np.float32)
    for _ in range(2):
        size = small.shape[1]
        if size > _THUMBNAIL:
            edges = np.linspace(0, size, _THUMBNAIL + 1)
            weights = np.diff(np.clip(edges[:, None] - np.arange(size), 0, 1), axis=0) * _THUMBNAIL / size
            small = weights.astype(small.dtype) @ np.ascontiguousarray(small)
        small = small.swapaxes(1, 2)
    # Rounding in the sums must not give a constant channel a pattern.
    flat = np.ptp(small, axis=(1, 2), keepdims=True) <= 1e-5 * np.abs(small[:, :1, :1])
    return np.where(flat, small[:, :1, :1], small).astype(np.float64)


def _gaussians(centers: Array, deviation: float, size: int) -> Array:
    """A matrix that takes a blurred sample at each center, from `size` pixels that span 0 to 1."""
    distances = ((np.arange(size) + 0.5) / size - centers[:, None]) / max(deviation, 0.45 / size)
    weights: Array = np.exp(-0.5 * np.minimum(distances * distances, 50))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _places(start: float, end: float, count: int) -> tuple[Array, float]:
    """Evenly spaced places in B that A shows too, clear of the edges, and a blur for their spacing."""
    first, last = max(0, -start / (end - start)), min(1, (1 - start) / (end - start))
    step = (last - first) / (count + 2)
    return first + step * (np.arange(count) + 1.5), step * _BLUR


@cache
def _grid() -> tuple[Array, Array, Array]:
    """The spans to try along one axis, and for each the matrices that sample A and B."""
    spans = [(0.0, 1.0)]
    for share in 0.94 ** np.arange(1, 21):
        for place in (0, 0.5, 1) if share > 0.85 or share < 0.4 else (0, 0.25, 0.5, 0.75, 1):
            start = (1 - share) * place
            spans += [(start, start + share), (-start / share, (1 - start) / share)]
    spans += [(shift, 1 + shift) for shift in np.linspace(-0.3, 0.3, 12)]
    ours, theirs = [], []
    for start, end in spans:
        places, blur = _places(start, end, _COARSE // 2)
        ours.append(_gaussians(start + places * (end - start), blur * (end - start), _COARSE))
        theirs.append(_gaussians(places, blur, _COARSE))
    return np.array(spans), np.array(ours, np.float32), np.array(theirs, np.float32)


def _brightness(planes: Array) -> Array:
    """A coarse gray picture that depends neither on the order of the channels nor on their scales."""
    varying = planes[np.ptp(planes, axis=(1, 2)) > 0]
    gray = (
        (varying - varying.mean(axis=(1, 2), keepdims=True)) / varying.std(axis=(1, 2), keepdims=True)
    ).sum(0)
    rows, columns = (_gaussians((np.arange(_COARSE) + 0.5) / _COARSE, 0.4 / _COARSE, n) for n in gray.shape)
    return np.asarray(rows @ gray @ columns.T, np.float32)


def _guesses(a: Array, b: Array) -> Iterator[tuple[float, Orientation, Array]]:
    """For each orientation, the pair of spans under which the brightness correlates best."""
    spans, ours, theirs = _grid()
    x, y = _brightness(a), _brightness(b)
    # Most crops are centered or mild, so a rarer span has to earn its place.
    oddness = 0.004 * (np.abs(spans.sum(axis=1) - 1) > 0.01) + 0.01 * np.abs(np.log(np.diff(spans)[:, 0]))
    penalty = (oddness[:, None] + oddness).astype(np.float32)

    def covariances(left: Array, p: Array, right: Array, q: Array) -> Array:
        """Of two sampled pictures, for all pairs of spans at once, without making the samples."""
        joint = left.swapaxes(1, 2) @ right / left.shape[1]
        products = (p.T @ joint @ q).reshape(len(spans), -1) @ joint.reshape(len(spans), -1).T
        u, v = left.mean(axis=1), right.mean(axis=1)
        return np.asarray(products - (u @ p @ u.T) * (v @ q @ v.T))

    variance_y = np.maximum(covariances(theirs, y, theirs, y), 0.05 * y.var())
    for flags in product((False, True), repeat=3):
        turned = np.ascontiguousarray(Orientation(*flags).apply(x))
        variance_x = np.maximum(covariances(ours, turned, ours, turned), 0.05 * x.var())
        scores = np.abs(covariances(ours, turned, theirs, y)) / np.sqrt(variance_x * variance_y) - penalty
        yield (
            float(scores.max()),
            Orientation(*flags),
            spans[list(np.unravel_index(scores.argmax(), scores.shape))],
        )


def _refined(
    a: Array, b: Array, window: Array, reach: float, pixels: int
) -> tuple[Array, Array, Array, float]:
    """Move the window by up to `reach`, in Gauss-Newton steps. Return it, both samples and the error."""
    count = min(_FINE, pixels * 2 // 3)
    a, limits = np.ascontiguousarray(a), (window - reach, window + reach)
    for left in range(_STEPS, -1, -1):
        places, blurs = zip(*(_places(start, end, count) for start, end in window), strict=True)
        lengths = window[:, 1] - window[:, 0]
        ours = [
            _gaussians(window[k, 0] + places[k] * lengths[k], blurs[k] * lengths[k], a.shape[k + 1])
            for k in (0, 1)
        ]
        theirs = [_gaussians(places[k], blurs[k], b.shape[k + 1]) for k in (0, 1)]
        x, y = ours[0] @ a @ ours[1].T, theirs[0] @ b @ theirs[1].T
        source, target = _centered(x), _centered(y)
        mix = np.linalg.lstsq(source @ source.T, source @ target.T, rcond=1e-6)[0].T
        made = mix @ source
        error = float(np.sqrt(np.square(target - made).sum() / np.square(target).sum()))
        if not left or not np.isfinite(error) or (left < _STEPS - 1 and error > _HOPELESS):
            break
        motions = []
        for k, along in enumerate((places[0][:, None], places[1])):
            slope = np.gradient(made.reshape(y.shape), places[k][1] - places[k][0], axis=k + 1) / lengths[k]
            motions += [(slope * (1 - along)).ravel(), (slope * along).ravel()]
        jacobian = np.array(motions)
        step = np.linalg.lstsq(jacobian @ jacobian.T, jacobian @ (target - made).ravel(), rcond=1e-4)[0]
        moved = np.clip(window + step.reshape(2, 2).clip(-0.1, 0.1), *limits)
        if np.abs(moved - window).max() < 5e-4 or not _overlaps(moved):
            break
        window = moved
    return window, x, y, error if np.isfinite(error) else np.inf


def _centered(planes: Array) -> Array:
    """One row for each channel, with mean 0."""
    rows = planes.reshape(len(planes), -1)
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
