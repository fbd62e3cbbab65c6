"""Predictors that ML.NET does not export, written from their parameters."""

import numpy as np

from bridge import ir
from bridge.mlnet.repairs.builder import DOUBLE, FLOAT
from bridge.mlnet.repairs.scores import label_best
from bridge.mlnet.repairs.step import Step, repair


@repair("prior", "writes the prior model, which does not export once it has been saved")
def prior(step: Step) -> bool:
    rows = next(iter(step.inputs.values())).items
    step.give("Probability", step.b.filled(rows, 1, step.get("Model._prob"), FLOAT))
    _give_score(step, step.b.filled(rows, 1, step.get("Model._raw"), FLOAT))
    return True


@repair("additive model", "writes the generalized additive model, which ML.NET does not export")
def additive_model(step: Step) -> bool:
    b, model = step.b, "Model.SubModel" if step.kind("Model") == "Calibrated" else "Model"
    bounds, effects, slots = (
        step.get(f"{model}.{name}") for name in ("_binUpperBounds", "_binEffects", "_shapeToInputMap")
    )
    x = b.cast(b("Gather", _features(step), slots, axis=1), DOUBLE)
    bins = b.count_below(x, [slot[:-1] for slot in bounds], DOUBLE)
    table, starts = b.table(effects, 0, DOUBLE)
    total = b("ReduceSum", b("Gather", table, b("Add", bins, starts)), axes=[1])
    _give_score(step, b.cast(b("Add", total, np.float64(step.get(f"{model}.Bias"))), FLOAT))
    return True


@repair("local deep svm", "writes the local deep SVM, which ML.NET does not export")
def local_deep_svm(step: Step) -> bool:
    b = step.b

    def linear(weights: str, biases: str) -> ir.Value:
        matrix, offsets = (b.constant(step.get(f"Model.{name}"), FLOAT) for name in (weights, biases))
        return b("Gemm", _features(step), matrix, offsets, transB=1)

    gates = b("Tanh", b("Mul", linear("_thetaPrime", "_biasThetaPrime"), float(step.get("Model._sigma"))))
    terms, place = b("Mul", gates, linear("_w", "_biasW")), b.filled(_features(step), 1, 0, ir.DataType.INT64)
    score = b("GatherElements", terms, place, axis=1)
    for _ in range(step.get("Model._numLeaf").bit_length() - 1):
        left = b("Greater", b("GatherElements", linear("_theta", "_biasTheta"), place, axis=1), 0.0)
        place = b("Add", b("Mul", place, 2), b("Where", left, 1, 2))
        score = b("Add", score, b("GatherElements", terms, place, axis=1))
    _give_score(step, score)
    return True


@repair("pca anomalies", "writes the PCA anomaly detector, which ML.NET does not export")
def pca_anomalies(step: Step) -> bool:
    b = step.b
    centred = b("Sub", _features(step), b.constant(step.get("Model._mean") or 0, FLOAT))
    components = b("MatMul", centred, np.array(step.get("Model._eigenVectors"), np.float32).T)
    whole, explained = (b("ReduceSumSquare", part, axes=[1]) for part in (centred, components))
    _give_score(step, b("Sqrt", b("Div", b("Sub", whole, explained), whole)))
    return True


@repair(
    "pairwise coupling", "writes the pairwise coupling of linear classifiers, which ML.NET does not export"
)
def pairwise_coupling(step: Step) -> bool:
    b, count = step.b, step.get("Model._numClasses")
    if not (found := step.calibrated_linear_models("Model._predictors")):
        return False
    weights, biases, slopes, offsets = (b.constant(numbers, FLOAT) for numbers in found)
    odds = b("Add", b("Mul", b("Gemm", _features(step), weights, biases, transB=1), slopes), offsets)
    # Written out, since ONNX Runtime's Sigmoid has no digits left for a small probability.
    either = b("Reciprocal", b("Add", b("Exp", b.cast(odds, DOUBLE)), np.float64(1)))
    either = b.cast(b.cast(b.without_nan(either, 0, DOUBLE), FLOAT), DOUBLE)
    # The pairs are a lower triangle: P(class i or class j), with P(class i) on the diagonal.
    low, high = np.sort(np.indices((count, count)), axis=0)
    places = high * (high + 1) // 2 + low
    own = b("Gather", either, places.diagonal().copy(), axis=1)
    pairs = b(
        "Max", b("Gather", either, places, axis=1), *(b("Unsqueeze", own, axes=[axis]) for axis in (1, 2))
    )
    rest = b("Sub", b("ReduceSum", pairs, axes=[2], keepdims=0), b("Mul", own, np.float64(count - 1)))
    shares = b.without_nan(b("Div", own, b("Max", own, rest)), 0, DOUBLE)
    scores = b.without_nan(b("Div", shares, b("ReduceSum", shares, axes=[1])), 0, DOUBLE)
    step.give("Score", b.cast(scores, FLOAT))
    label_best(step, step.outputs["Score"].items)
    return True


def _features(step: Step) -> ir.Value:
    return step.inputs[step.get("FeatureColumnName")].items


def _give_score(step: Step, score: ir.Value) -> None:
    b = step.b
    step.give("Score", score)
    if step.kind("Model") == "Calibrated" and step.kind("Model.Calibrator") == "Platt":
        slope, offset = (float(step.get(f"Model.Calibrator.{name}")) for name in ("Slope", "Offset"))
        odds = b("Add", b("Mul", score, slope), offset)
        step.give("Probability", b("Sigmoid", b("Neg", odds)))
    if "PredictedLabel" in step.made and (judged := step.outputs.get(step.get("ThresholdColumn"))):
        step.give("PredictedLabel", b("Greater", judged.items, float(step.get("Threshold"))))
