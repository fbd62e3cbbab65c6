"""Reads scikit-learn's trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bridge.building.trees import Tree, category_bands, plain_splits
from bridge.frameworks.private import private
from bridge.ir.tensors import Array


def of_estimator(fitted: Any, values: Array) -> Tree:
    """A fitted decision tree, with these values at its nodes. It rounds its input to float32."""
    tree = fitted.tree_
    splits = tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left
    return Tree(*splits, values.reshape(tree.node_count, -1)).after_rounding()


def histogram_order(model: Any) -> Array:
    """The input that each of the trees' features comes from. The categorical ones come first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def of_histograms(model: Any) -> Iterator[Tree]:
    for predictors in private(model, "_predictors"):
        for output, predictor in enumerate(predictors):
            nodes, bands = predictor.nodes, {}
            left, right = nodes["left"].astype(int), nodes["right"].astype(int)
            for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
                words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].astype("<u4")
                goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")
                bands[at] = category_bands(np.flatnonzero(goes_left).tolist())
            is_set = np.isin(np.arange(len(nodes)), [*bands])  # Bands send the set right.
            yield Tree(
                np.where(nodes["is_leaf"], -1, np.where(is_set, right, left)),
                np.where(is_set, left, right),
                nodes["feature_idx"],
                nodes["num_threshold"],
                nodes["missing_go_to_left"].astype(bool) ^ is_set,
                nodes["value"][:, None],
                output,
                bands=bands,
            )


def histogram_splits(model: Any) -> tuple[Array, Array]:
    features, thresholds = plain_splits(of_histograms(model))
    return histogram_order(model)[features], thresholds
