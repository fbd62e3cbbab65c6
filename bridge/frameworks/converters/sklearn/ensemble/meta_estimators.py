"""Ensembles of arbitrary estimators. Each member is converted as a step of its own."""

from functools import cache, partial
from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.operations.linear import linear
from bridge.building.values import INT64, Value
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.converters.scores import asked, combining, holds, plain_sample, total, vote
from bridge.frameworks.converters.step import Made, Step, converter
from bridge.frameworks.extras import release
from bridge.frameworks.private import private


@converter("VotingClassifier VotingRegressor", combining("voting"))
def voting(step: Step) -> Made:
    model, b = step.estimator, step.b
    members, kind = model.estimators_, getattr(model, "voting", None)
    weights = np.ones(len(members)) if model.weights is None else private(model, "_weights_not_none")
    method = "predict_proba" if kind == "soft" else "predict"
    if "transform" in step.wanted.values():
        return step.gives(transform=b.joined([asked(step, member, method) for member in members]))
    parts = [
        vote(step, member, range(len(model.classes_))) if kind == "hard" else asked(step, member, method)
        for member in members
    ]
    sums = b.added([part if w == 1 else b("Mul", part, w) for part, w in zip(parts, weights, strict=True)])
    mean = sums if kind == "hard" else b("Div", sums, np.sum(weights))
    return step.classified(mean) if kind else step.gives(predict=mean)


@converter("StackingClassifier StackingRegressor", combining("stacking"))
def stacking(step: Step) -> Made:
    model, b, parts = step.estimator, step.b, []
    if isinstance(private(model, "_label_encoder", None), list):
        raise UnsupportedError("It has several labels. Put it in a MultiOutputClassifier")
    for member, method in zip(model.estimators_, model.stack_method_, strict=True):
        value, is_pair = asked(step, member, method), method == "predict_proba" and len(model.classes_) == 2
        parts.append(b("Gather", value, [1], axis=1) if is_pair else value)
    given = Features.joined([Features.of(b.joined(parts)), *[step.given] * model.passthrough])
    if "transform" in step.wanted.values():
        return step.gives(transform=given)
    made = dict(step.inner(model.final_estimator_, step.wanted, given=given, sample=step.call("transform")))
    if answers.LABEL in made:
        made[answers.LABEL] = Features.of(step.label(made[answers.LABEL].matrix(b, INT64)))
    return made


@converter("BaggingClassifier BaggingRegressor", combining("bagging"))
def bagging(step: Step) -> Made:
    model, b, whole, sample = step.estimator, step.b, _as_array(step), plain_sample(step)

    @cache
    def mean(method: str) -> Value:
        parts = []
        for member, places in zip(model.estimators_, model.estimators_features_, strict=True):
            changes = {"given": whole.select(b, places), "sample": sample[:, places]}
            if not hasattr(member, method):
                parts.append(vote(step, member, range(model.n_classes_), **changes))
                continue
            value = asked(step, member, method, **changes)
            if method == "predict_proba" and len(member.classes_) < model.n_classes_:
                value = linear(b, value, np.eye(model.n_classes_)[member.classes_])
            parts.append(value)
        return b("Div", b.added(parts), len(parts))

    if not hasattr(model, "classes_"):
        return step.gives(predict=mean("predict"))
    return step.gives(
        predict=lambda: step.best(mean("predict_proba")),
        predict_proba=partial(mean, "predict_proba"),
        decision_function=partial(mean, "decision_function"),
    )


@converter("AdaBoostClassifier AdaBoostRegressor", combining("boosting"))
def ada_boost(step: Step) -> Made:
    model, b, members = step.estimator, step.b, step.estimator.estimators_
    changes = {"given": _as_array(step), "sample": plain_sample(step)}
    weights = model.estimator_weights_[: len(members)]
    if not hasattr(model, "classes_"):
        predictions = b.joined([asked(step, member, "predict", **changes) for member in members])
        return step.gives(predict=_weighted_median(b, predictions, weights))
    count = model.n_classes_
    if release("sklearn") < (1, 6) and model.algorithm == "SAMME.R":  # Its default
        shares = b.joined([asked(step, member, "predict_proba", **changes) for member in members])
        votes = b("Log", b("Max", shares, np.finfo(members[0].predict_proba(changes["sample"]).dtype).eps))
        gains = np.tile((count - 1) * (np.eye(count) - 1 / count), (len(weights), 1))
    else:
        votes = b.joined([vote(step, member, model.classes_, **changes) for member in members])
        # A member gives its weight to the class that it predicts, and takes as much from the others together.
        gains = np.kron(weights[:, None], (count * np.eye(count) - 1) / (count - 1))
    scores = linear(b, votes, gains / model.estimator_weights_.sum())
    return step.gives(
        predict=step.best(scores),
        predict_proba=b("Softmax", b("Div", scores, count - 1), axis=1),
        decision_function=linear(b, scores, [[-1], [1]]) if count == 2 else scores,
    )


def _as_array(step: Step) -> Features:
    """The features of `plain_sample`. Beside text, each keeps its type, as in an array of objects."""
    has_text = any(column.dtype.is_string() for column in step.given.columns)
    return step.given if has_text else step.given.cast(step.b, step.float_type)


def _weighted_median(b: Builder, predictions: Value, weights: Any) -> Value:
    order = b("TopK", predictions, [len(weights)], axis=1, largest=0)
    sums = b("CumSum", b("Gather", weights, order), 1)
    below = holds(b, "Less", sums, b("Mul", b("Gather", sums, [-1], axis=1), 0.5), INT64)
    return b("GatherElements", predictions, b("GatherElements", order, total(b, below), axis=1), axis=1)
