"""Arithmetic on scores, votes and probabilities [N, width], which the converters of many models share."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.operations.linear import linear
from bridge.building.operations.lookup import place_in
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import DOUBLE, Value
from bridge.frameworks.answers import LABEL
from bridge.frameworks.converters.step import Defect, Made, Step
from bridge.ir.tensors import Array


def unconverted(repair: str, detail: str) -> Defect:
    return Defect(repair, detail, "skl2onnx has no converter for this estimator.")


def combining(repair: str) -> Defect:
    """The defect of an estimator that combines the answers of others."""
    return Defect(
        repair,
        "repairs each inner estimator, and combines their answers in double",
        "For some settings, skl2onnx cannot convert this estimator, or combines the answers of those inside "
        "it wrongly. Those also keep the defects of their own converters.",
    )


def dense(data: Any) -> Array:
    return np.asarray(data.toarray() if hasattr(data, "toarray") else data, np.float64)


def plain_sample(step: Step) -> Any:
    """The sample as a matrix, as a meta-estimator passes it on once it has checked its input."""
    return step.sample if hasattr(step.sample, "toarray") else np.asarray(step.sample)


def asked(step: Step, estimator: Any, method: str, **changes: Any) -> Value:
    """`Step.ask`, as a matrix of doubles."""
    return step.ask(estimator, method, **changes).matrix(step.b, DOUBLE)


def vote(step: Step, classifier: Any, classes: Any, **changes: Any) -> Value:
    """Add an inner classifier, and return 1 for the one of `classes` that it predicts, or else 0."""
    label, b = step.inner(classifier, {LABEL: "predict"}, **changes)[LABEL], step.b
    if not (dtype := label.columns[0].dtype).is_string():
        return holds(b, "Equal", label.matrix(b, DOUBLE), np.asarray(classes))
    place = place_in(b, label.matrix(b, dtype), map(str, classes))
    return holds(b, "Equal", place, np.arange(len(classes)) + 1)


def holds(b: Builder, op_type: str, left: Any, right: Any, dtype: ir.DataType = DOUBLE) -> Value:
    """A comparison, as 0 or 1."""
    return b.cast(b(op_type, left, right), dtype)


def total(b: Builder, value: Value) -> Value:
    return b("ReduceSum", value, axes=[1])


def squared_length(b: Builder, value: Value) -> Value:
    return total(b, b("Mul", value, value))


def with_complement(b: Builder, probability: Value) -> Value:
    return b.joined([b("Sub", 1, probability), probability])


def logistic_pair(step: Step, score: Value) -> Value:
    """The probabilities of two classes, from the log odds of the second."""
    b = step.b
    if step.is_member:  # Another estimator may take logarithms, so 1 - p must round as in scikit-learn.
        return with_complement(b, sigmoid(b, score))
    return b("Softmax", b("Mul", score, [0, 1]), axis=1)


def weighted_squares(b: Builder, x: Value, centers: Any, weights: Any, offsets: Any) -> Value:
    """`(x - center)² @ weights + offset` for each center."""
    gaps = (b("Sub", x, center) for center in centers)
    parts = zip(gaps, weights, offsets, strict=True)
    return b.joined([linear(b, b("Mul", gap, gap), own[:, None], offset) for gap, own, offset in parts])


def from_log_likelihoods(step: Step, scores: Value) -> Made:
    """A classifier's answers, from a logarithm of each class's probability, up to a term that they share."""
    return step.gives(
        predict=lambda: step.best(scores),
        predict_proba=lambda: step.b("Softmax", scores, axis=1),
        decision_function=lambda: linear(step.b, scores, [[-1], [1]]) if scores.width == 2 else scores,
    )


def shares(b: Builder, value: Value, if_none: Any) -> Value:
    """Each row divided by its sum, or `if_none` throughout if that sum is 0."""
    sums = total(b, value)
    return b("Where", b("Equal", sums, 0), if_none, b("Div", value, sums))


def pair_votes(b: Builder, second_wins: Value, count: int) -> Value:
    """The votes for each of `count` classes, from a 0 or 1 for each pair."""
    return linear(b, second_wins, _pair_signs(count), np.arange(count)[::-1])


def pair_scores(b: Builder, votes: Value, margins: Value) -> Value:
    """scikit-learn's one-versus-rest scores: the votes, with ties broken by the margins of the pairs."""
    sums = linear(b, margins, _pair_signs(votes.width))
    return b("Add", votes, b("Div", sums, b("Mul", b("Add", b("Abs", sums), 1), 3)))


def _pair_signs(count: int) -> Array:
    """A row for each pair of classes, with -1 for its first class and 1 for its second."""
    first, second = np.triu_indices(count, 1)
    return np.subtract(np.eye(count)[second], np.eye(count)[first])
