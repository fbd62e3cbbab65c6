"""Reads the tree ensembles of FastTree, FastForest and LightGbm."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bridge.building.trees import Tree, counting_sets
from bridge.ir.tensors import Array
from bridge.mlnet.converters.converter import Decisions
from bridge.mlnet.converters.step import Step, Transformer
from bridge.tables.columns import Column

_MEMBERS = (
    *("NumLeaves", "LteChild", "GtChild", "SplitFeatures", "RawThresholds", "DefaultValueForMissing"),
    *("CategoricalSplit", "CategoricalSplitFeatures", "LeafValues"),
)


def parts(step: Transformer, path: str) -> list[str]:
    return [f"{path}.{at}" for at in range(step.get(f"{path}.Length"))]


def uncalibrated(step: Transformer, model: str) -> str:
    return f"{model}.SubModel" if step.kind(model) == "Calibrated" else model


def _ensembles(step: Transformer, model: str) -> list[str]:
    """The paths of a model's lists of trees: its own, one under a calibrator, or one for each class."""
    match step.kind(model := uncalibrated(step, model)):
        case "Trees":
            return [f"{model}.TrainedEnsemble.Trees"]
        case "OneVersusAll":
            return [p for part in parts(step, f"{model}.SubModelParameters") for p in _ensembles(step, part)]
    return []


def trees_of(step: Transformer, model: str = "Model") -> list[Tree]:
    """A tree's nodes are its splits and then its leaves, each in ML.NET's order."""
    lists = ([step.get(f"{path}.*.{name}") for name in _MEMBERS] for path in _ensembles(step, model))
    return [_tree(*own) for members in lists for own in zip(*members, strict=True)]


def _tree(leaves: int, *members: Any) -> Tree:
    left, right, features, thresholds, for_missing, is_categorical, categories, outputs = members
    splits = leaves - 1

    def by_node(items: Any, for_leaves: float) -> Array:
        return np.array([*(items or ())[:splits], *[for_leaves] * leaves])

    def children(own: Sequence[int]) -> Array:  # ML.NET's child ~n is leaf n.
        return by_node([child if child >= 0 else splits + ~child for child in own or ()], -1)

    cuts, values = by_node(thresholds, 0.0), np.append(np.zeros(splits), outputs[:leaves])[:, None]
    sets = {at: categories[at] for at in range(splits) if is_categorical[at]}
    slots, nan_left = by_node(features, 0), by_node(for_missing or [np.nan] * splits, np.nan) <= cuts
    slots[[*sets]], nan_left[[*sets]] = 0, False
    return Tree(children(left), children(right), slots, cuts, nan_left, values, sets=sets)


def score_of(trees: Sequence[Tree], row: Array) -> float:
    total = 0.0
    for tree in trees:
        at = 0
        while tree.left[at] >= 0:
            if at in tree.sets:
                is_left = not (row[[*tree.sets[at]]] > 0).any()
            else:
                value = row[tree.features[at]]
                is_left = tree.nan_left[at] if np.isnan(value) else value <= tree.thresholds[at]
            at = (tree.left if is_left else tree.right)[at]
        total += tree.values[at, 0]
    return total


def decisions(trees: Sequence[Tree], column: Column) -> Decisions:
    return Decisions(column, *counting_sets(trees, column.size))


def has_categorical_splits(step: Transformer) -> bool:
    return any(any(map(any, step.get(f"{path}.*.CategoricalSplit"))) for path in _ensembles(step, "Model"))


def report_categorical_splits(step: Step) -> None:
    """ML.NET exports them as splits on a feature that does not exist or means nothing."""
    if has_categorical_splits(step):
        step.repaired(
            "categorical splits",
            "gives each categorical split a feature of its own, which counts the row's categories in its set",
        )
