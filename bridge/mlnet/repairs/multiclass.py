"""The multiclass models that are made of binary ones."""

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT
from bridge.mlnet.repairs import binary
from bridge.mlnet.repairs.scores import SIGMOID_IS_PRECISE_TO, label_best, reach
from bridge.mlnet.repairs.step import Step, repair

# For each way to combine the classes, how far from 0 their log-odds may be if ML.NET's graph is to be right.
# Its softmax takes e^x as a float32.
_RIGHT_UP_TO = {"Raw": np.inf, "ProbabilityNormalization": SIGMOID_IS_PRECISE_TO, "Softmax": 80}


@repair(
    "one versus all",
    "writes OneVersusAll over any binary model, and keeps the digits of small probabilities",
)
def one_versus_all(step: Step) -> bool:
    b, models = step.b, binary.parts(step, "Model.SubModelParameters")
    formula = step.get("Model._impl.OutputFormula")
    if "Score" in step.outputs and all(reach(step, model) <= _RIGHT_UP_TO[formula] for model in models):
        return False
    scores = binary.scores(step, models)
    if formula == "Softmax":
        powers = b("Exp", b.cast(scores, DOUBLE))
        scores = b.cast(b("Div", powers, b("ReduceSum", powers, axes=[1])), FLOAT)
    elif formula == "ProbabilityNormalization":
        scores = _shares(step, b.cast(binary.probabilities(step, models, scores), DOUBLE))
    _give_scores(step, scores)
    return True


@repair("pairwise coupling", "writes the pairwise coupling of binary models, which ML.NET does not export")
def pairwise_coupling(step: Step) -> bool:
    b, count, models = step.b, step.get("Model._numClasses"), binary.parts(step, "Model._predictors")
    either = b.cast(
        b.without_nan(binary.probabilities(step, models, binary.scores(step, models)), 0, FLOAT), DOUBLE
    )
    # The pairs are a lower triangle: P(class i or class j), with P(class i) on the diagonal.
    low, high = np.sort(np.indices((count, count)), axis=0)
    places = high * (high + 1) // 2 + low
    own = b("Gather", either, places.diagonal().copy(), axis=1)
    pairs = b(
        "Max", b("Gather", either, places, axis=1), *(b("Unsqueeze", own, axes=[axis]) for axis in (1, 2))
    )
    rest = b("Sub", b("ReduceSum", pairs, axes=[2], keepdims=0), b("Mul", own, np.float64(count - 1)))
    _give_scores(step, _shares(step, b.without_nan(b("Div", own, b("Max", own, rest)), 0, DOUBLE)))
    return True


def _shares(step: Step, amounts: ir.Value) -> ir.Value:
    """Scale each row of float64 to sum to 1. NaN stays and is not counted, and so does a row of zeros."""
    b = step.b
    total = b("ReduceSum", b.without_nan(amounts, 0, DOUBLE), axes=[1])
    return b.cast(b("Div", amounts, b.where(b("Greater", total, np.float64(0)), total, 1, DOUBLE)), FLOAT)


def _give_scores(step: Step, scores: ir.Value) -> None:
    step.exported = []  # None of ML.NET's nodes is used, so later repairs have nothing to correct.
    step.give("Score", scores)
    label_best(step, scores)
