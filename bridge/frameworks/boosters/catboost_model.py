"""Loads CatBoost's files, and reads the trees of its models from the JSON that it writes."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bridge.building.trees import Tree
from bridge.errors import FormatError
from bridge.files import StrPath
from bridge.frameworks.extras import require
from bridge.text import first_line

_Split = tuple[int, float, bool]
"""A feature, its threshold, and whether NaN goes left."""


def is_catboost(model: Any) -> bool:
    return any(kind.__module__ == "catboost.core" for kind in type(model).__mro__)


def load(path: StrPath, form: str) -> Any:
    """The model as a classifier if it has classes, and otherwise as a regressor or a ranker."""
    catboost, name = require("catboost"), os.fspath(path)
    try:
        bare = catboost.CatBoost().load_model(name, form)
        if len(bare.classes_) or objective(bare) in ("Logloss", "CrossEntropy", "MultiCrossEntropy"):
            return catboost.CatBoostClassifier().load_model(name, form)
        is_exponent = objective(bare) in ("Poisson", "Tweedie", "RMSEWithUncertainty")
        return catboost.CatBoostRegressor().load_model(name, form) if is_exponent else bare
    except catboost.CatBoostError as error:
        problem = f"is no CatBoost model that can be loaded here ({first_line(error)})"
        raise FormatError(f"{name}: {problem}") from None


def objective(model: Any) -> str:
    """The name of the loss, or "" for a model that has lost its settings, as a sum of models has."""
    settings = json.loads(dict(model.get_metadata()).get("params", "{}"))
    return str(settings.get("loss_function", {}).get("type", ""))


def feature_names(model: Any) -> list[str] | None:
    """None for a model that was fitted on a bare matrix."""
    names = [*model.feature_names_]
    return None if not all(names) or names == [*map(str, range(len(names)))] else names


def other_features(model: Any) -> dict[str, list[str]]:
    """The names of the features that are no numbers, by their kind."""
    kinds = {
        "categorical": model.get_cat_feature_indices(),
        "text": model.get_text_feature_indices(),
        "embedding": model.get_embedding_feature_indices(),
    }
    return {kind: [model.feature_names_[at] for at in places] for kind, places in kinds.items() if places}


def saved(model: Any, form: str) -> bytes:
    with TemporaryDirectory() as folder:
        model.save_model(os.fspath(path := Path(folder, "model")), format=form)
        return path.read_bytes()


def read(model: Any) -> tuple[list[Tree], Any]:
    """The trees of a model of numeric features, which compare float32, and the base of their sums."""
    content = json.loads(saved(model, "json"))
    scale, bias = content["scale_and_bias"]
    features = {own["feature_index"]: own for own in content["features_info"]["float_features"]}

    def split(node: Mapping[str, Any]) -> _Split:
        feature = features[node["float_feature_index"]]
        is_high = feature["has_nans"] and feature["nan_value_treatment"] == "AsTrue"
        return feature["flat_feature_index"], float(np.float32(node["border"])), not is_high

    trees = []
    for tree in content.get("oblivious_trees", ()):
        # The last split gives the highest bit of a leaf's number, so it is the root.
        levels = [split(node) for node in reversed(tree["splits"] or ())]
        splits = [own for depth, own in enumerate(levels) for _ in range(2**depth)]
        leaves = np.reshape(tree["leaf_values"], (len(splits) + 1, -1))
        values = np.vstack([np.zeros_like(leaves[1:]), leaves])
        trees.append(_tree([*splits, *[None] * len(leaves)], values * scale))
    for tree in content.get("trees", ()):
        nodes = [tree]
        for node in nodes:
            nodes += [node["left"], node["right"]] if "split" in node else []
        values = np.array(np.broadcast_arrays(*(np.atleast_1d(node.get("value", 0.0)) for node in nodes)))
        trees.append(_tree([split(n["split"]) if "split" in n else None for n in nodes], values * scale))
    return trees, np.zeros(trees[0].values.shape[1] if trees else 1) + (bias or 0)


def _tree(nodes: list[_Split | None], values: Any) -> Tree:
    """`nodes` are in breadth-first order, with None for a leaf."""
    is_split = np.array([node is not None for node in nodes])
    right = np.where(is_split, 2 * is_split.cumsum(), -1)
    features, thresholds, nan_left = map(
        np.array, zip(*(node or (0, 0.0, True) for node in nodes), strict=True)
    )
    return Tree(np.where(is_split, right - 1, -1), right, features, thresholds, nan_left, values)
