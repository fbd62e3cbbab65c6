"""The user's own classes in any position of a pipeline, through `bridge.export`."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import bridge
from bridge.engines.pool import engines_kept

_RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "id": [f"c{row}" for row in range(80)],
        "size": _RANDOM.normal(20, 5, 80).round(1),
        "kids": _RANDOM.integers(0, 7, 80),
        "town": _RANDOM.choice(["Oslo", "Rome", "Lima"], 80),
    }
)
DATA["price"] = DATA["size"] * 2 + DATA["kids"] + (DATA["town"] == "Rome") * 9
X, Y = DATA.drop(columns="price"), DATA["price"]


@pytest.fixture(autouse=True, scope="module")
def _engines():
    with engines_kept():
        yield


@pytest.fixture
def exported(tmp_path):
    """Exports a model, and checks the file with plain onnxruntime. Gives the result and the file's inputs."""

    def export(model, data=DATA, rows=X, **options):
        result = bridge.export(model, data, tmp_path / "model.onnx", **options)
        assert result.exit_code == 0, result.cause
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        types = {given.name: given.type for given in session.get_inputs()}
        columns = rows if isinstance(rows, pd.DataFrame) else dict.fromkeys(types, rows)
        feeds = {name: np.asarray(columns[name]).reshape(len(rows), -1) for name in types}
        actual, expected = session.run(None, feeds)[0].ravel(), np.ravel(model.predict(rows.copy()))
        assert actual.tolist() == pytest.approx(expected.tolist(), rel=1e-6)
        return result, types

    return export


class Own(TransformerMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y=None):
        self.categories_ = self.statistics_ = {"means": "nothing that scikit-learn would store"}
        return self

    def transform(self, X):
        return self.function(X)


def paired(X):
    X["pairs"] = X["kids"] // 2
    return X.drop(columns=["id", "kids"])


def encoded(handle_unknown="error"):
    encoder = OneHotEncoder(handle_unknown=handle_unknown)
    return make_column_transformer((encoder, ["town"]), remainder=StandardScaler())


class Bare:
    def predict(self, X):
        return np.where(X["size"] > 123.5, 0, X["size"] * X["kids"])


@pytest.mark.parametrize("first", [Own, FunctionTransformer])
@pytest.mark.parametrize("kind", ["frame", "csv"])
def test_the_export_takes_the_columns_that_the_code_reads_in_their_types(exported, tmp_path, first, kind):
    model = make_pipeline(first(paired), encoded(), DecisionTreeRegressor(max_depth=4)).fit(X.copy(), Y)
    DATA.to_csv(tmp_path / "data.csv", index=False)
    result, types = exported(model, DATA if kind == "frame" else tmp_path / "data.csv")
    assert types == {"size": "tensor(double)", "kids": "tensor(int64)", "town": "tensor(string)"}
    assert result.coverage.reached == result.coverage.leaves == model[-1].get_n_leaves()
    rules = json.loads(bridge.load(tmp_path / "model.onnx").metadata_props["onnx_bridge.inputs"])
    assert rules["town"][0]["categories"] == ["Lima", "Oslo", "Rome"]


def test_a_bare_class_is_probed_at_the_constants_that_it_compares_with(exported):
    seen = set()

    class Watched(Bare):
        def predict(self, X):
            if type(X).__module__.startswith("pandas") and hasattr(X, "_mgr"):
                seen.update(X["size"])
            return super().predict(X)

    assert [*exported(Watched())[1]] == ["size", "kids"]
    assert {123.5, np.nextafter(123.5, 0), np.nextafter(123.5, 200)} <= seen


def test_a_target_that_a_later_step_refuses_is_left_out(exported):
    model = make_pipeline(Own(lambda X: X.drop(columns=["id", "town"])), LinearRegression()).fit(X, Y)
    assert [*exported(model)[1]] == ["size", "kids"]


def test_a_matrix_stays_a_matrix(exported):
    rows = X[["size", "kids"]].to_numpy()
    model = make_pipeline(Own(lambda X: np.c_[X, X[:, 0] * X[:, 1]]), LinearRegression()).fit(rows, Y)
    assert [*exported(model, rows, rows)[1]] == ["X"]


def test_columns_are_not_chosen_by_a_guess(tmp_path):
    model = make_pipeline(Own(lambda X: X.values), LinearRegression()).fit(X[["size", "kids"]], Y)
    with pytest.raises(bridge.InvalidValueError, match="takes 2 of the data's 3 columns"):
        bridge.export(model, DATA[["price", "size", "kids"]], tmp_path / "model.onnx")


@pytest.mark.parametrize(
    "function", [lambda X: X[["size"]] - X["size"].mean(), lambda X: pd.get_dummies(X[["town"]])]
)
def test_a_refusal_names_the_step_and_the_line_in_the_cause(tmp_path, function):
    model = make_pipeline(Own(function), LinearRegression()).fit(X, Y)
    result = bridge.export(model, DATA, tmp_path / "model.onnx")
    assert result.verdict == "export-failed"
    assert result.cause.startswith(f"own cannot be exported. {__file__}, line ")


class Counting(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return X[["size"]].assign(rome=X["town"] == "Rome")


def test_a_step_that_counts_its_features_and_takes_text(exported):
    exported(make_pipeline(Counting(), LinearRegression()).fit(X, Y))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X["when"].dt.month.astype(str).to_frame(),
        lambda X: X["when"].apply(lambda when: 3 if when is pd.NaT else when.month).to_frame(),
    ],
)
def test_the_month_as_a_category(tmp_path, function):
    rows = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=len(Y), freq="5D")})
    encoder = OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(FunctionTransformer(function), encoder, LinearRegression()).fit(rows, Y)
    assert bridge.export(model, rows, tmp_path / "model.onnx").verdict == "agrees"


def test_a_month_that_was_learned_as_a_float_is_not_written(tmp_path):
    rows = pd.DataFrame({"when": [*pd.date_range("2024-01-01", periods=len(Y) - 1, freq="5D"), pd.NaT]})
    spelled = FunctionTransformer(lambda X: X["when"].dt.month.astype(str).to_frame())
    model = make_pipeline(spelled, OneHotEncoder(handle_unknown="ignore"), LinearRegression()).fit(rows, Y)
    assert bridge.export(model, rows, tmp_path / "model.onnx").verdict == "differs"
    assert not (tmp_path / "model.onnx").exists()
