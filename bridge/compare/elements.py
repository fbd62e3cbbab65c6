"""The rule for two equally long runs of elements of one dtype."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge import ir
from bridge.compare.result import Difference, Element, Key, Scalar
from bridge.compare.tolerance import Tolerance

Array = NDArray[Any]

SHOWN_ELEMENTS = 3
# Elements are widened a block at a time, so that comparing large tensors takes little memory.
_BLOCK = 1 << 15


def element_difference(
    actual: Array,
    expected: Array,
    dtype: ir.DataType,
    tolerance: Tolerance,
    locate: Callable[[int], tuple[Key, ...]],
) -> Difference | None:
    """Compare two flat arrays. `locate` turns a position in them into the index to report."""
    wide = _wide_dtype(dtype)
    applied = tolerance.for_dtype(dtype) if wide.kind in "fc" else None

    def element(position: int) -> Element:
        return Element(locate(position), _scalar(actual, position, wide), _scalar(expected, position, wide))

    mismatched = 0
    first: list[int] = []
    worst: int | None = None
    max_abs: float = 0
    max_rel = 0.0
    with np.errstate(all="ignore"):
        for start, got, wanted, wrong in _blocks_that_differ(actual, expected, wide, applied):
            mismatched += wrong.size
            first += (wrong[: SHOWN_ELEMENTS - len(first)] + start).tolist()
            if wide.kind in "iufc":
                absolute, relative = _errors(_at(got, wrong), _at(wanted, wrong))
                largest = absolute.argmax()
                if worst is None or absolute[largest].item() > max_abs:
                    worst, max_abs = start + int(wrong[largest]), absolute[largest].item()
                max_rel = max(max_rel, float(relative.max()))
        if not mismatched:
            return None
        return Difference(
            "values",
            mismatched=mismatched,
            total=len(expected),
            first=tuple(map(element, first)),
            worst=None if worst is None else element(worst),
            max_abs_error=None if worst is None else max_abs,
            max_rel_error=None if worst is None else max_rel,
            tolerance=applied,
        )


def differing(actual: Array, expected: Array, dtype: ir.DataType, tolerance: Tolerance) -> Array:
    """The positions at which two flat arrays differ."""
    wide = _wide_dtype(dtype)
    applied = tolerance.for_dtype(dtype) if wide.kind in "fc" else None
    with np.errstate(all="ignore"):
        found = [start + wrong for start, _, _, wrong in _blocks_that_differ(actual, expected, wide, applied)]
    return np.concatenate(found) if found else np.arange(0)


def typical_size(array: Array) -> float:
    """The median magnitude of the elements that are finite and not 0, or of a sample of them; or else 0."""
    sizes = array[np.isfinite(array) & (array != 0)]
    sizes = np.abs(sizes[:: sizes.size // _BLOCK | 1].astype(np.float64))
    return float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 0.0


def finite_sizes(array: Array, dtype: ir.DataType) -> Iterator[Array]:
    """The magnitudes of a flat array's finite floats, in blocks that are not empty."""
    wide = _wide_dtype(dtype)
    for start in range(0, len(array) if wide.kind in "fc" else 0, _BLOCK):
        with np.errstate(all="ignore"):
            block = array[start : start + _BLOCK].astype(wide, copy=False)
            sizes = np.abs(block[np.isfinite(block)])
        if sizes.size:
            yield sizes


def _blocks_that_differ(
    actual: Array, expected: Array, wide: np.dtype[Any], tolerance: Tolerance | None
) -> Iterator[tuple[int, Array, Array, Array]]:
    """Each one's start, both sides widened, and the positions in it that differ."""
    for start in range(0, len(expected), _BLOCK):
        got, wanted = actual[start : start + _BLOCK], expected[start : start + _BLOCK]
        if wide.kind != "O" and got.tobytes() == wanted.tobytes():
            continue
        got, wanted = got.astype(wide, copy=False), wanted.astype(wide, copy=False)
        wrong = np.flatnonzero(got != wanted)
        if tolerance is not None and wrong.size:
            wrong = wrong[~_close(_at(got, wrong), _at(wanted, wrong), tolerance)]
        if wrong.size:
            yield start, got, wanted, wrong


def _at(block: Array, positions: Array) -> Array:
    return block if len(positions) == len(block) else block.take(positions)


def _wide_dtype(dtype: ir.DataType) -> np.dtype[Any]:
    """A dtype that numpy computes in, and that holds every value of `dtype` exactly."""
    if dtype.is_string():
        return np.dtype(object)
    if dtype == ir.DataType.BOOL:
        return np.dtype(np.bool_)
    if dtype.is_integer():
        return np.dtype(np.uint64 if dtype == ir.DataType.UINT64 else np.int64)
    if dtype in (ir.DataType.COMPLEX64, ir.DataType.COMPLEX128):
        return np.dtype(np.complex128)
    return np.dtype(np.float64)


def _close(got: Array, wanted: Array, tolerance: Tolerance) -> Array:
    errors, sizes = np.abs(got - wanted), np.abs(wanted)
    if np.isfinite(errors.max() + sizes.max()):
        return np.asarray(errors <= tolerance.atol + tolerance.rtol * sizes)
    # Near the top of float64 both sides of the test could overflow, and inf <= inf would pass.
    scale = np.where(np.isinf(errors) | np.isinf(sizes), 0.25, 1.0)
    bound = tolerance.atol * scale + tolerance.rtol * np.abs(wanted * scale)
    within = np.abs(got * scale - wanted * scale) <= bound
    same = _same(got.real, wanted.real) & _same(got.imag, wanted.imag)
    return np.where(np.isfinite(got) & np.isfinite(wanted), within, same)


def _same(got: Array, wanted: Array) -> Array:
    same: Array = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    return same


def _errors(got: Array, wanted: Array) -> tuple[Array, Array]:
    """The absolute and relative errors of elements that differ. Those of integers are exact."""
    if got.dtype.kind in "iu":
        # The distance between two 64-bit integers always fits uint64, where subtraction wraps.
        absolute = np.maximum(got, wanted).astype(np.uint64) - np.minimum(got, wanted).astype(np.uint64)
        return absolute, absolute / np.abs(wanted.astype(np.float64))
    absolute = np.abs(got - wanted)
    relative = absolute / np.abs(wanted)
    for errors in (absolute, relative):
        errors[np.isnan(errors)] = np.inf
    return absolute, relative


def _scalar(array: Array, position: int, wide: np.dtype[Any]) -> Scalar:
    value: Scalar = array[position : position + 1].astype(wide).item()
    if array.dtype == np.float32:
        # The shortest digits that name this float32: 0.1, not 0.10000000149011612.
        return float(str(array[position]))
    return value
