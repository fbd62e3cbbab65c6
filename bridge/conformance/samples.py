"""The elements of a mismatched output that the HTML report plots."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bridge import compare, ir
from bridge.compare.elements import differing
from bridge.compare.sampling import Point, sample_points

# A run may have thousands of mismatches, and they all go on one page.
_LIMIT = 64


@dataclass(frozen=True)
class Sample:
    """Some of the `total` elements of `output`, the worst among them."""

    output: str
    total: int
    points: tuple[Point, ...]


def sample(output: str, actual: ir.Data, expected: ir.Data, found: compare.Difference) -> Sample | None:
    """Return None if what was `found` is not a difference between numbers."""
    named = {element.place: element for element in (*found.first, found.worst) if element}.values()
    points = [
        Point.of(element.expected, element.actual, True)
        for element in named
        if not isinstance(element.expected, bytes) and not isinstance(element.actual, bytes)
    ]
    if not points:
        return None
    if pairs := list(_tensor_pairs(actual, expected)):
        got, wanted = (
            np.concatenate([t.numpy().ravel() for t in side]) if len(side) > 1 else side[0].numpy().ravel()
            for side in zip(*pairs, strict=True)
        )
        wrong = differing(got, wanted, pairs[0][1].dtype, found.tolerance or compare.Tolerance())
        spread = sample_points(got, wanted, wrong, _LIMIT)
        # If the sample cannot hold every mismatch, the first and the worst take the place of others.
        points = spread if found.mismatched <= _LIMIT else points + spread[len(points) :]
    return Sample(output, found.total, tuple(points))


def _tensor_pairs(actual: ir.Data | None, expected: ir.Data | None) -> Iterator[tuple[ir.Tensor, ir.Tensor]]:
    """The dense tensors, outside maps, whose elements were compared."""
    match actual, expected:
        case ir.Tensor(), ir.Tensor() if actual.shape == expected.shape:
            yield actual, expected
        case ir.Sequence(), ir.Sequence() if len(actual) == len(expected):
            for pair in zip(actual, expected, strict=True):
                yield from _tensor_pairs(*pair)
        case ir.Optional(), ir.Optional():
            yield from _tensor_pairs(actual.value, expected.value)
