"""Predictors with one score: for regression, ranking, two classes and anomalies."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bridge.building import tree_sums
from bridge.building.operations.linear import linear
from bridge.building.operations.sigmoid import PRECISE_TO
from bridge.building.values import FLOAT, Value
from bridge.mlnet.converters.calibrators import SMALL_PROBABILITIES
from bridge.mlnet.converters.converter import Decisions
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer
from bridge.mlnet.converters.trainers import ensembles, scores
from bridge.mlnet.converters.trainers.predictor import NAN_SCORES, Predictor, features_of, give_judged
from bridge.validation.trees import Splits

_MODEL = ["Model"]


class LinearModel(Predictor):
    pattern = "Prediction.*<(LinearBinary|LinearRegression|PoissonRegression|Ols)Model"

    def convert(self, step: Step) -> None:
        score = scores.scores(step, _MODEL)
        _give(step, step.b("Exp", score) if "<Poisson" in step.name else score)
        _report_small_probabilities(step)
        if "PredictedLabel" in step.made:
            step.repaired(*NAN_SCORES)


class TreeEnsemble(Predictor):
    pattern = "Prediction.*<(FastTree|FastForest|LightGbm)"

    def convert(self, step: Step) -> None:
        trees = ensembles.trees_of(step)
        if "<FastForestRegression" in step.name:
            trees = [replace(tree, values=tree.values / len(trees)) for tree in trees]
        score = tree_sums.rounded(step.b, trees, features_of(step), [0], FLOAT)
        _give(step, step.b("Exp", score) if "<FastTreeTweedie" in step.name else score)
        _report_small_probabilities(step)
        ensembles.report_categorical_splits(step)


class AdditiveModel(Predictor):
    pattern = "Prediction.*<Gam"

    def convert(self, step: Step) -> None:
        _give(step, scores.scores(step, _MODEL))
        step.repaired("additive model", "writes the generalized additive model, which ML.NET does not export")

    def trace(self, step: Transformer, tracer: Tracer) -> dict[str, Slots]:
        edges = scores.bin_edges(step, ensembles.uncalibrated(step, "Model"))
        cuts = ((slot, cut) for slot, own in edges.items() for cut in own)
        tracer.note_cuts(tracer.slots(step.get(self.column)), cuts)
        return {}

    def decisions(self, step: Transformer) -> Iterable[Decisions]:
        edges = scores.bin_edges(step, ensembles.uncalibrated(step, "Model"))
        yield Decisions(step.source(step.get(self.column)), [Splits.of_edges(edges)])


class LocalDeepSvm(Predictor):
    pattern = "Prediction.*<LdSvm"

    def convert(self, step: Step) -> None:
        _give(step, scores.scores(step, _MODEL))
        step.repaired("local deep svm", "writes the local deep SVM, which ML.NET does not export")


class PcaAnomalies(Predictor):
    pattern = "Prediction.*<PcaModel"

    def convert(self, step: Step) -> None:
        b = step.b
        centred = b("Sub", features_of(step).matrix(b, FLOAT), step.get("Model._mean") or 0)
        components = linear(b, centred, np.transpose(step.get("Model._eigenVectors")), 0, FLOAT)
        whole, explained = (b("ReduceSumSquare", part, axes=[1]) for part in (centred, components))
        _give(step, b("Sqrt", b("Div", b("Sub", whole, explained), whole)))
        step.repaired("pca anomalies", "writes the PCA anomaly detector, which ML.NET does not export")


class Prior(Predictor):
    pattern = "Prediction.*<PriorModel"

    def convert(self, step: Step) -> None:
        b, members = step.b, {"Score": "Model._raw", "Probability": "Model._prob"}
        rows = next(value for value in b.graph.inputs if isinstance(value, Value))
        outputs = {name: b.filled(rows, 1, step.get(path), FLOAT) for name, path in members.items()}
        give_judged(step, outputs, step.get("ThresholdColumn"), step.get("Threshold"))
        step.repaired("prior", "writes the prior model, which does not export once it has been saved")

    def failed_export(self, step: Evidence) -> Iterable[str]:
        yield "A Prior model does not export once it has been saved and loaded."

    def decisions(self, step: Transformer) -> Iterable[Decisions]:
        return ()


def _give(step: Step, score: Value) -> None:
    if "PredictedLabel" not in step.made:
        step.give("Score", score)
        return
    outputs = {"Score": score}
    if step.kind("Model") == "Calibrated":
        outputs["Probability"] = scores.probabilities(step, _MODEL, score)
    give_judged(step, outputs, step.get("ThresholdColumn"), step.get("Threshold"))


def _report_small_probabilities(step: Step) -> None:
    is_platt = step.kind("Model") == "Calibrated" and step.kind("Model.Calibrator") == "Platt"
    if is_platt and scores.reach(step, _MODEL) > PRECISE_TO:
        step.repaired(*SMALL_PROBABILITIES)
