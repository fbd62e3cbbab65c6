"""Lays out decision trees for LeafMasks.cs, where they are small, and else for TreeWalk.cs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.building.operations.forest import Forest, without_bands
from bridge.building.trees import Tree, category_bands
from bridge.building.values import DOUBLE, FLOAT
from bridge.ir.tensors import Array
from bridge.managed.arithmetic import cast
from bridge.managed.fields import doubles, ints
from bridge.managed.program import Program, lowers
from bridge.managed.values import Cells, Value, fixed

_MOST_LEAVES, _MOST_TREES, _MOST_FEATURES, _IN_STEP = 64, 128, 256, 8
_MOST_TABLE_BYTES = 48 * 2**20
_NODE = np.dtype([("number", "<f8"), ("feature", "<i4"), ("left", "<i4")])
_TERM = np.dtype([("value", "<f8"), ("output", "<i4"), ("has_more", "<i4")])


@lowers(Forest)
def forest(p: Program, own: Forest, *inputs: Value) -> Any:
    parts = (fixed(cast(p, value, DOUBLE), "a decision tree") for value in inputs)
    features = p.cells(p("Concat", *parts, axis=1))
    trees = sorted(
        (_with_bands(tree, own.dtype is FLOAT) for tree in own.trees), key=lambda t: t.first_output
    )
    small = [tree for tree in trees if tree.values.shape[1] == 1 and np.sum(tree.left < 0) <= _MOST_LEAVES]
    masks, masked, room = [], set[int](), _MOST_TABLE_BYTES
    for group in _groups(small):
        splits = [[*_splits(tree, own.width)] for tree in group]
        bounds = _bounds(splits)
        size = sum(len(edges) + 2 for edges in bounds.values()) * len(group) * (8 if _is_wide(group) else 4)
        # Masks take time for each feature, and a walk for each tree.
        if len(bounds) <= min(_MOST_FEATURES, len(group) + 8) and size <= room:
            masks.append(_masks(group, splits, bounds, features.at[0]))
            masked, room = masked | {*map(id, group)}, room - size
    walked = [tree for tree in trees if id(tree) not in masked]
    walk = _walk(p, walked, features, own.width) if walked else ()
    base = doubles(own.base.astype(own.dtype.numpy()))
    return p.emit(
        "Forest",
        base,
        len(masks),
        *masks,
        bool(walked),
        walk,
        gives=(FLOAT, (1, len(base))),
        reads=[features],
    )


def _with_bands(tree: Tree, is_single: bool) -> Tree:
    """The tree with bands in place of its sets, and with its numbers as the ONNX file holds them."""

    def stored(numbers: Any) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(numbers, np.float32 if is_single else np.float64).astype(np.float64)

    bands = {node: stored(bounds).tolist() for node, bounds in tree.bands.items()}
    bands |= {node: category_bands(codes) for node, codes in tree.sets.items()}
    return replace(tree, thresholds=stored(tree.thresholds), values=stored(tree.values), bands=bands, sets={})


def _is_wide(trees: Sequence[Tree]) -> bool:
    return any(np.sum(tree.left < 0) > 32 for tree in trees)


def _groups(trees: Sequence[Tree]) -> Iterator[Sequence[Tree]]:
    """A table grows with the square of its trees, so those of a large forest with wide masks are halved."""
    most = _MOST_TREES // (2 if len(trees) > _MOST_TREES and _is_wide(trees) else 1)
    return (trees[start : start + most] for start in range(0, len(trees), most))


_Split = tuple[int, Sequence[float], bool, int]
"""A feature, its bands, whether NaN goes left, and the bits of the leaves on the left."""


def _leaves(tree: Tree) -> tuple[list[int], dict[int, range]]:
    """The leaves from left to right, and for each split the places of those on its left."""
    left, right = tree.left.tolist(), tree.right.tolist()
    leaves, spans = list[int](), dict[int, range]()

    def visit(node: int) -> None:
        if left[node] < 0:
            leaves.append(node)
            return
        first = len(leaves)
        visit(left[node])
        spans[node] = range(first, len(leaves))
        visit(right[node])

    visit(0)
    return leaves, spans


def _splits(tree: Tree, width: int) -> Iterator[_Split]:
    features, thresholds, nans = tree.features.tolist(), tree.thresholds.tolist(), tree.nan_left.tolist()
    for node, span in _leaves(tree)[1].items():
        is_coded, edge = features[node] >= width, thresholds[node]
        bands = (
            tree.bands[node] if node in tree.bands else category_bands([int(edge)]) if is_coded else [edge]
        )
        yield int(features[node]), bands, bool(nans[node]), 2**span.stop - 2**span.start


def _bounds(splits: Sequence[Sequence[_Split]]) -> dict[int, list[float]]:
    found: dict[int, set[float]] = {}
    for feature, bands, *_ in (split for own in splits for split in own):
        found.setdefault(feature, set()).update(bands)
    return {feature: sorted(found[feature]) for feature in sorted(found)}


def _masks(
    trees: Sequence[Tree], splits: Sequence[Sequence[_Split]], bounds: dict[int, list[float]], cells: Array
) -> tuple[Any, ...]:
    words, starts = 1 + _is_wide(trees), np.cumsum([0, *map(len, bounds.values())]).tolist()
    # The row of the values just above each bound, and each feature's row for NaN.
    above = {
        feature: {edge: row for row, edge in enumerate(edges, starts[at] + 2 * at + 1)}
        for at, (feature, edges) in enumerate(bounds.items())
    }
    of_nan = {feature: starts[at + 1] + 2 * at + 1 for at, feature in enumerate(bounds)}
    ranges, values = [], np.zeros((len(trees), 32 * words))
    for place, (tree, own) in enumerate(zip(trees, splits, strict=True)):
        leaves = _leaves(tree)[0]
        values[place, : len(leaves)] = tree.values[leaves, 0]
        for feature, bands, nan_left, bits in own:
            ends = [above[feature][edge] for edge in bands] + [of_nan[feature]] * (len(bands) % 2)
            if not nan_left:
                ends = ends[:-1] if len(bands) % 2 else [*ends, of_nan[feature]]
                ends.append(of_nan[feature] + 1)
            for word in range(words):
                if part := bits >> 32 * word & 0xFFFFFFFF:
                    ranges += [
                        (place * words + word, part, *ends[at : at + 2]) for at in range(0, len(ends), 2)
                    ]
    outputs, counts = np.unique([tree.first_output for tree in trees], return_counts=True)
    edges = doubles([edge for own in bounds.values() for edge in own])
    searched = ints(cells[[*bounds]]), ints(starts), edges
    return (
        words == 2,
        *searched,
        ints(outputs),
        ints(counts.cumsum()),
        values,
        np.array(ranges, np.uint32).view(np.int32),
    )


def _in_order(tree: Tree) -> Array:
    """The splits, each after all those that lead to it."""
    depths, level, depth = np.full(len(tree.left), -1), np.zeros(1, int), 0
    while len(level := level[tree.left[level] >= 0]):
        depths[level], depth = depth, depth + 1
        level = np.unique([tree.left[level], tree.right[level]])
    return np.argsort(depths, kind="stable")[np.sum(depths < 0) :]


def _walk(p: Program, trees: Sequence[Tree], features: Cells, width: int) -> tuple[Any, ...]:
    """The kernel's one test is `x > number`, which sends NaN left. Other splits test a derived feature."""
    trees = [*trees, *[Tree.constant(0)] * (-len(trees) % _IN_STEP)]
    has_terms = any(tree.values.shape[1] > 1 for tree in trees)
    parts, asked, terms, start, term_count = [], [], [], 0, 0
    for banded in trees:
        tree = without_bands(banded)
        is_chained = np.arange(len(tree.left)) >= len(banded.left)
        is_chained[[*banded.bands]] = True
        is_split, edges = tree.left >= 0, tree.thresholds.astype(np.float64)
        is_code, nan_right = (
            (tree.features >= width) & ~is_chained,
            (tree.nan_left == 0) & (tree.features < width),
        )
        # 0 is the feature, 1 its negative, 2 whether it is NaN, 3 whether it is a code, and 4 a leaf's.
        kinds = np.select([~is_split, is_code, nan_right & (edges == np.inf), nan_right], [4, 3, 2, 1], 0)
        numbers = np.select([kinds == 0, kinds == 1], [edges, np.nextafter(-edges, -np.inf)], 0.5)
        splits = _in_order(tree)
        pairs = np.column_stack([tree.left[splits], tree.right[splits]])
        pairs[kinds[splits] == 1] = pairs[kinds[splits] == 1, ::-1]
        copied, children = np.append(0, pairs), np.zeros(len(tree.left), int)
        children[splits] = start + 1 + 2 * np.arange(len(splits))
        leaves = np.flatnonzero(~is_split)
        if has_terms:
            own, firsts = _terms(tree.values[leaves], tree.first_output)
            numbers[leaves], term_count = (firsts + term_count).view(np.float64), term_count + len(own)
            terms.append(own)
        else:
            numbers[leaves] = tree.values[leaves, 0]
        nodes = np.zeros(len(copied), _NODE)
        nodes["number"] = numbers[copied]
        nodes["left"] = np.where(is_split[copied], children[copied], start + np.arange(len(copied)))
        codes = np.where(kinds == 3, edges, -1).astype(np.int64) + 1
        asked.append(
            ((4 - kinds) << 58 | np.where(is_split, tree.features, 0).astype(np.int64) << 30 | codes)[copied]
        )
        parts.append(nodes)
        start += len(nodes)
    nodes = np.concatenate(parts)
    distinct, nodes["feature"] = np.unique(np.concatenate(asked), return_inverse=True)
    return (
        p.place(
            _derived(p, features, 4 - (distinct >> 58), distinct >> 30 & 2**28 - 1, distinct % 2**30 - 1)
        ),
        nodes,
        ints(np.cumsum([0, *map(len, parts[:-1])])),
        ints([] if has_terms else [tree.first_output for tree in trees]),
        np.concatenate([np.zeros(0, _TERM), *terms]),
    )


def _terms(values: Array, first_output: int) -> tuple[Array, Array]:
    """The values of some leaves that are not 0, but one at least, and the place of each leaf's first."""
    kept = values != 0
    kept[:, 0] |= ~kept.any(axis=1)
    leaves, outputs = np.nonzero(kept)
    terms = np.zeros(len(leaves), _TERM)
    terms["value"], terms["output"] = values[kept], outputs + first_output
    terms["has_more"] = np.diff(leaves, append=-1) == 0
    return terms, np.flatnonzero(np.diff(leaves, prepend=-1)).astype(np.int64)


def _derived(p: Program, features: Cells, kinds: Array, slots: Array, codes: Array) -> Value:
    """`kinds` descend, so the NaN that leaves test comes first."""
    made = [np.full(1, np.nan)]
    for kind in (3, 2, 1, 0):
        if (own := kinds == kind).any():
            x = Cells(DOUBLE, features.at[0, slots[own]])
            x = p("Equal", x, doubles(codes[own])) if kind == 3 else p("IsNaN", x) if kind == 2 else x
            made.append(p("Neg", x) if kind == 1 else cast(p, x, DOUBLE))
    joined: Value = p("Concat", *made, axis=0)
    return joined
