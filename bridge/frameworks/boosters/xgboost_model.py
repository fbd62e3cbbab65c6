"""Reads an XGBoost model from its JSON form. It compares and adds in float32."""

import json
from typing import Any

import numpy as np

from bridge.building.trees import Tree, category_bands, float32_neighbours
from bridge.frameworks.boosters.model import Boosted, Link
from bridge.frameworks.extras import require
from bridge.ir.tensors import Array

_PLAIN = ("squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "linear", "quantileerror")
_LINKS: dict[str, Link] = {
    **dict.fromkeys((f"reg:{name}" for name in _PLAIN), "identity"),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise", "binary:logitraw"), "identity"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    "binary:hinge": "step",
}
_LEAF = {
    **{name: [0.0] for name in ("base_weights", "loss_changes", "sum_hessian")},
    **{name: [0] for name in ("default_left", "split_indices")},
    **{name: [-1] for name in ("left_children", "right_children")},
    "id": 0,
    "parents": [2**31 - 1],
    "tree_param": {"num_feature": "1", "num_nodes": "1", "size_leaf_vector": "1"},
}


def read(booster: Any, rounds: int | None) -> Boosted:
    """The first `rounds` iterations, or all of them."""
    document = json.loads(booster.save_raw("json"))
    objective, outer = document["learner"]["objective"]["name"], document["learner"]["gradient_booster"]
    model, link = outer.get("gbtree", outer)["model"], _LINKS.get(objective)
    # How `base_score` becomes the first scores differs between versions, so XGBoost itself is asked.
    base = _on_zeros(booster if outer["name"] == "gblinear" else _with_one_leaf(document, 0), margin=True)
    if objective == "reg:quantileerror" and len(base) > 1:  # Newer versions keep quantiles from crossing.
        first, *_, last = _on_zeros(_with_one_leaf(document, 1e30), margin=False)
        link = "sort" if first < last else link
    elif objective == "reg:expectileerror" and len(base) == 1:
        link = "identity"
    if outer["name"] == "gblinear":
        weights = np.array(model["weights"], np.float32).reshape(-1, len(base))
        return Boosted(objective, link, [], base, weights=weights[:-1])
    count = model["iteration_indptr"][rounds] if rounds else len(model["trees"])
    shares = outer.get("weight_drop") or model.get("weight_drop") or [1] * count
    trees = [_tree(*tree) for tree in zip(model["trees"][:count], model["tree_info"], shares, strict=False)]
    return Boosted(objective, link, trees, base)


def _with_one_leaf(document: dict[str, Any], value: float) -> Any:
    """The same model, with only one leaf in place of its trees. That adds `value` to the first score."""
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": "1"},
        "iteration_indptr": [0, 1],
        "tree_info": [0],
        "trees": [_LEAF | {"split_conditions": [float(value)]}],
    }
    learner = document["learner"] | {"gradient_booster": {"name": "gbtree", "model": model}}
    content = json.dumps(document | {"learner": learner | {"feature_names": [], "feature_types": []}})
    return require("xgboost").Booster(model_file=bytearray(content, "ascii"))


def _on_zeros(booster: Any, *, margin: bool) -> Array:
    row = require("xgboost").DMatrix(np.zeros((1, booster.num_features())))
    return np.ravel(booster.predict(row, output_margin=margin, validate_features=False))


def _tree(tree: dict[str, Any], target: int, weight: float) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions, missing_left = (
        np.array(tree["split_conditions"], np.float32),
        np.array(tree["default_left"], bool),
    )
    values = conditions[:, None]
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        values = np.array(tree.get("leaf_weights", tree["base_weights"]), np.float32).reshape(-1, width)
        if "leaf_weights" in tree:  # A leaf's right child is then its place among the leaves.
            values = values[np.where(left < 0, right, 0)]
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    bands = {
        node: float32_neighbours(np.array(category_bands(tree["categories"][start : start + size])))[
            0
        ].tolist()
        for node, start, size in spans
        if left[node] >= 0
    }
    # XGBoost goes left below its threshold, and not at it.
    thresholds = np.nextafter(conditions, np.float32(-np.inf))
    features, values = np.array(tree["split_indices"]), values * np.float32(weight)
    return Tree(left, right, features, thresholds, missing_left, values, target, bands=bands)
