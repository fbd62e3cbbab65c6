"""XGBoost's models, which compare and add in float32."""

from dataclasses import replace

import numpy as np

from bridge.building import folding, tree_sums
from bridge.building.columns import Features
from bridge.building.mapping import replaced
from bridge.building.operations.linear import linear
from bridge.building.trees import Tree, used_slots
from bridge.building.values import DOUBLE, FLOAT
from bridge.frameworks.boosters import reading
from bridge.frameworks.boosters.model import with_missing
from bridge.frameworks.converters.boosting import BARE, CODES, EXACT, category_places, outputs, with_codes
from bridge.frameworks.converters.step import Defect, Made, Step, converter

_MARKERS = Defect(
    "missing values",
    "sends the values that XGBoost reads as missing down each split's branch for them",
    "XGBoost reads the zeros that a sparse matrix leaves out, and the value of its `missing` setting, as "
    "missing. onnxmltools compares those zeros with the thresholds, and refuses that setting.",
)
_ANY = Defect(
    "exact trees",
    f"{EXACT}, and XGBoost's own base score, weights of trees and objective",
    "onnxmltools is right only for plain boosting with the usual objectives, and not for dropout, "
    "forests or vector leaves. It guesses the objective and base score of a bare Booster, and adds the "
    "base score last, which shows where large values cancel.",
)


@converter(f"XGBModel XGBClassifier XGBRegressor XGBRanker XGBRFClassifier XGBRFRegressor {BARE}")
def booster(step: Step) -> Made:
    b, model, features = step.b, reading.read(step.estimator), with_codes(step)
    own, is_sparse = getattr(step.estimator, "missing", None), hasattr(step.sample, "toarray")
    markers = [0.0] * is_sparse + ([own] if own is not None and own == own else [])
    step.report(CODES if category_places(step) else _MARKERS if markers else _ANY)
    if model.weights is not None:
        for marker in filter(None, [*markers, np.nan]):
            features = replaced(b, features, FLOAT, marker, 0)
        return outputs(step, model, b.cast(linear(b, features, model.weights, model.base), FLOAT))
    trees = model.trees
    if is_sparse and any(column.stores_zeros for column in features.columns):
        parts = ((Features((column,)), column.stores_zeros) for column in features.columns)
        features = Features.joined(x if stored else replaced(b, x, DOUBLE, 0, np.nan) for x, stored in parts)
        markers = markers[1:]
    elif is_sparse and step.float_type is DOUBLE:  # A double that only rounds to 0 is not missing.
        used, markers = np.union1d([0], used_slots(trees)), markers[1:]
        features = replaced(b, features.cast(b, DOUBLE).select(b, used), DOUBLE, 0, np.nan)
        trees = [replace(tree, features=used.searchsorted(tree.features)) for tree in trees]
    for marker in np.array(markers, np.float32):
        span = float(np.nextafter(marker, np.float32(-np.inf))), float(marker)
        trees = [with_missing(tree, np.flatnonzero(tree.left >= 0).tolist(), *span) for tree in trees]
    is_far = np.abs(model.base).max() > tree_sums.FAR * sum(np.abs(tree.leaves).max() for tree in trees) > 0
    # XGBoost starts its sum from the base score, whereas the operator would add that last.
    trees = [Tree.constant(model.base), *trees]
    if is_far:
        return outputs(step, model, tree_sums.in_float32(b, trees, features, len(model.base)))
    dtype = FLOAT
    if hasattr(step.estimator, "classes_") and not step.is_member and not folding.is_exact(features):
        # Trees of doubles take their folded thresholds with no lookup, and a probability hides the rounding.
        features, dtype = features.cast(b, FLOAT), DOUBLE
    return outputs(step, model, tree_sums.rounded(b, trees, features, 0 * model.base, dtype))
