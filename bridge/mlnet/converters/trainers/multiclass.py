"""Predictors with a score for each class or cluster."""

from collections.abc import Iterable, Sequence

import numpy as np

from bridge.building.builder import Builder
from bridge.building.mapping import mapped
from bridge.building.monotone import Function
from bridge.building.norms import squared_norms
from bridge.building.operations.linear import linear
from bridge.building.operations.sigmoid import PRECISE_TO
from bridge.building.values import DOUBLE, FLOAT, Value
from bridge.ir.tensors import Array
from bridge.mlnet.converters.step import Evidence, Step
from bridge.mlnet.converters.trainers import ensembles, scores
from bridge.mlnet.converters.trainers.predictor import NAN_SCORES, Predictor, features_of, give_classes

# For each way to combine the classes, how far from 0 their log-odds may be if ML.NET's graph is to be right.
# Its softmax takes e^x as a float32.
_RIGHT_UP_TO = {"Raw": np.inf, "ProbabilityNormalization": PRECISE_TO, "Softmax": 80}


class LinearMulticlass(Predictor):
    pattern = "Prediction.*<(LinearMulticlass|MaximumEntropy)"

    def convert(self, step: Step) -> None:
        b, weights = step.b, np.transpose(step.get("Model.Weights"))
        found = linear(b, features_of(step), weights, step.get("Model.Biases"), FLOAT)
        if "<MaximumEntropy" in step.name:  # ONNX Runtime's Softmax would make numbers of NaN.
            found = b("Exp", b("Sub", found, b("ReduceLogSumExp", b.without_nan(found, -np.inf), axes=[1])))
        give_classes(step, found)
        step.repaired(*NAN_SCORES)


class NaiveBayes(Predictor):
    pattern = "Prediction.*<NaiveBayes"

    def convert(self, step: Step) -> None:
        b, features = step.b, features_of(step)
        totals = np.array(step.get("Model._labelHistogram"), float)
        counts = np.array([own or [0] * features.width for own in step.get("Model._featureHistogram")]).T
        with np.errstate(divide="ignore"):  # A class with no rows has the score -inf.
            bias = np.log(totals / totals.sum()) + step.get("Model._absentFeaturesLogProb")
        present = mapped(
            b,
            features,
            FLOAT,
            lambda value, _: b.cast(b("Not", b("LessOrEqual", value, 0)), FLOAT),
            Function(lambda values, _: ~(values <= 0), True),
        )
        found = linear(b, present, np.log1p(counts) - np.log1p(totals - counts), bias, DOUBLE)
        give_classes(step, b.cast(found, FLOAT), has_nan=False)
        step.repaired("nan features", "counts a NaN feature as present")


class KMeans(Predictor):
    pattern = "Prediction.*<KMeans"

    def convert(self, step: Step) -> None:
        b, features, centroids = step.b, features_of(step), np.transpose(step.get("Model._centroids"))
        products = linear(b, features, -2 * centroids, step.get("Model._centroidL2s"), FLOAT)
        distances = b("Add", products, squared_norms(b, features, FLOAT))
        give_classes(step, b("Where", b("Less", distances, 0), 0, distances), lowest_wins=True)
        step.repaired("cluster labels", "counts clusters from 1")

    def wrong_scores(self, step: Evidence) -> Iterable[str]:
        yield "The graph counts clusters from 0, and ML.NET from 1. Add 1 to PredictedLabel."


class OneVersusAll(Predictor):
    pattern = "Prediction.*<OneVersusAll"

    def convert(self, step: Step) -> None:
        b, models = step.b, ensembles.parts(step, "Model.SubModelParameters")
        formula, kind = step.get("Model._impl.OutputFormula"), scores.kind_of(step, models)
        found, has_nan = scores.scores(step, models), kind != "Trees"
        is_in_reach = scores.reach(step, models) <= _RIGHT_UP_TO[formula]
        if formula == "Softmax" and is_in_reach:
            found = b("Softmax", found, axis=1)
        elif formula == "Softmax":
            powers, has_nan = b("Exp", b.cast(found, DOUBLE)), True
            found = b.cast(b("Div", powers, b("ReduceSum", powers, axes=[1])), FLOAT)
        elif formula == "ProbabilityNormalization":
            found = _shares(b, b.cast(scores.probabilities(step, models, found), DOUBLE), has_nan)
        give_classes(step, found, has_nan=has_nan)
        if not is_in_reach or kind not in ("Linear", "Trees"):
            step.repaired(
                "one versus all",
                "writes OneVersusAll over any binary model, and keeps the digits of small probabilities",
            )
        elif kind == "Linear":
            step.repaired(*NAN_SCORES)
        else:
            ensembles.report_categorical_splits(step)

    def wrong_scores(self, step: Evidence) -> Iterable[str]:
        models = ensembles.parts(step, "Model.SubModelParameters")
        formula = step.get("Model._impl.OutputFormula")
        if formula == "Softmax" and (np.abs(_seen(step, models).max(axis=1)) > _RIGHT_UP_TO[formula]).any():
            yield (
                "The graph's softmax overflows or underflows float32 for these scores. "
                "Pass UseSoftmax = false."
            )
        if formula == "ProbabilityNormalization" and step.kind(f"{models[0]}.Calibrator") == "Platt":
            slopes, offsets = (
                step.get(f"Model.SubModelParameters.*.Calibrator.{name}") for name in ("Slope", "Offset")
            )
            if (np.exp(-np.logaddexp(0, _seen(step, models) * slopes + offsets)).sum(axis=1) < 0.01).any():
                yield (
                    "Every class has a tiny probability, for which ONNX Runtime's Sigmoid is imprecise, and "
                    "OneVersusAll scales that error up. Pass useProbabilities: false, or use "
                    "SdcaMaximumEntropy."
                )


class PairwiseCoupling(Predictor):
    pattern = "Prediction.*<PairwiseCoupling"

    def convert(self, step: Step) -> None:
        b, count, models = step.b, step.get("Model._numClasses"), ensembles.parts(step, "Model._predictors")
        either = b.without_nan(scores.probabilities(step, models, scores.scores(step, models)), 0)
        either = b.cast(either, DOUBLE)
        # The pairs are a lower triangle: P(class i or class j), with P(class i) on the diagonal.
        low, high = np.sort(np.indices((count, count)), axis=0)
        places = high * (high + 1) // 2 + low
        own = b("Gather", either, places.diagonal().copy(), axis=1)
        pairs = b(
            "Max", b("Gather", either, places, axis=1), *(b("Unsqueeze", own, axes=[n]) for n in (1, 2))
        )
        rest = b("Sub", b("ReduceSum", pairs, axes=[2], keepdims=0), b("Mul", own, count - 1))
        amounts = b.without_nan(b("Div", own, b("Max", own, rest)), 0)
        give_classes(step, _shares(b, amounts, has_nan=False), has_nan=False)
        step.repaired(
            "pairwise coupling", "writes the pairwise coupling of binary models, which ML.NET does not export"
        )


def _shares(b: Builder, amounts: Value, has_nan: bool) -> Value:
    """Scale each row of doubles to sum to 1. NaN stays and is not counted, and a row of zeros stays."""
    total = b("ReduceSum", b.without_nan(amounts, 0) if has_nan else amounts, axes=[1])
    return b.cast(b("Div", amounts, b("Max", total, np.finfo(float).tiny)), FLOAT)


def _seen(step: Evidence, models: Sequence[str]) -> Array:
    """For each differing row, the score of each binary model. ML.NET exports only linear ones and trees."""
    if scores.kind_of(step, models) == "Trees":
        forests = [ensembles.trees_of(step, model) for model in models]
        return np.array([[ensembles.score_of(trees, row) for trees in forests] for row in step.values])
    weights, biases = scores.weights(step, [ensembles.uncalibrated(step, model) for model in models])
    return np.asarray(np.array(step.values) @ weights + biases)
