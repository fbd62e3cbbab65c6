"""Tests whether a straight formula really links the colors of two pictures, or only comes close.

A line fits almost any change of gamma or saturation roughly, and would then be blamed for it.
"""

from typing import Literal

import numpy as np

from bridge.diffing.pictures.alignment import Match
from bridge.diffing.pictures.colors import Mapping, samples
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

# Of the deviation of the blurred picture.
_VISIBLE = 0.02
# Of what lines leave unexplained. Resizing and JPEG alone give less than 0.1.
_LEAST_SHARE = 0.25
_GROSS_FACTOR = 4

CURVE = Cause("tones", "the tones differ along a curve, as after another gamma, color profile or clipping")


def misfit(matches: list[Match], mapping: Mapping) -> Literal["curve", "mix"] | None:
    """What follows from a pixel's color, beyond lines: a curve for each channel, or a mix of channels."""
    made, wanted = mapping.apply(*samples(matches))
    spread = np.sqrt(wanted.var(axis=1).mean())
    x, y = ((side - side.mean(axis=1, keepdims=True)) / spread for side in (made, wanted))
    # Both sides are noisy, so their difference is fitted to the middle between them.
    middle, left = (x + y) / 2, y - x
    powers = np.stack([middle**power for power in range(5)], axis=1)
    lines = _unexplained(left, list(powers[:, :2]))
    curves = _unexplained(left, list(powers))
    mixes = _unexplained(left, [np.vstack([own, middle]) for own in powers])
    if curves - mixes > max(_LEAST_SHARE * lines, _VISIBLE**2):
        return "mix"
    return "curve" if lines - curves > max(_LEAST_SHARE * lines, _VISIBLE**2) else None


def is_gross(mapping: Mapping) -> bool:
    """Whether the formula is too far from 1 for a curve to have caused it, as a division by 255 is."""
    return bool((np.abs(np.log(np.abs(mapping.slope))) > np.log(_GROSS_FACTOR)).all())


def _unexplained(channels: Array, terms: list[Array]) -> float:
    """The mean square that is left once each channel is fitted to its own terms."""
    fitted = [np.linalg.lstsq(own.T, row)[0] @ own for row, own in zip(channels, terms, strict=True)]
    return float(np.square(channels - fitted).mean())
