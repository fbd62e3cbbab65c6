"""Graphs written by hand: each runs as in ONNX Runtime, or is refused by the operator's name."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from bridge import dotnet
from bridge.dotnet.managed_session import ManagedSession
from bridge.errors import RunError
from bridge.managed import Compiler
from bridge.validation import Export

X = np.random.default_rng(0).normal(scale=2, size=(150, 4)).astype(np.float32)
WEIGHTS = {"w": X[:4].T.copy(), "v": X[5], "s": np.abs(X[6]), "on": np.float32([-1, 2])}
GRID = np.float32([*itertools.product([-1, 0, 1, 2, np.nan, np.inf], repeat=2)])


def graph(body, batch="N", opset=20):
    header = f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 3]>'
    constants = "<int64[1] zero = {0}, int64[1] one = {1}, int64[1] rest = {-1}, int64 three = {3}>"
    model = onnx.parser.parse_model(f"{header} g (float[{batch}, 4] x) => (y) {constants} {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in WEIGHTS.items())
    return model


def ml_node(op_type, x, outputs=1, version=3, **attributes):
    node = helper.make_node(op_type, ["x"], ["y", "z"][:outputs], domain="ai.onnx.ml", **attributes)
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), ["N", *x.shape[1:]])
    made = helper.make_graph([node], "g", [given], [*map(helper.make_empty_tensor_value_info, node.output)])
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(made, opset_imports=opsets, ir_version=9)


def failure(model):
    return Compiler().compiled(Export(model.SerializeToString())).failure


ACTIVATIONS = (
    "Erf Gelu LeakyRelu Elu Celu Selu HardSigmoid HardSwish Mish Softsign LogSoftmax ThresholdedRelu"
)
BRANCHES = "then_branch = a () => (p) { p = Neg(x) }, else_branch = b () => (q) { q = Abs(x) }"


@pytest.mark.parametrize(
    "body",
    [
        *(f"h = Gemm<transB = 1>(x, w, v) y = {name}(h)" for name in ACTIVATIONS.split()),
        'y = Gelu<approximate = "tanh">(x)',
        "y = PRelu(x, v)",
        "y = Mean(x, x, x)",
        "y = Dropout(x)",
        "y = BatchNormalization(x, v, s, v, s)",
        "y = LayerNormalization(x, s, v)",
        "i = ArgMax<axis = 1>(x) e = Gather(w, i) y = Flatten(e)",
        "i = Cast<to = 7>(x) y = OneHot(i, three, on)",
        "n = Shape<end = 1>(x) k = Concat<axis = 0>(n, one, rest) y = Reshape(x, k)",
        "n = Shape(x) e = Expand(v, n) y = Add(x, e)",
        "t = Transpose(x) u = Softmax<axis = 0>(t) y = Transpose(u)",
        f"c = Equal(three, three) y = If<{BRANCHES}>(c)",
        'y = Loop<body = b (int64 i, bool c, h) => (d, k) { d = Identity(c) k = Add(h, x) }>(three, "", x)',
    ],
)
def test_a_network(assert_same_file, body):
    assert_same_file(graph(body), {"x": X})


@pytest.mark.parametrize(
    ("operator", "body"),
    [
        ("Softmax", "y = Softmax<axis = 0>(x)"),
        ("ReduceMean", "m = ReduceMean(x, zero) y = Sub(x, m)"),
        ("ReduceMax", "m = ReduceMax(x) y = Div(x, m)"),
        ("CumSum", "a = Squeeze(zero) y = CumSum(x, a)"),
        ("Slice", "y = Slice(x, zero, one)"),
        ("Gather", "y = Gather(x, zero)"),
        ("MatMul", "t = Transpose(x) y = MatMul(x, t)"),
        ("Add", "a = ReduceSum(x, one) b = ReduceSum<keepdims = 0>(x, one) y = Add(a, b)"),
        ("Reshape", "t = Transpose(x) n = Shape(x) y = Reshape(t, n)"),
        ("Div", "n = Shape<end = 1>(x) f = Cast<to = 1>(n) y = Div(x, f)"),
        ("LayerNormalization", "y = LayerNormalization<axis = 0>(x, s)"),
    ],
)
def test_a_graph_that_mixes_rows_runs_only_if_it_takes_one_row(assert_same_file, operator, body):
    assert f"the operator {operator}" in failure(graph(body))
    assert_same_file(graph(body, batch=1), {"x": X[:1]})


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (graph("y = Det(x)"), "the operator Det"),
        (graph("y = Relu<alpha = 1.0>(x)"), "the attribute 'alpha' of the operator Relu"),
        (graph("y = Add<broadcast = 1>(x, v)", opset=6), "the attribute 'broadcast' of the operator Add"),
        (graph("y = Gelu(x)", opset=13), "Gelu, which opset 13 does not have"),
        (graph("y = Relu(x)", opset=99), "opset 99"),
        (graph("y = Relu(x)", batch=8), "the fixed size 8"),
        (graph("y = Add(x, on)"), "the operator Add with inputs"),
        (graph("y = Transpose(x)"), "first axis does not count rows"),
        (graph("y = Cast<to = 10>(x)"), "Cast"),
        (graph(f"m = ReduceMax(x) c = IsNaN(m) y = If<{BRANCHES}>(c)", batch=1), "the operator If"),
    ],
)
def test_a_refusal_says_what_is_needed(model, words):
    assert words in failure(model)


def stump(mode="LEQ", tracks=0):
    return {
        **{"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [1, 0, 0]},
        **{"nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"], "nodes_values": [1.0, 0.0, 0.0]},
        **{"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]},
        "nodes_missing_value_tracks_true": [tracks, 0, 0],
    }


def leaves(prefix, ids, weights):
    nodes = sorted([1, 2] * (len(ids) // 2))
    lists = {"ids": ids, "weights": weights, "nodeids": nodes, "treeids": [0] * len(ids)}
    return {f"{prefix}_{name}": items for name, items in lists.items()}


@pytest.mark.parametrize("tracks", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
def test_a_branch_mode(assert_same_file, mode, tracks):
    lists = stump(mode, tracks) | leaves("target", [0, 0], [3.0, 5.0])
    assert_same_file(ml_node("TreeEnsembleRegressor", GRID, n_targets=1, **lists), {"x": GRID})


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
@pytest.mark.parametrize(
    ("ids", "weights", "base"),
    [
        *(([0, 0], weights, base) for weights in ([0.2, 0.7], [-0.2, 0.3]) for base in (None, [0.1])),
        *(([1, 1], weights, None) for weights in ([0.2, 0.7], [-0.2, 0.3])),
        *(([0, 1, 0, 1], [0.9, -0.1, -0.3, 0.7], base) for base in (None, [0.1], [0.1, 0.2])),
    ],
)
def test_trees_of_two_classes(assert_same_file, ids, weights, base, transform):
    lists = stump() | leaves("class", ids, weights) | {"classlabels_int64s": [5, 7], "base_values": base}
    model = ml_node("TreeEnsembleClassifier", GRID, 2, post_transform=transform, **lists)
    assert_same_file(model, {"x": GRID}, dotnet.InferenceSession)


def test_a_tree_ensemble_with_sets(assert_same_file):
    tensors = {"nodes_modes": np.uint8([6, 1]), "nodes_splits": np.float32([0, 1])}
    tensors |= {"membership_values": np.float32([0, 2, np.nan]), "leaf_weights": np.float32([3, 5, 7])}
    lists = {name: numpy_helper.from_array(x) for name, x in tensors.items()}
    lists |= {"nodes_truenodeids": [0, 1], "nodes_trueleafs": [1, 1], "nodes_featureids": [0, 1]}
    lists |= {"nodes_falsenodeids": [1, 2], "nodes_falseleafs": [0, 1], "leaf_targetids": [0, 1, 0]}
    model = ml_node("TreeEnsemble", GRID, version=5, n_targets=2, tree_roots=[0], **lists)
    assert_same_file(model, {"x": GRID})


@pytest.mark.parametrize(
    ("op_type", "x", "attributes"),
    [
        ("Normalizer", GRID[~np.isinf(GRID).any(axis=1)], {"norm": "MAX"}),
        ("Imputer", GRID, {"imputed_value_floats": [3.0, 4.0], "replaced_value_float": 1.0}),
        ("Binarizer", X, {}),
        ("FeatureVectorizer", X, {"inputdimensions": [6]}),
        ("OneHotEncoder", X, {"cats_int64s": [1, -2, 0]}),
        ("LabelEncoder", GRID, {"keys_floats": [1.0, 1.0, 0.0], "values_strings": ["a", "b", "c"]}),
        ("LabelEncoder", GRID, {"keys_floats": [np.nan, 0.0], "values_int64s": [4, 5], "version": 4}),
        ("LabelEncoder", GRID, {"keys_floats": [np.nan, 0.0], "values_int64s": [4, 5]}),
        ("CategoryMapper", X.astype(np.int64), {"cats_int64s": [1, 0, 1], "cats_strings": ["a", "b", "c"]}),
        ("LinearClassifier", X, {"coefficients": X[0], "intercepts": [1.0], "classlabels_ints": [5, 7]}),
    ],
)
def test_an_operator_of_the_ml_domain(assert_same_file, op_type, x, attributes):
    model = ml_node(op_type, x, 1 + op_type.endswith("Classifier"), **attributes)
    assert_same_file(model, {"x": x}, dotnet.InferenceSession)


@pytest.mark.parametrize(
    "model",
    [
        ml_node("OneHotEncoder", X, cats_int64s=[0, 1], zeros=0),
        graph("i = Cast<to = 7>(x) y = Gather(on, i)"),
    ],
)
def test_a_row_that_onnx_runtime_rejects_is_rejected(assert_same_file, model):
    session = ManagedSession(Compiler().sealed(assert_same_file(model, {"x": np.ones_like(X)}), {}))
    with pytest.raises(RunError):
        session.run(None, {"x": np.full_like(X, 9)})
