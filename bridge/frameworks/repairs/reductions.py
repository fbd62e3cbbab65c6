"""Estimators that split many classes or many targets into simpler problems."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from bridge import ir
from bridge.building.builder import DOUBLE, INT64
from bridge.frameworks import answers
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import Algebra, dense, pair_scores, pair_votes
from bridge.frameworks.repairs.committees import INNER_DEFECTS, INNER_DETAIL, plain_sample
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair


def _positive(m: Algebra, member: Any, method: str, **changes: Any) -> ir.Value:
    """A binary estimator's answer for its second class, as [N, 1]."""
    if type(member).__name__ == "_ConstantPredictor":  # It stands in for a label that never varied.
        return m.step.b.filled(m.step.given.blocks[0].value, 1, member.y_.item(), DOUBLE)
    value = m.ask(member, method, **changes)
    return m.columns(value, [1]) if method == "predict_proba" else value


def _margin_method(member: Any) -> str:
    if is_regressor(member):
        return "predict"
    return "decision_function" if hasattr(member, "decision_function") else "predict_proba"


def _margins(m: Algebra, **changes: Any) -> ir.Value:
    return m.joined([_positive(m, e, _margin_method(e), **changes) for e in m.step.estimator.estimators_])


def _above_threshold(m: Algebra, margins: ir.Value) -> ir.Value:
    threshold_for = private("sklearn.multiclass", "_threshold_for_binary_predict")
    return m.holds("Greater", margins, threshold_for(m.step.estimator.estimators_[0]), INT64)


@repair("one versus rest", INNER_DETAIL, defect=INNER_DEFECTS, classes="OneVsRestClassifier")
def one_versus_rest(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    members = model.estimators_

    @cache
    def answer(at: int, method: str) -> ir.Value:
        return _positive(m, members[at], method)

    def margins() -> ir.Value:
        return m.joined([answer(at, _margin_method(member)) for at, member in enumerate(members)])

    def label() -> Features:
        if model.multilabel_:
            return Features.of(_above_threshold(m, margins()), INT64, len(members))
        if len(members) == 1:
            return m.label(_above_threshold(m, margins()))
        # Before scikit-learn 1.8, a tie goes to the last class.
        return m.label(m("ArgMax", margins(), axis=1, select_last_index=int(release("sklearn") < (1, 8))))

    def probabilities() -> ir.Value:
        each = m.joined([answer(at, "predict_proba") for at in range(len(members))])
        if len(members) == 1:
            return m.with_complement(each)
        return each if model.multilabel_ else m.shares(each, 0 if release("sklearn") >= (1, 7) else np.nan)

    return m.answers(predict=label, predict_proba=probabilities, decision_function=margins)


@repair("one versus one", INNER_DETAIL, defect=INNER_DEFECTS, classes="OneVsOneClassifier")
def one_versus_one(step: Step) -> Made:
    model, m, sample = step.estimator, Algebra(step), plain_sample(step)
    count = len(model.classes_)
    winners = m.joined([m.ask(member, "predict", sample=sample) for member in model.estimators_])
    scores = pair_scores(m, pair_votes(m, winners, count), _margins(m, sample=sample), count)
    if count == 2:
        scores = m.columns(scores, [1])
    return m.answers(
        predict=lambda: m.label(_above_threshold(m, scores) if count == 2 else m.best(scores)),
        decision_function=lambda: scores,
    )


@repair("output code", INNER_DETAIL, defect=INNER_DEFECTS, classes="OutputCodeClassifier")
def output_code(step: Step) -> Made:
    m, codes = Algebra(step), step.estimator.code_book_
    return m.answers(predict=lambda: m.label(m.best(m.affine(_margins(m), codes.T, -(codes**2).sum(1) / 2))))


@repair(
    "several targets",
    INNER_DETAIL,
    defect=INNER_DEFECTS,
    classes="MultiOutputClassifier MultiOutputRegressor",
)
def several_targets(step: Step) -> Made:
    parts = [step.inner(member, step.wanted) for member in step.estimator.estimators_]
    return {name: Features.joined([part[name] for part in parts]) for name in step.wanted}


@repair("chain", INNER_DETAIL, defect=INNER_DEFECTS, classes="ClassifierChain RegressorChain")
def chain(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    passed = getattr(model, "chain_method_", "predict")
    method = passed.replace("_log", "")
    methods = dict.fromkeys([*step.wanted.values(), method])
    value, sample, links = m.x, dense(step.sample), []
    for member in model.estimators_:
        changes = {"given": Features.of(value, DOUBLE, sample.shape[1]), "sample": sample}
        links.append({name: _positive(m, member, name, **changes) for name in methods})
        value = m.joined([value, links[-1][method] if method == passed else m("Log", links[-1][method])])
        with answers.quietly():
            sample = np.hstack([sample, answers.matrix(getattr(member, passed)(sample))[:, -1:]])
    ordered = [links[place] for place in np.argsort(model.order_)]
    return {
        name: Features.of(m.joined([link[wanted] for link in ordered]), DOUBLE, len(ordered))
        for name, wanted in step.wanted.items()
    }


REPAIRS = (one_versus_rest, one_versus_one, output_code, several_targets, chain)
