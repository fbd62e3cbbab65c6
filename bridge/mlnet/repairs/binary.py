"""The scores and probabilities of binary models, alone or as the parts of a multiclass model.

Each function takes the paths of several models of one kind, and gives a column for each of them.
"""

from collections.abc import Sequence

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, INT64, Builder
from bridge.errors import UnsupportedError
from bridge.mlnet.repairs import forests
from bridge.mlnet.repairs.step import Step, Transformer


def parts(step: Transformer, path: str) -> list[str]:
    return [f"{path}.{at}" for at in range(step.get(f"{path}.Length"))]


def uncalibrated(step: Transformer, model: str) -> str:
    return f"{model}.SubModel" if step.kind(model) == "Calibrated" else model


def features(step: Step) -> ir.Value:
    return step.inputs[step.get("FeatureColumnName")].items


def scores(step: Step, models: Sequence[str]) -> ir.Value:
    b, models = step.b, [uncalibrated(step, model) for model in models]
    kinds = {step.kind(model) for model in models}
    if kinds == {"Linear"}:
        weights, biases = ([step.get(f"{model}.{name}") for model in models] for name in ("Weights", "Bias"))
        return b("Gemm", features(step), b.constant(weights, FLOAT), b.constant(biases, FLOAT), transB=1)
    if kinds == {"Trees"}:
        ensembles = [forests.read(step, f"{model}.TrainedEnsemble") for model in models]
        width = step.source(step.get("FeatureColumnName")).size
        return _joined(b, [forests.total(b, trees, features(step), width) for trees in ensembles])
    if kinds == {"Gam"}:
        return _joined(b, [_additive_model(step, model) for model in models])
    if kinds == {"LdSvm"}:
        return _joined(b, [_local_deep_svm(step, model) for model in models])
    raise UnsupportedError(f"its binary model, {step.get(models[0])}, is of an unknown kind")


def probabilities(step: Step, models: Sequence[str], score: ir.Value) -> ir.Value:
    """ML.NET's trainers calibrate by Platt's method, whichever calibrator OneVersusAll is given."""
    b, calibrators = step.b, [f"{model}.Calibrator" for model in models]
    if {step.kind(calibrator) for calibrator in calibrators} != {"Platt"}:
        raise UnsupportedError(f"its calibrator, {step.get(calibrators[0])}, is not Platt's")
    slopes, offsets = (
        b.constant([step.get(f"{calibrator}.{name}") for calibrator in calibrators], DOUBLE)
        for name in ("Slope", "Offset")
    )
    return falling_sigmoid(b, b("Add", b("Mul", b.cast(score, DOUBLE), slopes), offsets))


def falling_sigmoid(b: Builder, x: ir.Value) -> ir.Value:
    """1 / (1 + e^x) of a float64, as a float32.

    ONNX Runtime's Sigmoid has an absolute error of about 1e-7, which leaves a small probability no digits.
    """
    return b.cast(b("Reciprocal", b("Add", b("Exp", x), np.float64(1))), FLOAT)


def _additive_model(step: Step, model: str) -> ir.Value:
    b = step.b
    bounds, effects, slots, bias = (
        step.get(f"{model}.{name}") for name in ("_binUpperBounds", "_binEffects", "_shapeToInputMap", "Bias")
    )
    x = b.cast(b("Gather", features(step), slots, axis=1), DOUBLE)
    bins = b.count_below(x, [slot[:-1] for slot in bounds], DOUBLE)
    table, starts = b.table(effects, 0, DOUBLE)
    total = b("ReduceSum", b("Gather", table, b("Add", bins, starts)), axes=[1])
    return b.cast(b("Add", total, np.float64(bias)), FLOAT)


def _local_deep_svm(step: Step, model: str) -> ir.Value:
    b = step.b

    def linear(weights: str, biases: str) -> ir.Value:
        matrix, offsets = (b.constant(step.get(f"{model}.{name}"), FLOAT) for name in (weights, biases))
        return b("Gemm", features(step), matrix, offsets, transB=1)

    gates = b("Tanh", b("Mul", linear("_thetaPrime", "_biasThetaPrime"), float(step.get(f"{model}._sigma"))))
    terms, place = b("Mul", gates, linear("_w", "_biasW")), b.filled(features(step), 1, 0, INT64)
    score = b("GatherElements", terms, place, axis=1)
    if depth := step.get(f"{model}._numLeaf").bit_length() - 1:
        sides = linear("_theta", "_biasTheta")
        for _ in range(depth):
            left = b("Greater", b("GatherElements", sides, place, axis=1), 0.0)
            place = b("Add", b("Mul", place, 2), b("Where", left, 1, 2))
            score = b("Add", score, b("GatherElements", terms, place, axis=1))
    return score


def _joined(b: Builder, columns: Sequence[ir.Value]) -> ir.Value:
    return b("Concat", *columns, axis=1) if len(columns) > 1 else columns[0]
