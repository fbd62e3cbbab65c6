"""Adds up trees over any columns, as precisely as their answer needs.

ONNX's operator for a forest can add in double, but gives only float32.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import folding
from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.operations.forest import Forest
from bridge.building.tree_inputs import on_codes
from bridge.building.trees import Tree
from bridge.building.values import DOUBLE, FLOAT, INT64, Value
from bridge.ir.tensors import Array

FAR = 16
"""A sum is added apart from its middle if that is this many times as far from 0 as the sum can be from it."""
_BITS, _MOST_PARTS = 24, 3


def rounded(
    b: Builder, trees: Sequence[Tree], features: Features, base: Any, dtype: ir.DataType = DOUBLE
) -> Value:
    """`base`, which has one item for each output, plus what the trees add, as float32.

    The trees compare and add in `dtype`. The monotone steps before them are folded into their thresholds.
    """
    trees, plain, codes = on_codes(b, trees or [Tree.constant(0)], features, dtype)
    inputs, base = [], np.asarray(base, np.float64).ravel()
    if plain.columns:
        trees, matrix = folding.folded(b, trees, plain.dense(b, dtype))
        inputs.append(matrix)
    forest = Forest(trees, base, dtype, sum(matrix.width for matrix in inputs))
    return b.apply(forest, [*inputs, *codes], Value(FLOAT, len(base)))[0]


def centered(b: Builder, trees: Sequence[Tree], features: Features, base: Any) -> Value:
    """The sums, rounded to float32 only as far as they vary. Times near 1.7e9 thus keep their seconds."""
    base = np.asarray(base, np.float64).ravel()
    spans = [(tree.leaves.min(axis=0), tree.leaves.max(axis=0)) for tree in trees]
    middles = [(low + high) / 2 for low, high in spans]
    middle = base + _by_output(trees, middles, len(base))
    is_far = np.abs(middle) > FAR * _by_output(trees, [(high - low) / 2 for low, high in spans], len(base))
    if not is_far.any():
        return rounded(b, trees, features, base)
    trees = [
        replace(tree, values=tree.values - own * is_far[_outputs(tree)])
        for tree, own in zip(trees, middles, strict=True)
    ]
    return b("Add", b.cast(rounded(b, trees, features, base * ~is_far), DOUBLE), middle * is_far)


def in_double(b: Builder, trees: Sequence[Tree], features: Features, base: Any) -> Value:
    """The sums, to the precision of a double.

    Each leaf is split into up to three parts. The first two are multiples of a unit that is so large that
    float32 holds their sums exactly.
    """
    base = np.asarray(base, np.float64).ravel()
    rests = [np.where(tree.left[:, None] < 0, tree.values, 0.0) for tree in trees]
    parts: list[list[Array]] = []
    while not parts or any(rest.any() for rest in rests):
        most = _by_output(trees, [np.abs(rest).max(axis=0) for rest in rests], len(base))
        units = np.ldexp(1.0, np.frexp(most)[1] - _BITS + 1)
        own = [
            np.round(r / units[_outputs(t)]) * units[_outputs(t)] for t, r in zip(trees, rests, strict=True)
        ]
        parts.append(own if len(parts) + 1 < _MOST_PARTS else rests)
        rests = [rest - part for rest, part in zip(rests, parts[-1], strict=True)]
    size = len(parts)
    trees = [
        replace(
            tree, values=np.stack(own, 2).reshape(len(tree.left), -1), first_output=tree.first_output * size
        )
        for tree, *own in zip(trees, *parts, strict=True)
    ]
    sums = b.cast(rounded(b, trees, features, np.zeros(len(base) * size)), DOUBLE)
    if size > 1:
        sums = b.added([b.cut(sums, at, sums.width, 1, size) for at in range(size)])
    return b("Add", sums, base) if base.any() else sums


def in_order(b: Builder, trees: Sequence[Tree], features: Features) -> Value:
    """The sums in double, added tree by tree. The operator's own order depends on its threads."""
    numbered = [
        replace(tree, values=np.cumsum(tree.left < 0)[:, None] - 1.0, first_output=place)
        for place, tree in enumerate(trees)
    ]
    reached = b.cast(rounded(b, numbered, features, np.zeros(len(trees))), INT64)
    total, *others = (
        b("Gather", tree.leaves, b("Gather", reached, place, axis=1)) for place, tree in enumerate(trees)
    )
    for term in others:
        total = b("Add", total, term)
    total.width = trees[0].values.shape[1]
    return total


def in_float32(b: Builder, trees: Sequence[Tree], features: Features, count: int) -> Value:
    """The `count` sums in float32, added tree by tree. Far from 0, another order gives other answers."""
    taken, apart = np.zeros(count, int), []
    for tree in trees:
        for output, values in enumerate(tree.values.T, tree.first_output):
            apart.append(replace(tree, values=values[:, None], first_output=taken[output] * count + output))
            taken[output] += 1
    terms = rounded(b, apart, features, np.zeros(taken.max() * count), FLOAT)
    parts = [b.cut(terms, at, terms.width, 1, count) for at in range(count)] if count > 1 else [terms]
    return b.joined([b("Gather", b("CumSum", part, 1), [-1], axis=1) for part in parts])


def _outputs(tree: Tree) -> slice:
    return slice(tree.first_output, tree.first_output + tree.values.shape[1])


def _by_output(trees: Sequence[Tree], terms: Sequence[Array], count: int) -> Array:
    sums = np.zeros(count)
    for tree, own in zip(trees, terms, strict=True):
        sums[_outputs(tree)] += own
    return sums
