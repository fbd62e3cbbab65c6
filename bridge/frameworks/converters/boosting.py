"""What the converters of boosted trees share: codes of categories, and the way from scores to answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge.building import tree_sums
from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.operations.lookup import look_up
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.trees import Tree
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING, Value
from bridge.errors import UnsupportedError
from bridge.frameworks.boosters import categories
from bridge.frameworks.boosters.model import Boosted
from bridge.frameworks.converters.scores import holds, with_complement
from bridge.frameworks.converters.step import Defect, Made, Step

BARE = "BoosterClassifier BoosterRegressor"
EXACT = "keeps each split's exact threshold and its branch for missing values"
CODES = Defect(
    "codes of categories",
    "looks up each category's code, and reads an unseen category as missing",
    "The model splits on the codes of pandas categories. onnxmltools leaves their lookup out, so its file "
    "cannot take the categories themselves.",
)


def category_places(step: Step) -> list[int]:
    dtypes = step.sample.dtypes if hasattr(step.sample, "columns") else ()
    return [place for place, dtype in enumerate(dtypes) if dtype.name == "category"]


def with_codes(step: Step) -> Features:
    """The input, with each category column as its codes. An unseen category becomes NaN."""
    b, given, places, parts, start = step.b, step.given, category_places(step), [], 0
    for place, listed in sorted(categories.of_features(step.estimator, places).items()) if places else ():
        column = given.column(b, place)
        if column.dtype is STRING or (column.dtype is INT64 and listed.dtype.kind != "f"):
            value, keys = column.dense(b).value, [*map(str if column.dtype is STRING else int, listed)]
        else:
            value, keys = b.cast(column.dense(b).value, DOUBLE), listed.to_numpy(float).tolist()
        codes = look_up(b, value, {key: code for code, key in enumerate(keys)}, np.nan, FLOAT)
        parts += [given.select(b, range(start, place)), Features.of(codes)]
        start = place + 1
    return Features.joined([*parts, given.select(b, range(start, given.width))]) if parts else given


def raw_scores(step: Step, trees: Sequence[Tree], features: Features, base: Any) -> Value:
    """`base` plus what the trees add, to the precision of a double if another estimator goes on with it."""
    return (tree_sums.in_double if step.is_member else tree_sums.centered)(step.b, trees, features, base)


def from_logits(step: Step, scores: Value, scale: float = 1, *, zero_is_positive: bool = False) -> Made:
    """What is wanted of a classifier whose probabilities are the softmax of `scores` times `scale`.

    For two classes, `scores` has one column, which is the second class's. The first one's is 0.
    """
    b, is_binary = step.b, len(step.estimator.classes_) == 2
    raw = scores if step.is_member else b.cast(scores, FLOAT)
    factors = [0, scale] if is_binary else [scale]
    logits = raw if factors == [1] else b("Mul", raw, factors)
    return step.gives(
        predict=step.best(logits, last=is_binary and zero_is_positive),
        predict_proba=b("Softmax", logits, axis=1),
        decision_function=raw,
    )


def outputs(step: Step, model: Boosted, raw: Value) -> Made:
    """What is wanted of a model of LightGBM or XGBoost, from its raw scores."""
    b, count = step.b, len(model.base)
    if model.link is None:
        raise UnsupportedError(f"Its objective, {model.objective}, is not supported. Train with another one")
    if not hasattr(step.estimator, "classes_"):
        return dict.fromkeys(step.wanted, Features.of(_linked(b, model, raw)))
    if model.link == "sigmoid" and count == 1:
        return from_logits(step, raw, model.factor)
    shares = _linked(b, model, raw := b.cast(raw, FLOAT))
    shares = shares if count > 1 else with_complement(b, shares)
    has_targets = count > 1 and step.call("predict").ndim > 1  # Each target has a binary label.
    label = holds(b, "Greater", shares, 0.5, FLOAT) if has_targets else step.best(shares)
    return step.gives(predict=label, predict_proba=shares, decision_function=raw)


def _linked(b: Builder, model: Boosted, raw: Value) -> Value:
    x = raw if model.factor == 1 else b("Mul", raw, model.factor)
    match model.link:
        case "sigmoid":
            return sigmoid(b, x)
        case "softmax":
            return b("Softmax", x, axis=1)
        case "exp":
            return b("Exp", x)
        case "softplus":  # ONNX Runtime's takes no doubles.
            return b("Softplus", b.cast(x, FLOAT))
        case "square":
            return b("Mul", x, b("Abs", x))
        case "step":
            return holds(b, "Greater", x, 0, FLOAT)
        case "sort" if x.width > 1:
            return b("GatherElements", x, b("TopK", x, [x.width], largest=0), axis=1)
        case _:
            return x
