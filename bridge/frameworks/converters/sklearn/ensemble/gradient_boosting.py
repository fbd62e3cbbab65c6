"""Gradient boosting, with plain trees or with trees on histograms."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from bridge.building import tree_sums
from bridge.building.columns import Features
from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, FLOAT, Value
from bridge.errors import UnsupportedError
from bridge.frameworks import answers, sklearn_trees, structure
from bridge.frameworks.converters.boosting import from_logits, raw_scores
from bridge.frameworks.converters.scores import asked
from bridge.frameworks.converters.sklearn.tree import exact_trees
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private


@converter(
    "GradientBoostingClassifier GradientBoostingRegressor",
    exact_trees(
        "skl2onnx adds the leaves in float32, which shows where large values cancel. It cannot convert "
        "an estimator that was given as `init`."
    ),
)
def plain(step: Step) -> Made:
    model, b = step.estimator, step.b
    trees = [
        replace(sklearn_trees.of_estimator(tree, tree.tree_.value * model.learning_rate), first_output=output)
        for (_, output), tree in np.ndenumerate(model.estimators_)
    ]
    scale = 2 if model.loss == "exponential" else 1
    if _is_constant(model.init_):
        with answers.quietly():
            base = private(model, "_raw_predict_init")(np.zeros((1, model.n_features_in_)))
        raw = raw_scores(step, trees, step.given, base)
    else:
        added = tree_sums.centered(b, trees, step.given, np.zeros(model.estimators_.shape[1]))
        raw = b("Add", b.cast(added, DOUBLE), _first_guess(step, scale))
    if is_classifier(model):
        return from_logits(step, raw, scale, zero_is_positive=True)
    return step.gives(predict=raw)


def _is_constant(init: Any) -> bool:
    if type(init).__name__ == "DummyClassifier" and init.strategy == "stratified":
        raise UnsupportedError("Its `init` answers at random. Fit it with the default `init`")
    return isinstance(init, str) or type(init).__name__ in ("DummyClassifier", "DummyRegressor")


def _first_guess(step: Step, scale: float) -> Value:
    """The raw prediction of the estimator that boosting started from, which gets its input as float32."""
    model, b = step.estimator, step.b
    inputs = {"given": step.given.cast(b, FLOAT), "sample": answers.matrix(step.sample).astype(np.float32)}
    if not is_classifier(model):
        return asked(step, model.init_, "predict", **inputs)
    shares, count = asked(step, model.init_, "predict_proba", **inputs), len(model.classes_)
    link = np.array([[-1.0], [1.0]]) / scale if count == 2 else np.eye(count) - 1 / count
    return linear(b, b("Log", b("Max", shares, np.finfo(np.float64).eps)), link)


@converter(
    "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    Defect(
        "exact histogram trees",
        "compares in double, and keeps the sets of categories, the branches for missing values and the link",
        "skl2onnx compares with these trees' thresholds in float32, where scikit-learn does so in double. It "
        "also knows no categorical splits, and with some releases of protobuf it fails on every such model.",
    ),
)
def histograms(step: Step) -> Made:
    model, b, trees = step.estimator, step.b, [*sklearn_trees.of_histograms(step.estimator)]
    raw = raw_scores(step, trees, _encoded(step), private(model, "_baseline_prediction"))
    link = type(private(model, "_loss.link")).__name__
    if is_classifier(model) and link in ("LogitLink", "MultinomialLogit", "HalfLogitLink"):
        return from_logits(step, raw, 2 if link == "HalfLogitLink" else 1)
    if link in ("IdentityLink", "LogLink"):
        return step.gives(predict=b("Exp", b.cast(raw, DOUBLE)) if link == "LogLink" else raw)
    raise UnsupportedError(f"Its loss has the link {link}. Fit it with one of the losses that have a name")


def _encoded(step: Step) -> Features:
    """The trees' features. The model's own encoder turns a missing or unseen category into NaN."""
    if (encoder := structure.own_encoder(step.estimator)) is None:
        return step.given
    order, count = sklearn_trees.histogram_order(step.estimator).tolist(), encoder.n_features_in_
    sample = private("sklearn.utils", "_safe_indexing")(step.sample, order[:count], axis=1)
    codes = step.ask(encoder, "transform", given=step.given.select(step.b, order[:count]), sample=sample)
    return Features.joined([codes, step.given.select(step.b, order[count:])])
