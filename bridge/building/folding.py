"""Moves thresholds and bin edges in front of the monotone steps that come before them.

A monotone step on one column, such as a scaler, keeps its own function beside its nodes. Trees and bins after
it read the original column, with thresholds that are found by bisection with that function. This is exact,
although the last bit of a logarithm differs between libraries.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Column, Dense, Features
from bridge.building.monotone import Curves, Pending, Slots
from bridge.building.operations.bins import count_below
from bridge.building.operations.forest import Forest
from bridge.building.trees import Tree
from bridge.building.values import DOUBLE, FLOAT, INT64, Value
from bridge.ir.tensors import Array

_Input = tuple[Array, Slots, ir.DataType, Array | None]
"""Some features, the columns in their place, their precision, and the values below which they are NaN."""


def folded(b: Builder, trees: Sequence[Tree], features: Dense) -> tuple[Sequence[Tree], Value]:
    """Trees and their input that decide as `trees` do on the framework's own features.

    A feature beyond the width of the input stays as far beyond it.
    """
    if not features.pending:
        return trees, features.value
    (tests, of_trees), dtype = _tests(trees), features.value.dtype
    columns, cuts, nan_above = tests.real.astype(int) // 2, tests.imag, tests.real % 2 == 1
    first, of_nan, is_moved = np.zeros(len(tests), bool), nan_above.copy(), np.zeros(len(tests), bool)
    inputs: list[_Input] = []
    owners, bounds, is_folded = [], [], False
    for part in features.pending:
        if not len(own := np.flatnonzero(np.isin(columns, part.places))):
            continue
        used, inside = np.unique(columns[own], return_inverse=True)
        part = part.take(part.places.searchsorted(used), used)
        is_too_fine = dtype is FLOAT and part.source.value.dtype is not FLOAT
        if not part.functions or (part.is_exact and is_too_fine):
            inputs.append((used, part.computed, FLOAT if part.is_rounded else dtype, None))
            continue
        is_folded = True
        if is_too_fine:  # Trees that add in float32 also compare in it, so others look their features up.
            value = _looked_up(b, part, inside, cuts[own], lambda _, values: values)
            inputs.append((used, Slots(value, np.arange(len(used))), FLOAT, None))
            continue
        curves = Curves(part)
        changes = curves.changes(inside, cuts[own], nan_above[own])
        first[own], of_nan[own], is_moved[own] = changes.first, changes.of_nan, True
        owners.append(own[changes.tests])
        bounds.append(changes.bounds)
        inputs.append((used, part.source, dtype, curves.lowest))
    if not is_folded:
        return trees, features.value
    owner = np.concatenate([*owners, np.flatnonzero(~is_moved)])
    order = owner.argsort(kind="stable")
    bound = np.append(np.concatenate([*bounds, cuts[~is_moved]])[order], np.inf)
    starts = owner[order].searchsorted(np.arange(len(tests) + 1))
    matrix, places = _joined(b, inputs, dtype, features.value.width)
    places = np.append(places, matrix.width + np.arange(columns.max() + 1 - len(places)))
    return [
        _moved(*pair, places, first, of_nan, starts, bound) for pair in zip(trees, of_trees, strict=True)
    ], matrix


def is_exact(features: Features) -> bool:
    """Whether no monotone step before these features can differ from the framework's in the last bit."""
    forms = (column.form for column in features.columns)
    return all(part.is_exact for form in forms if isinstance(form, Dense) for part in form.pending)


def settled(features: Features) -> Features:
    """Leave the exact steps before these features in the graph, since several estimators may read them."""

    def of(column: Column) -> Column:
        if not isinstance(form := column.form, Dense):
            return column
        return replace(
            column, form=Dense(form.value, tuple(p.settled() if p.is_exact else p for p in form.pending))
        )

    return Features(tuple(map(of, features.columns)))


def bins(b: Builder, features: Features, bounds: Sequence[Array], dtype: ir.DataType = DOUBLE) -> Value:
    """How many of its slot's `bounds` lie below each feature, as the framework computes that in `dtype`."""
    if is_exact(features):
        return count_below(b, features.matrix(b, dtype), bounds)
    counts, parts = [], features.dense(b, dtype).pending
    for part in parts:
        cuts = [np.asarray(bounds[place], np.float64) for place in part.places]

        def count(column: int, values: Array, cuts: list[Array] = cuts) -> Array:
            return np.where(np.isnan(values), 0, cuts[column].searchsorted(values))

        columns = np.repeat(np.arange(len(cuts)), [*map(len, cuts)])
        counts.append(_looked_up(b, part, columns, np.concatenate(cuts), count))
    order = np.concatenate([part.places for part in parts]).argsort()
    return Features.of(*counts).select(b, order).matrix(b, INT64)


def _tests(trees: Sequence[Tree]) -> tuple[Array, list[Array]]:
    """The distinct comparisons, and each tree's: one for each split, and then its bands' later bounds.

    A comparison is a complex number, which sorts quickly. Its real part is twice the feature, plus 1 if NaN
    counts as above the cut, and its imaginary part is the cut.
    """
    listed = []
    for tree in trees:
        keys, cuts = 2 * tree.features.astype(int) + (tree.nan_left == 0), tree.thresholds.astype(np.float64)
        cuts[[*tree.bands]] = [own[0] for own in tree.bands.values()]
        plain = np.column_stack([keys, cuts])[tree.left >= 0]
        later = [(keys[node] // 2 * 2, cut) for node, own in tree.bands.items() for cut in own[1:]]
        listed.append(np.concatenate([plain, np.reshape(later, (-1, 2))]).view(np.complex128)[:, 0])
    tests, places = np.unique(np.concatenate(listed), return_inverse=True)
    return tests, np.split(places, np.cumsum([*map(len, listed)])[:-1])


def _moved(
    tree: Tree, tests: Array, places: Array, first: Array, of_nan: Array, starts: Array, bounds: Array
) -> Tree:
    """A row goes right if an odd number of the split's tests hold, so their bounds together are its bands."""
    nodes = np.flatnonzero(tree.left >= 0)
    own, later = tests[: len(nodes)], iter(tests[len(nodes) :].tolist())
    counts, is_swapped, nan_right = starts[own + 1] - starts[own], first[own], of_nan[own]
    thresholds, bands = np.where(counts, bounds[starts[own]], np.inf), {}
    several = {int(at): [own[at]] for at in np.flatnonzero(counts > 1)}
    for node, cuts in tree.bands.items():
        at = int(nodes.searchsorted(node))
        several[at] = [own[at], *(next(later) for _ in cuts[1:])]
    for at, its in several.items():
        is_swapped[at], nan_right[at] = first[its].sum() % 2, of_nan[its].sum() % 2
        changes = reduce(
            set.symmetric_difference, ({*bounds[starts[t] : starts[t + 1]].tolist()} for t in its)
        )
        bands[int(nodes[at])] = sorted(changes) or [np.inf]

    def put(old: Array, new: Array) -> Array:
        whole = old.astype(new.dtype)
        whole[nodes] = new
        return whole

    left, right = tree.left[nodes], tree.right[nodes]
    return replace(
        tree,
        left=put(tree.left, np.where(is_swapped, right, left)),
        right=put(tree.right, np.where(is_swapped, left, right)),
        features=put(tree.features, places[tree.features[nodes]]),
        thresholds=put(tree.thresholds, thresholds),
        nan_left=put(tree.nan_left, nan_right == is_swapped),
        bands=bands,
    )


def _joined(b: Builder, inputs: Sequence[_Input], dtype: ir.DataType, count: int) -> tuple[Value, Array]:
    """The trees' new input, and the place of each old feature in it."""
    values, starts, places = list[Value](), dict[tuple[Value, ir.DataType], int](), np.zeros(count, int)
    for used, slots, rounded, lowest in inputs:
        value, inside = slots.value, slots.places
        if lowest is not None and (lowest > -np.inf).any():
            if len(set(inside.tolist())) < len(inside):
                value, inside = b("Gather", value, inside, axis=1), np.arange(len(inside))
            ends = np.full(value.width, -np.inf, lowest.dtype)
            ends[inside] = lowest
            value = b.cast(value, ir.DataType.from_numpy(ends.dtype))
            value = b("Where", b("Less", value, ends), np.nan, value)
        if (value, rounded) not in starts:
            starts[value, rounded] = sum(earlier.width for earlier in values)
            values.append(value if rounded is dtype else b.cast(value, FLOAT))
        places[used] = starts[value, rounded] + inside
    return Features.of(*values).matrix(b, dtype), places


def _looked_up(
    b: Builder, part: Pending, columns: Array, cuts: Array, leaf: Callable[[int, Array], Array]
) -> Value:
    """`leaf(column, values)` for each column, as float32. It may depend only on the sides of the cuts.

    Each column has a search tree over its source, whose last leaf is for NaN.
    """
    curves = Curves(part.settled() if part.is_exact else part)
    changes, source = curves.changes(columns, cuts, np.zeros(len(cuts), bool)), curves.part.source
    found, ends = columns[changes.tests], []
    for column, points in enumerate(curves.points):
        below = np.nextafter(curves.lowest[column], -np.inf)
        own = np.unique(np.concatenate([changes.bounds[found == column], points, [below]]))
        ends.append(np.append(own[1:], np.nan).astype(points.dtype))
    sizes = [*map(len, ends)]
    values = np.split(curves(np.concatenate(ends), np.repeat(np.arange(len(ends)), sizes)), np.cumsum(sizes))
    trees = [
        replace(_search_tree(place, ends[column][:-1], leaf(column, values[column])), first_output=column)
        for column, place in enumerate(source.places)
    ]
    forest = Forest(trees, np.zeros(len(trees)), DOUBLE, source.value.width)
    return b.apply(forest, [b.cast(source.value, DOUBLE)], Value(FLOAT, len(trees)))[0]


def _search_tree(feature: int, bounds: Array, values: Array) -> Tree:
    """A balanced tree that gives the value at the number of `bounds` below the feature."""
    numbers = np.arange(1, 2 * len(values))  # The children of node n are 2n and 2n + 1, counted from 1.
    level = 2 ** (np.frexp(numbers)[1] - 1)
    order = np.argsort((numbers + 0.5) / level)
    thresholds, leaves = np.zeros(len(numbers)), np.zeros((len(numbers), 1))
    thresholds[order[1::2]], leaves[order[::2], 0] = bounds, values
    left = np.where(numbers < len(values), 2 * numbers - 1, -1)
    return Tree(left, left + 1, np.full_like(left, feature), thresholds, np.zeros_like(left), leaves)
