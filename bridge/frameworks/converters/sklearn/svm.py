"""Support vector machines. LinearSVC and LinearSVR are linear models like any other."""

import numpy as np

from bridge.building.operations.coupling import Coupling
from bridge.building.operations.linear import linear, stored
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import DOUBLE, INT64, Value
from bridge.frameworks.converters.scores import dense, holds, pair_scores, pair_votes
from bridge.frameworks.converters.sklearn.kernel_approximation import kernel_values
from bridge.frameworks.converters.sklearn.linear_model import classifier, regressor
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

__all__ = ["classifier", "regressor", "support_vectors"]

_LEAST = 1e-7
_IN_DOUBLE = Defect(
    "support vectors in double",
    "computes the kernel and its weighted sum in double",
    "ONNX's operators for support vector machines compute in float32, and large terms cancel in their sums.",
)


@converter("SVR NuSVR OneClassSVM SVC NuSVC", _IN_DOUBLE)
def support_vectors(step: Step) -> Made:
    svm, b = step.estimator, step.b
    scores = pairs = _decision(step)
    if type(svm).__name__.endswith("SVR"):
        return step.gives(predict=scores)
    if not hasattr(svm, "classes_"):
        label = step.label(holds(b, "Greater", scores, 0, INT64), [-1, 1])
    elif (count := len(svm.classes_)) == 2:  # A score of 0 gives the second class.
        label = step.label(holds(b, "Less", scores, 0, INT64), svm.classes_[::-1])
    else:
        votes = pair_votes(b, b("Sub", 1, holds(b, "Greater", scores, 0)), count)
        if svm.decision_function_shape == "ovr":
            scores = pair_scores(b, pair_votes(b, holds(b, "Less", scores, 0), count), b("Neg", scores))
        label = step.best(scores if svm.break_ties else votes)
    return step.gives(predict=label, decision_function=scores, predict_proba=lambda: _shares(step, pairs))


def _shares(step: Step, pairs: Value) -> Value:
    """Platt's sigmoid for each pair, kept off 0 and 1. For two classes, libsvm's score has the other sign."""
    svm, b, count = step.estimator, step.b, len(step.estimator.classes_)
    slopes, offsets = private(svm, "_probA") * (1 if count == 2 else -1), private(svm, "_probB")
    wins = b("Min", b("Max", sigmoid(b, b("Sub", b("Mul", pairs, slopes), offsets)), _LEAST), 1 - _LEAST)
    return b.apply(Coupling(count), [wins], Value(DOUBLE, count))[0]


def _decision(step: Step) -> Value:
    """One score, or for more than two classes a score for the first class of each pair."""
    svm, b, dual = step.estimator, step.b, dense(step.estimator.dual_coef_).T
    if not len(dual):  # A regression whose targets all lie within its margin has no support vectors.
        return linear(b, step.given, np.zeros((step.given.width, 1)), svm.intercept_)
    if svm.kernel == "linear":
        return linear(b, step.given, dense(svm.coef_).T, svm.intercept_)
    settings = {"gamma": private(svm, "_gamma"), "degree": svm.degree, "coef0": svm.coef0}
    values = kernel_values(step, svm.support_vectors_, svm.kernel, **settings)
    if len(svm.intercept_) == 1:
        return linear(b, values, dual, svm.intercept_)
    # Each pair's weights are mostly zeros, so the file holds libsvm's form, which is unpacked as it loads.
    first, second = np.triu_indices(len(svm.classes_), 1)
    packed = stored(b, dual)
    owners = stored(b, np.repeat(np.arange(len(svm.classes_), dtype=float), svm.n_support_)[:, None])
    halves = [
        b("Mul", b("Gather", packed, column, axis=1), holds(b, "Equal", owners, owner))
        for owner, column in ((first, second - 1), (second, first))
    ]
    scores = b("Gemm", values, b("Add", *halves), svm.intercept_)
    scores.width = len(first)
    return scores
