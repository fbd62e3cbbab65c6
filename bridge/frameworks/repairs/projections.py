"""Linear projections, and models that measure a distance after one."""

from typing import Any

import numpy as np

from bridge.building.builder import INT64
from bridge.errors import UnsupportedError
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import NO_CONVERTER, Algebra, dense
from bridge.frameworks.repairs.step import Made, Step, repair


def _projected(step: Step, center: Any, weights: Any) -> Made:
    m = Algebra(step)
    return m.answers(transform=lambda: m.affine(m.x if center is None else m("Sub", m.x, center), weights))


@repair(
    "projection",
    "builds the projection from its components",
    defect=NO_CONVERTER,
    classes="FastICA FactorAnalysis SparseRandomProjection",
)
def projection(step: Step) -> Made:
    model = step.estimator
    weights = components = dense(model.components_)
    if type(model).__name__ == "FactorAnalysis":  # It gives the factors' posterior mean.
        scaled = components / model.noise_variance_
        weights = np.linalg.solve(np.eye(len(components)) + scaled @ components.T, scaled)
    return _projected(step, getattr(model, "mean_", None), weights.T)


@repair(
    "supervised projection",
    "gives the projection of a predictor that is used as a transformer",
    defect="skl2onnx exports this step's predictions, although the pipeline uses its `transform`, or has no "
    "converter for it.",
    classes="LinearDiscriminantAnalysis PLSRegression PLSCanonical CCA PLSSVD",
)
def supervised_projection(step: Step) -> Made | None:
    model = step.estimator
    if "transform" not in step.wanted.values():
        if type(model).__name__ not in ("PLSCanonical", "CCA"):
            return None
        m, mean = Algebra(step), private(model, "_x_mean")
        return m.answers(predict=lambda: m.affine(m("Sub", m.x, mean), model.coef_.T, model.intercept_))
    if hasattr(model, "scalings_"):
        weights = model.scalings_[:, : private(model, "_max_components")]
        return _projected(step, getattr(model, "xbar_", None), weights)
    weights = getattr(model, "x_rotations_", model.x_weights_)
    return _projected(step, private(model, "_x_mean"), weights / private(model, "_x_std")[:, None])


@repair("pooling", "averages each cluster of features", defect=NO_CONVERTER, classes="FeatureAgglomeration")
def pooling(step: Step) -> Made:
    model = step.estimator
    if model.pooling_func is not np.mean:
        raise UnsupportedError("Its pooling function is not exported. Use numpy.mean")
    members = model.labels_[:, None] == np.unique(model.labels_)
    return _projected(step, None, members / members.sum(0))


@repair("envelope", "builds the Mahalanobis distance", defect=NO_CONVERTER, classes="EllipticEnvelope")
def envelope(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    gap = m("Sub", m.x, model.location_)
    scores = m("Sub", -model.offset_, m.total(m("Mul", m.affine(gap, model.get_precision()), gap)))
    return m.answers(
        predict=lambda: m.label(m.holds("Less", scores, 0, INT64), [1, -1]), decision_function=lambda: scores
    )


REPAIRS = (projection, supervised_projection, pooling, envelope)
