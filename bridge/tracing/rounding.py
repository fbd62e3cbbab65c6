"""Tells rounding errors, which any two engines show, from a real difference."""

import numpy as np

from bridge import ir
from bridge.compare import Difference, Tolerance, difference
from bridge.compare.elements import typical_size

# A long sum, added up in another order, stays well within so many steps of its largest result.
_ROUNDING_STEPS = 256


def gross_difference(actual: ir.Data, expected: ir.Data, tolerance: Tolerance) -> Difference | None:
    """Compare with rtol also applied to a typical element, since a sum that cancels is all rounding."""
    if isinstance(expected, ir.Tensor) and expected.dtype.is_floating_point():
        rtol = max(tolerance.rtol, 2 * expected.dtype.eps * (expected.dtype.bitwidth == 16))
        size = typical_size(expected.numpy().astype(np.float64))
        tolerance = Tolerance(rtol, max(tolerance.atol, min(rtol, 1) * size))
    return difference(actual, expected, tolerance)


def beyond_rounding(actual: ir.Data, expected: ir.Data) -> Difference | None:
    """Find an error that rounding does not explain, even if a large offset keeps it within tolerance."""
    if not isinstance(expected, ir.Tensor) or not expected.dtype.is_floating_point():
        return None
    sizes = np.abs(expected.numpy().astype(np.float64))
    largest = float(sizes[np.isfinite(sizes)].max(initial=0))
    return difference(actual, expected, Tolerance(0, min(1, _ROUNDING_STEPS * expected.dtype.eps) * largest))
