"""The tree featurizers: each tree's output, the leaves that a row reaches, and the nodes on its way there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bridge import ir
from bridge.mlnet.repairs.step import Step, repair
from bridge.mlnet.repairs.trees import with_category_counts

_MEMBERS = (
    *("NumLeaves", "LteChild", "GtChild", "SplitFeatures", "RawThresholds", "DefaultValueForMissing"),
    *("CategoricalSplit", "CategoricalSplitFeatures", "LeafValues"),
)


@dataclass(frozen=True)
class _Tree:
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

    def paths(self) -> Iterator[tuple[int, list[int]]]:
        """Each leaf, and the splits above it."""
        pending: list[tuple[int, list[int]]] = [(0 if self.splits else ~0, [])]
        while pending:
            node, above = pending.pop()
            if node < 0:
                yield ~node, above
            else:
                pending += ((side[node], [*above, node]) for side in (self.left, self.right))


@repair(
    "tree features", "writes the trees, leaves and paths of a tree featurizer, which ML.NET does not export"
)
def tree_features(step: Step) -> bool:
    members = (step.get(f"Model.TrainedEnsemble.Trees.*.{name}") for name in _MEMBERS)
    trees = [_Tree(*parts) for parts in zip(*members, strict=True)]
    source = step.source(step.get("_featureDetachedColumn.Name"))
    nodes, sets = _nodes(trees, source.size)
    features = step.inputs[source.name].items
    if sets:
        features = with_category_counts(step.b, features, sets)
    for kind, votes in _votes(trees).items():
        if (name := step.get(f"_{kind}ColumnName")) is None:
            continue
        parts = ("target_treeids", "target_nodeids", "target_ids", "target_weights")
        targets = dict(zip(parts, map(list, zip(*votes, strict=True)), strict=True))
        attributes = {**nodes, **targets, "n_targets": step.made[name].size}
        node = ir.node("TreeEnsembleRegressor", [features], attributes, domain="ai.onnx.ml")
        step.b.graph.append(node)
        step.give(name, node.outputs[0])
    return True


def _nodes(trees: list[_Tree], width: int) -> tuple[dict[str, Any], list[frozenset[int]]]:
    """The attributes that describe the nodes, and the sets of categories whose counts follow the features."""
    sets: dict[frozenset[int], int] = {}
    rows = []
    for index, tree in enumerate(trees):
        for at in range(tree.splits):
            feature, threshold = tree.features[at], float(tree.thresholds[at])
            if tree.is_categorical[at]:
                feature, threshold = width + sets.setdefault(frozenset(tree.categories[at]), len(sets)), 0.5
            nan_goes_left = tree.for_missing is not None and tree.for_missing[at] <= threshold
            children = tree.node_id(tree.left[at]), tree.node_id(tree.right[at])
            rows.append((index, at, "BRANCH_LEQ", feature, threshold, *children, int(nan_goes_left)))
        rows += ((index, tree.node_id(~leaf), "LEAF", 0, 0.0, 0, 0, 0) for leaf in range(tree.leaves))
    names = "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true"
    columns = zip(names.split(), zip(*rows, strict=True), strict=True)
    return {f"nodes_{name}": list(column) for name, column in columns}, list(sets)


def _votes(trees: list[_Tree]) -> dict[str, list[tuple[int, int, int, float]]]:
    """For each kind of column, what each leaf adds to it: its tree and node, the slot and the amount."""
    votes, leaves, splits = defaultdict(list), 0, 0
    for index, tree in enumerate(trees):
        for leaf, above in sorted(tree.paths()):
            voter = index, tree.node_id(~leaf)
            votes["trees"].append((*voter, index, float(tree.outputs[leaf])))
            votes["leaves"].append((*voter, leaves + leaf, 1.0))
            for split in above:
                votes["paths"].append((*voter, splits + split, 1.0))
        leaves, splits = leaves + tree.leaves, splits + tree.splits
    return votes
