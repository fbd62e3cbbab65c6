"""Linear and quadratic discriminant analysis."""

import numpy as np

from bridge.frameworks.converters.scores import from_log_likelihoods, squared_length
from bridge.frameworks.converters.sklearn.cross_decomposition import SUPERVISED_PROJECTION
from bridge.frameworks.converters.sklearn.decomposition import projected
from bridge.frameworks.converters.sklearn.linear_model import LINEAR_SCORES, classified
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

_QUADRATIC_SCORES = Defect(
    "quadratic scores",
    "gives the decision function",
    "skl2onnx gives probabilities where the decision function is needed.",
)


@converter("LinearDiscriminantAnalysis")
def linear_discriminant(step: Step) -> Made:
    model = step.estimator
    if "transform" not in step.wanted.values():
        step.report(LINEAR_SCORES)
        return classified(step, "softmax")
    step.report(SUPERVISED_PROJECTION)
    weights = model.scalings_[:, : private(model, "_max_components")]
    return step.gives(transform=projected(step, getattr(model, "xbar_", None), weights))


@converter("QuadraticDiscriminantAnalysis")
def quadratic_discriminant(step: Step) -> Made:
    model, b = step.estimator, step.b
    if "decision_function" in step.wanted.values():
        step.report(_QUADRATIC_SCORES)
    parameters = zip(model.means_, model.rotations_, model.scalings_, strict=True)
    gaps = [projected(step, mean, turn / np.sqrt(2 * scale)) for mean, turn, scale in parameters]
    offsets = np.log(model.priors_) - [np.log(scale).sum() / 2 for scale in model.scalings_]
    return from_log_likelihoods(step, b("Sub", offsets, b.joined([squared_length(b, gap) for gap in gaps])))
