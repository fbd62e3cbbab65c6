"""Gaussian processes. skl2onnx converts the regressor."""

from bridge.errors import UnsupportedError
from bridge.frameworks.converters.step import Made, Step, converter


@converter("GaussianProcessClassifier")
def classifier(step: Step) -> Made:
    raise UnsupportedError(
        "Its converter needs an operator, Solve, that ONNX Runtime lacks. Use Nystroem and LogisticRegression"
    )
