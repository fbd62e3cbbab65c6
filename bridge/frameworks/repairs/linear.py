"""The settings of linear models, discriminant analysis and networks that skl2onnx gets wrong."""

import numpy as np

from bridge import ir
from bridge.building.builder import INT64
from bridge.errors import UnsupportedError
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import NO_CONVERTER, Algebra, dense
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair

_ACTIVATIONS = {"identity": "Identity", "relu": "Relu", "tanh": "Tanh", "exp": "Exp"}


def _scores(m: Algebra) -> ir.Value:
    model = m.step.estimator
    return m.affine(m.x, np.atleast_2d(dense(model.coef_)).T, np.ravel(model.intercept_))


@repair(
    "linear scores",
    "takes the label and the probabilities from the linear scores",
    defect="skl2onnx squares the odds of a LinearDiscriminantAnalysis with two classes, takes an "
    "SGDClassifier's label from probabilities that may be tied at 0 or 1, and gives one label of several.",
    classes="LinearDiscriminantAnalysis SGDClassifier RidgeClassifier RidgeClassifierCV",
)
def linear_scores(step: Step) -> Made | None:
    model, m = step.estimator, Algebra(step)
    is_multilabel = "multilabel" in private(model, "_label_binarizer.y_type_", "")
    if "transform" in step.wanted.values() or not (is_multilabel or hasattr(model, "predict_proba")):
        return None
    scores, count, loss = _scores(m), len(model.classes_), getattr(model, "loss", None)

    def label() -> Features:
        if is_multilabel:
            return Features.of(m.holds("Greater", scores, 0, INT64), INT64, count)
        return m.label(m.holds("Greater", scores, 0, INT64) if count == 2 else m.best(scores))

    def probabilities() -> ir.Value:
        if loss is None and count > 2:
            return m("Softmax", scores, axis=1)
        is_huber = loss == "modified_huber"
        each = m("Div", m("Add", m("Clip", scores, -1, 1), 1), 2) if is_huber else m.sigmoid(scores)
        if_none = 1 / count if is_huber or release("sklearn") >= (1, 9) else np.nan
        return m.with_complement(each) if count == 2 else m.shares(each, if_none)

    return m.answers(predict=label, predict_proba=probabilities, decision_function=lambda: scores)


@repair(
    "no intercept",
    "computes a regression that has no intercept in double",
    defect="skl2onnx computes this regression in float32, where large terms cancel.",
    classes="LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV LassoLars "
    "LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV BayesianRidge "
    "ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor LinearSVR MultiTaskLasso "
    "MultiTaskLassoCV MultiTaskElasticNet MultiTaskElasticNetCV",
)
def no_intercept(step: Step) -> Made | None:
    m = Algebra(step)
    return None if step.estimator.fit_intercept else m.answers(predict=lambda: _scores(m))


@repair(
    "quadratic scores",
    "gives the decision function",
    defect="skl2onnx gives probabilities where the decision function is needed.",
    classes="QuadraticDiscriminantAnalysis",
)
def quadratic_scores(step: Step) -> Made | None:
    if [*step.wanted.values()] != ["decision_function"]:
        return None
    model, m = step.estimator, Algebra(step)
    parameters = zip(model.means_, model.rotations_, model.scalings_, strict=True)
    gaps = [m.affine(m("Sub", m.x, mean), turn / np.sqrt(2 * scale)) for mean, turn, scale in parameters]
    offsets = np.log(model.priors_) - [np.log(scale).sum() / 2 for scale in model.scalings_]
    scores = m("Sub", offsets, m.joined([m.total(m("Mul", gap, gap)) for gap in gaps]))
    return m.answers(decision_function=lambda: m.affine(scores, [[-1], [1]]) if len(gaps) == 2 else scores)


@repair(
    "network output",
    "builds a network that has several labels or the Poisson loss",
    defect="skl2onnx cannot convert the Poisson loss, and decides several labels in float32.",
    classes="MLPClassifier MLPRegressor",
)
def network_output(step: Step) -> Made | None:
    model, m = step.estimator, Algebra(step)
    is_multilabel = model.out_activation_ == "logistic" and model.n_outputs_ > 1
    if not is_multilabel and model.out_activation_ != "exp":
        return None
    value, activations = m.x, [*[model.activation] * (len(model.coefs_) - 1), model.out_activation_]
    for weights, bias, activation in zip(model.coefs_, model.intercepts_, activations, strict=True):
        value = m.affine(value, weights, bias)
        value = m.sigmoid(value) if activation == "logistic" else m(_ACTIVATIONS[activation], value)
    if not is_multilabel:
        return m.answers(predict=lambda: value)
    labels = Features.of(m.holds("Greater", value, 0.5, INT64), INT64, model.n_outputs_)
    return m.answers(predict=lambda: labels, predict_proba=lambda: value)


@repair("hidden units", "builds the hidden layer", defect=NO_CONVERTER, classes="BernoulliRBM")
def hidden_units(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    return m.answers(transform=lambda: m.sigmoid(m.affine(m.x, model.components_.T, model.intercept_hidden_)))


@repair("selection", "keeps the chosen features", defect=NO_CONVERTER, classes="SequentialFeatureSelector")
def selection(step: Step) -> Made:
    places = np.flatnonzero(step.estimator.support_).tolist()
    return Algebra(step).answers(transform=lambda: step.given.select(step.b, places))


@repair("refusal", "is not exported", defect="", classes="GaussianProcessClassifier")
def gaussian_process(step: Step) -> Made:
    raise UnsupportedError(
        "Its converter needs an operator, Solve, that ONNX Runtime lacks. Use Nystroem and LogisticRegression"
    )


REPAIRS = (
    linear_scores,
    no_intercept,
    quadratic_scores,
    network_output,
    hidden_units,
    selection,
    gaussian_process,
)
