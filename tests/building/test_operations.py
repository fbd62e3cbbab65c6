"""Columns of every form, through the operations, against NumPy on the dense matrix."""

import numpy as np
import onnx
import onnxruntime
import pytest

from bridge import ir
from bridge.building import folding, mapping, tree_sums
from bridge.building.builder import Builder, OperationNode
from bridge.building.columns import Features, OneHot
from bridge.building.finishing import finish, pruned
from bridge.building.monotone import Function
from bridge.building.operations.linear import linear
from bridge.building.operations.lookup import look_up
from bridge.building.operations.sparse import Sparse
from bridge.building.trees import Tree
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING

ROWS = 60
each_seed = pytest.mark.parametrize("seed", range(12))


def run(b, value, feeds):
    """The answer, and the operations that the graph held before it was expanded."""
    b.output("y", value, ["N", value.width])
    model = pruned(b)
    operations = [node.op_type for node in model.graph if isinstance(node, OperationNode)]
    export = finish(model, b, ())
    onnx.checker.check_model(export.content, full_check=True)
    session = onnxruntime.InferenceSession(export.content)
    return session.run(None, {given.name: feeds[given.name] for given in session.get_inputs()})[0], operations


def random_features(b, rng):
    """Columns of random forms, the feeds for them, and the dense matrix that they stand for."""
    forms, feeds, blocks = [], {}, []
    for at in range(rng.integers(1, 9)):
        kind, width, name = rng.choice(["dense", "one-hot", "sparse"]), int(rng.integers(1, 5)), f"x{at}"
        if kind == "one-hot":
            feeds[name], keys = rng.integers(width + 1, size=(ROWS, 1)), rng.permutation(width + 1)[:width]
            forms.append(OneHot.of(b.input(name, INT64, ["N", 1]), width + 1, keys))
            blocks.append(feeds[name] == keys)
        else:
            feeds[name] = rng.normal(size=(ROWS, width)).round(1) * (rng.random((ROWS, width)) < 0.6)
            value = b.input(name, DOUBLE, ["N", width])
            forms.append(value if kind == "dense" else Sparse.of(b, value))
            blocks.append(feeds[name])
    features, matrix = Features.of(*forms), np.hstack(blocks).astype(float)
    factors, offsets = rng.normal(size=(2, features.width))
    offsets *= rng.integers(2)
    features = mapping.arithmetic(b, features, DOUBLE, [("Mul", factors), ("Add", offsets)])
    places = np.sort(rng.permutation(features.width)[: max(1, features.width - 2)])
    return features.select(b, places), feeds, (matrix * factors + offsets)[:, places]


def random_tree(rng, matrix):
    """Three full levels, whose thresholds are values that occur."""
    nodes, width = np.arange(15), matrix.shape[1]
    left, features = np.where(nodes < 7, 2 * nodes + 1, -1), rng.integers(width, size=15)
    thresholds = matrix[rng.integers(len(matrix), size=15), features]
    sets = {int(rng.integers(7)): np.unique(rng.integers(width, size=2)).tolist()}
    return Tree(left, left + 1, features, thresholds, nodes * 0, rng.normal(size=(15, 2)), sets=sets)


def walked(tree, row):
    at = 0
    while tree.left[at] >= 0:
        right = (
            (row[tree.sets[at]] > 0).any()
            if at in tree.sets
            else row[tree.features[at]] > tree.thresholds[at]
        )
        at = (tree.right if right else tree.left)[at]
    return tree.values[at]


@each_seed
def test_columns_of_any_form_stand_for_their_matrix(seed):
    features, feeds, matrix = random_features(b := Builder(), np.random.default_rng(seed))
    assert np.array_equal(run(b, features.matrix(b, DOUBLE), feeds)[0], matrix)


@each_seed
@pytest.mark.parametrize(("outputs", "opset"), [(1, None), (3, None), (1, 12), (3, 12)])
def test_a_linear_model_reads_columns_of_any_form(seed, outputs, opset):
    features, feeds, matrix = random_features(b := Builder(opset), rng := np.random.default_rng(seed))
    weights, bias = rng.normal(size=(features.width, outputs)), rng.normal(size=outputs)
    answer, operations = run(b, linear(b, features, weights, bias), feeds)
    np.testing.assert_allclose(answer, matrix @ weights + bias, atol=1e-12)
    assert operations.count("Linear") == 1


@each_seed
def test_trees_read_columns_of_any_form_and_decide_alike_at_their_thresholds(seed):
    features, feeds, matrix = random_features(b := Builder(), rng := np.random.default_rng(seed))
    trees = [random_tree(rng, matrix) for _ in range(5)]
    answer, operations = run(b, tree_sums.in_double(b, trees, features, [1, 2]), feeds)
    expected = [sum(walked(tree, row) for tree in trees) + np.array([1, 2]) for row in matrix]
    np.testing.assert_allclose(answer, expected, atol=1e-12)
    assert operations.count("Forest") == 1


def test_bins_behind_a_logarithm_are_those_of_numpys_own_logarithm():
    b, x = Builder(), np.random.default_rng(0).random((ROWS, 1)) + 1
    given = Features.of(b.input("x", DOUBLE, ["N", 1]))
    function = Function(lambda values, _: np.log(values), False, (-5e-324,))
    logs, edges = (
        mapping.mapped(b, given, DOUBLE, lambda v, _: b("Log", v), function),
        np.sort(np.log(x[:, 0])),
    )
    assert np.array_equal(run(b, folding.bins(b, logs, [edges]), {"x": x})[0], edges.searchsorted(np.log(x)))


@pytest.mark.parametrize("opset", [None, 12])
@pytest.mark.parametrize(
    ("dtype", "values"), [(INT64, [1, 2, 3, 4]), (FLOAT, [1, 2, 3, 4]), (STRING, [*"abcd"])]
)
def test_doubles_are_looked_up_exactly(opset, dtype, values):
    b, x = Builder(opset), np.array([[0.1, np.nextafter(0.1, 1), np.nan, -0.0, 9, -9]])
    found = look_up(
        b,
        b.input("x", DOUBLE, ["N", 6]),
        dict(zip([0.1, np.nan, 0.0], values, strict=False)),
        values[3],
        dtype,
    )
    assert run(b, found, {"x": x})[0].tolist() == [[values[at] for at in (0, 3, 1, 2, 3, 3)]]


@pytest.mark.parametrize("dtype", [FLOAT, DOUBLE, INT64, ir.DataType.INT32])
def test_a_number_takes_the_type_of_the_value_beside_it(dtype):
    b = Builder()
    total = b("Add", b.input("x", dtype, ["N", 3]), 2.0)
    assert (total.dtype, total.width, b("ArgMax", total, axis=1).width) == (dtype, 3, 1)
