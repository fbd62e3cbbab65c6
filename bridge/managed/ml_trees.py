"""The tree ensembles of ai.onnx.ml, as ONNX Runtime computes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge.building.operations.forest import Forest
from bridge.building.trees import Tree, used_slots
from bridge.building.values import DOUBLE, FLOAT, INT64
from bridge.ir.tensors import Array
from bridge.managed.ml_features import labels_of
from bridge.managed.ml_models import best, row_of, second_if_above, transformed
from bridge.managed.one_hots import codes_behind
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.shapes import moved
from bridge.managed.values import Cells, dtype_of, lacks

# In the order of TreeEnsemble's numbers.
_MODES = [*(f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")), "LEAF"]
_LEQ, _LT, _GTE, _GT, _EQ, _NEQ, _MEMBER, _LEAF = range(8)
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_MOST_NODES = 2**21


@dataclass(frozen=True)
class _Nodes:
    """The nodes of all trees. A row goes to `yes` if its test holds. The last three list what leaves add."""

    roots: Array
    modes: Array
    features: Array
    numbers: Array
    yes: Array
    no: Array
    nan_yes: Array
    members: Mapping[int, Sequence[float]]
    leaves: Array
    outputs: Array
    weights: Array


def _floats(how: Mapping[str, Any], name: str) -> Array:
    return np.asarray(how.get(f"{name}_as_tensor", how.get(name, ())), np.float64).ravel()


def _listed(how: Mapping[str, Any], prefix: str) -> _Nodes:
    """The nodes of TreeEnsembleRegressor or TreeEnsembleClassifier."""
    trees = np.array(how["nodes_treeids"], np.int64)
    keys = (trees << 32) + how["nodes_nodeids"]
    order, numbered = np.argsort(keys), {name: at for at, name in enumerate(_MODES) if at != _MEMBER}
    modes = np.array([numbered[name] for name in how["nodes_modes"]])

    def places(trees: Any, nodes: Any, needed: Any = True) -> Array:
        wanted = (np.array(trees, np.int64) << 32) + np.array(nodes, np.int64)
        found: Array = order[np.searchsorted(keys[order], wanted) % len(keys)]
        if ((keys[found] != wanted) & needed).any():
            raise ValueError("it refers to a node that is not there")
        return found

    roots = np.flatnonzero(np.diff(trees, prepend=trees[0] - 1))
    if len(roots) != len(np.unique(trees)) or not np.diff(keys[order]).all():
        raise ValueError("its nodes are not listed once each, tree by tree")
    leaves = places(how[f"{prefix}_treeids"], how[f"{prefix}_nodeids"])
    return _Nodes(
        roots,
        modes,
        np.array(how["nodes_featureids"]),
        _floats(how, "nodes_values"),
        places(trees, how["nodes_truenodeids"], modes != _LEAF),
        places(trees, how["nodes_falsenodeids"], modes != _LEAF),
        np.array(how.get("nodes_missing_value_tracks_true") or [0] * len(keys)) == 1,
        {},
        leaves,
        np.array(how[f"{prefix}_ids"], int),
        _floats(how, f"{prefix}_weights"),
    )


def _trees(nodes: _Nodes, count: int) -> Iterator[tuple[Tree, Array]]:
    """Each tree, and the outputs that all its leaves list. A node with several parents is copied for each."""
    modes, numbers = nodes.modes, nodes.numbers
    is_plain = (modes == _LEQ) | (modes == _GT)
    if (np.isnan(numbers) | ((numbers == -np.inf) & ~is_plain))[modes < _MEMBER].any():
        lacks("a split at NaN or minus infinity")
    if nodes.outputs.min(initial=0) < 0 or nodes.outputs.max(initial=0) >= count:
        raise ValueError("a leaf adds to an output that is not there")
    if count == 1 and len(np.unique(nodes.leaves)) < len(nodes.leaves):
        lacks("a leaf with several weights for one output")
    is_turned = np.isin(modes, (_GTE, _GT, _EQ, _MEMBER))
    left, right = np.where(is_turned, nodes.no, nodes.yes), np.where(is_turned, nodes.yes, nodes.no)
    nan_left = (nodes.nan_yes | (modes == _NEQ)) != is_turned
    edges = np.where(is_plain, numbers, np.nextafter(numbers, -np.inf))
    sets = {int(at): [numbers[at]] for at in np.flatnonzero((modes == _EQ) | (modes == _NEQ))} | {
        **nodes.members
    }
    for at in sorted(sets, reverse=True):  # A chain of tests for equality that share a child is one test.
        after = left[at]
        if after in sets and (right[at], nodes.features[at]) == (right[after], nodes.features[after]):
            sets[at], left[at], nan_left[at] = (
                [*sets[at], *sets[after]],
                left[after],
                nan_left[[at, after]].all(),
            )
    order = np.argsort(nodes.leaves, kind="stable")
    starts = np.searchsorted(nodes.leaves[order], np.arange(len(modes) + 1))
    for root in nodes.roots:
        levels, size = [np.array([root])], 1
        while len(splits := levels[-1][modes[levels[-1]] != _LEAF]):
            levels.append(np.column_stack([left[splits], right[splits]]).ravel())
            if (size := size + 2 * len(splits)) > _MOST_NODES or len(levels) > len(modes):
                lacks(f"a tree with a cycle, or with over {_MOST_NODES:,} nodes")
        own = np.concatenate(levels)
        is_split = modes[own] != _LEAF
        counts = np.where(is_split, 0, starts[own + 1] - starts[own])
        voters = np.repeat(np.arange(size), counts)
        terms = order[starts[own[voters]] + np.arange(len(voters)) - (counts.cumsum() - counts)[voters]]
        outputs = nodes.outputs[terms]
        first = int(outputs.min(initial=count - 1))
        values = np.zeros((size, outputs.max(initial=first) + 1 - first))
        np.add.at(values, (voters, outputs - first), nodes.weights[terms])
        bands = {
            int(at): [float(edge) for x in sorted({*sets[own[at]]}) for edge in (np.nextafter(x, -np.inf), x)]
            for at in np.flatnonzero(is_split & (modes[own] >= _EQ))
        }
        lefts, features = np.where(is_split, 2 * is_split.cumsum() - 1, -1), nodes.features[own] * is_split
        rights = np.where(is_split, lefts + 1, -1)
        tree = Tree(lefts, rights, features, edges[own], nan_left[own], values, first, bands=bands)
        yield tree, np.bincount(outputs, minlength=count) >= np.sum(~is_split)


def _on_codes(tree: Tree, slots: Array, places: Array) -> Tree:
    """The tree with features renumbered to `slots`, and a test of the code for each one-hot feature."""
    left, right, edges = tree.left.copy(), tree.right.copy(), tree.thresholds.copy()
    at = np.flatnonzero((left >= 0) & (places[tree.features] >= 0))
    off, on = (tree.goes_left(at, np.full(len(at), flag)) for flag in (0.0, 1.0))
    left[at], right[at] = np.where(off, left[at], right[at]), np.where(off, right[at], left[at])
    edges[at] = np.where(off == on, 2**29, places[tree.features[at]])  # No code is that high.
    bands = {node: own for node, own in tree.bands.items() if places[tree.features[node]] < 0}
    return replace(tree, left=left, right=right, features=slots[tree.features], thresholds=edges, bands=bands)


def _sums(p: Program, x: Any, trees: Sequence[Tree], base: Array) -> Any:
    row, used = row_of(p, x, keeps_double=True), used_slots(trees)
    if len(used) and (used[0] < 0 or used[-1] >= row.shape[1]):
        raise ValueError("a split reads a feature that is not there")
    codes, places, _ = codes_behind(p, row)
    dense = np.flatnonzero(codes < 0)
    distinct, slots = np.unique(codes[codes >= 0]), np.cumsum(codes < 0) - 1
    slots[codes >= 0] = len(dense) + np.searchsorted(distinct, codes[codes >= 0])
    inputs = [Cells(row.dtype, row.at[:, dense])] * bool(len(dense))
    inputs += [Cells(INT64, np.full((1, 1), code)) for code in distinct]
    forest = Forest([_on_codes(tree, slots, places) for tree in trees], base, DOUBLE, len(dense))
    return RULES[Forest](p, forest, *inputs)


def _regression(p: Program, x: Any, nodes: _Nodes, base: Array, aggregate: str, transform: str) -> Any:
    if aggregate not in ("SUM", "AVERAGE"):
        lacks(f"the aggregate_function {aggregate}")
    nodes = replace(nodes, weights=nodes.weights / (len(nodes.roots) if aggregate == "AVERAGE" else 1))
    return transformed(p, _sums(p, x, [tree for tree, _ in _trees(nodes, len(base))], base), transform)


def _base(how: Mapping[str, Any], count: int) -> Array:
    base = _floats(how, "base_values")
    return base.reshape(count) if len(base) else np.zeros(count)


@lowers("ai.onnx.ml.TreeEnsembleRegressor")
def _regressor(
    p: Program,
    x: Any,
    n_targets: int,
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    **how: Any,
) -> Any:
    return _regression(
        p, x, _listed(how, "target"), _base(how, n_targets), aggregate_function, post_transform
    )


@lowers("ai.onnx.ml.TreeEnsembleClassifier")
def _classifier(p: Program, x: Any, post_transform: str = "NONE", **how: Any) -> list[Any]:
    labels = labels_of(how.get("classlabels_strings", ()), how.get("classlabels_int64s", ()))
    nodes, base = _listed(how, "class"), _floats(how, "base_values")
    voted, is_positive = {*nodes.outputs.tolist()}, (nodes.weights >= 0).all()
    if len(labels) == 2 and voted == {0} and len(base) < 2:
        # Weights that are never negative are probabilities. ONNX Runtime 1.26 alone overlooks that.
        score = _sums(p, x, [tree for tree, _ in _trees(nodes, 1)], _base(how, 1))
        score = transformed(p, score, post_transform)
        is_logit = post_transform == "LOGISTIC"
        scores = p("Concat", p("Sub", int(is_positive and not is_logit), score), score, axis=1)
        scores = p("Sigmoid", scores) if is_logit else scores
        return [second_if_above(p, labels, score, 0.5 * is_positive), scores]
    trees, listed = zip(*_trees(nodes, len(labels)), strict=True)
    always = np.any(listed, axis=0)
    if len(labels) > 2:
        # A class that no leaf has named cannot win, which shows only if no score is above 0.
        if not (
            len(base) or always.all() or (is_positive and any(t.leaves.any(axis=1).all() for t in trees))
        ):
            lacks("leaves that name only some classes, with weights that are not positive")
        scores = _sums(p, x, trees, _base(how, len(labels)))
        return [best(p, labels, scores), transformed(p, scores, post_transform)]
    if len(labels) < 2 or not always[1] or (len(voted) == 1 and len(base)):
        lacks("this layout of weights and base values for fewer than three classes")
    if len(base) == 2:  # The second class's weights are not used then.
        score = moved(_sums(p, x, trees, base[::-1]), lambda at: at[:, :1])
        scores = p("Concat", p("Neg", score), score, axis=1)
    else:
        scores = _sums(p, x, trees, np.append(_base(how, 1), 0))
    if len(voted) == 2 and labels.dtype != object:
        labels = np.arange(2)
    limit = 0.5 * (is_positive and len(voted) == 1)
    label = second_if_above(p, labels, moved(scores, lambda at: at[:, 1]), limit)
    return [label, transformed(p, scores, post_transform)]


@lowers("ai.onnx.ml.TreeEnsemble")
def _ensemble(
    p: Program, x: Any, n_targets: int, aggregate_function: int = 1, post_transform: int = 0, **how: Any
) -> Any:
    if dtype_of(x) is not FLOAT:
        lacks(f"results of {dtype_of(x)}")
    modes, weights = how["nodes_modes"].astype(int), _floats(how, "leaf_weights")
    listed = _floats(how, "membership_values")
    sets = [own[own == own].tolist() for own in np.split(listed, np.flatnonzero(np.isnan(listed)))[:-1]]
    if modes.max() > _MEMBER or not all(sets):
        raise ValueError("a split has an unknown mode, or an empty set")

    def padded(items: Any, filler: int = 0) -> Array:
        return np.append(items, np.full(len(weights), filler))

    yes, no = (
        padded(np.add(how[f"nodes_{side}nodeids"], np.not_equal(how[f"nodes_{side}leafs"], 0) * len(modes)))
        for side in ("true", "false")
    )
    nodes = _Nodes(
        np.array(how["tree_roots"]),
        padded(modes, _LEAF),
        padded(how["nodes_featureids"]),
        padded(_floats(how, "nodes_splits")),
        yes,
        no,
        padded(how.get("nodes_missing_value_tracks_true") or [0] * len(modes)) == 1,
        dict(zip(np.flatnonzero(modes == _MEMBER).tolist(), sets, strict=True)),
        len(modes) + np.arange(len(weights)),
        np.array(how["leaf_targetids"]),
        weights,
    )
    aggregate = ("AVERAGE", "SUM", "MIN", "MAX")[aggregate_function]
    return _regression(p, x, nodes, np.zeros(n_targets), aggregate, _TRANSFORMS[post_transform])
