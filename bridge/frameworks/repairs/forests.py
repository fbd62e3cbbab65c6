"""Writes decision trees of any library as one TreeEnsembleRegressor, which compares and adds in double."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, Builder
from bridge.frameworks import answers
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step
from bridge.ir.tensors import Array


@dataclass(frozen=True)
class Tree:
    """One tree, as arrays with an item for each node. The root is node 0.

    Attributes:
        left, right: The children. A leaf's `left` is negative.
        features, thresholds: A row goes left if its feature is at most the threshold.
        nan_left: Whether a row goes left if its feature is NaN.
        values: Of shape [nodes, k]. A leaf adds its values to the k outputs that start at `first_output`.
        bands: For some splits, ascending bounds in place of the threshold. A value up to the first bound goes
            left, one up to the second goes right, one up to the third goes left again, and so on.
    """

    left: Array
    right: Array
    features: Array
    thresholds: Array
    nan_left: Array
    values: Array
    first_output: int = 0
    bands: Mapping[int, Sequence[float]] = field(default_factory=dict)


def category_bands(codes: Iterable[int]) -> list[float]:
    """The bands that send these whole numbers right and all others left. A fraction is rounded down."""
    chosen = set(codes)
    changes = sorted(chosen ^ {code + 1 for code in chosen})
    return [float(np.nextafter(change, -np.inf)) for change in changes] or [np.inf]


def float32_neighbours(thresholds: Array) -> tuple[Array, Array]:
    """The highest float32 that is at most each threshold, and the next one. Both are given as double."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        low = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        return low.astype(np.float64), np.nextafter(low, np.float32(np.inf)).astype(np.float64)


def after_rounding(tree: Tree) -> Tree:
    """The tree that decides for a double as `tree` does for that double rounded to float32."""

    def moved(thresholds: Any) -> Array:
        low, high = float32_neighbours(np.asarray(thresholds, np.float64))
        middle = (low + high) / 2
        with np.errstate(over="ignore"):
            return np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))

    bands = {node: moved(bounds).tolist() for node, bounds in tree.bands.items()}
    return replace(tree, thresholds=moved(tree.thresholds), bands=bands)


def splits(trees: Iterable[Tree]) -> tuple[Array, Array]:
    """The feature and the threshold of every split that has no bands."""
    features, thresholds = [np.empty(0, int)], [np.empty(0)]
    for tree in trees:
        plain = tree.left >= 0
        plain[[*tree.bands]] = False
        features.append(tree.features[plain])
        thresholds.append(tree.thresholds[plain])
    return np.concatenate(features), np.concatenate(thresholds)


def ensemble(
    b: Builder, trees: Sequence[Tree], features: ir.Value, base: Any, dtype: ir.DataType = DOUBLE
) -> ir.Value:
    """`base`, which has one item for each output, plus what the trees add.

    `features` is of `dtype`, in which the trees compare and add. The result is float32, of shape
    [N, outputs]: the operator gives no other type.
    """
    parts = [_lists(index, _without_bands(tree)) for index, tree in enumerate(trees or [empty_tree()])]
    lists = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    lists["base_values_as_tensor"] = np.asarray(base, np.float64).ravel()
    outputs = {"n_targets": len(lists["base_values_as_tensor"])}
    if dtype is FLOAT:
        lists = {name.removesuffix("_as_tensor"): items for name, items in lists.items()}
    attributes = {
        name: ir.tensor(items.astype(np.float64)) if name.endswith("_as_tensor") else items.tolist()
        for name, items in lists.items()
    }
    node = ir.node("TreeEnsembleRegressor", [features], attributes | outputs, domain="ai.onnx.ml")
    b.graph.append(node)
    return node.outputs[0]


def from_logits(step: Step, scores: Features, *, scale: float = 1, zero_is_positive: bool = False) -> Made:
    """What is wanted of a classifier whose probabilities are the softmax of `scores` times `scale`.

    For two classes, `scores` has one column, which is the second class's. The first one's is 0.
    """
    b, dtype = step.b, scores.blocks[0].dtype if step.is_member else FLOAT
    raw, made = scores.matrix(b, dtype), dict[str, Features]()
    is_binary = len(step.estimator.classes_) == 2
    factors = [0.0, float(scale)] if is_binary else [float(scale)]
    logits = raw if factors == [1] else b("Mul", raw, b.constant(factors, dtype))
    for name in step.wanted:
        if name == answers.LABEL:
            ties = {"select_last_index": 1} if is_binary and zero_is_positive else {}
            made |= step.label(b("ArgMax", logits, axis=1, **ties))
        else:
            value = b("Softmax", logits, axis=1) if name == answers.PROBABILITIES else raw
            made |= step.gives(value, name, dtype)
    return made


def empty_tree() -> Tree:
    zero = np.zeros(1, int)
    return Tree(zero - 1, zero - 1, zero, np.zeros(1), zero, np.zeros((1, 1)))


def _without_bands(tree: Tree) -> Tree:
    """Each split with bands becomes a chain of plain splits, which share its two children.

    ONNX Runtime lets nodes share a child only if at most one of them has it on the right.
    """
    if not tree.bands:
        return tree
    columns = tree.left, tree.right, tree.features, tree.thresholds, tree.nan_left
    nodes = [*zip(*(column.tolist() for column in columns), strict=True)]
    for start, bounds in tree.bands.items():
        *children, feature, _, nan_left = nodes[start]
        links = [start, *range(len(nodes), len(nodes) + len(bounds) - 1), children[len(bounds) % 2]]
        chain = [
            (children[at % 2], links[at + 1], feature, bound, at == (0 if nan_left else 1))
            for at, bound in enumerate(bounds)
        ]
        nodes[start] = chain[0]
        nodes += chain[1:]
    left, right, features, thresholds, nans = map(np.array, zip(*nodes, strict=True))
    return Tree(left, right, features, thresholds, nans, tree.values, tree.first_output)


def _lists(index: int, tree: Tree) -> dict[str, Array]:
    """The tree's part of each attribute. Of a leaf's values, zeros are left out, but never all."""
    is_leaf = tree.left < 0
    leaves = np.flatnonzero(is_leaf)
    values = tree.values[leaves]
    kept = values != 0
    kept[:, 0] |= ~kept.any(axis=1)
    voters, outputs = np.nonzero(kept)
    return {
        "nodes_treeids": np.full(len(is_leaf), index),
        "nodes_nodeids": np.arange(len(is_leaf)),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": np.where(is_leaf, 0, tree.features).astype(np.int64),
        "nodes_values_as_tensor": np.where(is_leaf, 0, tree.thresholds),
        "nodes_truenodeids": np.where(is_leaf, 0, tree.left).astype(np.int64),
        "nodes_falsenodeids": np.where(is_leaf, 0, tree.right).astype(np.int64),
        "nodes_missing_value_tracks_true": np.where(is_leaf, 0, tree.nan_left).astype(np.int64),
        "target_treeids": np.full(len(voters), index),
        "target_nodeids": leaves[voters],
        "target_ids": outputs + tree.first_output,
        "target_weights_as_tensor": values[kept],
    }
