"""Classifiers that predict by a chosen threshold. A search stands for its best estimator, in `structure`."""

from bridge.building.values import INT64
from bridge.frameworks.converters.scores import asked, holds
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

_THRESHOLD = Defect(
    "decision threshold",
    "predicts the label by the chosen threshold",
    "skl2onnx ignores the chosen threshold, or has no converter for this estimator.",
)


@converter("FixedThresholdClassifier TunedThresholdClassifierCV", _THRESHOLD)
def decision_threshold(step: Step) -> Made:
    model, b = step.estimator, step.b
    inner, method = getattr(model, "estimator_", model.estimator), model.response_method
    if method == "auto":
        method = "predict_proba" if hasattr(inner, "predict_proba") else "decision_function"
    if hasattr(model, "best_threshold_"):
        threshold, positive = model.best_threshold_, private(model, "_curve_scorer._get_pos_label")()
    else:
        usual = 0.5 if method == "predict_proba" else 0.0
        threshold, positive = usual if model.threshold == "auto" else model.threshold, model.pos_label
    place = 1 if positive is None else [*inner.classes_].index(positive)
    found = {name: asked(step, inner, name) for name in sorted({*step.wanted.values(), method} - {"predict"})}
    if method == "predict_proba":
        score = b("Gather", found[method], [place], axis=1)
    else:
        score = found[method] if place else b("Neg", found[method])
    label = step.label(holds(b, "Less", score, threshold, INT64), inner.classes_[[place, 1 - place]])
    return step.gives(predict=label, **found)
