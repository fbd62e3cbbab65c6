"""Adds up trees as precisely as their answer needs. The operator adds in double, but gives only float32."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, INT64, Builder
from bridge.frameworks.repairs import folding, forests
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.forests import Tree
from bridge.ir.tensors import Array

FAR = 16
"""A sum is added apart from its middle if that is this many times as far from 0 as the sum can be from it."""
_BITS, _MOST_PARTS = 24, 3


def rounded(
    b: Builder, trees: Sequence[Tree], features: ir.Value, base: Any, dtype: ir.DataType = DOUBLE
) -> ir.Value:
    """`forests.ensemble`, with the monotone steps before `features` folded into the thresholds."""
    return forests.ensemble(b, *folding.folded(b, trees, features, dtype), base, dtype)


def centered(b: Builder, trees: Sequence[Tree], features: ir.Value, base: Any) -> Features:
    """The sums, rounded to float32 only as far as they vary. Times near 1.7e9 thus keep their seconds."""
    base = np.asarray(base, np.float64).ravel()
    spans = [(leaves.min(axis=0), leaves.max(axis=0)) for leaves in map(_leaves, trees)]
    middles = [(low + high) / 2 for low, high in spans]
    middle = base + _by_output(trees, middles, len(base))
    is_far = np.abs(middle) > FAR * _by_output(trees, [(high - low) / 2 for low, high in spans], len(base))
    if not is_far.any():
        return Features.of(rounded(b, trees, features, base), FLOAT, len(base))
    trees = [
        replace(tree, values=tree.values - own * is_far[_outputs(tree)])
        for tree, own in zip(trees, middles, strict=True)
    ]
    rest = b.cast(rounded(b, trees, features, base * ~is_far), DOUBLE)
    return Features.of(b("Add", rest, middle * is_far), DOUBLE, len(base))


def precise(b: Builder, trees: Sequence[Tree], features: ir.Value, base: Any) -> Features:
    """The sums as doubles, for an estimator that goes on computing with them."""
    base = np.asarray(base, np.float64).ravel()
    return Features.of(b("Add", in_double(b, trees, features, len(base)), base), DOUBLE, len(base))


def in_double(b: Builder, trees: Sequence[Tree], features: ir.Value, count: int) -> ir.Value:
    """The `count` sums, to the precision of a double.

    Each leaf is split into up to three parts. The first two are multiples of a unit that is so large that
    float32 holds their sums exactly.
    """
    rests = [np.where(tree.left[:, None] < 0, tree.values, 0.0) for tree in trees]
    parts: list[list[Array]] = []
    while not parts or any(rest.any() for rest in rests):
        most = _by_output(trees, [np.abs(rest).max(axis=0) for rest in rests], count)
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
    sums = b.cast(rounded(b, trees, features, np.zeros(count * size)), DOUBLE)
    return sums if size == 1 else b("ReduceSum", b("Reshape", sums, [-1, count, size]), axes=[2], keepdims=0)


def in_order(b: Builder, trees: Sequence[Tree], features: ir.Value) -> ir.Value:
    """The sums in double, added tree by tree. The operator's own order depends on its threads."""
    numbered, start = [], 0
    for place, tree in enumerate(trees):
        numbers = start + np.cumsum(tree.left < 0)[:, None] - 1.0
        numbered.append(replace(tree, values=numbers, first_output=place))
        start += len(_leaves(tree))
    reached = b.cast(rounded(b, numbered, features, np.zeros(len(trees))), INT64)
    table = np.concatenate([*map(_leaves, trees)])
    if len(trees) == 1:
        return b("Flatten", b("Gather", table, reached), axis=1)
    return b("Gather", b("CumSum", b("Gather", table, b("Transpose", reached, perm=[1, 0])), 0), -1)


def in_float32(b: Builder, trees: Sequence[Tree], features: ir.Value, count: int) -> ir.Value:
    """The `count` sums in float32, added tree by tree. Far from 0, another order gives other answers."""
    taken, apart = np.zeros(count, int), []
    for tree in trees:
        for output, values in enumerate(tree.values.T, tree.first_output):
            apart.append(replace(tree, values=values[:, None], first_output=taken[output] * count + output))
            taken[output] += 1
    terms = rounded(b, apart, features, np.zeros(taken.max() * count), FLOAT)
    return b("Gather", b("CumSum", b("Reshape", terms, [-1, int(taken.max()), count]), 1), -1, axis=1)


def _leaves(tree: Tree) -> Array:
    return tree.values[tree.left < 0]


def _outputs(tree: Tree) -> slice:
    return slice(tree.first_output, tree.first_output + tree.values.shape[1])


def _by_output(trees: Sequence[Tree], terms: Sequence[Array], count: int) -> Array:
    sums = np.zeros(count)
    for tree, own in zip(trees, terms, strict=True):
        sums[_outputs(tree)] += own
    return sums
