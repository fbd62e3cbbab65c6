"""Candidate causes that change the numbers themselves: misread bits, scales, truncation and rounding."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bridge import ir
from bridge.compare import Tolerance
from bridge.compare.elements import differing, typical_size
from bridge.diffing import fits
from bridge.diffing.results import Cause
from bridge.diffing.significance import is_significant, is_whole
from bridge.ir.tensors import Array

Change = Callable[[Array, Array, bool], list[Cause] | None]
"""Tests one explanation on A and B, and returns its causes or None. The flag is off for a quick sample."""

_HALVES = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)
_MANY = 64
_LEAST_PATTERN = 0x1000
_FLOAT32_NOISE = 2.0**-18


@dataclass(frozen=True)
class Reading:
    """Both sides as numbers that numpy computes in, and the changes to try on them, each with its cost."""

    a: Array
    b: Array
    causes: tuple[Cause, ...]
    changes: list[tuple[float, Change]]


def readings(a: Array, b: Array, tolerance: Tolerance) -> Iterator[Reading]:
    """Yield ways to read the two arrays. Misread bits come first, since a scale can imitate them."""
    for name, bits, other in (("A", a, b), ("B", b, a)):
        for cause, array, may_be_fitted in _decodings(name, bits, other):
            # Misread bits are often tiny numbers, which any absolute tolerance would accept.
            found = _reading(
                *((array, b) if name == "A" else (a, array)), (cause,), Tolerance(tolerance.rtol, 0)
            )
            yield found if may_be_fitted else replace(found, changes=found.changes[:1])
    yield _reading(a, b, (), tolerance)


def _decodings(name: str, bits: Array, other: Array) -> Iterator[tuple[Cause, Array, bool]]:
    """Yield other readings of `bits`, each with whether further mistakes may be sought on top of it."""
    wide = _wide(bits)
    fits_16_bits = bits.itemsize > 1 and -(2**15) <= wide.min() <= wide.max() < 2**16 and is_whole(wide)
    if fits_16_bits and _dtype(other).is_floating_point():
        patterns = wide.astype(np.int64).astype(np.uint16)
        for half in sorted(_HALVES, key=lambda half: half is not _dtype(other)):
            # Over a few exponents, or among tiny numbers, floats are almost a line through their bits.
            exponents = np.flatnonzero(np.bincount((patterns.ravel() & 0x7FFF) >> half.mantissa_bitwidth))
            if exponents[-1] << half.mantissa_bitwidth >= _LEAST_PATTERN:
                cause = Cause(f"{half}-bits", f"{name} holds {half} bits, read as integers", {"of": name})
                yield cause, patterns.view(half.numpy()), len(exponents) > 3
    if _dtype(bits) in _HALVES and is_whole(_wide(other)):
        text = f"{name} holds integers that were stored as the bits of {_dtype(bits)}"
        yield Cause(f"{_dtype(bits)}-bits", text, {"of": name}), bits.view(np.uint16), False
    if bits.dtype == other.dtype and bits.itemsize > 1 and bits.dtype.kind in "iuf" and name == "A":
        yield Cause("byte-order", "the bytes of each number are reversed"), bits.byteswap(), False


def _dtype(array: Array) -> ir.DataType:
    return ir.DataType.from_numpy(array.dtype)


def _wide(array: Array) -> Array:
    whole = not _dtype(array).is_floating_point()
    return array if array.dtype == np.uint64 else array.astype(np.int64 if whole else np.float64, copy=False)


def _reading(a: Array, b: Array, causes: tuple[Cause, ...], tolerance: Tolerance) -> Reading:
    types = _dtype(a), _dtype(b)
    x, y = _wide(a), _wide(b)
    step = 2 * max((kind.eps for kind in types if kind.is_floating_point()), default=0.0)
    # Undoing is arithmetic too, so it is allowed the rounding of the coarser type.
    near = Tolerance(max(tolerance.rtol, step), max(tolerance.atol, _FLOAT32_NOISE * typical_size(y)))
    fitted = near
    if is_whole(x) and is_whole(y):
        near, fitted = Tolerance(0, 0), Tolerance(1e-12, 1e-9)
    elif is_whole(x) or is_whole(y):
        near = Tolerance(min(near.rtol, _FLOAT32_NOISE), near.atol)
    retyped = [Cause("dtype", f"the same numbers, as {types[0]} in A and {types[1]} in B")]
    changes: list[tuple[float, Change]] = [
        (0, partial(_same, near, retyped * (types[0] is not types[1] and not causes))),
        *((1, partial(_narrowed, side, types[place])) for place, side in enumerate("AB")),
        (1, partial(fits.scale, fitted)),
        (1.4, partial(fits.normalization, fitted, step, None)),
        (2.5, partial(_any_axis, partial(fits.normalization, fitted, step))),
        *((2.6, partial(fits.stepped_scale, side, how)) for how in ("truncated", "rounded") for side in "AB"),
        *((3.6, partial(_any_axis, partial(fits.truncated_line, side), whole=True)) for side in "AB"),
    ]
    return Reading(x, y, causes, changes)


def _any_axis(
    change: Callable[[int | None, Array, Array, bool], list[Cause] | None],
    a: Array,
    b: Array,
    strict: bool,
    whole: bool = False,
) -> list[Cause] | None:
    axes = sorted((axis for axis in range(a.ndim) if 1 < a.shape[axis] < a.size), key=a.shape.__getitem__)
    return next(filter(None, (change(axis, a, b, strict) for axis in [None] * whole + axes)), None)


def _same(near: Tolerance, causes: list[Cause], a: Array, b: Array, strict: bool) -> list[Cause] | None:
    if a.dtype.kind in "iu" and b.dtype.kind in "iu":
        return causes if np.array_equal(a, b) else None
    return None if differing(a.ravel(), b.ravel(), ir.DataType.DOUBLE, near).size else causes


def _narrowed(side: str, dtype: ir.DataType, a: Array, b: Array, strict: bool) -> list[Cause] | None:
    """`side` holds the other's numbers after a conversion that lost something."""
    (narrow, full), other = ((a, b), "B") if side == "A" else ((b, a), "A")
    ways: list[tuple[str, str, Callable[[], Array]]] = []
    # Zeros are more likely a tensor that was never filled, unless they are many, and integers.
    emptied = dtype.is_integer() and narrow.size >= _MANY and not narrow.any()
    if full.dtype.kind == "f" and (not strict or emptied or is_significant(narrow, full, -1)):
        ways += [
            ("truncated", "truncated to integers", lambda: np.trunc(full)),
            ("truncated", "rounded down to integers", lambda: np.floor(full)),
            ("rounded", "rounded to integers", lambda: np.rint(full)),
        ]
    if full.dtype.kind == "f" and (not strict or is_significant(narrow, narrow, -1)):
        ways.append(("missing", "with 0 for NaN", lambda: np.where(np.isnan(full), 0, full)))
    if is_whole(full):
        whole = full if full.dtype.kind in "iu" else full.astype(np.int64)
        ways += [
            ("truncated", f"truncated to {kind}, losing the high bits", partial(whole.astype, kind))
            for kind in ("int32", "uint32", "int16", "uint16", "int8", "uint8")
        ]
    ways += [
        ("precision", f"rounded to {kind}", partial(_rounded, full, kind))
        for kind in (ir.DataType.FLOAT, *_HALVES)
    ]
    for kind, how, convert in ways:
        if np.array_equal(convert(), narrow, equal_nan=True):
            return [Cause(kind, f"{side} holds {other}'s numbers {how}", {"of": side})]
    return None


def _rounded(array: Array, dtype: ir.DataType) -> Array:
    return array.astype(np.float64).astype(dtype.numpy()).astype(np.float64)
