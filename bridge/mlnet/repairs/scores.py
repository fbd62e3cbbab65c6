"""Repairs for the labels and probabilities that predictors and calibrators compute from a score."""

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, Builder
from bridge.mlnet.repairs import binary
from bridge.mlnet.repairs.step import Step, Transformer, first_input, repair

_LEAST_PROBABILITY = 1e-15
# The log-odds up to which the relative error of ONNX Runtime's Sigmoid stays at about 1e-5.
SIGMOID_IS_PRECISE_TO = 5


@repair("cluster labels", "counts clusters from 1")
def cluster_labels(step: Step) -> bool:
    if "Score" not in step.outputs:
        return False
    label_best(step, step.b("Neg", step.outputs["Score"].items))
    return True


@repair("nan scores", "gives ML.NET's answer for a NaN score, where the graph fails or picks a class")
def nan_scores(step: Step) -> bool:
    b = step.b
    if not step.nodes("LinearRegressor") + step.nodes("LinearClassifier"):  # Trees give no NaN.
        return False
    for node in step.nodes("Binarizer"):
        above = b("Greater", first_input(node), node.attributes["threshold"].as_float())
        node.outputs[0].replace_all_uses_with(b.cast(above, FLOAT))
    if not step.name.startswith("Multiclass"):
        return bool(step.nodes("Binarizer"))
    scores = step.outputs["Score"].items
    for node in step.nodes("LinearClassifier"):
        # Its softmax makes numbers of NaN.
        scores = b.where(
            b("Not", b("IsNaN", b("ReduceSum", first_input(node), axes=[1]))), scores, np.nan, FLOAT
        )
    step.give("Score", scores)
    label_best(step, scores)
    return True


def label_best(step: Step, scores: ir.Value) -> None:
    """Set PredictedLabel to the first class with the highest score, or to 0 if all scores are NaN."""
    b, usable = step.b, step.b("Not", step.b("IsNaN", scores))
    best = b("Add", b("ArgMax", b.where(usable, scores, -np.inf, FLOAT), axis=1), 1)
    any_usable = b("Greater", b("ReduceMax", b.cast(usable, FLOAT), axes=[1]), 0.0)
    label = b.where(any_usable, best, 0, ir.DataType.INT64)
    step.give("PredictedLabel", b.cast(label, step.made["PredictedLabel"].dtype))


@repair("nan features", "counts a NaN feature as present")
def nan_features(step: Step) -> bool:
    for node in step.nodes("Greater"):
        node.outputs[0].replace_all_uses_with(step.b("Not", step.b("LessOrEqual", *node.inputs)))
    return bool(step.nodes("Greater"))


@repair("nan probabilities", "gives the probability NaN for a NaN score, and the last bin's for a vast one")
def nan_probabilities(step: Step) -> bool:
    for node in step.nodes("Cast"):
        node.replace_input_with(0, step.b("Min", first_input(node), 2.0**30))
    for node in step.nodes("Sub"):
        score, probability = first_input(node), step.outputs["Probability"].items
        step.give("Probability", step.b("Where", step.b("IsNaN", score), score, probability))
    return bool(step.nodes("Sub"))


@repair("isotonic", "writes the isotonic calibrator, which ML.NET does not export")
def isotonic(step: Step) -> bool:
    starts, ends, values = (step.get(f"_calibrator.{name}") for name in ("Mins", "Maxes", "Values"))
    score = step.inputs[step.get("_scoreColumnName")].items
    found = _interpolated(step.b, score, np.ravel([starts, ends], "F"), np.repeat(values, 2))
    step.give(
        "Probability",
        step.b("Where", step.b("IsNaN", score), score, step.b("Max", found, _LEAST_PROBABILITY)),
    )
    return True


def _interpolated(b: Builder, x: ir.Value, places: np.ndarray, heights: np.ndarray) -> ir.Value:
    """Interpolate linearly between the points, and stay constant outside them."""
    x = b("Clip", x, float(places[0]), float(places[-1]))
    widths, rises = np.diff(places, prepend=places[0]), np.diff(heights, prepend=heights[0])
    after = b.count_below(x, [places.tolist()], FLOAT)
    place, width, height, rise = (
        b("Gather", b.constant(table, FLOAT), after)
        for table in (places, np.where(widths, widths, 1), heights, rises)
    )
    return b("Sub", height, b("Mul", rise, b("Div", b("Sub", place, x), width)))


@repair("small probabilities", "keeps the digits of a small probability, which ONNX Runtime's Sigmoid loses")
def small_probabilities(step: Step) -> bool:
    b, nodes = step.b, step.nodes("Sigmoid")
    if not nodes or ("Prediction" in step.name and reach(step, "Model") <= SIGMOID_IS_PRECISE_TO):
        return False
    for node in nodes:
        step.replace(node, binary.falling_sigmoid(b, b.cast(b("Neg", first_input(node)), DOUBLE)))
    return True


def reach(step: Transformer, model: str) -> float:
    """How far from 0 a binary model's log-odds, or else its score, can be. Only trees have a bound."""
    inner = binary.uncalibrated(step, model)
    if step.kind(inner) != "Trees":
        return np.inf
    bound = sum(max(map(abs, leaves)) for leaves in step.get(f"{inner}.TrainedEnsemble.Trees.*.LeafValues"))
    if inner == model:
        return float(bound)
    if step.kind(f"{model}.Calibrator") != "Platt":
        return np.inf
    slope, offset = (abs(step.get(f"{model}.Calibrator.{name}")) for name in ("Slope", "Offset"))
    return float(slope * bound + offset)
