"""The linear models and support vector machines of ai.onnx.ml, as ONNX Runtime computes them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bridge.building.operations.coupling import Coupling
from bridge.building.values import DOUBLE, FLOAT, INT64
from bridge.ir.tensors import Array
from bridge.managed.arithmetic import cast
from bridge.managed.ml_features import labels_of
from bridge.managed.one_hots import weighted
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.shapes import moved
from bridge.managed.values import Cells, dtype_of, fixed, lacks

Floats = Sequence[float]


def row_of(p: Program, x: Any, keeps_double: bool = False) -> Cells:
    """A model's input, as one row of floats."""
    x = moved(fixed(x, "a model"), np.atleast_2d)
    if x.shape[:-1] != (1,):
        lacks("several rows of features for one row of input")
    return p.cells(x if keeps_double and dtype_of(x) is DOUBLE else cast(p, x, FLOAT))


def transformed(p: Program, scores: Any, how: str) -> Any:
    """ONNX Runtime leaves a single score as it is."""
    if how not in ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"):
        lacks(f"the post_transform {how}")
    if how == "NONE" or scores.shape[1] == 1:
        return scores
    if how != "SOFTMAX_ZERO":
        return p("Sigmoid", scores) if how == "LOGISTIC" else p("Softmax", scores, axis=1)
    highest = p("ReduceMax", scores, axes=[1])
    tiny = p("Mul", scores, p("Exp", p("Neg", highest)))
    terms = p("Where", p("Greater", p("Abs", scores), 1e-7), p("Exp", p("Sub", scores, highest)), tiny)
    return p("Div", terms, p("ReduceSum", terms, axes=[1]))


def best(p: Program, labels: Array, scores: Any) -> Any:
    if len(labels) != scores.shape[1]:
        raise ValueError("there is not one label for each score")
    return p("Gather", labels, p("ArgMax", scores, axis=1, keepdims=0))


def second_if_above(p: Program, labels: Array, score: Any, limit: float) -> Any:
    return p("Gather", labels, moved(cast(p, p("Greater", score, limit), INT64), np.ravel))


@lowers("ai.onnx.ml.LinearRegressor")
def _linear_regressor(
    p: Program,
    x: Any,
    coefficients: Floats,
    intercepts: Floats = (),
    targets: int = 1,
    post_transform: str = "NONE",
) -> Any:
    bias = intercepts if len(intercepts) == targets else 0
    scores = weighted(p, FLOAT, row_of(p, x), np.reshape(coefficients, (targets, -1)).T, bias)
    return transformed(p, scores, post_transform)


@lowers("ai.onnx.ml.LinearClassifier")
def _linear_classifier(
    p: Program,
    x: Any,
    coefficients: Floats,
    intercepts: Floats,
    classlabels_strings: Sequence[str] = (),
    classlabels_ints: Sequence[int] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Any]:
    labels = labels_of(classlabels_strings, classlabels_ints)
    scores = _linear_regressor(p, x, coefficients, intercepts, len(intercepts))
    shown = transformed(p, scores, post_transform)
    if len(intercepts) > 1:
        return [best(p, labels, scores), shown]
    if len(labels) == 2:
        shown = p("Concat", p("Sub", 1, scores), scores, axis=1)
    else:
        labels = labels_of(["0", "1"] if classlabels_strings else [], [0, 1])
    return [second_if_above(p, labels, scores, 0), shown]


def _kernels(p: Program, x: Any, vectors: Array, kind: str, parameters: Floats) -> Any:
    """The kernel's value for each support vector, in double."""
    (gamma, offset, degree), row = parameters or (0, 0, 0), cast(p, row_of(p, x), DOUBLE)
    if kind == "RBF":
        # Around the vectors' centre, the squares cancel with little loss. An infinity stays far away.
        centre = vectors.mean(axis=0)
        row, vectors = p("Sub", p("Clip", row, -1e39, 1e39), centre), vectors - centre
        rest = weighted(p, DOUBLE, row, 2 * gamma * vectors.T, -gamma * np.square(vectors).sum(axis=1))
        return p("Exp", p("Sub", rest, p("Mul", p("ReduceSumSquare", row, axes=[1]), gamma)))
    products = weighted(p, DOUBLE, row, gamma * vectors.T, offset)
    if kind not in ("POLY", "SIGMOID"):
        lacks(f"the kernel {kind}")
    return p("Pow", products, degree) if kind == "POLY" else p("Tanh", products)


def _decisions(p: Program, x: Any, vectors: Array, weights: Array, rho: Any, *kernel: Any) -> Any:
    if kernel[0] == "LINEAR":
        return weighted(p, FLOAT, row_of(p, x), vectors.T @ weights, rho)
    return weighted(p, FLOAT, _kernels(p, x, vectors, *kernel), weights, rho)


@lowers("ai.onnx.ml.SVMRegressor")
def _svm_regressor(
    p: Program,
    x: Any,
    coefficients: Floats,
    rho: Floats,
    support_vectors: Floats = (),
    n_supports: int = 0,
    kernel_type: str = "LINEAR",
    kernel_params: Floats = (),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Any:
    """ONNX Runtime does not apply `post_transform`."""
    weights = np.reshape(coefficients, (-1, 1))
    if n_supports:
        vectors = np.reshape(support_vectors, (n_supports, -1))
        score = _decisions(p, x, vectors, weights, rho[0], kernel_type, kernel_params)
    else:
        score = weighted(p, FLOAT, row_of(p, x), weights, rho[0])
    return p("Where", p("Greater", score, 0), np.ones(1, np.float32), -1) if one_class else score


@lowers("ai.onnx.ml.SVMClassifier")
def _svm_classifier(
    p: Program,
    x: Any,
    coefficients: Floats,
    rho: Floats,
    support_vectors: Floats = (),
    vectors_per_class: Sequence[int] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Floats = (),
    prob_a: Floats = (),
    prob_b: Floats = (),
    classlabels_strings: Sequence[str] = (),
    classlabels_ints: Sequence[int] = (),
    post_transform: str = "NONE",
) -> list[Any]:
    """The label is that with the most votes of the pairs, even where there are probabilities."""
    labels = labels_of(classlabels_strings, classlabels_ints)
    if not sum(vectors_per_class):
        lacks("a classifier without support vectors")
    owners = np.repeat(np.arange(len(labels)), vectors_per_class)
    pairs, duals = [*combinations(range(len(labels)), 2)], np.reshape(coefficients, (-1, len(owners)))
    weights = np.column_stack([duals[j - 1] * (owners == i) + duals[i] * (owners == j) for i, j in pairs])
    vectors = np.reshape(support_vectors, (len(owners), -1))
    scores = _decisions(p, x, vectors, weights, rho, kernel_type, kernel_params)
    firsts, seconds = np.eye(len(labels))[np.transpose(pairs)]
    wins = cast(p, p("Greater", scores, 0), DOUBLE)
    label = best(p, labels, weighted(p, DOUBLE, wins, firsts - seconds, seconds.sum(axis=0)))
    if len(prob_a):
        odds = p("Sub", p("Mul", cast(p, scores, DOUBLE), -np.array(prob_a)), np.array(prob_b))
        shares = p("Clip", p("Sigmoid", odds), 1e-7, 1 - 1e-7)
        scores = cast(p, RULES[Coupling](p, Coupling(len(labels)), shares), FLOAT)
    scores = transformed(p, scores, post_transform)
    if scores.shape[1] == 1:
        scores = p("Concat", p("Sub", int(post_transform != "NONE"), scores), scores, axis=1)
    return [label, scores]
