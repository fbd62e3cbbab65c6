"""The elements of a mismatched output that the HTML report plots."""

from dataclasses import dataclass

from bridge import compare, ir
from bridge.compare.sampling import Point, sample_points

# A run may have thousands of mismatches, and they all go on one page.
_LIMIT = 64


@dataclass(frozen=True)
class Sample:
    """Some of the `total` elements at the first place where `output` differs, the worst among them."""

    output: str
    total: int
    points: tuple[Point, ...]


def sample(output: str, actual: ir.Data, expected: ir.Data, found: compare.Difference) -> Sample | None:
    """Return None if what was `found` is not a difference between numbers."""
    named = {element.index: element for element in (*found.first, found.worst) if element}.values()
    points = [
        Point.of(element.expected, element.actual, True)
        for element in named
        if not isinstance(element.expected, bytes) and not isinstance(element.actual, bytes)
    ]
    if not points:
        return None
    got, wanted = _member(actual, found), _member(expected, found)
    if isinstance(got, ir.Tensor) and isinstance(wanted, ir.Tensor):
        tolerance = found.tolerance or compare.Tolerance()
        spread = sample_points(got.numpy().ravel(), wanted.numpy().ravel(), wanted.dtype, tolerance, _LIMIT)
        # If the sample cannot hold every mismatch, the first and the worst take the place of others.
        points = spread if found.mismatched <= _LIMIT else points + spread[len(points) :]
    return Sample(output, found.total, tuple(points))


def _member(data: ir.Data | None, found: compare.Difference) -> ir.Data | None:
    for key in found.path:
        data = _held(data)
        data = data[key] if isinstance(data, ir.Sequence) and isinstance(key, int) else None
    return _held(data)


def _held(data: ir.Data | None) -> ir.Data | None:
    return _held(data.value) if isinstance(data, ir.Optional) else data
