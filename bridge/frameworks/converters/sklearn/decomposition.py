"""Linear projections."""

from typing import Any

import numpy as np

from bridge.building.mapping import arithmetic
from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, Value
from bridge.frameworks.converters.scores import dense, unconverted
from bridge.frameworks.converters.step import Made, Step, converter


def projected(step: Step, center: Any, weights: Any, bias: Any = 0) -> Value:
    """`(x - center) @ weights + bias`. The center may be None."""
    given = step.given if center is None else arithmetic(step.b, step.given, DOUBLE, [("Sub", center)])
    return linear(step.b, given, weights, bias)


@converter("PCA IncrementalPCA TruncatedSVD")
def principal_components(step: Step) -> Made:
    model, weights = step.estimator, dense(step.estimator.components_).T
    if getattr(model, "whiten", False):
        scale = np.sqrt(model.explained_variance_)
        weights = weights / np.maximum(scale, np.finfo(scale.dtype).eps)
    # scikit-learn, too, centers after it projects, which keeps a sparse matrix sparse.
    bias = -dense(model.mean_) @ weights if hasattr(model, "mean_") else 0
    return step.gives(transform=linear(step.b, step.given, weights, bias))


@converter(
    "FastICA FactorAnalysis SparseRandomProjection",
    unconverted("projection", "builds the projection from its components"),
)
def projection(step: Step) -> Made:
    model = step.estimator
    weights = components = dense(model.components_)
    if type(model).__name__ == "FactorAnalysis":  # It gives the factors' posterior mean.
        scaled = components / model.noise_variance_
        weights = np.linalg.solve(np.eye(len(components)) + scaled @ components.T, scaled)
    return step.gives(transform=projected(step, getattr(model, "mean_", None), weights.T))
