"""Ensembles of arbitrary estimators. Each member is converted as a step of its own, with its repairs."""

from functools import cache
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, INT64
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import Algebra
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair

INNER_DEFECTS = (
    "For some settings, skl2onnx cannot convert this estimator, or combines the answers of those inside it "
    "wrongly. Those also keep the defects of their own converters."
)
INNER_DETAIL = "repairs each inner estimator, and combines their answers in double"


def plain_sample(step: Step) -> Any:
    """The sample as a matrix, as a meta-estimator passes it on once it has checked its input."""
    return step.sample if hasattr(step.sample, "toarray") else np.asarray(step.sample)


def _as_array(step: Step) -> Features:
    """The features of `plain_sample`. Beside text, each keeps its type, as in an array of objects."""
    if any(block.dtype.is_string() for block in step.given.blocks):
        return step.given
    return Features.of(step.matrix(), step.float_type, step.given.width)


@repair("voting", INNER_DETAIL, defect=INNER_DEFECTS, classes="VotingClassifier VotingRegressor")
def voting(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    members, kind = model.estimators_, getattr(model, "voting", None)
    weights = np.ones(len(members)) if model.weights is None else private(model, "_weights_not_none")
    method = "predict_proba" if kind == "soft" else "predict"
    if "transform" in step.wanted.values():
        return m.answers(transform=lambda: m.joined([m.ask(member, method) for member in members]))
    parts = [m.vote(e, range(len(model.classes_))) if kind == "hard" else m.ask(e, method) for e in members]
    total = m.added([part if w == 1 else m("Mul", part, w) for part, w in zip(parts, weights, strict=True)])
    mean = total if kind == "hard" else m("Div", total, np.sum(weights))
    return m.classified(mean) if kind else m.answers(predict=lambda: mean)


@repair("stacking", INNER_DETAIL, defect=INNER_DEFECTS, classes="StackingClassifier StackingRegressor")
def stacking(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    if isinstance(private(model, "_label_encoder", None), list):
        raise UnsupportedError("It has several labels. Put it in a MultiOutputClassifier")
    parts = []
    for member, method in zip(model.estimators_, model.stack_method_, strict=True):
        value = m.ask(member, method)
        parts.append(
            m.columns(value, [1]) if method == "predict_proba" and len(model.classes_) == 2 else value
        )
    sample = step.call("transform")
    own = [step.given] if model.passthrough else []
    stacked = Features.of(m.joined(parts), DOUBLE, sample.shape[1] - sum(part.width for part in own))
    given = Features.joined([stacked, *own])
    if "transform" in step.wanted.values():
        return m.answers(transform=lambda: given)
    made = dict(step.inner(model.final_estimator_, step.wanted, given=given, sample=sample))
    if answers.LABEL in made:
        made[answers.LABEL] = m.label(made[answers.LABEL].matrix(step.b, INT64))
    return made


@repair("bagging", INNER_DETAIL, defect=INNER_DEFECTS, classes="BaggingClassifier BaggingRegressor")
def bagging(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    whole, sample = _as_array(step), plain_sample(step)

    @cache
    def mean(method: str) -> ir.Value:
        parts = []
        for member, places in zip(model.estimators_, model.estimators_features_, strict=True):
            changes = {"given": whole.select(step.b, places), "sample": sample[:, places]}
            if not hasattr(member, method):
                parts.append(m.vote(member, range(model.n_classes_), **changes))
                continue
            value = m.ask(member, method, **changes)
            if method == "predict_proba" and len(member.classes_) < model.n_classes_:
                value = m.affine(value, np.eye(model.n_classes_)[member.classes_])
            parts.append(value)
        return m("Div", m.added(parts), len(parts))

    if not hasattr(model, "classes_"):
        return m.answers(predict=lambda: mean("predict"))
    return m.answers(
        predict=lambda: m.label(m.best(mean("predict_proba"))),
        predict_proba=lambda: mean("predict_proba"),
        decision_function=lambda: mean("decision_function"),
    )


@repair("boosting", INNER_DETAIL, defect=INNER_DEFECTS, classes="AdaBoostClassifier AdaBoostRegressor")
def boosting(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    changes = {"given": _as_array(step), "sample": plain_sample(step)}
    weights = model.estimator_weights_[: len(model.estimators_)]
    if not hasattr(model, "classes_"):
        predictions = m.joined([m.ask(member, "predict", **changes) for member in model.estimators_])
        return m.answers(predict=lambda: _weighted_median(m, predictions, weights))
    count = model.n_classes_
    if release("sklearn") < (1, 6) and model.algorithm == "SAMME.R":  # Its default
        shares = m.joined([m.ask(member, "predict_proba", **changes) for member in model.estimators_])
        least = np.finfo(model.estimators_[0].predict_proba(changes["sample"]).dtype).eps
        votes = m("Log", m("Max", shares, float(least)))
        gains = np.tile((count - 1) * (np.eye(count) - 1 / count), (len(weights), 1))
    else:
        votes = m.joined([m.vote(member, model.classes_, **changes) for member in model.estimators_])
        # A member gives its weight to the class that it predicts, and takes as much from the others together.
        gains = np.kron(weights[:, None], (count * np.eye(count) - 1) / (count - 1))
    scores = m.affine(votes, gains / model.estimator_weights_.sum())
    return m.answers(
        predict=lambda: m.label(m.best(scores)),
        predict_proba=lambda: m("Softmax", m("Div", scores, count - 1), axis=1),
        decision_function=lambda: m.affine(scores, [[-1], [1]]) if count == 2 else scores,
    )


def _weighted_median(m: Algebra, predictions: ir.Value, weights: Any) -> ir.Value:
    b = m.step.b
    order = b("TopK", predictions, [len(weights)], axis=1, largest=0)
    sums = b("CumSum", m.pick(weights, order), 1)
    below = m.holds("Less", sums, m("Mul", m.columns(sums, [-1]), 0.5), INT64)
    return b("GatherElements", predictions, b("GatherElements", order, m.total(below), axis=1), axis=1)


REPAIRS = (voting, stacking, bagging, boosting)
