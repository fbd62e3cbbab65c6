"""Reads ML.NET's trees, and writes them as TreeEnsembleRegressor nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import FLOAT, Builder
from bridge.mlnet.repairs.step import Transformer
from bridge.mlnet.repairs.tree_inputs import TreeInputs

_MEMBERS = (
    *("NumLeaves", "LteChild", "GtChild", "SplitFeatures", "RawThresholds", "DefaultValueForMissing"),
    *("CategoricalSplit", "CategoricalSplitFeatures", "LeafValues"),
)
_NODE_LISTS = "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true"
_TARGET_LISTS = "treeids nodeids ids weights"

# What a leaf adds to the output: the tree, the leaf's node, the slot of the output, and the amount.
Vote = tuple[int, int, int, float]


@dataclass(frozen=True)
class Tree:
    """One of ML.NET's trees. Splits count from 0, and the child ~n is leaf n."""

    leaves: int
    left: list[int]
    right: list[int]
    features: list[int]
    thresholds: list[float]
    for_missing: list[float] | None
    is_categorical: list[bool]
    categories: list[list[int]]
    outputs: list[float]

    @property
    def splits(self) -> int:
        return self.leaves - 1

    def node_id(self, child: int) -> int:
        """In ONNX, the leaves are numbered after the splits."""
        return child if child >= 0 else self.splits + ~child

    def nan_goes_left(self, at: int) -> bool:
        return self.for_missing is not None and self.for_missing[at] <= self.thresholds[at]

    def paths(self) -> Iterator[tuple[int, list[int]]]:
        """Each leaf, and the splits above it."""
        pending: list[tuple[int, list[int]]] = [(0 if self.splits else ~0, [])]
        while pending:
            node, above = pending.pop()
            if node < 0:
                yield ~node, above
            else:
                pending += ((side[node], [*above, node]) for side in (self.left, self.right))

    def output(self, row: np.ndarray) -> float:
        at = 0 if self.splits else ~0
        while at >= 0:
            if self.is_categorical[at]:
                left = not (row[self.categories[at]] > 0).any()
            else:
                value = row[self.features[at]]
                left = self.nan_goes_left(at) if np.isnan(value) else value <= self.thresholds[at]
            at = (self.left if left else self.right)[at]
        return self.outputs[~at]


def read(step: Transformer, ensemble: str) -> list[Tree]:
    members = (step.get(f"{ensemble}.Trees.*.{name}") for name in _MEMBERS)
    return [Tree(*parts) for parts in zip(*members, strict=True)]


def total(b: Builder, trees: Sequence[Tree], features: ir.Value, width: int) -> ir.Value:
    """The sum of the trees' outputs. LightGbm leaves no tree where it finds nothing to learn."""
    if not trees:
        return b.filled(features, 1, 0, FLOAT)
    votes = [
        (index, tree.node_id(~leaf), 0, float(tree.outputs[leaf]))
        for index, tree in enumerate(trees)
        for leaf in range(tree.leaves)
    ]
    return ensemble(b, *splits(b, trees, features, width), votes, 1)


def ensemble(
    b: Builder, features: ir.Value, nodes: dict[str, Any], votes: Sequence[Vote], size: int
) -> ir.Value:
    """Add up the `votes` in `size` slots. `features` and `nodes` come from `splits`."""
    attributes = {**nodes, **_lists("target", _TARGET_LISTS, votes), "n_targets": size}
    node = ir.node("TreeEnsembleRegressor", [features], attributes, domain="ai.onnx.ml")
    b.graph.append(node)
    return node.outputs[0]


def splits(
    b: Builder, trees: Sequence[Tree], features: ir.Value, width: int
) -> tuple[ir.Value, dict[str, Any]]:
    """The input of a TreeEnsembleRegressor, and the attributes that describe its nodes."""
    sets = (tree.categories[at] for tree in trees for at in range(tree.splits) if tree.is_categorical[at])
    inputs = TreeInputs(b, features, width, sets)
    rows: list[tuple[Any, ...]] = []
    for index, tree in enumerate(trees):
        for at in range(tree.splits):
            test = (
                inputs.none_of(tree.categories[at])
                if tree.is_categorical[at]
                else inputs.at_most(tree.features[at], float(tree.thresholds[at]))
            )
            children = tree.node_id(tree.left[at]), tree.node_id(tree.right[at])
            rows.append((index, at, *test, *children, int(tree.nan_goes_left(at))))
        rows += ((index, tree.node_id(~leaf), 0, "LEAF", 0.0, 0, 0, 0) for leaf in range(tree.leaves))
    return inputs.value(), _lists("nodes", _NODE_LISTS, rows)


def _lists(prefix: str, names: str, rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    columns = zip(names.split(), zip(*rows, strict=True), strict=True)
    return {f"{prefix}_{name}": list(column) for name, column in columns}
