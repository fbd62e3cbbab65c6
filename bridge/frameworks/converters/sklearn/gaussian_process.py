"""Gaussian processes: a kernel of each row and the training points, and a weighted sum of that."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bridge.building.numpy_functions import erf
from bridge.building.operations.linear import linear
from bridge.building.values import INT64, Value
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.scores import dense, holds, squared_length, with_complement
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private
from bridge.ir.tensors import Array

_IN_DOUBLE = Defect(
    "Gaussian process in double",
    "computes the kernel and its weighted sum in double",
    "skl2onnx computes the kernel in float32, where large weights cancel, and lacks some kernels. For a "
    "classifier it needs an operator, Solve, that ONNX Runtime lacks.",
)
# For each smoothness of a Matérn kernel, the factors of 1, d and d² before e^-d.
_MATERN = {0.5: (1,), 1.5: (1, 1), 2.5: (1, 1, 1 / 3)}
_MOST_DIRECT_FEATURES = 8


@converter("GaussianProcessRegressor", _IN_DOUBLE)
def regressor(step: Step) -> Made:
    model = step.estimator
    if not hasattr(model, "X_train_"):
        raise UnsupportedError("It was not fitted, and answers from its prior. Fit it first")
    weights = model.alpha_.reshape(len(model.alpha_), -1) * private(model, "_y_train_std")
    values = _kernel(step, model.kernel_, dense(model.X_train_))
    return step.gives(predict=linear(step.b, values, weights, private(model, "_y_train_mean")))


@converter("GaussianProcessClassifier", _IN_DOUBLE)
def classifier(step: Step) -> Made:
    model = step.estimator
    if model.n_classes_ > 2 and model.multi_class == "one_vs_one":
        raise UnsupportedError("With one_vs_one it gives no probabilities. Fit it with one_vs_rest")
    return {name: step.ask(model.base_estimator_, method) for name, method in step.wanted.items()}


@converter("_BinaryGaussianProcessClassifierLaplace")
def two_classes(step: Step) -> Made:
    model, b = step.estimator, step.b
    values = _kernel(step, model.kernel_, dense(model.X_train_))
    mean = linear(b, values, (model.y_train_ - model.pi_)[:, None])
    explained = linear(b, values, solve_triangular(model.L_, np.diag(model.W_sr_), lower=True).T)
    variance = b("Sub", _own_kernel(step, model.kernel_), squared_length(b, explained))
    # scikit-learn takes the logistic function for a sum of five error functions, whose means are known.
    slopes, weights = (
        private("sklearn.gaussian_process._gpc", name).ravel() for name in ("LAMBDAS", "COEFS")
    )
    spread = b("Sqrt", b("Add", b("Mul", variance, 2 * slopes**2), 1))
    share = linear(
        b, erf(b, b("Div", b("Mul", mean, slopes), spread)), weights[:, None] / 2, weights.sum() / 2
    )
    label = step.label(holds(b, "Greater", mean, 0, INT64))
    return step.gives(predict=label, predict_proba=lambda: with_complement(b, share))


def _name(kernel: Any) -> str:
    return type(kernel).__name__ if type(kernel).__module__.startswith("sklearn.") else "your own"


def _kernel(step: Step, kernel: Any, points: Array) -> Value:
    """The kernel of each row and each point."""
    b = step.b
    match name := _name(kernel):
        case "Sum" | "Product":
            return b(
                "Add" if name == "Sum" else "Mul", *(_kernel(step, k, points) for k in (kernel.k1, kernel.k2))
            )
        case "Exponentiation":
            return b("Pow", _kernel(step, kernel.kernel, points), kernel.exponent)
        case "ConstantKernel" | "WhiteKernel":
            return _constant(step, np.full(len(points), getattr(kernel, "constant_value", 0)))
        case "DotProduct":
            return linear(b, step.given, points.T, kernel.sigma_0**2)
        case "RBF" | "Matern" if getattr(kernel, "nu", np.inf) == np.inf:
            return b("Exp", b("Mul", _squares(step, points, kernel.length_scale), -0.5))
        case "Matern" if kernel.nu in _MATERN:
            far = b("Sqrt", _squares(step, points, kernel.length_scale / np.sqrt(2 * kernel.nu)))
            terms = [
                b("Mul", b("Pow", far, power), factor) for power, factor in enumerate(_MATERN[kernel.nu])
            ]
            return b("Mul", b.added(terms), b("Exp", b("Neg", far)))
        case "RationalQuadratic":
            squares = _squares(step, points, kernel.length_scale * np.sqrt(2 * kernel.alpha))
            return b("Pow", b("Add", squares, 1), -kernel.alpha)
        case "ExpSineSquared":
            sines = b("Sin", b("Sqrt", _squares(step, points, kernel.periodicity / np.pi)))
            return b("Exp", b("Mul", b("Mul", sines, sines), -2 / kernel.length_scale**2))
    raise UnsupportedError(
        f"Its kernel {kernel} is not exported. Use RBF, Matern with nu 0.5, 1.5 or 2.5, RationalQuadratic, "
        "ExpSineSquared or DotProduct, and their sums, products and powers"
    )


def _own_kernel(step: Step, kernel: Any) -> Value:
    """The kernel of each row and itself. It is a constant for all but DotProduct."""
    b = step.b
    match name := _name(kernel):
        case "Sum" | "Product":
            return b(
                "Add" if name == "Sum" else "Mul", _own_kernel(step, kernel.k1), _own_kernel(step, kernel.k2)
            )
        case "Exponentiation":
            return b("Pow", _own_kernel(step, kernel.kernel), kernel.exponent)
        case "DotProduct":
            return b("Add", squared_length(b, step.x), kernel.sigma_0**2)
    return _constant(step, kernel.diag(np.zeros((1, step.given.width))))


def _constant(step: Step, row: Array) -> Value:
    return step.b("Add", step.b("Mul", step.b.cut(step.x, 0, 1, 1), 0), row)


def _squares(step: Step, points: Array, scale: Any) -> Value:
    """The squared distances in units of `scale`. For many features one product, which cancels near 0."""
    b, middle = step.b, points.mean(axis=0)
    x, points = b("Div", b("Sub", step.x, middle), scale), (points - middle) / scale
    if x.width <= _MOST_DIRECT_FEATURES:
        gaps = [b("Sub", b("Gather", x, [at], axis=1), column) for at, column in enumerate(points.T)]
        return b.added([b("Mul", gap, gap) for gap in gaps])
    terms = np.vstack([-2 * points.T, np.ones(len(points))])
    return b("Abs", linear(b, b.joined([x, squared_length(b, x)]), terms, (points**2).sum(axis=1)))
