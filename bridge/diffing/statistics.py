"""Summary statistics of two values, which are shown when no cause is found."""

import numpy as np

from bridge import ir
from bridge.diffing.causes import MAX_ELEMENTS
from bridge.ir.tensors import Array


def real_numbers(data: ir.Data | None) -> Array | None:
    """A copy of a tensor's elements as float64, if it has some of that kind, and not too many."""
    if isinstance(data, ir.Optional):
        data = data.value
    if (
        not isinstance(data, ir.Tensor)
        or not 0 < data.size <= MAX_ELEMENTS
        or data.numpy().dtype.kind in "Oc"
    ):
        return None
    return data.numpy().astype(np.float64)


def summary(data: ir.Data | None) -> dict[str, float]:
    if (array := real_numbers(data)) is None:
        return {}
    finite = array if np.isfinite(array).all() else array[np.isfinite(array)]
    with np.errstate(all="ignore"):
        figures = _figures(finite.ravel()) if finite.size else ()
    found = dict(zip(("min", "max", "mean", "deviation"), map(float, figures), strict=False))
    nan = 0 if finite is array else int(np.isnan(array).sum())
    counts = {"nan": nan, "infinite": array.size - finite.size - nan}
    return {name: x for name, x in found.items() if np.isfinite(x)} | {k: n for k, n in counts.items() if n}


def _figures(numbers: Array) -> tuple[float, ...]:
    """The minimum, maximum, mean and deviation. Overwrites `numbers`, which spares two copies."""
    least, most, mean = numbers.min(), numbers.max(), numbers.mean()
    numbers -= mean
    return least, most, mean, float(np.sqrt(numbers @ numbers / numbers.size))


def correlation(a: ir.Data | None, b: ir.Data | None) -> float | None:
    x, y = real_numbers(a), real_numbers(b)
    if x is None or y is None or x.shape != y.shape or (finite := np.isfinite(x) & np.isfinite(y)).sum() < 3:
        return None
    x, y = (x.ravel(), y.ravel()) if finite.all() else (x[finite], y[finite])
    with np.errstate(all="ignore"):
        x -= x.mean()
        y -= y.mean()
        found = float(np.clip(x @ y / np.sqrt(x @ x) / np.sqrt(y @ y), -1, 1))
    return found if np.isfinite(found) else None
