"""Tells when a tolerance is too wide for a comparison to mean anything."""

from collections.abc import Iterator

import numpy as np

from bridge import ir
from bridge.compare.elements import finite_sizes
from bridge.compare.tolerance import Tolerance


def is_too_wide(tolerance: Tolerance, expected: ir.Data) -> bool:
    """Whether 0 would pass for every finite float of `expected` or, if all of them are 0, 1 would."""
    largest = None
    for tensor in _tensors(expected):
        applied = tolerance.for_dtype(tensor.dtype)
        for sizes in finite_sizes(tensor.numpy().reshape(-1), tensor.dtype):
            with np.errstate(over="ignore"):
                if (sizes > applied.atol + applied.rtol * sizes).any():
                    return False
            largest = max(largest or 0.0, float(sizes.max()))
    return largest is not None and (largest > 0 or tolerance.atol >= 1)


def _tensors(data: ir.Data | None) -> Iterator[ir.Tensor]:
    match data:
        case ir.Tensor():
            yield data
        case ir.SparseTensor() | ir.Map():
            yield from _tensors(data.values)
        case ir.Sequence():
            for element in data:
                yield from _tensors(element)
        case ir.Optional():
            yield from _tensors(data.value)
