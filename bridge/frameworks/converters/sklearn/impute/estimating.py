"""Imputers that estimate a missing value from the rest of its row: KNNImputer and IterativeImputer."""

from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Column, Dense, Features
from bridge.building.mapping import clipped
from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, Value
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.converters.sklearn.impute.simple import missing, with_indicators
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.ir.tensors import Array

_FAR = 1e300
"""The squared distance to a row that shares no feature with this one."""


@converter(
    "KNNImputer",
    Defect(
        "nearest donors",
        "takes each missing value from the nearest rows that have it, by distances in double precision",
        "skl2onnx computes the distances in float32, so it may take a value from other neighbours.",
    ),
)
def nearest_donors(step: Step) -> Made:
    imputer, b = step.estimator, step.b
    if callable(imputer.metric) or callable(imputer.weights):
        raise UnsupportedError("It calls a Python function. Use the default metric and weights by name")
    x, gaps = _with_gaps(step, step.given)
    has = ~private(imputer, "_mask_fit_X")
    donors = np.where(has, private(imputer, "_fit_X"), 0).astype(np.float64)
    # The donors are stored once. What follows from them is computed when the file is loaded.
    stored = b.constant(np.where(has, donors, np.nan).T.copy())
    lacks = b("IsNaN", stored)
    theirs, barred = b("Where", lacks, 0, stored), b("Where", lacks, np.inf, 0.0)
    distances, filled = _distances(b, x, gaps, theirs, lacks), []
    for place, (values, is_known) in enumerate(zip(donors.T, has.T, strict=True)):
        if not is_known.any():
            filled.append(b.filled(x, 1, 0, DOUBLE))
            continue
        own = distances if is_known.all() else b("Add", distances, b("Gather", barred, place))
        nearest = b("TopK", own, [min(imputer.n_neighbors, int(is_known.sum()))], axis=1, largest=0)
        weights = _weights(b, b("GatherElements", own, nearest, axis=1), imputer.weights)
        total = b("ReduceSum", b("Mul", b("Gather", b("Gather", theirs, place), nearest), weights), axes=[1])
        mean = b("Div", total, b("ReduceSum", weights, axes=[1]))
        filled.append(b.without_nan(mean, values[is_known].mean()))
    value = b("Where", gaps, b("Concat", *filled, axis=1), x)
    is_valid = private(imputer, "_valid_mask")
    if imputer.keep_empty_features:
        value = b.where(b.constant(is_valid), value, 0)
    kept = np.flatnonzero(is_valid | imputer.keep_empty_features)
    value.width = x.width
    made = Features.of(value).select(b, kept)
    return with_indicators(step, made.cast(b, step.float_type))


def _distances(b: Builder, x: Value, gaps: Value, theirs: Value, lacks: Value) -> Value:
    """The mean squared difference from each donor, over the features that both rows have."""
    own, present = b("Where", gaps, 0, x), b.cast(b("Not", gaps), DOUBLE)
    their_present = b.cast(b("Not", lacks), DOUBLE)
    left = b("Concat", b("Mul", own, own), b("Mul", own, -2), present, axis=1)
    right = b("Concat", their_present, theirs, b("Mul", theirs, theirs), axis=0)
    shared = b("MatMul", present, their_present)
    mean = b("Div", b("Max", b("MatMul", left, right), 0), shared)
    return b("Where", b("Less", shared, 1), _FAR, mean)


def _weights(b: Builder, distances: Value, kind: str) -> Value:
    counts = b.cast(b("Less", distances, _FAR), DOUBLE)
    if kind != "distance":
        return counts
    # Donors at no distance get weights so large that they alone count, and count equally.
    return b("Div", counts, b("Max", b("Sqrt", distances), 1e-100))


@converter(
    "IterativeImputer",
    Defect(
        "iterative imputing",
        "runs each round's regressions in turn",
        "skl2onnx has no converter for IterativeImputer.",
    ),
)
def iterative_imputing(step: Step) -> Made:
    imputer, b = step.estimator, step.b
    if imputer.sample_posterior:
        raise UnsupportedError("It draws its values at random. Fit it with sample_posterior=False")
    first = step.inner(imputer.initial_imputer_, step.wanted)[answers.FEATURES]
    if release("sklearn") >= (1, 6):
        is_empty = private(imputer, "_is_empty_feature")
    elif imputer.keep_empty_features:
        raise UnsupportedError(
            "With keep_empty_features=True, scikit-learn 1.5 overwrites the values that it was given. Fit it "
            "without that setting, or with scikit-learn 1.6 or later"
        )
    else:
        is_empty = np.isnan(imputer.initial_imputer_.statistics_)
    lows, highs = private(imputer, "_min_value"), private(imputer, "_max_value")
    kept = np.flatnonzero(~is_empty | imputer.keep_empty_features)
    gaps, value = _with_gaps(step, step.given.select(b, kept))[1], first.matrix(b, DOUBLE)
    masks = [b("And", gaps, own & ~is_empty[kept]) for own in np.eye(len(kept), dtype=bool)]
    for place, others, regressor in imputer.imputation_sequence_:
        guess = _prediction(step, regressor, Features.of(value), others)
        guess = clipped(b, guess, DOUBLE, lows[place], highs[place])
        value = b("Where", masks[place], guess.matrix(b, DOUBLE), value)
    return with_indicators(step, Features.of(value).cast(b, step.float_type))


def _prediction(step: Step, regressor: Any, given: Features, places: Array) -> Features:
    b = step.b
    if type(regressor).__name__ == "BayesianRidge":  # The default, of which there may be hundreds.
        weights = np.zeros((given.width, 1))
        weights[places, 0] = regressor.coef_
        return Features.of(linear(b, given, weights, regressor.intercept_))
    wanted, sample = {answers.PREDICTION: "predict"}, np.zeros((1, len(places)))
    return step.inner(regressor, wanted, given=given.select(b, places), sample=sample)[answers.PREDICTION]


def _with_gaps(step: Step, given: Features) -> tuple[Value, Value]:
    """The features as doubles, and which of them are missing."""
    b, marker = step.b, step.estimator.missing_values
    x = given.matrix(b, DOUBLE)
    gaps = missing(b, Column(Dense(x)), marker)
    return x, b("IsNaN", x) if gaps is None else gaps
