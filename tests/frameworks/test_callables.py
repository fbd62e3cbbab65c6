"""A Python function as the Source of the user's ONNX file."""

import json
from collections import namedtuple

import numpy as np
import onnx
import pandas as pd
import pytest

import bridge
from bridge.cli import main
from bridge.engines.pool import engines_kept
from bridge.errors import FormatError, InvalidValueError

X = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
RELU = "(float[N,3] x) => (float[N,3] y) { y = Relu(x) }"
TWO = "(float[N,3] a, float[N,3] b) => (float[N,3] less, float[N,3] sum) { less = Sub(a, b) sum = Add(a, b) }"
Pair = namedtuple("Pair", "sum less")


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


@pytest.fixture
def saved(tmp_path):
    def save(graph):
        text = f'<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]> model {graph}'
        onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


def relu(x):
    return np.maximum(x, 0)


def in_place(x):
    x[x < 0] = 0
    return x


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (relu, X),
        (relu, X[:1]),
        (in_place, {"x": X}),
        (lambda x: relu(x).tolist(), X.tolist()),
        (lambda x: [relu(row) for row in x], X),
        (lambda x: relu(x).squeeze(), {"features": X.astype(float)}),
        (lambda batch: {"y": relu(batch["x"])}, {"x": X}),
        (lambda frame: frame[["p", "q", "r"]].clip(lower=0), pd.DataFrame(X, columns=[*"pqr"])),
    ],
)
def test_a_function_is_called_in_the_form_that_it_takes(saved, function, data):
    result = bridge.validate(function, data, onnx=saved(RELU))
    assert (result.verdict, result.framework, [c.name for c in result.columns]) == ("agrees", "Python", ["y"])


def test_the_rows_that_differ_are_counted(saved):
    result = bridge.validate(lambda x: np.clip(x, 0, 1), X, onnx=saved(RELU))
    assert (result.verdict, result.cause) == ("differs", "")
    assert result.data.most("mismatched", "y") == (X > 1).any(1).sum()


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (lambda p, q: (p - q, p + q), "agrees"),
        (lambda b, a: Pair(a + b, a - b), "agrees"),
        (lambda a, b: {"sum": a + b}, "agrees"),
        (lambda a, b: (a + b, a - b), "differs"),
        (lambda a, b: (a - b, a + b, a), "differs"),
    ],
)
def test_inputs_and_outputs_pair_by_name_or_else_by_position(saved, function, verdict):
    assert bridge.validate(function, {"b": X * 2, "a": X}, onnx=saved(TWO)).verdict == verdict


def test_open_dimensions_come_from_the_data_and_other_dimensions_are_refused(saved):
    model = saved("(float[N,3,H,W] x) => (float[N,3] y) { k = Constant<value_ints=[2,3]>() y = ReduceMax<keepdims=0>(x, k) }")  # fmt: skip # noqa: E501
    images = np.random.default_rng(0).normal(size=(4, 3, 5, 2))
    assert bridge.validate(lambda x: x.max((2, 3)), images, onnx=model).verdict == "agrees"
    with pytest.raises(InvalidValueError, match=r"takes \[N,3,\?,\?\], got rows of shape \[5, 2, 3\]"):
        bridge.validate(lambda x: x.max((2, 3)), images.transpose(0, 2, 3, 1), onnx=model)


@pytest.mark.parametrize(("row", "verdict"), [((2, 3), "agrees"), ((3, 2), "differs")])
def test_the_same_numbers_in_other_dimensions_differ(saved, row, verdict):
    model = saved("(float[N,2,3] x) => (float[N,2,3] y) { y = Identity(x) }")
    assert bridge.validate(lambda x: x.reshape(-1, *row), X.reshape(10, 2, 3), onnx=model).verdict == verdict


def test_a_function_sees_the_digits_that_a_float32_graph_loses(saved):
    model = saved("(float[N] x) => (float[N] y) { y = Floor(x) }")
    assert bridge.validate(np.floor, np.array([0.5, 1 - 1e-12]), onnx=model).verdict == "differs"


def test_a_zipmap_is_read_in_the_order_of_its_classes(saved):
    model = saved(
        "(float[N,3] x) => (int64[N] label, seq(map(string, float[])) odds) {"
        "label = ArgMax<axis=1, keepdims=0>(x) "
        'odds = ai.onnx.ml.ZipMap<classlabels_strings=["z","a","m"]>(x) }'
    )
    result = bridge.validate(lambda x: x, X, onnx=model)
    assert (result.verdict, [column.name for column in result.columns]) == ("agrees", ["odds"])
    assert "not compared, since the function does not give it: label" in result.notes


@pytest.mark.parametrize(("size", "verdict"), [(1, "agrees-row-by-row"), (20, "run-failed")])
def test_a_fixed_batch_size_is_named(saved, size, verdict):
    result = bridge.validate(relu, X, onnx=saved(RELU.replace("N", str(size))))
    assert (result.verdict, result.exit_code) == (verdict, 1)
    assert f"input 'x' is fixed at {size}" in result.cause


def test_a_graph_that_is_right_only_alone_and_at_the_datas_size_is_caught(saved):
    graph = """(float[N,3] x) => (float[N,3] y) {
        n = Shape<end=1>(x) size = Constant<value_ints=[19]>() one = Constant<value_ints=[1]>()
        rest = Mod(n, size) fits = Equal(rest, one) r = Relu(x) y = Where(fits, r, x) }"""
    assert bridge.validate(relu, X, onnx=saved(graph)).verdict == "agrees-row-by-row"


def test_rows_that_the_function_refuses_are_counted_apart(saved):
    def careful(x):
        assert (x[:, 0] >= 0).all()
        return relu(x)

    result = bridge.validate(careful, X, onnx=saved(RELU))
    assert (result.verdict, result.data.refused) == ("agrees", (X[:, 0] < 0).sum())


def test_rows_with_gaps_cost_about_one_call_each(saved):
    rows, calls = np.tile(X, (100, 1)), []
    rows[19::20, 1] = np.nan

    def complete_only(x):
        calls.append(len(x))
        return relu(np.asarray_chkfinite(x))

    result = bridge.validate(complete_only, rows, onnx=saved(RELU))
    assert (result.verdict, result.rows, result.data.refused) == ("agrees", 1900, 100)
    assert result.data.refusal.startswith("first row 20: ValueError")
    assert len(calls) < 150


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: relu(x) * 20 / len(x), "is random, is in training mode, or mixes its rows"),
        (lambda x: x.sum(), "first axis of each output must count the rows"),
        (lambda x: None, "gives nothing"),
        (lambda x: exit(0), "refuses the first rows of the table: .* SystemExit"),
    ],
)
def test_a_function_that_has_no_answer_for_each_row_is_refused(saved, function, message):
    with pytest.raises(InvalidValueError, match=message):
        bridge.validate(function, X, onnx=saved(RELU))


def test_pickled_data_is_not_loaded(saved, tmp_path):
    np.savez(tmp_path / "rows.npz", x=X.astype(object))
    with pytest.raises(FormatError, match="holds pickled objects"):
        bridge.validate(relu, tmp_path / "rows.npz", onnx=saved(RELU))


def test_the_command_imports_a_function(saved, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "scoring.py").write_text("class Net:\n    run = staticmethod(lambda x: x.clip(0))")
    np.savez(rows := tmp_path / "rows.npz", x=X, labels=np.arange(20))
    flags = ["--probe", *(f"--{name}={tmp_path / name}" for name in ("json", "html", "save-case"))]
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["validate", "scoring:Net.run", "--data", str(rows), "--onnx", str(saved(RELU)), *flags])
    assert json.loads((tmp_path / "json").read_text())["rows"] == 20
    first = bridge.testdata.load_case(tmp_path / "save-case").data_sets[0]
    np.testing.assert_array_equal(first.outputs["y"].numpy(), relu(X[:1]))


def test_a_script_a_csv_file_and_weights_beside_the_graph(saved, tmp_path):
    (tmp_path / "my_script.py").write_text("def predict(x):\n    return x * [1, 2, 3]")
    pd.DataFrame(X, columns=[*"pqr"]).to_csv(tmp_path / "rows.csv", index=False)
    model = onnx.load(file := saved("(float[N,3] x) => (float[N,3] y) { y = Mul(x, w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2, 3]), "w"))
    onnx.save(model, file, save_as_external_data=True, location="model.onnx.data", size_threshold=0)
    result = bridge.validate(f"{tmp_path / 'my_script.py'}:predict", tmp_path / "rows.csv", onnx=file)
    assert result.verdict == "agrees"
