"""Finds how a tensor's memory holds pictures, whatever its shape says. The smoothest reading is right."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bridge import ir
from bridge.diffing.pictures.alignment import Orientation
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

_CHANNELS = (3, 4, 1)
_LEAST_SIDE = 16
_SAMPLE = 1024
# Neighbors differ by this share of what distant pixels do. In random numbers, the share is 1.
_MAX_ROUGHNESS = 0.9
_CLEARLY_SMOOTHER = 0.8


@dataclass(frozen=True)
class Pictures:
    """One reading of a tensor of the given `shape`. `pixels` is a view of it in NCHW order."""

    pixels: Array
    shape: tuple[int, ...]
    memory: str
    """The order of the elements in memory: CHW or HWC."""
    as_declared: bool = True
    sides_exchanged: bool = False
    overrun: bool = False
    """Whether pixels of four channels were read as if they had three, which loses the last quarter."""
    has_own_values: bool = True
    alpha: int | None = None

    @property
    def colors(self) -> Array:
        return (
            self.pixels
            if self.alpha is None
            else self.pixels[:, 1:]
            if self.alpha == 0
            else self.pixels[:, :3]
        )

    def axis(self, letter: str) -> int:
        """The position of C, H or W in the tensor's shape, or in NCHW if the shape has no such axes."""
        if len(self.shape) < 2 or not self.as_declared:
            return "NCHW".index(letter)
        letters = self.memory if _declared(self.shape) != (1, 1, *self.shape) else "HW"
        return len(self.shape) - len(letters) + max(letters.find(letter), 0)


def read(array: Array, other: Array) -> Pictures | None:
    """Return the pictures in `array`, or None if it holds none. A flat array borrows the size of `other`."""
    if array.dtype.kind in "Ocb" or not array.size:
        return None
    readings = list(_readings(array, other))
    if not readings:
        return None
    best = min(
        readings,
        key=lambda each: sum(_steps(each.pixels)[0]) * (_CLEARLY_SMOOTHER if each.as_declared else 1),
    )
    near, far = _steps(best.pixels)
    if not max(near) <= _MAX_ROUGHNESS * far:
        return None
    return replace(best, alpha=_alpha(best.pixels))


def causes(a: Pictures, b: Pictures, orientation: Orientation) -> Iterator[Cause]:
    shapes = f"{ir.Shape(a.shape)} in A and {ir.Shape(b.shape)} in B"
    kind = "axes" if a.as_declared and b.as_declared else "layout"
    differences = []
    if (
        a.memory != b.memory
        and min(a.pixels.shape[1], b.pixels.shape[1]) > 1
        and not (a.overrun or b.overrun)
    ):
        differences.append(f"A's elements lie in {a.memory} order, and B's in {b.memory}")
    if orientation.transposed:
        differences.append("rows and columns are transposed")
    elif a.sides_exchanged != b.sides_exchanged:
        differences.append(f"{'A' if a.sides_exchanged else 'B'}'s shape has height and width exchanged")
    if differences:
        title = "axes permuted" if kind == "axes" else "another layout in memory"
        yield Cause(kind, f"{title}: {', and '.join(differences)} ({shapes})", {"a": a.memory, "b": b.memory})
    elif len(a.shape) != len(b.shape) or (a.as_declared != b.as_declared and not (a.overrun or b.overrun)):
        yield Cause("shape", f"the same layout under another shape: {shapes}")
    for flipped, letter, how in (
        (orientation.upside_down, "H", "top to bottom"),
        (orientation.mirrored, "W", "left to right"),
    ):
        if flipped:
            yield Cause("reversed", f"the picture is flipped {how}", {"axis": b.axis(letter)})
    yield from _alpha_causes(a, b)


def _alpha_causes(a: Pictures, b: Pictures) -> Iterator[Cause]:
    for name, own, other in (("A", a, b), ("B", b, a)):
        if own.overrun and not other.overrun:
            text = f"{name} was read at 3 channels a pixel from memory that has 4, with an alpha channel"
        elif own.alpha is not None and other.alpha is None:
            text = f"only {name} has an alpha channel, which comes {'last' if own.alpha else 'first'}"
        elif own.alpha == 0 and other.alpha:
            text = f"the alpha channel comes first only in {name} (ARGB against RGBA)"
        else:
            continue
        yield Cause("channels", text, {"alpha": name})


def _declared(shape: tuple[int, ...]) -> tuple[int, int, int, int] | None:
    """N, C, H and W as the shape gives them."""
    if len(shape) > 2 and shape[-1] in _CHANNELS:
        return math.prod(shape[:-3]), shape[-1], shape[-3], shape[-2]
    if len(shape) > 2 and shape[-3] in _CHANNELS:
        return math.prod(shape[:-3]), shape[-3], shape[-2], shape[-1]
    return (1, 1, shape[0], shape[1]) if len(shape) == 2 and min(shape) >= _LEAST_SIDE else None


def _readings(array: Array, other: Array) -> Iterator[Pictures]:
    if declared := _declared(array.shape):
        sizes, claimed = [declared], "HWC" if array.shape[-1] in _CHANNELS else "CHW"
    elif array.ndim <= 2:
        sizes, claimed = list(_flat_sizes(array, other)), ""
    else:
        return
    for count, channels, height, width in sizes:
        if min(height, width) < _LEAST_SIDE:
            continue
        for rows, columns in dict.fromkeys([(height, width), (width, height)]):
            for memory, pixels in (
                ("CHW", array.reshape(count, channels, rows, columns)),
                ("HWC", array.reshape(count, rows, columns, channels).transpose(0, 3, 1, 2)),
            ):
                reading = Pictures(
                    pixels, array.shape, memory, memory == claimed and rows == height, rows != height
                )
                yield reading
                if reading.as_declared and channels == 3:
                    yield from _overruns(reading)


def _flat_sizes(array: Array, other: Array) -> Iterator[tuple[int, int, int, int]]:
    count, known = math.prod(array.shape[:-1]), _declared(other.shape)
    for channels in _CHANNELS:
        side = math.isqrt(array.size // count // channels)
        height, width = known[2:] if known else (side, side)
        if count * channels * height * width == array.size:
            yield count, channels, height, width


def _overruns(declared: Pictures) -> Iterator[Pictures]:
    """Readings as RGBA memory that was stepped through by three, where every fourth element is opaque."""
    count, _, height, width = declared.pixels.shape
    for order in (slice(None), slice(None, None, -1)):
        interleaved = declared.pixels[:, order].transpose(0, 2, 3, 1)
        start = height // 8 * 4
        cycles = interleaved[0, start : start + 4].reshape(width, 3, 4).astype(np.float64)
        steady = (np.ptp(cycles, axis=0) == 0).all(axis=0)
        if steady.all() or not steady[[0, 3]].any():
            continue
        opaque = cycles[0, :, 3 if steady[3] else 0]
        values = interleaved.astype(np.float32)
        if is_normalized := np.ptp(opaque) > 0:
            # Each channel holds the same mix of colors, so at first all had the same statistics.
            values = (values - values.mean(axis=(0, 1, 2), dtype=float)) / values.std(
                axis=(0, 1, 2), dtype=float
            )
        rows = height * 3 // 4
        pixels = values.reshape(count, -1)[:, : rows * width * 4].reshape(count, rows, width, 4)
        yield replace(
            declared,
            pixels=pixels.transpose(0, 3, 1, 2),
            as_declared=False,
            overrun=True,
            has_own_values=not is_normalized,
        )


def _sample(pixels: Array, down: int = 0, right: int = 0) -> Array:
    """The channels of the same scattered pixels at each call, or those of their neighbors."""
    count, _, height, width = pixels.shape
    index, row, column = np.random.default_rng(0).integers(
        0, [[count], [height - 1], [width - 1]], (3, _SAMPLE)
    )
    return pixels[index, :, row + down, column + right].astype(np.float64)


def _steps(pixels: Array) -> tuple[list[float], float]:
    """The mean difference between neighbors, down and across, and that between distant pixels."""
    here = _sample(pixels)
    near = [float(np.abs(_sample(pixels, *step) - here).mean()) for step in ((1, 0), (0, 1))]
    return near, float(np.abs(np.diff(here, axis=0)).mean())


def _alpha(pixels: Array) -> int | None:
    """Of four channels, alpha is the first or the last: the one that more often holds its highest value."""
    if pixels.shape[1] != 4:
        return None
    sample = _sample(pixels)
    opaque = (sample == sample.max(axis=0)).mean(axis=0)
    return 0 if opaque[0] > max(opaque[1:]) + 0.1 or opaque[0] == 1 > opaque[3] else 3
