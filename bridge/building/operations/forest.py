"""Decision trees of any library, as one TreeEnsembleRegressor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.operations.lookup import place_in
from bridge.building.trees import Tree
from bridge.building.values import FLOAT, Value
from bridge.ir.tensors import Array

# A table is stored as the places of its ones, which takes opset 11, if that saves more bytes than this.
_WORTH_SAVING = 10_000


@dataclass(frozen=True, eq=False)
class Forest:
    """`base` plus what the trees add, as float32. They compare and add in `dtype`.

    The first `width` features are those of a matrix, which is the first input if `width` is not 0. Each
    later one is an input of int64 codes. A split on a code sends a row right if the code equals its
    threshold, or is in its set.
    """

    trees: Sequence[Tree]
    base: Array
    dtype: ir.DataType
    width: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        codes = inputs[bool(self.width) :]
        trees, flags = self._without_sets(b, codes)
        base, voted = self.base, {tree.first_output for tree in trees if tree.values.shape[1] == 1}
        if {*np.flatnonzero(base)} - voted:  # ONNX Runtime leaves the base out where no leaf has a value.
            trees, base = [Tree.constant(base), *trees], np.zeros_like(base)
        coded = range(self.width, self.width + len(codes))
        matrix = b.joined([b.cast(value, self.dtype) for value in (*inputs, *flags)])
        parts = [_lists(index, without_bands(tree), coded) for index, tree in enumerate(trees)]
        lists = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        lists["base_values_as_tensor"] = base
        if self.dtype is FLOAT:
            lists = {name.removesuffix("_as_tensor"): items for name, items in lists.items()}
        attributes = {
            name: ir.tensor(items.astype(np.float64)) if name.endswith("_as_tensor") else items.tolist()
            for name, items in lists.items()
        }
        return b.add(
            "TreeEnsembleRegressor", [matrix], [Value(FLOAT)], **attributes, n_targets=len(self.base)
        )

    def _without_sets(self, b: Builder, codes: Sequence[Value]) -> tuple[list[Tree], list[Value]]:
        """Each distinct set gets a further feature, which says whether the code is in it."""
        tests = sorted(
            {(int(t.features[node]), tuple(own)) for t in self.trees for node, own in t.sets.items()}
        )
        places = {test: place for place, test in enumerate(tests, self.width + len(codes))}
        trees, flags = [], []
        for tree in self.trees:
            features, thresholds = tree.features.copy(), tree.thresholds.copy()
            for node, own in tree.sets.items():
                features[node], thresholds[node] = places[int(features[node]), tuple(own)], 0.5
            trees.append(replace(tree, features=features, thresholds=thresholds, sets={}))
        for feature, code in enumerate(codes, self.width):
            if sets := [own for place, own in tests if place == feature]:
                keys = sorted(set().union(*sets))
                flags.append(
                    b("Flatten", b("Gather", _members(b, keys, sets), place_in(b, code, keys)), axis=1)
                )
        return trees, flags


def _members(b: Builder, keys: Sequence[int], sets: Sequence[Sequence[int]]) -> Value:
    """A float32 table that says which sets have a key. Its first row is for all other codes."""
    table = np.column_stack([np.isin([-1, *keys], own) for own in sets])
    ones = np.flatnonzero(table).astype(np.int32)
    if table.size <= _WORTH_SAVING + ones.nbytes:
        return b.cast(b.constant(table), FLOAT)
    # ONNX Runtime fills the table once, when it loads the model.
    zeros, flags = (b("Expand", np.float32(item), [size]) for item, size in ((0, table.size), (1, len(ones))))
    return b("Reshape", b("ScatterElements", zeros, ones, flags), table.shape)


def without_bands(tree: Tree) -> Tree:
    """Each split with bands becomes a chain of plain splits, which share its two children.

    ONNX Runtime lets nodes share a child only if at most one of them has it on the right.
    """
    if not tree.bands:
        return tree
    columns = tree.left, tree.right, tree.features, tree.thresholds, tree.nan_left
    nodes = [*zip(*(column.tolist() for column in columns), strict=True)]
    for start, bounds in tree.bands.items():
        *children, feature, _, nan_left = nodes[start]
        links = [start, *range(len(nodes), len(nodes) + len(bounds) - 1), children[len(bounds) % 2]]
        chain = [
            (children[at % 2], links[at + 1], feature, bound, at == (0 if nan_left else 1))
            for at, bound in enumerate(bounds)
        ]
        nodes[start] = chain[0]
        nodes += chain[1:]
    left, right, features, thresholds, nans = map(np.array, zip(*nodes, strict=True))
    return Tree(left, right, features, thresholds, nans, tree.values, tree.first_output)


def _lists(index: int, tree: Tree, coded: range) -> dict[str, Array]:
    """The tree's part of each attribute. Of a leaf's values, zeros are left out, but never all."""
    is_leaf = tree.left < 0
    is_coded = (coded.start <= tree.features) & (tree.features < coded.stop)
    leaves = np.flatnonzero(is_leaf)
    values = tree.values[leaves]
    kept = values != 0
    kept[:, 0] |= ~kept.any(axis=1)
    voters, outputs = np.nonzero(kept)
    return {
        "nodes_treeids": np.full(len(is_leaf), index),
        "nodes_nodeids": np.arange(len(is_leaf)),
        "nodes_modes": np.where(is_leaf, "LEAF", np.where(is_coded, "BRANCH_NEQ", "BRANCH_LEQ")),
        "nodes_featureids": np.where(is_leaf, 0, tree.features).astype(np.int64),
        "nodes_values_as_tensor": np.where(is_leaf, 0.0, tree.thresholds),
        "nodes_truenodeids": np.where(is_leaf, 0, tree.left).astype(np.int64),
        "nodes_falsenodeids": np.where(is_leaf, 0, tree.right).astype(np.int64),
        "nodes_missing_value_tracks_true": np.where(is_leaf, 0, tree.nan_left).astype(np.int64),
        "target_treeids": np.full(len(voters), index),
        "target_nodeids": leaves[voters],
        "target_ids": outputs + tree.first_output,
        "target_weights_as_tensor": values[kept].astype(np.float64),
    }
