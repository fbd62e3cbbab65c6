"""Finds the simplest order of channels and formula that turn the colors of A into those of B."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from bridge.diffing.formulas import formula, scaled
from bridge.diffing.pictures.alignment import Match
from bridge.diffing.pictures.layouts import Pictures
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

_LUMA = np.array([0.299, 0.587, 0.114])
# Errors are shares of the deviation of the blurred picture.
_MAX_ERROR = 0.25
_HARMLESS = 0.03
# Decoders and resizers round differently, which moves all pixels by about one level in 255.
_ROUNDING = 1.5 / 255
_LEAST_DETAIL = 0.75
_COSTS = {"same": 0, "normalized alike": 0.5, "scale": 1, "line": 1.4, "lines": 2.5}


@dataclass(frozen=True)
class Mapping:
    """`theirs @ B` is about `slope * (ours @ A) + offset`, where the matrices pick or mix channels."""

    ours: Array
    theirs: Array
    channel_causes: tuple[Cause, ...]
    form: str
    slope: Array
    offset: Array
    raw_side: str
    """The side that lies further from zero for its spread, as pixels do before they are normalized."""

    def apply(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Turn pixels of A and B, with one row for each channel, into numbers that should be alike."""
        return self.slope[:, None] * (self.ours @ x) + self.offset[:, None], self.theirs @ y

    def number_causes(self, a: Pictures, b: Pictures) -> Iterator[Cause]:
        if self.form == "scale":
            factor = float(self.slope[0])
            usual = next((x for x in (255, 1 / 255) if abs(factor / x - 1) < 0.02), None)
            yield scaled(
                "B", "A", usual or (_rounded(factor) if abs(factor) > 1 else 1 / _rounded(1 / factor))
            )
        elif self.form in ("line", "lines"):
            yield self._undivided() or self._normalization(a, b)

    def _lines(self, raw_side: str) -> tuple[Array, Array]:
        """The slopes and offsets that turn `raw_side` into the other."""
        return (self.slope, self.offset) if raw_side == "A" else (1 / self.slope, -self.offset / self.slope)

    def _undivided(self) -> Cause | None:
        """Without the division, (x / 255 - mean) / deviation grows 255 times, plus 254 * mean / deviation."""
        for side, other, factor in (("B", "A", 255), ("A", "B", 1 / 255)):
            slope, offset = self._lines(other)
            if np.allclose(slope, 255, rtol=0.05) and (offset > 200).all():
                text = (
                    f"a scale: {side} lacks the division by 255 that {other} has before both normalize alike"
                )
                return Cause("scale", text, {"of": "B", "scale": float(f"{factor:.7g}")})
        return None

    def _normalization(self, a: Pictures, b: Pictures) -> Cause:
        side, pictures = ("B", b) if self.raw_side == "A" else ("A", a)
        slope, offset = self._lines(self.raw_side)
        if self.form == "line":
            order = np.arange(1)
        else:
            order = np.argsort((self.theirs if side == "B" else self.ours).argmax(axis=1), kind="stable")
        mean, deviation = ([_rounded(x) for x in row[order]] for row in (-offset / slope, 1 / slope))
        axis = pictures.axis("C") if self.form == "lines" else None
        text = f"a mean and deviation{' for each channel' * (axis is not None)}: {side} is about "
        text += formula(self.raw_side, np.array(mean), np.array(deviation))
        if min(deviation) > 20 and max(mean) < 255:
            units = (np.round(np.array(numbers) / 255, 3) for numbers in (mean, deviation))
            text += f", which is {formula(f'{self.raw_side} / 255', *units)}"
        return Cause("normalization", text, {"of": side, "axis": axis, "mean": mean, "deviation": deviation})


def samples(matches: list[Match]) -> tuple[Array, Array]:
    """The blurred pixels of all of A's pictures and of B's, with one row for each channel."""
    x = np.hstack([match.x.reshape(len(match.x), -1) for match in matches])
    return x, np.hstack([match.y.reshape(len(match.y), -1) for match in matches])


def fit(matches: list[Match]) -> Mapping | None:
    """Return the simplest mapping that is about as good as the best, or None if the pictures differ."""
    x, y = samples(matches)
    fits = []
    for cost, ours, theirs, causes in _pairings(x, y):
        u, v = ours @ x, theirs @ y
        raw_side = "A" if abs(u.mean()) * v.std() >= abs(v.mean()) * u.std() else "B"
        for form, slope, offset in _formulas(u, v, is_reversal=np.array_equal(ours, np.eye(3)[::-1])):
            mapping = Mapping(ours, theirs, causes, form, slope, offset, raw_side)
            made, wanted = mapping.apply(x, y)
            error = np.sqrt(np.square(made - wanted).mean() / wanted.var(axis=1).mean())
            if np.isfinite(error) and slope.all() and len(set(np.sign(slope))) == 1:
                fits.append((cost + _COSTS[form] + (slope[0] < 0), float(error), mapping))
    if not fits or (least := min(error for _, error, _ in fits)) > _MAX_ERROR:
        return None
    harmless = max(
        _HARMLESS, _ROUNDING * min(np.abs(z).max() / np.sqrt(z.var(axis=1).mean()) for z in (x, y))
    )
    allowed = np.hypot(1.4 * least, min(harmless, _MAX_ERROR))
    mapping = min((each for each in fits if each[1] <= allowed), key=lambda each: each[:2])[2]
    return mapping if all(_shares_detail(match, mapping) for match in matches) else None


def _pairings(x: Array, y: Array) -> Iterator[tuple[float, Array, Array, tuple[Cause, ...]]]:
    """The ways in which channels could correspond: a cost, a matrix for each side, and the causes."""
    same = np.eye(3)
    if len(x) == len(y):
        yield 0, np.eye(len(x)), np.eye(len(y)), ()
    if len(x) == len(y) == 3:
        for order in list(permutations(range(3)))[1:]:
            text = f"channels in another order: B has A's {list(order)}"
            cost, text = (1, "channels reversed (RGB as BGR)") if order == (2, 1, 0) else (1.3, text)
            yield cost, same[list(order)], same, (Cause("channels", text, {"order": list(order)}),)
    for name, own, other in (("A", x, y), ("B", y, x)):
        if len(other) < 3:
            continue
        options = []
        if len(own) == 1 or np.corrcoef(own).min() > 0.9999:
            cause = Cause("channels", f"{name} is gray, and the other is in color", {"gray": name})
            for weights in (_LUMA, _LUMA[::-1], np.full(3, 1 / 3)):
                options.append((np.eye(len(own)), np.tile(weights, (len(own), 1)), cause))
        steady = np.ptp(own, axis=1) <= 1e-6 * np.abs(own).max()
        if len(own) == 3 and steady.tolist() == [True, False, False]:
            text = f"{name} has an alpha channel in place of its first color (ARGB or ABGR read as RGB)"
            cause = Cause("channels", text, {"alpha": name})
            options += [(same[1:], same[kept], cause) for kept in ([0, 1], [2, 1])]
        for mine, others, cause in options:
            yield (1.3, mine, others, (cause,)) if name == "A" else (1.3, others, mine, (cause,))


def _formulas(x: Array, y: Array, is_reversal: bool) -> Iterator[tuple[str, Array, Array]]:
    ones = np.ones(len(x))
    yield "same", ones, 0 * ones
    yield "scale", ones * np.sign((x * y).sum()) * np.sqrt((y * y).sum() / (x * x).sum()), 0 * ones
    slope, offset = _line(x.ravel(), y.ravel())
    yield "line", ones * slope, ones * offset
    varies = [np.ptp(z, axis=1) > 1e-6 * np.abs(z).max() for z in (x, y)]
    slopes = np.array([_line(u, v)[0] for u, v in zip(x, y, strict=True)])
    slopes = np.where(varies[0] & varies[1], slopes, slope)
    yield "lines", slopes, y.mean(axis=1) - slopes * x.mean(axis=1)
    if is_reversal:
        # Red got blue's mean and deviation and blue got red's, so one line is the inverse of the other.
        slope, offset = _line(np.r_[x[0], y[2]], np.r_[y[0], x[2]])
        if 0.7 < slope < 1.4:
            yield "normalized alike", np.array([slope, 1, 1 / slope]), np.array([offset, 0, -offset / slope])


def _line(x: Array, y: Array) -> tuple[float, float]:
    """Both sides are noisy, so the slope is the ratio of the deviations. Least squares would flatten it."""
    slope = float(np.sign(((x - x.mean()) * y).sum()) * y.std() / x.std())
    return slope, float(y.mean() - slope * x.mean())


def _shares_detail(match: Match, mapping: Mapping) -> bool:
    """Whether the fine structure agrees too, since any two skies or framed scans are alike at large."""
    sides = mapping.apply(match.x.reshape(len(match.x), -1), match.y.reshape(len(match.y), -1))
    spread = np.sqrt(sides[1].var(axis=1).mean())
    details = []
    for side in sides:
        planes = side.reshape(-1, *match.y.shape[1:]) / spread
        steps = [np.diff(planes, axis=axis) for axis in (1, 2)]
        centered = np.concatenate([(step - step.mean(axis=(1, 2), keepdims=True)).ravel() for step in steps])
        details.append(np.tanh(centered / 0.2))  # so that a few strong edges do not decide
    return bool(np.corrcoef(details)[0, 1] > _LEAST_DETAIL)


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
