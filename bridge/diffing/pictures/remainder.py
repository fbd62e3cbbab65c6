"""Names what still separates two pictures once the mistakes are undone: a crop, resampling or noise."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from bridge.diffing.pictures.alignment import Match, content_box
from bridge.diffing.pictures.colors import Mapping
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

_SAMPLE = 4096
_LEAST_BARS = 0.05
_OTHER_COLOR = 0.3
_NOTHING = 1e-5
_LEAST_FILTERED = 0.1
_LEAST_AT_EDGES = 0.45
_CELLS = 8
_MAX_CELL_SHIFT = 0.3


def causes(matches: list[Match], mapping: Mapping, whole: bool) -> Iterator[Cause]:
    """`whole` is False if another cause already says why one side lacks a part of the picture."""
    match = max(matches, key=lambda each: (each.is_cropped, each.error))
    padding = list(_padding(match, mapping))
    yield from padding
    if match.is_cropped:
        if whole:
            yield _crop(match.window)
    elif match.a.shape[1:] != match.b.shape[1:]:
        sizes = ["{2} wide and {1} high".format(*side.shape) for side in (match.a, match.b)]
        yield Cause("resampling", f"resampling to another size: A is {sizes[0]}, and B is {sizes[1]}")
    elif not padding:
        yield from _pixel_differences(match, mapping)


def _padding(match: Match, mapping: Mapping) -> Iterator[Cause]:
    """Both sides have a letterbox's bars, in different colors."""
    bars = []
    for side in (match.a, match.b):
        box = content_box(side)
        if np.diff(box).min() > 1 - _LEAST_BARS:
            return
        corner = 0 if box[:, 0].any() else -1
        bars.append(side[:, corner, corner, None].astype(np.float64))
    if np.abs(np.subtract(*mapping.apply(*bars))).max() > _OTHER_COLOR * match.y.std():
        a, b = (", ".join(f"{number:.3g}" for number in bar.ravel()) for bar in bars)
        yield Cause("padding", f"the bars around the picture have another color: [{a}] in A and [{b}] in B")


def _crop(window: Array) -> Cause:
    lengths = window[:, 1] - window[:, 0]
    side, other = ("B", "A") if lengths.prod() <= 1 else ("A", "B")
    if side == "A":
        window = (np.array([0, 1]) - window[:, :1]) / lengths[:, None]
    rows, columns = (np.round(window, 2) + 0.0).tolist()
    text = f"another crop: {side} shows {columns[0]:.0%} to {columns[1]:.0%} of {other}'s width, "
    text += f"and {rows[0]:.0%} to {rows[1]:.0%} of its height"
    if abs(np.log(lengths[0] / lengths[1])) > 0.03:
        text += ", as when one side stretches the picture and the other crops or pads it"
    return Cause("crop", text, {"of": side, "rows": rows, "columns": columns})


def _pixel_differences(match: Match, mapping: Mapping) -> Iterator[Cause]:
    """A resizing filter leaves differences that follow from a pixel's neighbors, or lie along edges."""
    height, width = match.b.shape[1:]
    row, column = np.random.default_rng(0).integers(1, [[height - 1], [width - 1]], (2, _SAMPLE))
    around = [
        mapping.apply(
            *(side[:, row + down, column + right].astype(np.float64) for side in (match.a, match.b))
        )
        for down, right in product((0, -1, 1), repeat=2)
    ]
    x, y = (np.array([pair[side].ravel() for pair in around]) for side in (0, 1))
    left = y[0] - x[0]
    size = float(np.sqrt(np.square(left).mean()) / y[0].std())
    if not size > _NOTHING:
        return
    # Filters and noise leave the mean of a region as it was.
    cells = np.tile(row * _CELLS // height * _CELLS + column * _CELLS // width, len(left) // _SAMPLE)
    shifts = np.bincount(cells, left) / np.maximum(np.bincount(cells), 1)
    if np.abs(shifts).max() > max(_MAX_CELL_SHIFT, 1.5 * size) * y[0].std():
        return
    contrasts = [side[1:] - side[0] for side in (x, y)]
    # Noise is part of its own side's contrasts, so only the lesser of the two figures tells.
    filtered = min(1 - (left - np.linalg.lstsq(c.T, left)[0] @ c).var() / left.var() for c in contrasts)
    at_edges = min(np.corrcoef(np.abs(left), np.abs(c).sum(axis=0))[0, 1] for c in contrasts)
    amount, details = (
        f"pixels differ by {100 * size:.2g}% of their deviation",
        dict[str, object](size=float(f"{size:.3g}")),
    )
    if filtered > _LEAST_FILTERED or at_edges > _LEAST_AT_EDGES:
        yield Cause(
            "resampling", f"resampling: {amount}, mostly at edges, as after another resizing filter", details
        )
    else:
        yield Cause("noise", f"noise: {amount}, as after JPEG compression or another decoder", details)
