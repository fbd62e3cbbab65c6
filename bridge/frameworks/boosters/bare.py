"""A bare Booster as an estimator. Every answer comes from the Booster's own `predict`."""

import json
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.extras import require
from bridge.ir.tensors import Array

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "binary:logistic", "multi:softprob", "multi:softmax")


class _Bare(BaseEstimator):  # type: ignore[misc]
    def __init__(self, booster: Any) -> None:
        self.booster = booster
        if library_of(booster) == "lightgbm":
            self.n_features_in_, names = booster.num_feature(), booster.feature_name()
        else:
            self.n_features_in_, names = booster.num_features(), booster.feature_names
        if names and names != [f"Column_{place}" for place in range(len(names))]:
            self.feature_names_in_ = np.array(names, object)

    def fit(self, *_: Any) -> None:
        """scikit-learn takes only an object with this method for an estimator."""
        raise TypeError("a Booster is trained by its own library")

    def _answer(self, rows: Any, **options: Any) -> Array:
        if library_of(self.booster) == "xgboost":
            names = None if hasattr(rows, "columns") else self.booster.feature_names
            rows = require("xgboost").DMatrix(rows, feature_names=names, enable_categorical=True)
        return np.asarray(self.booster.predict(rows, **options))


class BoosterRegressor(RegressorMixin, _Bare):  # type: ignore[misc]
    def predict(self, rows: Any) -> Array:
        return self._answer(rows)


class BoosterClassifier(ClassifierMixin, _Bare):  # type: ignore[misc]
    """Gives a label and the probability of every class, as the libraries' own estimators and exports do."""

    def __init__(self, booster: Any) -> None:
        super().__init__(booster)
        self.objective, count, _ = _task(booster)
        self.classes_ = np.arange(max(2, count))

    def predict_proba(self, rows: Any) -> Array:
        if self.objective == "multi:softmax":  # Its `predict` gives only the label.
            return np.asarray(
                require("scipy.special").softmax(self._answer(rows, output_margin=True), axis=1)
            )
        found = self._answer(rows)
        return found if found.ndim == 2 else np.stack([1 - found, found], axis=1)

    def predict(self, rows: Any) -> Array:
        return np.asarray(self.predict_proba(rows).argmax(axis=1))


def wrapped(booster: Any) -> Any:
    objective, _, targets = _task(booster)
    return (BoosterClassifier if objective in _CLASSIFYING and targets == 1 else BoosterRegressor)(booster)


def booster_of(estimator: Any) -> Any:
    if isinstance(estimator, _Bare):
        return estimator.booster
    return estimator.booster_ if library_of(estimator) == "lightgbm" else estimator.get_booster()


def _task(booster: Any) -> tuple[str, int, int]:
    """The objective, and the numbers of classes and of targets."""
    if library_of(booster) == "lightgbm":
        head = booster.dump_model(num_iteration=1)
        return head.get("objective", "").partition(" ")[0], head["num_class"], 1
    learner = json.loads(booster.save_config())["learner"]
    sizes = learner["learner_model_param"]
    return learner["objective"]["name"], int(sizes["num_class"]), int(sizes["num_target"])
