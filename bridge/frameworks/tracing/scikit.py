"""scikit-learn's checks of an input, pandas' questions about its types, and distances to fitted points."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.spatial.distance
from sklearn import preprocessing
from sklearn.metrics import pairwise
from sklearn.utils import validation

from bridge.frameworks.tracing.elementwise import FLOAT64, as_array
from bridge.frameworks.tracing.objects import FUNCTIONS, Traced, function, refuse_call
from bridge.frameworks.tracing.trace import OTHER_ROWS, Trace


def _checked(original: Any, trace: Trace, *args: Any, **kwargs: Any) -> Any:
    """The real check shows the type that it gives. A row that it refuses is one that the model refuses."""
    [given] = (arg for arg in (*args, *kwargs.values()) if isinstance(arg, Traced))
    if kwargs.get("reset", original.__name__.endswith("validate_data")):
        trace.refuse("It fits the estimator to the rows. Pass `reset=False`")
    sample = given.example()
    shown = original(
        *(sample if a is given else a for a in args),
        **{n: sample if a is given else a for n, a in kwargs.items()},
    )
    if not isinstance(shown, np.ndarray):
        return given if hasattr(shown, "shape") else shown
    return Traced(trace, as_array(trace, given).cells.copy()).astype(shown.dtype)


_CHECKS = "check_array validate_data column_or_1d _check_feature_names _check_n_features _num_features"
_QUESTIONS = "numeric integer float bool object string datetime64_any"
for _original in (
    *(getattr(validation, name, None) for name in _CHECKS.split()),
    *(getattr(pd.api.types, f"is_{name}_dtype") for name in _QUESTIONS.split()),
):
    FUNCTIONS[_original] = partial(_checked, _original)
FUNCTIONS.pop(None, None)  # Older versions lack some of the checks.


def _operands(trace: Trace, rows: Any, points: Any) -> tuple[Any, Any]:
    if points is None or isinstance(points, Traced):
        trace.refuse(OTHER_ROWS)
    points = np.asarray(points.toarray() if hasattr(points, "toarray") else points, np.float64)
    return as_array(trace, rows).astype(FLOAT64), points


def _summed(trace: Trace, X: Any, Y: Any, term: Any) -> Any:
    """The sum over the features of `term` of their differences. Unlike a product, it cannot cancel."""
    x, points = _operands(trace, X, Y)
    return sum(term(x[:, [at]] - column) for at, column in enumerate(points.T))


@function(pairwise.euclidean_distances)
def euclidean(trace: Trace, X: Any, Y: Any = None, *, squared: bool = False) -> Any:
    squares = _summed(trace, X, Y, np.square)
    return squares if squared else np.sqrt(squares)


@function(pairwise.manhattan_distances)
def manhattan(trace: Trace, X: Any, Y: Any = None) -> Any:
    return _summed(trace, X, Y, abs)


@function(pairwise.linear_kernel)
def products(trace: Trace, X: Any, Y: Any = None) -> Any:
    x, points = _operands(trace, X, Y)
    return x @ points.T


@function(pairwise.cosine_similarity)
def cosines(trace: Trace, X: Any, Y: Any = None) -> Any:
    x, points = _operands(trace, X, Y)
    return normalize(trace, x) @ preprocessing.normalize(points).T


@function(preprocessing.normalize)
def normalize(trace: Trace, X: Any, norm: str = "l2", *, axis: int = 1) -> Any:
    x = as_array(trace, X) * 1.0
    sizes = np.linalg.norm(x, {"l1": 1, "l2": 2, "max": np.inf}[norm], axis, True)
    return x / np.where(sizes < 10 * np.finfo(x.dtype).eps, 1, sizes)


@function(pairwise.haversine_distances)
def haversine(trace: Trace, X: Any, Y: Any = None) -> Any:
    x, points = _operands(trace, X, Y)
    north, east = (np.sin((x[:, [at]] - points[:, at]) / 2) ** 2 for at in (0, 1))
    return 2 * np.arcsin(np.sqrt(north + np.cos(x[:, [0]]) * np.cos(points[:, 0]) * east))


def _gamma(gamma: float | None, points: Any) -> float:
    return 1 / np.shape(points)[1] if gamma is None else gamma


_BY_NAME: dict[str, Any] = {
    "euclidean l2": euclidean,
    "sqeuclidean": partial(euclidean, squared=True),
    "manhattan cityblock l1": manhattan,
    "haversine": haversine,
    "linear": products,
    "rbf": lambda t, X, Y=None, gamma=None: np.exp(euclidean(t, X, Y, squared=True) * -_gamma(gamma, Y)),
    "laplacian": lambda t, X, Y=None, gamma=None: np.exp(manhattan(t, X, Y) * -_gamma(gamma, Y)),
    "sigmoid": lambda t, X, Y=None, gamma=None, coef0=1: np.tanh(
        products(t, X, Y) * _gamma(gamma, Y) + coef0
    ),
    "polynomial poly": lambda t, X, Y=None, degree=3, gamma=None, coef0=1: (
        (products(t, X, Y) * _gamma(gamma, Y) + coef0) ** degree
    ),
}
_METRICS = {name: rule for names, rule in _BY_NAME.items() for name in names.split()}
for _name in ("rbf", "laplacian", "sigmoid", "polynomial"):
    FUNCTIONS[getattr(pairwise, f"{_name}_kernel")] = _METRICS[_name]
function(pairwise.cosine_distances)(lambda trace, X, Y=None: np.clip(1 - cosines(trace, X, Y), 0, 2))


@function(pairwise.pairwise_distances, scipy.spatial.distance.cdist)
def distances(trace: Trace, X: Any, Y: Any = None, metric: Any = "euclidean", **options: Any) -> Any:
    rule = FUNCTIONS[pairwise.cosine_distances] if metric == "cosine" else _METRICS.get(metric)
    return rule(trace, X, Y, **options) if rule else refuse_call(trace, f"the metric {metric}")


@function(pairwise.pairwise_kernels)
def kernels(trace: Trace, X: Any, Y: Any = None, metric: Any = "linear", **options: Any) -> Any:
    return cosines(trace, X, Y) if metric == "cosine" else distances(trace, X, Y, metric, **options)


function(pairwise.pairwise_distances_argmin)(
    lambda t, X, Y, **options: np.argmin(distances(t, X, Y, **options), 1)
)
