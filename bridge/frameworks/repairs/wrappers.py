"""Estimators that adjust the answers of another: calibration, thresholds and transformed targets."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import INT64
from bridge.errors import UnsupportedError
from bridge.frameworks import structure
from bridge.frameworks.answers import quietly
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import Algebra
from bridge.frameworks.repairs.committees import INNER_DEFECTS, INNER_DETAIL
from bridge.frameworks.repairs.step import Made, Step, repair


@repair("calibration", INNER_DETAIL, defect=INNER_DEFECTS, classes="CalibratedClassifierCV")
def calibration(step: Step) -> Made:
    m = Algebra(step)
    parts = [_calibrated(m, fold) for fold in step.estimator.calibrated_classifiers_]
    return m.classified(m("Div", m.added(parts), len(parts)))


def _calibrated(m: Algebra, fold: Any) -> ir.Value:
    count, has_scores = len(fold.classes), hasattr(fold.estimator, "decision_function")
    value = m.ask(fold.estimator, "decision_function" if has_scores else "predict_proba")
    if fold.method == "temperature":
        if not has_scores:
            value = m("Log", m("Add", value, 1e-12))
        elif count == 2:
            value = m.affine(value, [[-1, 1]])
        return m("Softmax", m("Mul", value, fold.calibrators[0].beta_), axis=1)
    if count == 2 and not has_scores:
        value = m.columns(value, [1])
    if fold.method == "sigmoid":
        slopes, offsets = np.transpose([(curve.a_, curve.b_) for curve in fold.calibrators])
        value = m.sigmoid(m("Sub", m("Mul", value, -slopes), offsets))
    else:
        value = m.joined([_isotonic(m, m.columns(value, [at]), c) for at, c in enumerate(fold.calibrators)])
    if count == 2:
        return m.with_complement(value)
    if len(fold.estimator.classes_) < count:
        value = m.affine(value, fold.estimator.classes_[:, None] == fold.classes)
    return m.shares(value, 1 / count)


def _isotonic(m: Algebra, value: ir.Value, curve: Any) -> ir.Value:
    return interpolated(m, value, curve.X_thresholds_, curve.y_thresholds_)


def interpolated(m: Algebra, value: ir.Value, xs: Any, ys: Any) -> ir.Value:
    """numpy's `interp` of a column, for strictly ascending `xs`."""
    xs, ys = np.asarray(xs, float), np.asarray(ys, float)
    slopes = np.append(np.diff(ys) / np.diff(xs), 0)
    value = m("Clip", value, xs[0], xs[-1])
    place = m.total(m.holds("Greater", value, np.append(xs[1:], np.inf), INT64))
    return m("Add", m.pick(ys, place), m("Mul", m("Sub", value, m.pick(xs, place)), m.pick(slopes, place)))


@repair(
    "decision threshold",
    "predicts the label by the chosen threshold",
    defect="skl2onnx ignores the chosen threshold, or has no converter for this estimator.",
    classes="FixedThresholdClassifier TunedThresholdClassifierCV",
)
def decision_threshold(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    inner = getattr(model, "estimator_", model.estimator)
    method = model.response_method
    if method == "auto":
        method = "predict_proba" if hasattr(inner, "predict_proba") else "decision_function"
    if hasattr(model, "best_threshold_"):
        threshold, positive = model.best_threshold_, private(model, "_curve_scorer._get_pos_label")()
    else:
        usual = 0.5 if method == "predict_proba" else 0.0
        threshold, positive = usual if model.threshold == "auto" else model.threshold, model.pos_label
    place = 1 if positive is None else [*inner.classes_].index(positive)
    asked = {name: m.ask(inner, name) for name in sorted({*step.wanted.values(), method} - {"predict"})}
    score = asked[method]
    score = m.columns(score, [place]) if method == "predict_proba" else score if place else m("Neg", score)
    label = m.label(m.holds("Less", score, threshold, INT64), inner.classes_[[place, 1 - place]])
    return m.answers(
        predict=lambda: label,
        predict_proba=lambda: asked["predict_proba"],
        decision_function=lambda: asked["decision_function"],
    )


@repair(
    "transformed target",
    "maps the prediction back to the target's scale",
    defect="skl2onnx cannot invert most transformers of a target.",
    classes="TransformedTargetRegressor",
)
def transformed_target(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    return m.answers(predict=lambda: _inverted(m, m.ask(model.regressor_, "predict"), model.transformer_))


def _inverted(m: Algebra, value: ir.Value, transformer: Any) -> ir.Value:
    """The transformer's `inverse_transform`."""
    kind = type(transformer).__name__ if type(transformer).__module__.startswith("sklearn.") else ""
    if kind == "Pipeline":
        for _, part in reversed(transformer.steps):
            value = value if structure.passes_through(part) else _inverted(m, value, part)
        return value
    if kind in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"):
        with quietly():
            at_0, at_1 = transformer.inverse_transform(
                np.outer([0.0, 1.0], np.ones(transformer.n_features_in_))
            )
        return m("Add", m("Mul", value, at_1 - at_0), at_0)
    if kind == "PowerTransformer":
        value = _inverted(m, value, private(transformer, "_scaler")) if transformer.standardize else value
        powers = enumerate(transformer.lambdas_)
        return m.joined([_unpowered(m, m.columns(value, [at]), p, transformer.method) for at, p in powers])
    if kind == "QuantileTransformer" and transformer.output_distribution == "uniform":
        curves = enumerate(transformer.quantiles_.T)
        return m.joined(
            [interpolated(m, m.columns(value, [at]), transformer.references_, q) for at, q in curves]
        )
    if kind == "FunctionTransformer" and not transformer.inv_kw_args:
        match transformer.inverse_func:
            case None:
                return value
            case np.exp:
                return m("Exp", value)
            case np.expm1:
                return m("Sub", m("Exp", value), 1)
            case np.square:
                return m("Mul", value, value)
    raise UnsupportedError(
        f"The inverse of its {type(transformer).__name__} is not exported. Use a scaler, "
        "a PowerTransformer, a uniform QuantileTransformer or numpy's exp, expm1 or square, "
        "or export `regressor_` alone"
    )


def _unpowered(m: Algebra, value: ir.Value, power: float, method: str) -> ir.Value:
    def box_cox(given: ir.Value, power: float) -> ir.Value:
        if abs(power) < np.spacing(1.0):
            return m("Exp", given)
        return m("Exp", m("Div", m("Log", m("Add", m("Mul", given, power), 1)), power))

    if method == "box-cox":
        return box_cox(value, power)
    negative = m("Sub", 1, box_cox(m("Neg", value), 2 - power))
    return m("Where", m("Less", value, 0), negative, m("Sub", box_cox(value, power), 1))


@repair(
    "inner estimator",
    "predicts with the estimator that this one has fitted",
    defect="skl2onnx exports recursive elimination only as a selection of features, has no converter for "
    "self-training, and computes RANSAC in float32.",
    classes="RFE RFECV SelfTrainingClassifier RANSACRegressor",
)
def inner_estimator(step: Step) -> Made | None:
    model = step.estimator
    if "transform" in step.wanted.values():
        return None
    if not hasattr(model, "support_"):
        return step.inner(model.estimator_, step.wanted)
    given = step.given.select(step.b, np.flatnonzero(model.support_).tolist())
    return step.inner(model.estimator_, step.wanted, given=given, sample=step.call("transform"))


REPAIRS = (calibration, decision_threshold, transformed_target, inner_estimator)
