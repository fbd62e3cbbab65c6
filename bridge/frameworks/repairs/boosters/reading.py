"""Reads the model of an estimator of either library."""

from typing import Any

import numpy as np

from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.repairs import forests
from bridge.frameworks.repairs.boosters import lightgbm_model, xgboost_model
from bridge.frameworks.repairs.boosters.model import Boosted
from bridge.ir.tensors import Array


def read(estimator: Any) -> Boosted:
    booster = booster_of(estimator)
    if library_of(estimator) == "lightgbm":
        return lightgbm_model.read(booster)
    best = getattr(estimator, "best_iteration", None)  # Unlike an estimator, a bare Booster uses all trees.
    return xgboost_model.read(booster, None if best is None else best + 1)


def splits(estimator: Any) -> tuple[Array, Array]:
    """Features, and for each a value at which a split on it changes sides."""
    trees = read(estimator).trees
    bands = [
        (tree.features[node], bound) for tree in trees for node in tree.bands for bound in tree.bands[node]
    ]
    features, cuts = forests.splits(trees)
    features = np.concatenate([features, np.array([feature for feature, _ in bands], int)])
    cuts = np.concatenate([cuts, [bound for _, bound in bands]])
    if library_of(estimator) == "xgboost":  # A double changes sides where its rounding to float32 does.
        low, high = forests.float32_neighbours(cuts)
        features, cuts = np.tile(features, 2), np.concatenate([high, (low + high) / 2])
    # A split that parts missing values from all others has a threshold at the end of the range.
    usual = np.abs(cuts) < 1e38
    return features[usual], cuts[usual]
