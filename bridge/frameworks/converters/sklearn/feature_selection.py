"""Converters for `sklearn.feature_selection`."""

from bridge.frameworks.converters.step import Defect, Made, Step, converter

_SEQUENTIAL = Defect(
    "selection", "keeps the chosen features", "skl2onnx has no converter for this estimator."
)
_INNER = Defect(
    "inner estimator",
    "predicts with the estimator that this one has fitted",
    "skl2onnx exports recursive elimination only as a selection of features.",
)


@converter(
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)
def selector(step: Step) -> Made:
    fitted = step.estimator
    kept = step.given.select(step.b, fitted.get_support(indices=True))
    if type(fitted).__name__ == "SequentialFeatureSelector":
        step.report(_SEQUENTIAL)
    if "transform" in step.wanted.values():
        return step.gives(transform=kept)
    step.report(_INNER)  # RFE predicts with the estimator that it fitted last.
    return step.inner(fitted.estimator_, step.wanted, given=kept, sample=step.call("transform"))
