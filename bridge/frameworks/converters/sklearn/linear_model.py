"""Linear classifiers and regressors."""

import numpy as np

from bridge.building.operations.linear import linear
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import INT64, Value
from bridge.frameworks.converters.scores import dense, holds, logistic_pair, shares, with_complement
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.extras import release
from bridge.frameworks.private import private

LINEAR_SCORES = Defect(
    "linear scores",
    "takes the label and the probabilities from the linear scores",
    "skl2onnx squares the odds of a LinearDiscriminantAnalysis with two classes, takes an SGDClassifier's "
    "label from probabilities that may be tied at 0 or 1, and gives one label of several.",
)
_NO_INTERCEPT = Defect(
    "no intercept",
    "computes a regression that has no intercept in double",
    "skl2onnx computes this regression in float32, where large terms cancel.",
)
_INNER = Defect(
    "inner estimator",
    "predicts with the estimator that this one has fitted",
    "skl2onnx has no converter for self-training, and computes RANSAC in float32.",
)


def _scores(step: Step) -> Value:
    model = step.estimator
    bias = model.intercept_ if hasattr(model, "intercept_") else -model.offset_
    return linear(step.b, step.given, np.atleast_2d(dense(model.coef_)).T, bias)


def classified(step: Step, link: str) -> Made:
    """A linear classifier's answers. `link` is "softmax", "ovr", "modified_huber", or "symmetric", which
    takes the softmax of two classes' single score and its negative."""
    b, scores = step.b, _scores(step)
    is_binary = scores.width == 1

    def label() -> Value:
        if is_binary and "predict_proba" not in step.wanted.values():
            return step.label(holds(b, "Greater", scores, 0, INT64))
        return step.best(b("Mul", scores, [0, 1]) if is_binary else scores)  # `logistic_pair` shares the Mul.

    def probabilities() -> Value:
        if link == "modified_huber":
            each = b("Div", b("Add", b("Clip", scores, -1, 1), 1), 2)
            return with_complement(b, each) if is_binary else shares(b, each, 1 / scores.width)
        if link == "symmetric":
            return b("Softmax", b("Mul", scores, [-1, 1]), axis=1)
        if is_binary:
            return logistic_pair(step, scores)
        if link == "softmax":
            return b("Softmax", scores, axis=1)
        return shares(b, sigmoid(b, scores), 1 / scores.width if release("sklearn") >= (1, 9) else np.nan)

    return step.gives(predict=label, predict_proba=probabilities, decision_function=scores)


@converter("LogisticRegression LogisticRegressionCV")
def logistic_regression(step: Step) -> Made:
    model = step.estimator
    kind = getattr(model, "multi_class", "auto")  # The setting ends with scikit-learn 1.7.
    if kind == "multinomial":
        return classified(step, "symmetric" if len(model.classes_) == 2 else "softmax")
    binary_solvers = ("liblinear", "newton-cholesky") if release("sklearn") < (1, 6) else ("liblinear",)
    return classified(step, "ovr" if kind == "ovr" or model.solver in binary_solvers else "softmax")


@converter("SGDClassifier Perceptron PassiveAggressiveClassifier RidgeClassifier RidgeClassifierCV LinearSVC")
def classifier(step: Step) -> Made:
    model = step.estimator
    is_multilabel = "multilabel" in private(model, "_label_binarizer.y_type_", "")
    if is_multilabel or hasattr(model, "predict_proba"):
        step.report(LINEAR_SCORES)
    if not is_multilabel:
        return classified(step, "modified_huber" if getattr(model, "loss", "") == "modified_huber" else "ovr")
    scores = _scores(step)
    return step.gives(predict=holds(step.b, "Greater", scores, 0, INT64), decision_function=scores)


@converter(
    "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV LassoLars LassoLarsCV "
    "LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV BayesianRidge ARDRegression "
    "HuberRegressor QuantileRegressor TheilSenRegressor LinearSVR MultiTaskLasso MultiTaskLassoCV "
    "MultiTaskElasticNet MultiTaskElasticNetCV"
)
def regressor(step: Step) -> Made:
    if not step.estimator.fit_intercept:
        step.report(_NO_INTERCEPT)
    is_narrow = step.estimator.coef_.dtype == np.float32  # On float32 rows, its answer is float32 too.
    return step.gives(predict=step.b.cast(_scores(step), step.float_type) if is_narrow else _scores(step))


@converter("PoissonRegressor GammaRegressor TweedieRegressor SGDRegressor PassiveAggressiveRegressor")
def generalized_regressor(step: Step) -> Made:
    model, scores = step.estimator, _scores(step)
    is_log = hasattr(model, "solver") and type(private(model, "_base_loss.link")).__name__ == "LogLink"
    return step.gives(predict=step.b("Exp", scores) if is_log else scores)


@converter("SGDOneClassSVM")
def one_class(step: Step) -> Made:
    return outliers(step, _scores(step))


def outliers(step: Step, scores: Value) -> Made:
    """An outlier detector's answers. A score of 0 is an inlier's."""
    label = step.label(holds(step.b, "Less", scores, 0, INT64), [1, -1])
    return step.gives(predict=label, decision_function=scores)


@converter("RANSACRegressor SelfTrainingClassifier", _INNER)
def inner_estimator(step: Step) -> Made:
    return step.inner(step.estimator.estimator_, step.wanted)
