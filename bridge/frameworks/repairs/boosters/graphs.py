"""LightGBM's and XGBoost's models, with each library's own rules for thresholds, gaps and categories."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import monotone
from bridge.building.builder import DOUBLE, FLOAT, INT64, Builder
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.boosters import categories
from bridge.frameworks.repairs import folding, forests, tree_sums
from bridge.frameworks.repairs.boosters import linear_leaves, reading
from bridge.frameworks.repairs.boosters.model import Boosted, with_missing
from bridge.frameworks.repairs.features import Block, Features
from bridge.frameworks.repairs.forests import Tree
from bridge.frameworks.repairs.step import Made, Step


def of_lightgbm(step: Step) -> Made:
    estimator, b, model = step.estimator, step.b, reading.read(step.estimator)
    settings = estimator.get_params(deep=False)
    if settings.get("pred_early_stop"):
        raise UnsupportedError("ONNX always adds all the trees. Set pred_early_stop=False")
    if callable(settings.get("objective")) and hasattr(estimator, "classes_"):
        raise UnsupportedError(
            "With an objective of your own, LightGBM gives no labels or probabilities. Export its "
            "`booster_`, which gives the raw scores"
        )
    given = _with_codes(step)
    is_whole = not hasattr(step.sample, "columns") and step.sample.dtype.kind in "iu"
    if step.float_type is FLOAT or is_whole:
        given = Features.of(given.matrix(b, FLOAT), FLOAT, given.width)
    features = given.matrix(b, DOUBLE)
    if model.formulas:
        return _outputs(step, model, linear_leaves.scores(b, model, features), DOUBLE)
    [raw] = (tree_sums.precise if step.is_member else tree_sums.centered)(
        b, model.trees, features, model.base
    ).blocks
    return _outputs(step, model, raw.value, raw.dtype)


def of_xgboost(step: Step) -> Made:
    b, model, features = step.b, reading.read(step.estimator), _with_codes(step).matrix(step.b, FLOAT)
    markers = np.array(missing_markers(step), np.float32)
    if model.weights is not None:
        for marker in markers:
            features = b.where(b("Not", b("Equal", features, marker)), features, 0, FLOAT)
        products = b("MatMul", b.cast(b.without_nan(features, 0, FLOAT), DOUBLE), model.weights.astype(float))
        return _outputs(step, model, b.cast(b("Add", products, model.base.astype(float)), FLOAT))
    trees = model.trees
    if hasattr(step.sample, "toarray") and step.float_type is DOUBLE:
        (trees, features), markers = _without_zeros(b, trees, step.given), markers[1:]
    for marker in markers:
        span = float(np.nextafter(marker, np.float32(-np.inf))), float(marker)
        trees = [with_missing(tree, np.flatnonzero(tree.left >= 0).tolist(), *span) for tree in trees]
    # XGBoost starts its float32 sum from the base score, whereas the operator would add that last.
    start = replace(forests.empty_tree(), values=model.base[None])
    if np.abs(model.base).max() > tree_sums.FAR * sum(np.abs(t.values[t.left < 0]).max() for t in trees) > 0:
        return _outputs(step, model, tree_sums.in_float32(b, [start, *trees], features, len(model.base)))
    dtype = FLOAT
    if hasattr(step.estimator, "classes_") and not step.is_member and not folding.is_exact(b, features):
        # Trees of doubles take their folded thresholds with no lookup, and a probability hides the rounding.
        width = sum(len(part.places) for part in b.pending[features])
        features, dtype = Features.of(features, FLOAT, width).matrix(b, DOUBLE), DOUBLE
    return _outputs(step, model, tree_sums.rounded(b, [start, *trees], features, 0 * model.base, dtype))


def _without_zeros(b: Builder, trees: list[Tree], given: Features) -> tuple[list[Tree], ir.Value]:
    """The trees on only their own features, with NaN for 0. A double that rounds to 0 is not missing."""
    used = np.unique(np.concatenate([[0], *(tree.features[tree.left >= 0] for tree in trees)]))
    value = given.cast(b, DOUBLE).select(b, used.tolist()).matrix(b, DOUBLE)
    stored = b("Where", b("Equal", value, np.float64(0)), np.float64(np.nan), value)
    if value in b.pending:
        breaks = float(np.nextafter(0, -1)), 0.0
        function = monotone.Function(lambda values, _: np.where(values == 0, np.nan, values), True, breaks)
        monotone.note_output(b, stored, DOUBLE, monotone.mapped(b.pending[value], function))
    trees = [replace(tree, features=used.searchsorted(tree.features)) for tree in trees]
    return trees, Features.of(stored, DOUBLE, len(used)).matrix(b, FLOAT)


def missing_markers(step: Step) -> list[float]:
    """The values besides NaN that XGBoost reads as missing. A sparse matrix leaves its zeros out."""
    own = getattr(step.estimator, "missing", None)
    return [*[0.0] * hasattr(step.sample, "toarray"), *([own] if own is not None and own == own else [])]


def category_places(step: Step) -> list[int]:
    dtypes = step.sample.dtypes if hasattr(step.sample, "columns") else ()
    return [place for place, dtype in enumerate(dtypes) if dtype.name == "category"]


def _with_codes(step: Step) -> Features:
    """The input, with each category column as its codes. An unseen category becomes NaN."""
    if not (places := category_places(step)):
        return step.given
    b, listed = step.b, categories.of_features(step.estimator, places)
    parts, start = [], 0
    for place in sorted(listed):
        codes = Features((_codes(b, step.given.column(b, place), listed[place]),))
        parts += [step.given.select(b, range(start, place)), codes]
        start = place + 1
    return Features.joined([*parts, step.given.select(b, range(start, step.given.width))])


def _codes(b: Builder, column: Block, listed: Any) -> Block:
    codes = np.arange(len(listed), dtype=float)
    if column.dtype.is_string():
        table = {"keys_strings": [*map(str, listed)], "values_floats": codes.tolist()}
        return Block(b("LabelEncoder", column.value, **table, default_float=np.nan), FLOAT, 1)
    if column.dtype is INT64 and listed.dtype.kind != "f":
        table = {"keys_int64s": [*map(int, listed)], "values_floats": codes.tolist()}
        return Block(b("LabelEncoder", column.value, **table, default_float=np.nan), FLOAT, 1)
    numbers, value = listed.to_numpy(float), Features((column,)).matrix(b, DOUBLE)
    order = numbers.argsort()
    place = b.count_below(value, [numbers[order][:-1].tolist()], DOUBLE)
    is_known = b("Equal", b("Gather", numbers[order], place), value)
    return Block(
        b.where(is_known, b("Gather", b.constant(codes[order], FLOAT), place), np.nan, FLOAT), FLOAT, 1
    )


def _outputs(step: Step, model: Boosted, raw: ir.Value, dtype: ir.DataType = FLOAT) -> Made:
    b, count = step.b, len(model.base)
    if model.link is None:
        raise UnsupportedError(f"Its objective, {model.objective}, is not supported. Train with another one")
    is_classifier = hasattr(step.estimator, "classes_")
    if is_classifier and model.link == "sigmoid" and count == 1:
        return forests.from_logits(step, Features.of(raw, dtype, 1), scale=model.factor)
    if dtype is DOUBLE and (is_classifier or model.link == "softplus"):  # Softplus takes no doubles.
        raw, dtype = b.cast(raw, FLOAT), FLOAT
    if not is_classifier:
        return {name: Features.of(_linked(b, model, raw, dtype), dtype, count) for name in step.wanted}
    shares = _linked(b, model, raw)
    if count > 1 and step.call("predict").ndim > 1:  # One binary label for each target.
        label: Made = {answers.LABEL: Features.of(b.cast(b("Greater", shares, 0.5), FLOAT), FLOAT, count)}
    else:
        shares = shares if count > 1 else b("Concat", b("Sub", 1.0, shares), shares, axis=1)
        label = step.label(b("ArgMax", shares, axis=1))
    return {
        answers.SCORES: Features.of(raw, FLOAT, count),
        answers.PROBABILITIES: Features.of(shares, FLOAT, max(2, count)),
        **label,
    }


def _linked(b: Builder, model: Boosted, raw: ir.Value, dtype: ir.DataType = FLOAT) -> ir.Value:
    x = raw if model.factor == 1 else b("Mul", raw, b.constant(model.factor, dtype))
    match model.link:
        case "sigmoid":  # ONNX Runtime's Sigmoid leaves a small probability no digits.
            return b("Reciprocal", b("Add", b("Exp", b("Neg", x)), b.constant(1, dtype)))
        case "softmax":
            return b("Softmax", x, axis=1)
        case "exp":
            return b("Exp", x)
        case "softplus":
            return b("Softplus", x)
        case "square":
            return b("Mul", x, b("Abs", x))
        case "step":
            return b.cast(b("Greater", x, 0.0), FLOAT)
        case "sort" if len(model.base) > 1:
            return b("GatherElements", x, b("TopK", x, [len(model.base)], largest=0), axis=1)
        case _:
            return x
