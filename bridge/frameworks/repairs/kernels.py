"""Support vector machines and other kernel methods."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import INT64
from bridge.errors import UnsupportedError
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import NO_CONVERTER, Algebra, dense, pair_scores, pair_votes
from bridge.frameworks.repairs.step import Made, Step, repair

_KERNELS = ("linear", "rbf", "poly", "polynomial", "sigmoid")


def weighted_kernel(
    m: Algebra, points: Any, weights: Any, bias: Any, kernel: Any, **settings: Any
) -> ir.Value:
    """`kernel(x, points) @ weights + bias`. The settings are gamma, degree and coef0."""
    if kernel not in _KERNELS:
        name = kernel if isinstance(kernel, str) else "a function of your own"
        raise UnsupportedError(f"Its kernel is {name}. Use 'linear', 'rbf', 'poly' or 'sigmoid'")
    points = dense(points)
    if kernel == "linear":
        folded = (
            m.affine(m.constant(points.T), weights) if isinstance(weights, ir.Value) else points.T @ weights
        )
        return m.affine(m.x, folded, bias)
    gamma, degree, coef0 = (
        default if settings.get(name) is None else settings[name]
        for name, default in (("gamma", 1 / points.shape[1]), ("degree", 3), ("coef0", 1))
    )
    if kernel == "rbf":
        # One product gives all of -gamma |x - p|². Centering keeps its terms from cancelling.
        x, points = m("Sub", m.x, points.mean(0)), points - points.mean(0)
        terms = np.vstack([2 * points.T, -np.ones(len(points))])
        extended = m.joined([x, m.total(m("Mul", x, x))])
        values = m("Exp", m.affine(extended, gamma * terms, -gamma * (points**2).sum(1)))
    else:
        values = m.affine(m.x, gamma * points.T, [coef0])
        values = m("Tanh", values) if kernel == "sigmoid" else m("Pow", values, degree)
    return m.affine(values, weights, bias)


def _decision(m: Algebra, weights: Any) -> ir.Value:
    svm = m.step.estimator
    settings = {"gamma": private(svm, "_gamma"), "degree": svm.degree, "coef0": svm.coef0}
    return weighted_kernel(m, svm.support_vectors_, weights, svm.intercept_, svm.kernel, **settings)


@repair(
    "support vectors in double",
    "computes the kernel and its weighted sum in double",
    defect="ONNX's operators for support vector machines compute in float32, and large terms cancel in their "
    "sums.",
    classes="SVR NuSVR OneClassSVM SVC NuSVC",
)
def support_vectors(step: Step) -> Made | None:
    svm, m = step.estimator, Algebra(step)
    if "predict_proba" in step.wanted.values():  # libsvm's iteration for these is in ONNX's operator alone.
        return None
    if len(getattr(svm, "classes_", ())) > 2:
        return _one_versus_one(m)
    scores = _decision(m, dense(svm.dual_coef_).T)
    if type(svm).__name__.endswith("SVR"):
        return m.answers(predict=lambda: scores)
    if hasattr(svm, "classes_"):  # A score of 0 gives the second class.
        place, classes = m.holds("Less", scores, 0, INT64), svm.classes_[::-1]
    else:
        place, classes = m.holds("Greater", scores, 0, INT64), [-1, 1]
    return m.answers(predict=lambda: m.label(place, classes), decision_function=lambda: scores)


def _one_versus_one(m: Algebra) -> Made:
    svm = m.step.estimator
    count, dual = len(svm.classes_), dense(svm.dual_coef_)
    owner = np.repeat(np.arange(count), svm.n_support_)
    first, second = np.triu_indices(count, 1)
    # Each pair's weights are mostly zeros, so the file holds libsvm's form, which is unpacked as it loads.
    stored, owners = m.constant(dual.T), m.constant(owner[:, None])
    of_first = m("Mul", m.columns(stored, second - 1), m.holds("Equal", owners, first))
    weights = m("Add", of_first, m("Mul", m.columns(stored, first), m.holds("Equal", owners, second)))
    scores = for_first = _decision(m, weights)
    votes = pair_votes(m, m("Sub", 1, m.holds("Greater", for_first, 0)), count)
    if svm.decision_function_shape == "ovr":
        scores = pair_scores(
            m, pair_votes(m, m.holds("Less", for_first, 0), count), m("Neg", for_first), count
        )
    return m.answers(
        predict=lambda: m.label(m.best(scores if svm.break_ties else votes)), decision_function=lambda: scores
    )


@repair(
    "kernel model", "builds the model from its points", defect=NO_CONVERTER, classes="KernelRidge Nystroem"
)
def kernel_model(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    settings = {name: getattr(model, name) for name in ("gamma", "degree", "coef0")}
    if hasattr(model, "X_fit_"):
        points, weights = model.X_fit_, model.dual_coef_.reshape(len(model.dual_coef_), -1)
    else:
        points, weights = model.components_, model.normalization_.T
        settings = private(model, "_get_kernel_params")()
    value = weighted_kernel(m, points, weights, None, model.kernel, **settings)
    return m.answers(predict=lambda: value, transform=lambda: value)


@repair("random features", "builds the map from its weights", defect=NO_CONVERTER, classes="RBFSampler")
def random_features(step: Step) -> Made:
    sampler, m = step.estimator, Algebra(step)
    # ONNX Runtime 1.20 has Sin for doubles, but not Cos.
    angles = m.affine(m.x, sampler.random_weights_, dense(sampler.random_offset_) + np.pi / 2)
    sizes = np.full(sampler.n_components, np.sqrt(2 / sampler.n_components))
    return m.answers(transform=lambda: m("Mul", m("Sin", angles), sizes))


REPAIRS = (support_vectors, kernel_model, random_features)
