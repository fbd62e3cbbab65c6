"""Predictors that ML.NET does not export, written from their parameters."""

import numpy as np

from bridge import ir
from bridge.building.builder import FLOAT
from bridge.mlnet.repairs import binary
from bridge.mlnet.repairs.step import Step, repair


@repair("prior", "writes the prior model, which does not export once it has been saved")
def prior(step: Step) -> bool:
    rows = next(iter(step.inputs.values())).items
    step.give("Probability", step.b.filled(rows, 1, step.get("Model._prob"), FLOAT))
    _give_score(step, step.b.filled(rows, 1, step.get("Model._raw"), FLOAT))
    return True


@repair("additive model", "writes the generalized additive model, which ML.NET does not export")
def additive_model(step: Step) -> bool:
    _give_score(step, binary.scores(step, ["Model"]))
    return True


@repair("local deep svm", "writes the local deep SVM, which ML.NET does not export")
def local_deep_svm(step: Step) -> bool:
    _give_score(step, binary.scores(step, ["Model"]))
    return True


@repair("pca anomalies", "writes the PCA anomaly detector, which ML.NET does not export")
def pca_anomalies(step: Step) -> bool:
    b = step.b
    centred = b("Sub", binary.features(step), b.constant(step.get("Model._mean") or 0, FLOAT))
    components = b("MatMul", centred, np.array(step.get("Model._eigenVectors"), np.float32).T)
    whole, explained = (b("ReduceSumSquare", part, axes=[1]) for part in (centred, components))
    _give_score(step, b("Sqrt", b("Div", b("Sub", whole, explained), whole)))
    return True


def _give_score(step: Step, score: ir.Value) -> None:
    b = step.b
    step.give("Score", score)
    if step.kind("Model") == "Calibrated":
        step.give("Probability", binary.probabilities(step, ["Model"], score))
    if "PredictedLabel" in step.made and (judged := step.outputs.get(step.get("ThresholdColumn"))):
        step.give("PredictedLabel", b("Greater", judged.items, float(step.get("Threshold"))))
