"""LightGBM's linear trees, whose leaves hold linear formulas."""

from collections.abc import Mapping

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, Builder
from bridge.frameworks.repairs import forests, tree_sums
from bridge.frameworks.repairs.boosters.model import Boosted, Formula
from bridge.frameworks.repairs.forests import Tree


def scores(b: Builder, model: Boosted, features: ir.Value) -> ir.Value:
    """The trees add up, for each score, a factor for each feature and a constant. The scores are doubles."""
    used = sorted(
        {feature for tree in model.formulas for _, terms in tree.values() for feature in terms} or {0}
    )
    trees = [_as_factors(*pair, used) for pair in zip(model.trees, model.formulas, strict=True)]
    count, size = len(model.base), len(used) + 1
    if _has_far_feature(model, used):
        sums = tree_sums.in_double(b, trees, features, count * size)
    else:
        sums = tree_sums.centered(b, trees, features, np.zeros(count * size)).matrix(b, DOUBLE)
    factors = b("Reshape", sums, [-1, count, size])
    padded = b("Pad", b("Gather", features, used, axis=1), [0, 0, 0, 1], np.float64(1))
    terms = b("Mul", factors, b("Reshape", padded, [-1, 1, size]))
    # A feature that the row's leaves do not use may be NaN or infinite.
    terms = b("Where", b("Equal", factors, np.float64(0)), np.float64(0), terms)
    return b("ReduceSum", terms, axes=[2], keepdims=0)


def _has_far_feature(model: Boosted, used: list[int]) -> bool:
    """Whether a feature varies little beside its size, as a time does. Its term then cancels the constant."""
    features, cuts = forests.splits(model.trees)
    spans = (cuts[(features == feature) & (np.abs(cuts) < 1e38)] for feature in used)
    return any(len(own) and np.abs(own).min() > tree_sums.FAR * np.ptp(own) for own in spans)


def _as_factors(tree: Tree, formulas: Mapping[int, Formula], used: list[int]) -> Tree:
    """Each linear leaf becomes a chain of splits, which lead to its plain value if a feature is NaN."""
    columns = tree.left, tree.right, tree.features, tree.thresholds, tree.nan_left
    nodes = [*zip(*(column.tolist() for column in columns), strict=True)]
    values = dict(enumerate(np.pad(tree.values, ((0, 0), (len(used), 0)))))
    for leaf, (constant, terms) in formulas.items():
        node, plain, as_leaf = leaf, values[leaf], nodes[leaf]
        for feature in terms:
            nodes[node] = len(nodes) + 1, len(nodes), feature, np.inf, False
            values[len(nodes)], node = plain, len(nodes) + 1
            nodes += [as_leaf, as_leaf]
            values[node] = plain
        values[node] = np.array([*(terms.get(feature, 0.0) for feature in used), constant])
    left, right, features, thresholds, nan_left = map(np.array, zip(*nodes, strict=True))
    table, first = np.array([values[node] for node in range(len(nodes))]), tree.first_output * (len(used) + 1)
    return Tree(left, right, features, thresholds, nan_left, table, first, tree.bands)
