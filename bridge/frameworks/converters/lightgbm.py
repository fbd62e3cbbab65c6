"""LightGBM's models, which compare and add in double. Their leaves may hold linear formulas."""

from collections.abc import Mapping

import numpy as np

from bridge.building import tree_sums
from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.trees import Tree, plain_splits
from bridge.building.values import DOUBLE, FLOAT, Value
from bridge.errors import UnsupportedError
from bridge.frameworks.boosters import reading
from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.model import Boosted, Formula
from bridge.frameworks.converters import boosting
from bridge.frameworks.converters.scores import total
from bridge.frameworks.converters.step import Defect, Made, Step, converter

# The worst defects come first, each under the start of a line in the model's text.
_DEFECTS = {
    "is_linear=1": Defect(
        "linear leaves",
        "computes each leaf's linear formula",
        "onnxmltools ignores the linear formulas in the leaves of a model with linear_tree.",
    ),
    "[zero_as_missing: 1]": Defect(
        "zero as missing",
        "sends zeros down each split's branch for missing values",
        "onnxmltools ignores zero_as_missing, and compares a zero with the threshold.",
    ),
    "average_output": Defect(
        "averaged trees",
        "averages the trees before it applies the objective",
        "In the `rf` mode, LightGBM averages its trees before it applies the objective. "
        "onnxmltools divides the result by 100 instead, whatever the number of trees.",
    ),
    "": Defect(
        "exact trees",
        f"{boosting.EXACT}, and adds leaves in double",
        "LightGBM compares and adds in double. onnxmltools does so in float32, so a value at a threshold "
        "takes the other branch. It also converts only some objectives, with their default settings.",
    ),
}


@converter(f"LGBMModel LGBMClassifier LGBMRegressor LGBMRanker {boosting.BARE}")
def booster(step: Step) -> Made:
    estimator, b, model = step.estimator, step.b, reading.read(step.estimator)
    settings, text = estimator.get_params(deep=False), booster_of(estimator).model_to_string(num_iteration=1)
    if settings.get("pred_early_stop"):
        raise UnsupportedError("ONNX always adds all the trees. Set pred_early_stop=False")
    if callable(settings.get("objective")) and hasattr(estimator, "classes_"):
        raise UnsupportedError(
            "With an objective of your own, LightGBM gives no labels or probabilities. Export its "
            "`booster_`, which gives the raw scores"
        )
    worst = next(defect for line, defect in _DEFECTS.items() if f"\n{line}" in text)
    step.report(boosting.CODES if boosting.category_places(step) else worst)
    features = boosting.with_codes(step)
    if step.float_type is FLOAT or (not hasattr(step.sample, "columns") and step.sample.dtype.kind in "iu"):
        features = features.cast(b, FLOAT)
    if model.formulas:
        return boosting.outputs(step, model, _linear_scores(b, model, features))
    return boosting.outputs(step, model, boosting.raw_scores(step, model.trees, features, model.base))


def _linear_scores(b: Builder, model: Boosted, features: Features) -> Value:
    """The trees add up, for each score, a factor for each feature and a constant. The scores are doubles."""
    used = sorted({slot for tree in model.formulas for _, terms in tree.values() for slot in terms} or {0})
    trees = [_as_factors(*pair, used) for pair in zip(model.trees, model.formulas, strict=True)]
    count, size = len(model.base), len(used) + 1
    add = tree_sums.in_double if _has_far_feature(model, used) else tree_sums.centered
    factors = b.cast(add(b, trees, features, np.zeros(count * size)), DOUBLE)
    x = features.cast(b, DOUBLE).select(b, [*used, used[-1]]).matrix(b, DOUBLE)
    x = b.joined([b("Where", np.arange(size) < len(used), x, 1)] * count)
    # A feature that the row's leaves do not use may be NaN or infinite.
    terms = b("Where", b("Equal", factors, 0), 0, b("Mul", factors, x))
    parts = [b.cut(terms, at, at + size, 1) for at in range(0, count * size, size)] if count > 1 else [terms]
    return b.joined([total(b, part) for part in parts])


def _has_far_feature(model: Boosted, used: list[int]) -> bool:
    """Whether a feature varies little beside its size, as a time does. Its term then cancels the constant."""
    features, cuts = plain_splits(model.trees)
    spans = (cuts[(features == feature) & (np.abs(cuts) < 1e38)] for feature in used)
    return any(len(own) and np.abs(own).min() > tree_sums.FAR * np.ptp(own) for own in spans)


def _as_factors(tree: Tree, formulas: Mapping[int, Formula], used: list[int]) -> Tree:
    """Each linear leaf becomes a chain of splits, which lead to its plain value if a feature is NaN."""
    columns = tree.left, tree.right, tree.features, tree.thresholds, tree.nan_left
    nodes = [*zip(*(column.tolist() for column in columns), strict=True)]
    values = dict(enumerate(np.pad(tree.values, ((0, 0), (len(used), 0)))))
    for leaf, (constant, terms) in formulas.items():
        node, plain, as_leaf = leaf, values[leaf], nodes[leaf]
        for feature in terms:
            nodes[node] = len(nodes) + 1, len(nodes), feature, np.inf, False
            values[len(nodes)], node = plain, len(nodes) + 1
            nodes += [as_leaf, as_leaf]
            values[node] = plain
        values[node] = np.array([*(terms.get(feature, 0.0) for feature in used), constant])
    left, right, features, thresholds, nan_left = map(np.array, zip(*nodes, strict=True))
    table, first = np.array([values[node] for node in range(len(nodes))]), tree.first_output * (len(used) + 1)
    return Tree(left, right, features, thresholds, nan_left, table, first, bands=tree.bands)
