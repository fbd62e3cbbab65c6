"""Models that look for the nearest of some points: training rows or centroids."""

from functools import reduce
from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.operations.linear import linear, stored
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.frameworks.answers import LABEL
from bridge.frameworks.converters.scores import (
    dense,
    from_log_likelihoods,
    holds,
    shares,
    squared_length,
    total,
    unconverted,
    weighted_squares,
)
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.extras import release
from bridge.frameworks.private import private

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}
_NEAREST = Defect(
    "nearest neighbors",
    "finds and weighs the neighbors in double",
    "skl2onnx measures distances in float32, which changes the order of close neighbors, and it does not "
    "always weigh neighbors by distance as scikit-learn does.",
    "Where several training rows are equally near, scikit-learn's choice depends on the order of its "
    "search, and the export takes the earliest. Rounded features cause such ties.",
)
_IN_A_RADIUS = Defect(
    "neighbors in a radius",
    _NEAREST.detail,
    "skl2onnx's graph can fail for a row that has only some training rows within the radius.",
)


class Points:
    """Points in the graph, under a metric. Of several that are equally near, the first counts as nearest."""

    def __init__(self, step: Step, points: Any, metric: Any = "euclidean", **settings: Any) -> None:
        self.power = settings.get("p") if metric == "minkowski" else _POWERS.get(metric)
        if settings.get("w") is not None or (self.power is None and metric != "cosine"):
            raise UnsupportedError(
                "Its metric is not exported. Use 'minkowski' without weights, 'euclidean', 'manhattan', "
                "'chebyshev' or 'cosine'"
            )
        b = self.b = step.b
        self.x, self.array = step.x, dense(points)
        if metric == "cosine":
            lengths = np.linalg.norm(self.array, axis=1, keepdims=True)
            self.array = self.array / np.where(lengths, lengths, 1)
            self.x = b("Div", step.x, b("Max", b("Sqrt", squared_length(b, step.x)), np.finfo(float).tiny))
        self.points = stored(b, self.array)

    def closeness(self) -> Value:
        """A matrix [N, points] that is highest for the nearest point."""
        b = self.b
        if self.power is None:
            return _sized(b("Gemm", self.x, self.points, transB=1), len(self.array))
        if self.power != 2:
            return b("Neg", self.powers())
        # This is x·p - |p|²/2. Centering on values of the data stops cancellation, and keeps exact ties.
        center = np.quantile(self.array, 0.5, axis=0, method="lower")
        points = b("Sub", self.points, center)
        halves = b("Mul", b("ReduceSum", b("Mul", points, points), axes=[1], keepdims=0), -0.5)
        return _sized(b("Gemm", b("Sub", self.x, center), points, halves, transB=1), len(self.array))

    def powers(self) -> Value:
        """The distances to all points, without Minkowski's root."""
        b, op_type = self.b, "Max" if self.power == np.inf else "Add"
        if self.power is None:
            return b("Max", b("Sub", 1, self.closeness()), 0)
        terms = (  # All features at once would take rows * points * features of memory.
            self._terms(b("Gather", self.x, [place], axis=1), b("Gather", self.points, place, axis=1))
            for place in range(self.array.shape[1])
        )
        return _sized(reduce(lambda so_far, term: b(op_type, so_far, term), terms), len(self.array))

    def distances(self, places: Value) -> Value:
        """The distances to the points at `places`, which is [N, k]. An equal point is at exactly 0."""
        b = self.b
        rows, points = b("Unsqueeze", self.x, axes=[1]), b("Gather", self.points, places)
        if self.power is None:
            return b("Max", b("Sub", 1, b("ReduceSum", b("Mul", rows, points), axes=[2], keepdims=0)), 0)
        op_type = "ReduceMax" if self.power == np.inf else "ReduceSum"
        return self.root(b(op_type, self._terms(rows, points), axes=[2], keepdims=0))

    def root(self, powers: Value) -> Value:
        if self.power in (1, np.inf, None):
            return powers
        return self.b("Sqrt", powers) if self.power == 2 else self.b("Pow", powers, 1 / self.power)

    def _terms(self, rows: Value, points: Value) -> Value:
        sizes = self.b("Abs", self.b("Sub", rows, points))
        return sizes if self.power in (1, np.inf) else self.b("Pow", sizes, self.power)


def _sized(value: Value, width: int) -> Value:
    value.width = width
    return value


def _training_rows(step: Step) -> tuple[Points, Any]:
    """The training rows, and their targets as a matrix."""
    model, targets = step.estimator, dense(private(step.estimator, "_y"))
    if callable(model.weights):
        raise UnsupportedError("Its weights are a function of your own. Use 'uniform' or 'distance'")
    points = Points(step, private(model, "_fit_X"), model.effective_metric_, **model.effective_metric_params_)
    return points, targets.reshape(len(targets), -1)


def _inverse(b: Builder, distances: Value) -> Value:
    """Weights by distance. Neighbors at distance 0 share all the weight."""
    same = holds(b, "Equal", distances, 0)
    return b("Where", b("Greater", total(b, same), 0), same, b("Reciprocal", distances))


@converter("KNeighborsClassifier KNeighborsRegressor", _NEAREST)
def nearest_neighbors(step: Step) -> Made:
    model, b, (points, targets) = step.estimator, step.b, _training_rows(step)
    places, weights = b("TopK", points.closeness(), [model.n_neighbors], axis=1), None
    if model.weights == "distance":
        weights = b("Unsqueeze", shares(b, _inverse(b, points.distances(places)), 0), axes=[2])

    def average(values: Value, width: int) -> Value:
        sums = b("ReduceSum", values if weights is None else b("Mul", values, weights), axes=[1], keepdims=0)
        return _sized(b("Div", sums, model.n_neighbors) if weights is None else sums, width)

    if not hasattr(model, "classes_"):
        return step.gives(predict=average(b("Gather", stored(b, targets), places), targets.shape[1]))
    classes = model.classes_ if model.outputs_2d_ else [model.classes_]
    found = [b("Gather", stored(b, column[:, None]), places) for column in targets.T]
    votes = [
        average(holds(b, "Equal", own, np.arange(len(known))), len(known))
        for own, known in zip(found, classes, strict=True)
    ]
    labels = [step.label(b("ArgMax", own, axis=1), known) for own, known in zip(votes, classes, strict=True)]
    return step.gives(predict=Features.of(*labels), predict_proba=Features.of(*votes))


@converter("RadiusNeighborsClassifier RadiusNeighborsRegressor", _IN_A_RADIUS)
def radius_neighbors(step: Step) -> Made:
    model, b = step.estimator, step.b
    if getattr(model, "outputs_2d_", False):
        raise UnsupportedError("It has several targets. Put it in a MultiOutputClassifier")
    points, targets = _training_rows(step)
    powers, bound = points.powers(), model.radius ** (1 if points.power in (np.inf, None) else points.power)
    weights = b("Sub", 1, holds(b, "Greater", powers, bound))
    if model.weights == "distance":
        weights = b("Mul", weights, _inverse(b, points.root(powers)))
    if not hasattr(model, "classes_"):  # A row with no neighbors gets NaN.
        return step.gives(predict=b("Div", linear(b, weights, targets), total(b, weights)))
    [outlier] = model.outlier_label_ or model.classes_[:1]
    votes = linear(b, weights, targets == np.arange(len(model.classes_)))
    place = b("ArgMax", b.joined([votes, holds(b, "Equal", total(b, votes), 0)]), axis=1)
    label = step.label(place, [*model.classes_, outlier])
    return step.gives(predict=label, predict_proba=shares(b, votes, model.classes_ == outlier))


@converter("NearestCentroid", unconverted("nearest centroid", "builds the model from its centroids"))
def nearest_centroid(step: Step) -> Made:
    model = step.estimator
    scores = ranks = Points(step, model.centroids_, model.metric).closeness()
    if release("sklearn") < (1, 6):  # It has neither priors nor scores.
        return step.gives(predict=step.best(ranks))
    if model.metric == "euclidean":
        spread = dense(np.where(model.within_class_std_dev_, model.within_class_std_dev_, 1))
        weights, offsets = [-1 / spread**2] * ranks.width, 2 * np.log(model.class_prior_)
        scores = weighted_squares(step.b, step.x, model.centroids_, weights, offsets)
    made = dict(from_log_likelihoods(step, scores))
    if LABEL in made and np.allclose(model.class_prior_, 1 / ranks.width):
        made[LABEL] = Features.of(step.best(ranks))
    return made
