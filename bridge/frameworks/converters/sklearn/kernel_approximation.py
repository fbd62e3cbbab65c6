"""Weighted sums of kernels, and the random features that stand in for one."""

from typing import Any

import numpy as np

from bridge.building.operations.linear import linear
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.scores import dense, squared_length, unconverted
from bridge.frameworks.converters.step import Made, Step, converter
from bridge.frameworks.private import private


def kernel_values(step: Step, points: Any, kernel: Any, **settings: Any) -> Value:
    """A nonlinear kernel of each row and each point. The settings are gamma, degree and coef0."""
    if kernel not in ("rbf", "poly", "polynomial", "sigmoid"):
        name = kernel if isinstance(kernel, str) else "a function of your own"
        raise UnsupportedError(f"Its kernel is {name}. Use 'linear', 'rbf', 'poly' or 'sigmoid'")
    b, points = step.b, dense(points)
    gamma, degree, coef0 = (
        default if settings.get(name) is None else settings[name]
        for name, default in (("gamma", 1 / points.shape[1]), ("degree", 3), ("coef0", 1))
    )
    if kernel != "rbf":
        values = linear(b, step.given, gamma * points.T, coef0)
        return b("Tanh", values) if kernel == "sigmoid" else b("Pow", values, degree)
    # One product gives all of -gamma |x - p|². Centering keeps its terms from cancelling.
    x, points = b("Sub", step.x, points.mean(0)), points - points.mean(0)
    terms, extended = np.vstack([2 * points.T, -np.ones(len(points))]), b.joined([x, squared_length(b, x)])
    return b("Exp", linear(b, extended, gamma * terms, -gamma * (points**2).sum(1)))


@converter("KernelRidge Nystroem", unconverted("kernel model", "builds the model from its points"))
def kernel_model(step: Step) -> Made:
    model = step.estimator
    if hasattr(model, "X_fit_"):
        points, weights = model.X_fit_, model.dual_coef_.reshape(len(model.dual_coef_), -1)
        settings = {name: getattr(model, name) for name in ("gamma", "degree", "coef0")}
    else:
        points, weights = model.components_, model.normalization_.T
        settings = private(model, "_get_kernel_params")()
    if model.kernel == "linear":
        value = linear(step.b, step.given, points.T @ dense(weights))
    else:
        value = linear(step.b, kernel_values(step, points, model.kernel, **settings), weights)
    return step.gives(predict=value, transform=value)


@converter("RBFSampler", unconverted("random features", "builds the map from its weights"))
def random_features(step: Step) -> Made:
    sampler, b = step.estimator, step.b
    # ONNX Runtime 1.20 has Sin for doubles, but not Cos.
    angles = linear(b, step.given, sampler.random_weights_, dense(sampler.random_offset_) + np.pi / 2)
    sizes = np.full(sampler.n_components, np.sqrt(2 / sampler.n_components))
    return step.gives(transform=b("Mul", b("Sin", angles), sizes))
