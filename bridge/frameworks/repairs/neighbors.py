"""Models that look for the nearest of some points: training rows, centroids or cluster centers."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.errors import UnsupportedError
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.frameworks.repairs.algebra import NO_CONVERTER, Algebra, dense
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}


class _Points:
    """Points in the graph, under a metric. Of several that are equally near, the first counts as nearest."""

    def __init__(self, m: Algebra, points: Any, metric: Any = "euclidean", **settings: Any) -> None:
        self.power = settings.get("p") if metric == "minkowski" else _POWERS.get(metric)
        if settings.get("w") is not None or (self.power is None and metric != "cosine"):
            raise UnsupportedError(
                "Its metric is not exported. Use 'minkowski' without weights, 'euclidean', 'manhattan', "
                "'chebyshev' or 'cosine'"
            )
        self.m, self.x, self.array = m, m.x, dense(points)
        if metric == "cosine":
            lengths = np.linalg.norm(self.array, axis=1, keepdims=True)
            self.array = self.array / np.where(lengths, lengths, 1)
            self.x = m("Div", m.x, m("Max", m("Sqrt", m.total(m("Mul", m.x, m.x))), np.finfo(float).tiny))
        self.points = m.constant(self.array)

    def closeness(self) -> ir.Value:
        """A matrix [N, points] that is highest for the nearest point."""
        m = self.m
        if self.power is None:
            return m("Gemm", self.x, self.points, transB=1)
        if self.power == 2:
            # This is x·p - |p|²/2. Centering on values of the data stops cancellation, and keeps exact ties.
            center = np.quantile(self.array, 0.5, axis=0, method="lower")
            points = m("Sub", self.points, center)
            halves = m("Mul", m("ReduceSum", m("Mul", points, points), axes=[1], keepdims=0), -0.5)
            return m("Gemm", m("Sub", self.x, center), points, halves, transB=1)
        return m("Neg", self.powers())

    def powers(self) -> ir.Value:
        """The distances to all points, without Minkowski's root."""
        m = self.m
        if self.power is None:
            return m("Max", m("Sub", 1, self.closeness()), 0)
        total = None  # All features at once would take rows * points * features of memory.
        for place in range(self.array.shape[1]):
            term = self._terms(m("Sub", m.columns(self.x, [place]), m.columns(self.points, place)))
            total = term if total is None else m("Max" if self.power == np.inf else "Add", total, term)
        assert total is not None
        return total

    def distances(self, places: ir.Value) -> ir.Value:
        """The distances to the points at `places`, which is [N, k]. An equal point is at exactly 0."""
        m = self.m
        rows, points = m("Unsqueeze", self.x, axes=[1]), m.pick(self.points, places)
        if self.power is None:
            return m("Max", m("Sub", 1, m("ReduceSum", m("Mul", rows, points), axes=[2], keepdims=0)), 0)
        terms = self._terms(m("Sub", rows, points))
        total = m("ReduceMax" if self.power == np.inf else "ReduceSum", terms, axes=[2], keepdims=0)
        return self.root(total)

    def root(self, total: ir.Value) -> ir.Value:
        if self.power in (1, np.inf, None):
            return total
        return self.m("Sqrt", total) if self.power == 2 else self.m("Pow", total, 1 / self.power)

    def _terms(self, differences: ir.Value) -> ir.Value:
        sizes = self.m("Abs", differences)
        return sizes if self.power in (1, np.inf) else self.m("Pow", sizes, self.power)


def _targets(model: Any) -> Any:
    """The targets of the training rows, as a matrix."""
    targets = private(model, "_y")
    return targets.reshape(len(targets), -1)


def _training_rows(m: Algebra) -> _Points:
    model = m.step.estimator
    if callable(model.weights):
        raise UnsupportedError("Its weights are a function of your own. Use 'uniform' or 'distance'")
    return _Points(m, private(model, "_fit_X"), model.effective_metric_, **model.effective_metric_params_)


def _inverse(m: Algebra, distances: ir.Value) -> ir.Value:
    """Weights by distance. Neighbors at distance 0 share all the weight."""
    same = m.holds("Equal", distances, 0)
    return m("Where", m("Greater", m.total(same), 0), same, m("Reciprocal", distances))


@repair(
    "nearest neighbors",
    "finds and weighs the neighbors in double",
    defect="skl2onnx measures distances in float32, which changes the order of close neighbors, and it does "
    "not always weigh neighbors by distance as scikit-learn does.",
    classes="KNeighborsClassifier KNeighborsRegressor",
    limit="Where several training rows are equally near, scikit-learn's choice depends on the order of its "
    "search, and the export takes the earliest. Rounded features cause such ties.",
)
def nearest_neighbors(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    points = _training_rows(m)
    places = step.b("TopK", points.closeness(), [model.n_neighbors], axis=1)
    weights = None
    if model.weights == "distance":
        weights = m("Unsqueeze", m.shares(_inverse(m, points.distances(places)), 0), axes=[2])

    def average(values: ir.Value) -> ir.Value:
        if weights is None:
            return m("Div", m("ReduceSum", values, axes=[1], keepdims=0), model.n_neighbors)
        return m("ReduceSum", m("Mul", values, weights), axes=[1], keepdims=0)

    targets = _targets(model)
    if not hasattr(model, "classes_"):
        return m.answers(predict=lambda: average(m.pick(targets, places)))
    classes = model.classes_ if model.outputs_2d_ else [model.classes_]
    shares = [
        average(m.holds("Equal", m.pick(targets[:, [at]], places), np.arange(len(known))))
        for at, known in enumerate(classes)
    ]
    return m.answers(
        predict=lambda: Features.joined([*map(m.label, map(m.best, shares), classes)]),
        predict_proba=lambda: m.joined(shares),
    )


@repair(
    "neighbors in a radius",
    "finds and weighs the neighbors in double",
    defect="skl2onnx's graph can fail for a row that has only some training rows within the radius.",
    classes="RadiusNeighborsClassifier RadiusNeighborsRegressor",
)
def radius_neighbors(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    if getattr(model, "outputs_2d_", False):
        raise UnsupportedError("It has several targets. Put it in a MultiOutputClassifier")
    points = _training_rows(m)
    powers, bound = points.powers(), model.radius ** (1 if points.power in (np.inf, None) else points.power)
    weights = m("Sub", 1, m.holds("Greater", powers, bound))
    if model.weights == "distance":
        weights = m("Mul", weights, _inverse(m, points.root(powers)))
    if not hasattr(model, "classes_"):  # A row with no neighbors gets NaN.
        sums = m.affine(weights, _targets(model))
        return m.answers(predict=lambda: m("Div", sums, m.total(weights)))
    [outlier] = model.outlier_label_ or model.classes_[:1]
    votes = m.affine(weights, np.eye(len(model.classes_))[private(model, "_y")])
    shares = m.shares(votes, model.classes_ == outlier)
    place = m.best(m.joined([votes, m.holds("Equal", m.total(votes), 0)]))
    return m.answers(predict=lambda: m.label(place, [*model.classes_, outlier]), predict_proba=lambda: shares)


@repair(
    "nearest center",
    "builds the model from its centers",
    defect=NO_CONVERTER,
    classes="MeanShift AffinityPropagation",
)
def nearest_center(step: Step) -> Made:
    m, centers = Algebra(step), step.estimator.cluster_centers_
    return m.answers(predict=lambda: m.label(m.best(_Points(m, centers).closeness()), range(len(centers))))


@repair(
    "nearest centroid", "builds the model from its centroids", defect=NO_CONVERTER, classes="NearestCentroid"
)
def nearest_centroid(step: Step) -> Made:
    model, m = step.estimator, Algebra(step)
    count = len(model.classes_)
    scores = ranks = _Points(m, model.centroids_, model.metric).closeness()
    if release("sklearn") < (1, 6):  # It has neither priors nor scores.
        return m.answers(predict=lambda: m.label(m.best(ranks)))
    is_even = np.allclose(model.class_prior_, 1 / count)
    if model.metric == "euclidean":
        spread = np.where(model.within_class_std_dev_, model.within_class_std_dev_, 1)
        gaps = [m("Div", m("Sub", m.x, centroid), spread) for centroid in model.centroids_]
        squares = m.joined([m.total(m("Mul", gap, gap)) for gap in gaps])
        scores = m("Sub", 2 * np.log(model.class_prior_), squares)
    return m.answers(
        predict=lambda: m.label(m.best(ranks if is_even else scores)),
        predict_proba=lambda: m("Softmax", scores, axis=1),
        decision_function=lambda: m.affine(scores, [[-1], [1]]) if count == 2 else scores,
    )


REPAIRS = (nearest_neighbors, radius_neighbors, nearest_center, nearest_centroid)
