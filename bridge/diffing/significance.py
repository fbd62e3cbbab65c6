"""Tests whether a match could be chance: short or nearly constant arrays fit almost any explanation."""

import numpy as np

from bridge.ir.tensors import Array

_ENOUGH = 2**15
_FEW = 64
_LEAST_BITS = 16
_BITS_OF_A_VALUE = 8


def is_significant(x: Array, y: Array, fitted: int = 0) -> bool:
    """Whether the arrays hold enough to rule out chance, once so many numbers have been fitted to them."""
    return spare_choices(x, y) >= fitted


def spare_choices(x: Array, y: Array) -> float:
    """How many numbers could be fitted, or mistakes be chosen, before a match might be chance."""
    return (min(_bits(x), _bits(y)) - _LEAST_BITS) / _BITS_OF_A_VALUE


def is_whole(array: Array) -> bool:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        if array.dtype.kind in "iu":
            return True
        # A few elements settle it for most large arrays.
        parts = [array.flat[:: array.size // _FEW + 1], array] if array.size > _ENOUGH else [array]
        return all((part == np.trunc(part)).all() for part in parts)


def _bits(array: Array) -> float:
    """Estimate the information in the array: where each value stands, and roughly what it is."""
    if array.size > _ENOUGH and (bits := _bits(array.flat[:: array.size // _ENOUGH + 1])) > _ENOUGH:
        return bits
    values, counts = np.unique(array, return_counts=True)
    if len(values) < 2:
        return 0
    each = float(_BITS_OF_A_VALUE)
    if array.dtype.kind != "O" and is_whole(values) and np.isfinite(values).all():
        each = min(each, float(np.log2(float(values[-1]) - float(values[0]) + 1)))
    return float((counts * np.log2(array.size / counts)).sum()) + each * len(values)
