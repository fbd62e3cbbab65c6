"""HistGradientBoosting, whose trees compare in double and may split on sets of categories."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from bridge.building.builder import DOUBLE
from bridge.errors import UnsupportedError
from bridge.frameworks import answers, structure
from bridge.frameworks.private import private
from bridge.frameworks.repairs import forests, tree_sums
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.forests import Tree
from bridge.frameworks.repairs.step import Made, Step, repair
from bridge.ir.tensors import Array


def _order(model: Any) -> Array:
    """The input that each of the trees' features comes from. The categorical ones come first."""
    if model.is_categorical_ is None:
        return np.arange(model.n_features_in_)
    return np.argsort(~model.is_categorical_, kind="stable")


def read(model: Any) -> Iterator[Tree]:
    for predictors in private(model, "_predictors"):
        for output, predictor in enumerate(predictors):
            nodes, bands = predictor.nodes, {}
            left, right = nodes["left"].astype(int), nodes["right"].astype(int)
            for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
                words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].astype("<u4")
                goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")
                bands[at] = forests.category_bands(np.flatnonzero(goes_left).tolist())
            is_set = np.isin(np.arange(len(nodes)), [*bands])  # Bands send the set right.
            yield Tree(
                np.where(nodes["is_leaf"], -1, np.where(is_set, right, left)),
                np.where(is_set, left, right),
                nodes["feature_idx"],
                nodes["num_threshold"],
                nodes["missing_go_to_left"].astype(bool) ^ is_set,
                nodes["value"][:, None],
                output,
                bands,
            )


def splits(model: Any) -> tuple[Array, Array]:
    features, thresholds = forests.splits(read(model))
    return _order(model)[features], thresholds


def _encoded(step: Step) -> Features:
    """The trees' features. The model's own encoder turns a missing or unseen category into NaN."""
    if (encoder := structure.own_encoder(step.estimator)) is None:
        return step.given
    order, count = _order(step.estimator).tolist(), encoder.n_features_in_
    codes = step.inner(
        encoder,
        {answers.FEATURES: "transform"},
        given=step.given.select(step.b, order[:count]),
        sample=private("sklearn.utils", "_safe_indexing")(step.sample, order[:count], axis=1),
    )
    return Features.joined([codes[answers.FEATURES], step.given.select(step.b, order[count:])])


@repair(
    "exact histogram trees",
    "compares in double, and keeps the sets of categories, the branches for missing values and the link",
    defect="skl2onnx compares with these trees' thresholds in float32, where scikit-learn does so in double. "
    "It also knows no categorical splits, and with some releases of protobuf it fails on every such model.",
    classes="HistGradientBoostingClassifier HistGradientBoostingRegressor",
)
def histogram_trees(step: Step) -> Made:
    model, b = step.estimator, step.b
    raw = (tree_sums.precise if step.is_member else tree_sums.centered)(
        b, [*read(model)], _encoded(step).matrix(b, DOUBLE), private(model, "_baseline_prediction")
    )
    link = type(private(model, "_loss.link")).__name__
    if is_classifier(model) and link in ("LogitLink", "MultinomialLogit", "HalfLogitLink"):
        return forests.from_logits(step, raw, scale=2 if link == "HalfLogitLink" else 1)
    if link == "IdentityLink":
        return {answers.PREDICTION: raw}
    if link == "LogLink":
        return step.gives(b("Exp", raw.matrix(b, DOUBLE)), answers.PREDICTION, DOUBLE)
    raise UnsupportedError(f"Its loss has the link {link}. Fit it with one of the losses that have a name")


REPAIRS = (histogram_trees,)
