"""Classifiers that split many classes into problems of two."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, INT64, Value
from bridge.frameworks.converters.scores import (
    asked,
    combining,
    holds,
    pair_scores,
    pair_votes,
    plain_sample,
    shares,
    with_complement,
)
from bridge.frameworks.converters.step import Made, Step, converter
from bridge.frameworks.extras import release
from bridge.frameworks.private import private


def positive(step: Step, member: Any, method: str, **changes: Any) -> Value:
    """A binary estimator's answer for its second class, as [N, 1]."""
    b = step.b
    if type(member).__name__ == "_ConstantPredictor":  # It stands in for a label that never varied.
        return b.filled(step.given.column(b, 0).dense(b).value, 1, member.y_.item(), DOUBLE)
    value = asked(step, member, method, **changes)
    return b("Gather", value, [1], axis=1) if method == "predict_proba" else value


def _margin_method(member: Any) -> str:
    if is_regressor(member):
        return "predict"
    return "decision_function" if hasattr(member, "decision_function") else "predict_proba"


def _margins(step: Step, **changes: Any) -> Value:
    return step.b.joined(
        [positive(step, e, _margin_method(e), **changes) for e in step.estimator.estimators_]
    )


def _above_threshold(step: Step, margins: Value) -> Value:
    threshold_for = private("sklearn.multiclass", "_threshold_for_binary_predict")
    return holds(step.b, "Greater", margins, threshold_for(step.estimator.estimators_[0]), INT64)


@converter("OneVsRestClassifier", combining("one versus rest"))
def one_versus_rest(step: Step) -> Made:
    model, b, members = step.estimator, step.b, step.estimator.estimators_

    @cache
    def answer(at: int, method: str) -> Value:
        return positive(step, members[at], method)

    def margins() -> Value:
        return b.joined([answer(at, _margin_method(member)) for at, member in enumerate(members)])

    def label() -> Value:
        if model.multilabel_:
            return _above_threshold(step, margins())
        if len(members) == 1:
            return step.label(_above_threshold(step, margins()))
        return step.best(margins(), last=release("sklearn") < (1, 8))

    def probabilities() -> Value:
        each = b.joined([answer(at, "predict_proba") for at in range(len(members))])
        if len(members) == 1:
            return with_complement(b, each)
        return each if model.multilabel_ else shares(b, each, 0 if release("sklearn") >= (1, 7) else np.nan)

    return step.gives(predict=label, predict_proba=probabilities, decision_function=margins)


@converter("OneVsOneClassifier", combining("one versus one"))
def one_versus_one(step: Step) -> Made:
    model, b, sample = step.estimator, step.b, plain_sample(step)
    winners = b.joined([asked(step, member, "predict", sample=sample) for member in model.estimators_])
    scores = pair_scores(b, pair_votes(b, winners, len(model.classes_)), _margins(step, sample=sample))
    if scores.width > 2:
        return step.gives(predict=step.best(scores), decision_function=scores)
    scores = b("Gather", scores, [1], axis=1)
    return step.gives(predict=step.label(_above_threshold(step, scores)), decision_function=scores)


@converter("OutputCodeClassifier", combining("output code"))
def output_code(step: Step) -> Made:
    codes = step.estimator.code_book_
    return step.gives(predict=step.best(linear(step.b, _margins(step), codes.T, -(codes**2).sum(1) / 2)))
