"""Reads a LightGBM model from its text form, which holds every number to the last bit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.building.trees import Tree, category_bands
from bridge.frameworks.boosters.model import Boosted, Formula, Link, with_missing
from bridge.ir.tensors import Array

_ZERO = float(np.float32(1e-35))
"""LightGBM reads a value as zero if its magnitude is at most this."""
_BELOW_ZERO = float(np.nextafter(-_ZERO, -1))
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1
_PLAIN = ("", "custom", "regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LINKS: dict[str, Link] = {
    **dict.fromkeys((*_PLAIN, "lambdarank", "rank_xendcg"), "identity"),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), "sigmoid"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "multiclass": "softmax",
    "cross_entropy_lambda": "softplus",
}


def read(booster: Any) -> Boosted:
    """Like `predict`, the text stops at the best iteration."""
    head, *parts = map(_fields, booster.model_to_string().partition("\nend of trees")[0].split("\nTree="))
    count = int(head["num_tree_per_iteration"])
    trees = [_tree(part, index % count) for index, part in enumerate(parts)]
    objective, *settings = head.get("objective", "").split(" ")
    factor = next((float(item[8:]) for item in settings if item.startswith("sigmoid:")), 1.0)
    if "average_output" in head:
        factor /= len(trees) // count
    link = _LINKS.get(objective)
    if link == "identity" and "sqrt" in settings:
        link = "square"
    formulas = [*map(_formulas, parts)] if any(part.get("is_linear") == "1" for part in parts) else []
    return Boosted(objective, link, trees, np.zeros(count), factor, formulas)


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _numbers(fields: dict[str, str], name: str, dtype: Any = np.int64) -> Array:
    return np.array(fields.get(name, "").split(), dtype)


def _tree(fields: dict[str, str], output: int) -> Tree:
    """The splits come first, and the leaves follow them."""
    kinds, thresholds = _numbers(fields, "decision_type"), _numbers(fields, "threshold", float)
    leaves, splits, missing = _numbers(fields, "leaf_value", float), len(kinds), kinds >> 2
    is_categorical = kinds & _CATEGORICAL > 0
    bands = {node: _bands(fields, int(thresholds[node])) for node in np.flatnonzero(is_categorical).tolist()}
    # A feature that had no missing values in training reads NaN as zero.
    nan_left = np.where(missing == _NOTHING_MISSING, thresholds >= 0, kinds & _DEFAULT_LEFT > 0)
    thresholds = np.where(
        np.abs(thresholds) <= _ZERO, np.where(thresholds < 0, _BELOW_ZERO, _ZERO), thresholds
    )
    children = np.stack([_numbers(fields, "left_child"), _numbers(fields, "right_child")])
    children = np.where(children < 0, splits + ~children, children)
    left, right = np.where(is_categorical, children[::-1], children)  # LightGBM's listed categories go left.
    left, right, features, thresholds, nan_left = (
        np.concatenate([items, np.full(len(leaves), -1).astype(items.dtype)])
        for items in (left, right, _numbers(fields, "split_feature"), thresholds, nan_left | is_categorical)
    )
    values = np.concatenate([np.zeros(splits), leaves])[:, None]
    tree = Tree(left, right, features, thresholds, nan_left, values, output, bands=bands)
    zero_missing = np.flatnonzero((missing == _ZERO_MISSING) & ~is_categorical).tolist()
    return with_missing(tree, zero_missing, _BELOW_ZERO, _ZERO)


def _bands(fields: dict[str, str], index: int) -> list[float]:
    start, stop = _numbers(fields, "cat_boundaries")[index : index + 2]
    words = _numbers(fields, "cat_threshold", "<u4")[start:stop]
    bands = category_bands(np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")).tolist())
    return [-1.0 if bound < 0 else bound for bound in bands]  # A fraction is rounded towards zero.


def _formulas(fields: dict[str, str]) -> Mapping[int, Formula]:
    terms = zip(
        _numbers(fields, "leaf_features").tolist(), _numbers(fields, "leaf_coeff", float), strict=True
    )
    leaves = zip(_numbers(fields, "leaf_const", float), _numbers(fields, "num_features"), strict=True)
    return {
        node: (constant, dict(next(terms) for _ in range(count)))
        for node, (constant, count) in enumerate(leaves, int(fields["num_leaves"]) - 1)
    }
