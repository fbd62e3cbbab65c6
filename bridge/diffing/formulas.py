"""A scale or a normalization in words, as a programmer would have written it."""

import numpy as np

from bridge.diffing.results import Cause
from bridge.diffing.significance import is_whole
from bridge.ir.tensors import Array

_NOISE = 1e-5
_MAX_LISTED = 8


def scaled(side: str, other: str, factor: float) -> Cause:
    return Cause(
        "scale", f"a scale: {side} = {_times(other, factor)}", {"of": side, "scale": float(f"{factor:.7g}")}
    )


def normalized(side: str, other: str, axis: int | None, slope: Array, offset: Array, raw: Array) -> Cause:
    """`side` is `other`, whose numbers are `raw`, times `slope` plus `offset`."""
    deviation, mean = 1 / slope.ravel(), -(offset / slope).ravel()
    spread = np.nanstd(raw) if np.isfinite(raw).any() else 0
    mean = np.where(np.abs(mean) < _NOISE * spread, 0, mean)
    changed = np.flatnonzero((mean != 0) | ~np.isclose(deviation, 1, _NOISE, 0))
    title, shown = "a mean and deviation", slice(None)
    if axis is not None and len(changed) == 1:
        title, shown = f"only at index {changed[0]} of axis {axis}", slice(changed[0], changed[0] + 1)
    elif axis is not None:
        title += f" for each channel of axis {axis}"
    text = f"{title}: {side} = {formula(other, mean[shown], deviation[shown])}"
    if is_whole(raw) and raw.min() >= 0 and 127 < raw.max() <= 255 and (deviation > 2).all() and mean.any():
        text += f", which is ({other} / 255 - {_listed(mean / 255)}) / {_listed(deviation / 255)}"
    elif len(mean) == 3 and changed.tolist() == [0, 2] and np.isclose(deviation.prod(), 1, _NOISE):
        text += ", as when the channels are reversed before both sides normalize alike"
    elif len(mean) > 1 and np.allclose(np.abs(np.log(deviation)), np.log(255), _NOISE):
        text += ", as when only one side divides by 255 before both normalize alike"
    rounded = {
        k: [float(f"{x:.6g}") for x in array] for k, array in (("mean", mean), ("deviation", deviation))
    }
    return Cause("normalization", text, {"of": side, "axis": axis, **rounded})


def _times(name: str, factor: float) -> str:
    return f"{name} * {factor:.6g}" if abs(factor) >= 1 or not factor else f"{name} / {1 / factor:.6g}"


def formula(name: str, mean: Array, deviation: Array) -> str:
    if len(mean) > 1:
        return f"({name} - {_listed(mean)}) / {_listed(deviation)}"
    if not mean[0]:
        return _times(name, 1 / deviation[0])
    shifted = f"{name} {'-' if mean[0] > 0 else '+'} {abs(mean[0]):.6g}"
    divisor = _listed(deviation)
    return {"1": shifted, "-1": f"{mean[0]:.6g} - {name}"}.get(divisor, f"({shifted}) / {divisor}")


def _listed(numbers: Array) -> str:
    shown = [f"{number:.6g}" for number in numbers[:_MAX_LISTED]] + ["..."] * (len(numbers) > _MAX_LISTED)
    return shown[0] if len(shown) == 1 else f"[{', '.join(shown)}]"
