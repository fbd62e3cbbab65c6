"""Calibrates the probabilities of another classifier."""

from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.operations.linear import linear
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import INT64, Value
from bridge.frameworks.converters.scores import asked, combining, dense, holds, shares, total, with_complement
from bridge.frameworks.converters.step import Made, Step, converter


@converter("CalibratedClassifierCV", combining("calibration"))
def calibration(step: Step) -> Made:
    parts = [_calibrated(step, fold) for fold in step.estimator.calibrated_classifiers_]
    return step.classified(step.b("Div", step.b.added(parts), len(parts)))


def _calibrated(step: Step, fold: Any) -> Value:
    b, count, has_scores = step.b, len(fold.classes), hasattr(fold.estimator, "decision_function")
    value = asked(step, fold.estimator, "decision_function" if has_scores else "predict_proba")
    if fold.method == "temperature":
        if not has_scores:
            value = b("Log", b("Add", value, 1e-12))
        elif count == 2:
            value = b("Mul", value, [-1, 1])
        return b("Softmax", b("Mul", value, fold.calibrators[0].beta_), axis=1)
    if count == 2 and not has_scores:
        value = b("Gather", value, [1], axis=1)
    if fold.method == "sigmoid":
        slopes, offsets = np.transpose([(curve.a_, curve.b_) for curve in fold.calibrators])
        value = sigmoid(b, b("Sub", b("Mul", value, -slopes), offsets))
    else:
        value = interpolated(
            b, value, [(curve.X_thresholds_, curve.y_thresholds_) for curve in fold.calibrators]
        )
    if count == 2:
        return with_complement(b, value)
    if len(fold.estimator.classes_) < count:
        value = linear(b, value, fold.estimator.classes_[:, None] == fold.classes)
    return shares(b, value, 1 / count)


def interpolated(b: Builder, value: Value, curves: list[tuple[Any, Any]]) -> Value:
    """NumPy's `interp` of each column, whose curve is strictly ascending xs and their ys."""
    columns = []
    for at, curve in enumerate(curves):
        xs, ys = map(dense, curve)
        x = b("Clip", b("Gather", value, [at], axis=1), xs[0], xs[-1])
        place = total(b, holds(b, "Greater", x, np.append(xs[1:], np.inf), INT64))
        x0, y0, slope = (b("Gather", own, place) for own in (xs, ys, np.append(np.diff(ys) / np.diff(xs), 0)))
        columns.append(b("Add", y0, b("Mul", b("Sub", x, x0), slope)))
    return b.joined(columns)
