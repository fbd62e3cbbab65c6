"""Columns that are a monotone function of other columns, and what a comparison with them means for those.

The last bit of a logarithm or a power differs between libraries, and it decides for a value at a threshold.
So a step that maps each column alone keeps its own function beside the nodes that it adds. Whoever only
compares the result can then compare the step's input, and the nodes are pruned if nobody else reads them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bridge import ir
from bridge.bisection import from_ranks, narrow, ranks
from bridge.building.values import FLOAT, Value
from bridge.ir.tensors import Array

# How many neighbours are tried on each side of a change: fewest, most, and in all.
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _ALL_NEIGHBOURS = 4, 64, 500_000


@dataclass(frozen=True)
class Function:
    """What a step does to each of its columns, computed as its own framework does.

    Attributes:
        call: Takes a list of values, and for each the place of its column. It must accept every float.
        is_exact: Whether the step's nodes give the same to the last bit.
        breaks: It is monotone, or NaN throughout, up to the first of these, from there up to the next, and
            so on. None says that it rises and falls in ways that are not known.
    """

    call: Callable[[Array, Array], Array]
    is_exact: bool
    breaks: tuple[float, ...] | None = ()


_ROUNDING = Function(lambda values, _: values.astype(np.float32), is_exact=True)


@dataclass(frozen=True)
class Slots:
    """Some columns of a value [N, width]."""

    value: Value
    places: Array

    def take(self, chosen: Array) -> "Slots":
        return replace(self, places=self.places[chosen])


@dataclass(frozen=True)
class Pending:
    """Some columns of a value, as `functions` of the columns `source`.

    Attributes:
        places: Where they stand in that value.
        functions: In running order, each with the places that these columns have in its input.
        computed: What the nodes of the last function give.
        is_rounded: Whether the result has since been cast to float32.
    """

    places: Array
    source: Slots
    computed: Slots
    functions: tuple[tuple[Function, Array], ...] = ()
    is_rounded: bool = False

    @property
    def is_exact(self) -> bool:
        return all(function.is_exact for function, _ in self.functions)

    @property
    def chain(self) -> tuple[tuple[Function, Array], ...]:
        return (*self.functions, (_ROUNDING, self.places)) if self.is_rounded else self.functions

    def take(self, chosen: Array, places: Array) -> "Pending":
        functions = tuple((function, own[chosen]) for function, own in self.functions)
        return Pending(
            places, self.source.take(chosen), self.computed.take(chosen), functions, self.is_rounded
        )

    def settled(self) -> "Pending":
        """The same columns, taken as the nodes compute them."""
        return replace(self, source=self.computed, functions=())


def parts_of(value: Value, pending: Sequence[Pending]) -> Sequence[Pending]:
    """All the columns of a value. Those that no step has mapped are their own source."""
    whole = Slots(value, np.arange(value.width))
    return pending or [Pending(whole.places, whole, whole)]


def selected(parts: Sequence[Pending], places: Array) -> tuple[Pending, ...]:
    chosen = ((part, np.flatnonzero(np.isin(places, part.places))) for part in parts)
    return tuple(part.take(part.places.searchsorted(places[new]), new) for part, new in chosen if len(new))


def mapped(
    given: Value, pending: Sequence[Pending], function: Function, start: int, made: Value
) -> tuple[Pending, ...]:
    """The columns of `made`, which is `function` of `given`. Its places for them begin at `start`."""
    return tuple(
        Pending(p.places, p.source, Slots(made, p.places), (*p.chain, (function, p.places + start)))
        for p in (() if function.breaks is None else parts_of(given, pending))
    )


def joined(blocks: Sequence[tuple[Value, Sequence[Pending]]], dtype: ir.DataType) -> tuple[Pending, ...]:
    """The columns of these values side by side, cast to `dtype`."""
    parts, start = list[Pending](), 0
    for value, pending in blocks:
        rounds = dtype is FLOAT and value.dtype is not FLOAT
        for part in parts_of(value, pending):
            parts.append(replace(part, places=part.places + start, is_rounded=part.is_rounded or rounds))
        start += value.width
    return tuple(parts)


def _ways(count: int) -> int:
    """A call of a framework's function costs as much as a few thousand values do."""
    return int(np.clip(2000 // max(count, 1), 2, 256))


@dataclass(frozen=True)
class Changes:
    """For some tests of the form "the column is above a cut", the source values at which they change.

    Attributes:
        first, of_nan: Each test's result for the lowest source value, and for NaN.
        tests, bounds: A test has another result above a bound than at it. They ascend by test, then by bound.
    """

    first: Array
    of_nan: Array
    tests: Array
    bounds: Array


@dataclass(frozen=True)
class Curves:
    """Pending columns as functions of their source. A column is named by its index in `part.places`."""

    part: Pending

    def __call__(self, values: Array, columns: Array, steps: int | None = None) -> Array:
        """The result of the first `steps` functions, or of all, as doubles."""
        shape, columns = values.shape, np.broadcast_to(columns, values.shape).ravel()
        values = values.ravel()
        with np.errstate(all="ignore"):
            for function, places in self.part.chain[:steps] if values.size else ():
                values = function.call(values, places[columns])
        return values.astype(np.float64).reshape(shape)

    @cached_property
    def points(self) -> Array:
        """For each column, ascending source values. Between two, it is monotone or NaN throughout."""
        every = np.arange(len(self.part.places))
        dtype = np.float32 if self.part.source.value.dtype is FLOAT else np.float64
        points = np.tile(np.array([-np.inf, np.inf], dtype), (len(every), 1))
        for steps, (function, _) in enumerate(self.part.chain):
            for cut in function.breaks or ():
                above = self(points, every[:, None], steps) > cut
                columns, at = np.nonzero(above[:, :-1] != above[:, 1:])
                found = np.full((2, *points.shape), np.inf, dtype)
                found[:, columns, at] = narrow(
                    lambda x: (self(x, columns, steps) > cut) == above[columns, at],  # noqa: B023
                    points[columns, at],
                    points[columns, at + 1],
                    _ways(len(at)),
                )
                points = np.sort(np.hstack([points, *found]))
                points = points[:, : 1 + (points < np.inf).sum(axis=1).max()]
        return points

    @cached_property
    def of_nan(self) -> Array:
        return self(np.full_like(self.points[:, 0], np.nan), np.arange(len(self.points)))

    @cached_property
    def lowest(self) -> Array:
        """For each column, a source value below which it is what it is for NaN, as a logarithm is below 0."""
        every = np.arange(len(self.points))
        values = self(self.points, every[:, None])
        count = np.isclose(values, self.of_nan[:, None], 0, 0, equal_nan=True).argmin(axis=1)
        after = np.nextafter(self.points[every, count - 1], np.inf)
        return np.where(count > 1, after, -np.inf).astype(self.points.dtype)

    def changes(self, columns: Array, cuts: Array, nan_above: Array) -> Changes:
        """Where each test changes, from `lowest` up. `nan_above` is its result where the column is NaN."""

        def above(values: Array, tests: Array) -> Array:
            return np.where(np.isnan(values), nan_above[tests], values > cuts[tests])

        every, points = np.arange(len(cuts)), np.maximum(self.points, self.lowest[:, None])
        sides = above(self(points, np.arange(len(points))[:, None])[columns], every[:, None])
        tests, at = np.nonzero(sides[:, :-1] != sides[:, 1:])
        own, before = columns[tests], sides[tests, at]
        low, high = points[own, at], points[own, at + 1]
        bounds, _ = narrow(lambda x: above(self(x, own), tests) == before, low, high, _ways(len(tests)))
        if not self.part.is_exact and len(tests):
            # A rounded function is not quite monotone, so a test may change back and forth nearby.
            reach = int(np.clip(_ALL_NEIGHBOURS // len(tests), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
            near = ranks(bounds)[:, None] + np.arange(-reach, reach + 2)
            near = from_ranks(near.clip(ranks(low)[:, None], ranks(high)[:, None]), points.dtype)
            is_same = above(self(near, own[:, None]), tests[:, None]) == before[:, None]
            is_same[near == near[:, :1]], is_same[near == near[:, -1:]] = True, False
            rows, at = np.nonzero(is_same[:, :-1] != is_same[:, 1:])
            tests, bounds = tests[rows], near[rows, at]
        return Changes(sides[:, 0], above(self.of_nan[columns], every), tests, bounds.astype(np.float64))
