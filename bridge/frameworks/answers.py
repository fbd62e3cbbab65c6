"""What an estimator answers, under the names of the export's outputs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from bridge import ir
from bridge.frameworks.private import private
from bridge.frameworks.structure import is_own, last_step
from bridge.ir.tensors import Array
from bridge.tables.columns import Column
from bridge.validation import LabelRule

LABEL, PROBABILITIES, SCORES, PREDICTION, FEATURES = (
    "label",
    "probabilities",
    "scores",
    "prediction",
    "features",
)
_CONVERTERS_NAMES = {
    LABEL: "output_label",
    PROBABILITIES: "output_probability",
    SCORES: "probabilities",
    PREDICTION: "variable",
    FEATURES: "variable",
}
ONNX_NAMES = {name: (f"{name}.output", name, other) for name, other in _CONVERTERS_NAMES.items()}
"""Our export adds `.output` to a name that an input has."""


def methods(estimator: Any) -> dict[str, str]:
    """For each output, the method that gives it."""
    if hasattr(type(estimator), "methods_by_output"):  # A whole function is wrapped in a step of ours.
        return dict(estimator.methods_by_output)
    if not hasattr(estimator, "predict"):
        return {FEATURES: "transform"} if hasattr(estimator, "transform") else {}
    kind = _kind(estimator)
    if kind == "regressor" or (kind is None and not hasattr(estimator, "predict_proba")):
        return {PREDICTION: "predict"}
    if hasattr(estimator, "predict_proba"):
        return {LABEL: "predict", PROBABILITIES: "predict_proba"}
    method = "transform" if kind == "clusterer" else "decision_function"
    return {LABEL: "predict", SCORES: method} if hasattr(estimator, method) else {LABEL: "predict"}


def _kind(estimator: Any) -> str | None:
    from sklearn import utils
    from sklearn.base import ClassifierMixin

    step = last_step(estimator)
    kind: str | None = None
    if hasattr(utils, "get_tags"):  # From scikit-learn 1.6
        with suppress(AttributeError), quietly():  # A class of the user's need not have tags.
            kind = utils.get_tags(step).estimator_type
    if kind is None and (is_own(step) or not hasattr(utils, "get_tags")):
        kind = "classifier" if isinstance(step, ClassifierMixin) else private(step, "_estimator_type", None)
    return None if kind == "ranker" else kind  # Only the older versions of XGBoost name this kind.


@contextmanager
def quietly() -> Iterator[None]:
    """Edge rows raise warnings by design, such as those on unseen categories and overflow."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def copied(rows: Any) -> Any:
    """A step may change its input."""
    return rows.copy() if hasattr(rows, "copy") else rows


def matrix(answer: Any) -> Array:
    """An answer as a dense array with one row for each row. Several targets' probabilities are joined."""
    if isinstance(answer, list) and answer and isinstance(answer[0], dict):  # The rows for a DictVectorizer.
        answer = np.array([[*record.values()] for record in answer], object)
    if isinstance(answer, list):
        return np.hstack([matrix(part) for part in answer])
    array = np.asarray(answer.toarray() if hasattr(answer, "toarray") else answer)
    array = array.reshape(len(array), -1)
    if array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat):
        return np.array(array.tolist())
    if array.dtype.kind in "OU":  # The empty text stands for a missing one.
        return np.array(
            [["" if v is None or v != v else str(v) for v in row] for row in array.tolist()], object
        )
    return array


def item_type(array: Array) -> ir.DataType:
    if array.dtype.kind == "f":
        return ir.DataType.FLOAT if array.dtype == np.float32 else ir.DataType.DOUBLE
    return {"O": ir.DataType.STRING, "b": ir.DataType.BOOL}.get(array.dtype.kind, ir.DataType.INT64)


def column_for(name: str, answer: Array) -> Column:
    is_scalar = answer.shape[1] == 1 and name != FEATURES
    return Column(name, item_type(answer), () if is_scalar else answer.shape[1:])


def label_rule(estimator: Any, outputs: tuple[Column, ...]) -> LabelRule | None:
    if len(outputs) != 2 or outputs[0].shape:
        return None
    scores, kind = outputs[1], _kind(estimator)
    unnamed = (-1, 1) if kind == "outlier_detector" else range(scores.size)
    classes = tuple(np.asarray(getattr(estimator, "classes_", unnamed)).tolist())
    threshold = 0.0 if scores.name == SCORES and not scores.shape and kind != "clusterer" else None
    lowest_wins = kind == "clusterer" and scores.name == SCORES
    return LabelRule(scores.name, frozenset([LABEL]), threshold, classes, lowest_wins)
