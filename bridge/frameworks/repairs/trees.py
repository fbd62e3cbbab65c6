"""scikit-learn's decision trees, and the ensembles that are built of them. They round inputs to float32."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, INT64
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.private import private
from bridge.frameworks.repairs import forests, tree_sums
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.forests import Tree
from bridge.frameworks.repairs.step import Made, Step, repair
from bridge.ir.tensors import Array

_DETAIL = "keeps each split's exact threshold and its branch for missing values, and adds leaves in double"
_MISSING = "skl2onnx ignores the branch that each split has learned for missing values."
_FEW_TREES = 10
_CLASSIFIERS = "DecisionTreeClassifier ExtraTreeClassifier RandomForestClassifier ExtraTreesClassifier"


def read(fitted: Any, values: Array) -> Tree:
    """A fitted decision tree, with these values at its nodes."""
    tree = fitted.tree_
    splits = tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left
    return forests.after_rounding(Tree(*splits, values.reshape(tree.node_count, -1)))


def _total(step: Step, trees: Sequence[Tree], base: Any) -> ir.Value:
    return tree_sums.rounded(step.b, trees, step.matrix(DOUBLE), base)


def _members(forest: Any) -> Sequence[Any]:
    return [*getattr(forest, "estimators_", [forest])]


def _shares(step: Step, trees: Sequence[Tree]) -> Features:
    """The mean of the trees. Shares that are equal in scikit-learn are equal here."""
    b, features, width, count = step.b, step.matrix(DOUBLE), trees[0].values.shape[1], len(trees)
    leaves = np.concatenate([tree.values[tree.left < 0] for tree in trees])
    # A share such as 0.7 may tie with a threshold, or with another member's share.
    is_read = step.is_member and answers.PROBABILITIES in step.wanted
    if count == 1 and not is_read:
        is_close = (leaves.astype(np.float32).argmax(axis=1) != leaves.argmax(axis=1)).any()
    else:  # A few shares such as 1/3 often add up to a tie, which the rounding of their sum then breaks.
        is_close = count <= _FEW_TREES and (leaves * 2**16 % 1).any()
    if is_close:
        votes = tree_sums.in_order(b, trees, features)
    elif is_read:
        votes = tree_sums.in_double(b, trees, features, width)
    else:
        trees = [replace(tree, values=tree.values / count) for tree in trees]
        return Features.of(tree_sums.rounded(b, trees, features, np.zeros(width)), FLOAT, width)
    return Features.of(b("Div", votes, np.full(width, float(count))) if count > 1 else votes, DOUBLE, width)


@repair("exact trees", _DETAIL, defect=_MISSING, classes=_CLASSIFIERS)
def voting_trees(step: Step) -> Made:
    """With several targets, their probabilities stand side by side."""
    forest, b, members = step.estimator, step.b, _members(step.estimator)
    counts = np.atleast_1d(forest.n_classes_)
    in_use = np.arange(counts.max()) < counts[:, None]
    made = {answers.PROBABILITIES: _shares(step, [read(m, m.tree_.value[:, in_use]) for m in members])}
    shares = made[answers.PROBABILITIES].blocks[0].value
    if forest.n_outputs_ == 1:
        return {**made, **step.label(b("ArgMax", shares, axis=1))}
    classes, ends = answers.matrix(np.concatenate(forest.classes_)), np.cumsum(counts).tolist()
    starts, dtype = [0, *ends[:-1]], answers.item_type(classes)
    best = [b("ArgMax", b.cut(shares, *span, 1), axis=1) for span in zip(starts, ends, strict=True)]
    labels = b("Gather", b.constant(classes[:, 0], dtype), b("Add", b("Concat", *best, axis=1), starts))
    return {**made, answers.LABEL: Features.of(labels, dtype, len(counts))}


@repair(
    "exact trees",
    f"{_DETAIL}; it stores the votes for both classes",
    defect="For two classes, skl2onnx stores only the second one's votes, and some releases of ONNX "
    f"Runtime, such as 1.26, then give wrong probabilities. Rows with NaN have a second cause: {_MISSING}",
    classes=_CLASSIFIERS,
)
def two_classes(step: Step) -> Made | None:
    return voting_trees.apply(step) if np.array_equal(step.estimator.n_classes_, 2) else None


@repair(
    "exact trees",
    f"{_DETAIL}; it gives the targets' probabilities side by side",
    defect="For several targets, skl2onnx gives probabilities of rank 3, which its ZipMap refuses.",
    classes=_CLASSIFIERS,
)
def several_targets(step: Step) -> Made | None:
    return voting_trees.apply(step) if step.estimator.n_outputs_ > 1 else None


@repair(
    "exact trees",
    _DETAIL,
    defect=f"{_MISSING} It also adds the leaves in float32, which shows where large values cancel.",
    classes="DecisionTreeRegressor ExtraTreeRegressor RandomForestRegressor ExtraTreesRegressor",
)
def averaged_trees(step: Step) -> Made:
    members = _members(step.estimator)
    trees = [read(member, member.tree_.value / len(members)) for member in members]
    base = np.zeros(step.estimator.n_outputs_)
    return {answers.PREDICTION: tree_sums.centered(step.b, trees, step.matrix(DOUBLE), base)}


@repair(
    "exact trees",
    _DETAIL,
    defect="skl2onnx adds the leaves in float32, which shows where large values cancel. It cannot convert "
    "an estimator that was given as `init`.",
    classes="GradientBoostingClassifier GradientBoostingRegressor",
)
def boosted_trees(step: Step) -> Made:
    model, b = step.estimator, step.b
    trees = [
        replace(read(member, member.tree_.value * model.learning_rate), first_output=output)
        for (_, output), member in np.ndenumerate(model.estimators_)
    ]
    scale = 2 if model.loss == "exponential" else 1
    if _is_constant(model.init_):
        with answers.quietly():
            base = private(model, "_raw_predict_init")(np.zeros((1, model.n_features_in_)))
        raw = (tree_sums.precise if step.is_member else tree_sums.centered)(
            b, trees, step.matrix(DOUBLE), base
        )
    else:
        added = tree_sums.centered(b, trees, step.matrix(DOUBLE), np.zeros(model.estimators_.shape[1]))
        raw = Features.of(b("Add", added.matrix(b, DOUBLE), _first_guess(step, scale)), DOUBLE, added.width)
    if is_classifier(model):
        return forests.from_logits(step, raw, scale=scale, zero_is_positive=True)
    return {answers.PREDICTION: raw}


def _is_constant(init: Any) -> bool:
    if type(init).__name__ == "DummyClassifier" and init.strategy == "stratified":
        raise UnsupportedError("Its `init` answers at random. Fit it with the default `init`")
    return isinstance(init, str) or type(init).__name__ in ("DummyClassifier", "DummyRegressor")


def _first_guess(step: Step, scale: float) -> ir.Value:
    """The raw prediction of the estimator that boosting started from, which gets its input as float32."""
    model, b = step.estimator, step.b
    inputs = {
        "given": Features.of(step.matrix(FLOAT), FLOAT, step.given.width),
        "sample": answers.matrix(step.sample).astype(np.float32),
    }
    name, method = (
        (answers.PROBABILITIES, "predict_proba") if is_classifier(model) else (answers.PREDICTION, "predict")
    )
    guess = step.inner(model.init_, {name: method}, **inputs)[name].matrix(b, DOUBLE)
    if not is_classifier(model):
        return guess
    least = np.finfo(np.float64).eps
    logs = b("Log", b("Max", guess, least))
    count = len(model.classes_)
    link = np.array([[-1.0], [1.0]]) / scale if count == 2 else np.eye(count) - 1 / count
    return b("MatMul", logs, link)


@repair(
    "isolation forest as one ensemble",
    "stores each leaf's path length, with exact thresholds and the branches for missing values",
    defect=f"{_MISSING} It also cannot convert a forest whose `max_features` is below 1.",
    classes="IsolationForest",
)
def isolating_trees(step: Step) -> Made:
    forest, b, trees = step.estimator, step.b, []
    path_length = private("sklearn.ensemble._iforest", "_average_path_length")
    usual = len(forest.estimators_) * path_length([private(forest, "_max_samples")])[0]
    for member, features in zip(forest.estimators_, forest.estimators_features_, strict=True):
        nodes = member.tree_
        lengths = nodes.compute_node_depths() + path_length(nodes.n_node_samples) - 1
        tree = read(member, -lengths / (usual or np.inf))
        is_subset = len(features) < forest.n_features_in_
        trees.append(replace(tree, features=features[tree.features.clip(0)]) if is_subset else tree)
    exponent = b.cast(_total(step, trees, [0 if usual else -1]), DOUBLE)
    scores = b("Sub", np.float64(-forest.offset_), b("Pow", np.float64(2), exponent))
    label = b("Where", b("Less", scores, np.float64(0)), -1, 1)
    return {answers.LABEL: Features.of(label, INT64, 1), answers.SCORES: Features.of(scores, DOUBLE, 1)}


@repair(
    "exact trees",
    _DETAIL,
    defect=f"{_MISSING} It also cannot convert a sparse output.",
    classes="RandomTreesEmbedding",
)
def embedding_trees(step: Step) -> Made:
    """Each leaf has a feature of its own, in the order of the trees and of their nodes."""
    trees, start = [], 0
    for member in step.estimator.estimators_:
        is_leaf = member.tree_.children_left < 0
        trees.append(replace(read(member, np.eye(len(is_leaf))[:, is_leaf]), first_output=start))
        start += int(is_leaf.sum())
    return step.gives(step.b.cast(_total(step, trees, np.zeros(start)), DOUBLE), dtype=DOUBLE)


REPAIRS = (
    several_targets,
    two_classes,
    voting_trees,
    averaged_trees,
    boosted_trees,
    isolating_trees,
    embedding_trees,
)
