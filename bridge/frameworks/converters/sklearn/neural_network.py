"""Multilayer perceptrons and restricted Boltzmann machines."""

from bridge.building.operations.linear import linear
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import DOUBLE, INT64, Value
from bridge.frameworks.converters.scores import holds, logistic_pair, unconverted
from bridge.frameworks.converters.step import Defect, Made, Step, converter

_ACTIVATIONS = {"identity": "Identity", "relu": "Relu", "tanh": "Tanh", "exp": "Exp"}
_NETWORK_OUTPUT = Defect(
    "network output",
    "builds a network that has several labels or the Poisson loss",
    "skl2onnx cannot convert the Poisson loss, and decides several labels in float32.",
)


@converter("MLPClassifier MLPRegressor")
def perceptron(step: Step) -> Made:
    model, b, output = step.estimator, step.b, step.estimator.out_activation_
    is_multilabel = output == "logistic" and model.n_outputs_ > 1
    dtype = step.float_type if model.coefs_[0].dtype == "float32" else DOUBLE
    if is_multilabel or output == "exp":
        step.report(_NETWORK_OUTPUT)
        dtype = DOUBLE

    def activated(value: Value, name: str) -> Value:
        return sigmoid(b, value) if name == "logistic" else b(_ACTIVATIONS[name], value)

    value = linear(b, step.given, model.coefs_[0], model.intercepts_[0], dtype)
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        value = linear(b, activated(value, model.activation), weights, bias, dtype)
    if output == "softmax":
        return step.classified(b("Softmax", value, axis=1))
    if output == "logistic" and not is_multilabel:
        pair = logistic_pair(step, value)
        label = step.label(b("ArgMax", pair, axis=1), model.classes_[[0, -1]])  # There may be only one class.
        return step.gives(predict=label, predict_proba=pair)
    value = activated(value, output)
    return step.gives(
        predict=holds(b, "Greater", value, 0.5, INT64) if is_multilabel else value, predict_proba=value
    )


@converter("BernoulliRBM", unconverted("hidden units", "builds the hidden layer"))
def hidden_units(step: Step) -> Made:
    model, b = step.estimator, step.b
    return step.gives(
        transform=sigmoid(b, linear(b, step.given, model.components_.T, model.intercept_hidden_))
    )
