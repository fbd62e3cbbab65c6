"""Partial least squares and canonical correlation."""

from bridge.frameworks.converters.sklearn.decomposition import projected
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

SUPERVISED_PROJECTION = Defect(
    "supervised projection",
    "gives the projection of a predictor that is used as a transformer",
    "skl2onnx exports this step's predictions, although the pipeline uses its `transform`, or has no "
    "converter for it.",
)


@converter("PLSRegression PLSCanonical CCA PLSSVD")
def partial_least_squares(step: Step) -> Made:
    model, mean, transforms = (
        step.estimator,
        private(step.estimator, "_x_mean"),
        "transform" in step.wanted.values(),
    )
    if transforms or type(model).__name__ != "PLSRegression":
        step.report(SUPERVISED_PROJECTION)
    if not transforms:
        return step.gives(predict=projected(step, mean, model.coef_.T, model.intercept_))
    weights = getattr(model, "x_rotations_", model.x_weights_)
    return step.gives(transform=projected(step, mean, weights / private(model, "_x_std")[:, None]))
