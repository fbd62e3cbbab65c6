"""Reads the model of an estimator of either library."""

from typing import Any

from bridge.frameworks.boosters import lightgbm_model, xgboost_model
from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.boosters.model import Boosted


def read(estimator: Any) -> Boosted:
    booster = booster_of(estimator)
    if library_of(estimator) == "lightgbm":
        return lightgbm_model.read(booster)
    best = getattr(estimator, "best_iteration", None)  # Unlike an estimator, a bare Booster uses all trees.
    return xgboost_model.read(booster, None if best is None else best + 1)
