"""LightGBM and XGBoost. Each export is held to the library's own answers on rows that it never saw."""

import warnings

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRanker, XGBRegressor, XGBRFRegressor

import bridge
from bridge.engines.pool import engines_kept
from bridge.errors import FormatError, InvalidValueError
from bridge.frameworks.extras import release
from bridge.models import source_of
from bridge.report.validation_text import lines
from bridge.tables.reading import open_table

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4)).round(1)
X[:, 3] = RANDOM.integers(0, 6, len(X))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + np.isin(X[:, 3], (0, 2, 5)) * 2 - 1 + (X[:, 2] == 0) * 3
X[::7, 1] = np.nan
TWO, THREE, POSITIVE = (SIGNAL > 0).astype(int), np.digitize(SIGNAL, [-1, 1]), np.exp(SIGNAL / 3)
FRAME = pd.DataFrame(
    {
        "unit price": X[:, 0],
        "floor": RANDOM.integers(0, 3, len(X)),
        "size": pd.Categorical.from_codes(np.digitize(X[:, 2], [-0.5, 0.5]), ["S", "M", "L"], ordered=True),
        "city": pd.Categorical.from_codes(X[:, 3].astype(int) - 1, ["Oslo", "東京", "Łódź", "b", "a"]),
        "zone": pd.Categorical(np.where(SIGNAL > 1, 30, RANDOM.choice([20, 10], len(X)))),
    }
)


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept(), warnings.catch_warnings(action="ignore"):
        yield


def lgbm(kind, **settings):
    small = {"n_estimators": 6, "num_leaves": 8, "min_child_samples": 5, "min_data_per_group": 5}
    return kind(**small | settings, n_jobs=1, verbose=-1)


def xgb(kind, **settings):
    return kind(**{"n_estimators": 6, "max_depth": 3} | settings, n_jobs=1)


def hard_rows(extremes=(np.inf, -np.inf, 1e30)):
    """Values on and beside the grid of the training data, on which the thresholds lie."""
    grid = np.arange(-60, 130) / 20
    near = [grid, grid.astype(np.float32), np.nextafter(grid, 9), np.nextafter(grid, -9)]
    tiny = float(np.float32(1e-35))
    odd = [np.nan, 0, -0.0, -0.5, -1, tiny, -tiny, 2 * tiny, -2 * tiny, *extremes] * 20
    return np.random.default_rng(1).choice(np.concatenate([*near, odd, [*range(6)] * 20]), (3000, 4))


def exported_answers(model, seen, rows):
    source = source_of(model)
    source = source.for_table(open_table(seen, source.signature.inputs, {}))
    export = source.repaired_export(source.signature.outputs)
    assert not export.failure
    session = onnxruntime.InferenceSession(export.content)
    feed = {"X": rows}
    if isinstance(rows, pd.DataFrame):
        columns = {name.replace(" ", "_"): rows[name] for name in rows}
        feed = {
            given.name: as_input(columns[given.name.replace(" ", "_")], given)
            for given in session.get_inputs()
        }
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))


def as_input(column, given):
    if given.type == "tensor(string)":
        return column.astype(object).fillna("").to_numpy()[:, None]
    return column.to_numpy(given.type.removeprefix("tensor(")[:-1])[:, None]


def assert_same(model, seen, rows, atol=1e-7):
    found = exported_answers(model, seen, rows)
    if "prediction" in found:
        np.testing.assert_allclose(found["prediction"], model.predict(rows), 1e-4, atol)
        return
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(rows), 1e-4, atol)
    np.testing.assert_array_equal(found["label"], model.predict(rows))


def squared_error(expected, predicted):
    return predicted - expected, np.ones_like(expected)


BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
STOPPED = {"eval_set": [(X[:99], TWO[99:0:-1])]}
CATEGORICAL = {"enable_categorical": True, "feature_types": [*"qqqc"], "max_cat_to_onehot": 1}
CASES = {
    "lightgbm binary": (lgbm(LGBMClassifier, sigmoid=2.5), np.array(["no", "yes"])[TWO], {}),
    "lightgbm multiclass": (lgbm(LGBMClassifier), THREE, {}),
    "lightgbm one against all": (lgbm(LGBMClassifier, objective="multiclassova", sigmoid=2), THREE, {}),
    "lightgbm cross entropy": (lgbm(LGBMRegressor, objective="cross_entropy"), TWO, {}),
    "lightgbm intensity": (lgbm(LGBMRegressor, objective="cross_entropy_lambda"), TWO, {}),
    "lightgbm tweedie": (lgbm(LGBMRegressor, objective="tweedie"), POSITIVE, {}),
    "lightgbm square root": (lgbm(LGBMRegressor, reg_sqrt=True), SIGNAL, {}),
    "lightgbm own objective": (lgbm(LGBMRegressor, objective=squared_error), SIGNAL, {}),
    "lightgbm ranker": (lgbm(LGBMRanker), THREE, {"group": [200, 200]}),
    "lightgbm forest": (lgbm(LGBMClassifier, **BAGGED), THREE, {}),
    "lightgbm dart": (lgbm(LGBMRegressor, boosting_type="dart", drop_rate=0.5), SIGNAL, {}),
    "lightgbm zero as missing": (lgbm(LGBMRegressor, zero_as_missing=True), SIGNAL, {}),
    "lightgbm nothing missing": (lgbm(LGBMRegressor, use_missing=False), SIGNAL, {}),
    "lightgbm codes": (lgbm(LGBMRegressor, max_cat_to_onehot=1), SIGNAL, {"categorical_feature": [3]}),
    "lightgbm no splits": (lgbm(LGBMRegressor, min_child_samples=999), SIGNAL, {}),
    "lightgbm early stop": (lgbm(LGBMClassifier, early_stopping_round=2), TWO, STOPPED),
    "xgboost binary": (xgb(XGBClassifier), TWO, {}),
    "xgboost multiclass": (xgb(XGBClassifier), THREE, {}),
    "xgboost softmax": (xgb(XGBClassifier, objective="multi:softmax"), THREE, {}),
    "xgboost hinge": (xgb(XGBClassifier, objective="binary:hinge"), TWO, {}),
    "xgboost raw logits": (xgb(XGBRegressor, objective="binary:logitraw"), TWO, {}),
    "xgboost several labels": (xgb(XGBClassifier), np.stack([TWO, THREE == 1, X[:, 0] > 0], 1), {}),
    "xgboost vector leaves": (xgb(XGBClassifier, multi_strategy="multi_output_tree"), THREE, {}),
    "xgboost large values that cancel": (xgb(XGBRegressor), SIGNAL * 1e4, {}),
    "xgboost several targets": (xgb(XGBRegressor), np.stack([SIGNAL, POSITIVE], 1), {}),
    "xgboost quantiles": (
        xgb(XGBRegressor, objective="reg:quantileerror", quantile_alpha=[0.4, 0.5]),
        SIGNAL,
        {},
    ),
    "xgboost gamma": (xgb(XGBRegressor, objective="reg:gamma"), POSITIVE, {}),
    "xgboost cox": (xgb(XGBRegressor, objective="survival:cox"), POSITIVE, {}),
    "xgboost ranker": (xgb(XGBRanker), THREE, {"group": [200, 200]}),
    "xgboost forest": (xgb(XGBRFRegressor), SIGNAL, {}),
    "xgboost dart": (xgb(XGBClassifier, booster="dart", rate_drop=0.5), THREE, {}),
    "xgboost pruned": (xgb(XGBRegressor, tree_method="exact", gamma=30), SIGNAL, {}),
    "xgboost marker": (xgb(XGBRegressor, missing=-1), SIGNAL, {}),
    "xgboost codes": (xgb(XGBRegressor, **CATEGORICAL), SIGNAL, {}),
    "xgboost codes and marker": (xgb(XGBRegressor, missing=2, **CATEGORICAL), SIGNAL, {}),
    "xgboost early stop": (xgb(XGBClassifier, early_stopping_rounds=2), TWO, STOPPED | {"verbose": False}),
}
IS_RECENT = release("xgboost") >= (3, 4)
"""Whether it has expectiles, and keeps FRAME's categories. test_booster_versions.py has the older ones."""
if IS_RECENT:
    expectiles = xgb(XGBRegressor, objective="reg:expectileerror", expectile_alpha=0.4)
    CASES["xgboost expectiles"] = expectiles, SIGNAL, {}


@pytest.mark.parametrize(("model", "targets", "settings"), CASES.values(), ids=CASES)
def test_an_export_is_right_at_thresholds_and_on_odd_values(model, targets, settings):
    assert_same(model.fit(X, targets, **settings), X, hard_rows())


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (lgbm(LGBMRegressor, linear_tree=True), SIGNAL + 20),
        (lgbm(LGBMClassifier, linear_tree=True), THREE),
        (XGBClassifier(booster="gblinear", n_estimators=5, missing=-1), THREE),
    ],
)
def test_linear_boosters_are_exported(model, targets):
    assert_same(model.fit(X, targets), X, hard_rows(extremes=()))


@pytest.mark.parametrize("model", [lgbm(LGBMRegressor), xgb(XGBRegressor)])
def test_float32_rows_take_the_same_branches(model):
    assert_same(model.fit(X, SIGNAL), X.astype(np.float32), hard_rows().astype(np.float32))


@pytest.mark.parametrize(
    "model",
    [
        lgbm(LGBMClassifier),
        *([xgb(XGBClassifier, enable_categorical=True)] if IS_RECENT else []),
        make_pipeline(
            make_column_transformer((StandardScaler(), ["unit price"]), remainder="passthrough"),
            lgbm(LGBMClassifier),
        ).set_output(transform="pandas"),
        CalibratedClassifierCV(lgbm(LGBMClassifier), cv=2),
    ],
)
def test_category_columns_are_given_as_their_values(model):
    rows = FRAME.assign(zone=FRAME["zone"].mask(X[:, 0] > 1))
    assert_same(model.fit(FRAME, TWO), rows[:50].astype({"zone": float}), rows)


def test_lightgbm_reads_an_unseen_category_as_missing():
    rows = FRAME.assign(
        city=FRAME["city"].cat.rename_categories({"東京": "Rome"}),
        zone=FRAME["zone"].cat.rename_categories({30: 25}),
    )
    assert_same(lgbm(LGBMClassifier).fit(FRAME, TWO), FRAME.astype({"zone": int}), rows)


def test_a_doubt_about_the_category_columns_is_an_error():
    rows = FRAME[["floor", "size"]].assign(size=FRAME["size"].cat.rename_categories([10, 20, 30]))
    with pytest.raises(InvalidValueError, match="does not record which columns were pandas categories"):
        bridge.validate(lgbm(LGBMClassifier).fit(rows, TWO), rows)


def test_zeros_of_a_sparse_matrix_are_missing_to_xgboost(tmp_path):
    rows = FRAME[["unit price", "city"]].astype({"city": object}).fillna("none")
    steps = (OneHotEncoder(handle_unknown="ignore"), ["city"]), ("passthrough", ["unit price"])
    model = make_pipeline(make_column_transformer(*steps, sparse_threshold=1), xgb(XGBClassifier))
    stock = bridge.validate(model.fit(rows, TWO), rows[:30])
    assert (stock.exit_code, stock.stage.name) == (1, "xgbclassifier")
    assert "zeros that a sparse matrix leaves out" in " ".join(lines(stock))
    assert bridge.export(model, rows[:30], tmp_path / "model.onnx", probe=True).exit_code == 0


def test_probes_find_the_thresholds_that_onnxmltools_rounds():
    model, off_grid = lgbm(LGBMRegressor).fit(X, SIGNAL), X[:20] + 0.01
    assert bridge.validate(model, off_grid, probe=False).exit_code == 0
    probed = bridge.validate(model, off_grid)
    assert probed.exit_code == 1
    assert "LightGBM compares and adds in double" in " ".join(lines(probed))


def test_lightgbm_file_from_windows_takes_categories_from_a_csv_file(tmp_path):
    model = lgbm(LGBMClassifier).fit(FRAME, TWO)
    (tmp_path / "model.txt").write_text(model.booster_.model_to_string(), "utf-8-sig", newline="\r\n")
    FRAME[:30].to_csv(tmp_path / "rows.csv", index=False)
    result = bridge.export(tmp_path / "model.txt", tmp_path / "rows.csv", tmp_path / "model.onnx", probe=True)
    assert result.exit_code == 0
    found = exported_answers(tmp_path / "model.txt", tmp_path / "rows.csv", FRAME)
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(FRAME), 1e-4)


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_xgboost_file_stops_early_only_if_an_estimator_saved_it(tmp_path, name):
    model = xgb(XGBClassifier, early_stopping_rounds=2).fit(X, TWO, **STOPPED, verbose=False)
    early, late = model.predict_proba(X)[:, 1], model.get_booster().predict(xgboost.DMatrix(X))
    assert np.abs(early - late).max() > 0.01
    for saver, expected in ((model, early), (model.get_booster(), late)):
        saver.save_model(tmp_path / name)
        np.testing.assert_allclose(
            exported_answers(tmp_path / name, X, X)["probabilities"][:, 1], expected, 1e-4
        )


def test_bare_boosters_are_validated():
    settings = {"objective": "multiclass", "num_class": 3, "verbose": -1}
    trained = lightgbm.train(settings, lightgbm.Dataset(X, THREE), 3)
    assert bridge.validate(trained, X[:9] + 0.01).data.verdict == "agrees"
    named = pd.DataFrame(X, columns=[*"abcd"])
    booster = xgboost.train({"base_score": 0.5}, xgboost.DMatrix(named, SIGNAL), 3)
    assert bridge.validate(booster, named[:9]).exit_code == 0
    assert booster.feature_names == [*"abcd"]


def test_a_damaged_file_is_named(tmp_path):
    light, extreme = (
        lgbm(LGBMRegressor).fit(X, SIGNAL).booster_,
        xgb(XGBRegressor).fit(X, SIGNAL).get_booster(),
    )
    text = light.model_to_string().encode()
    whole = text, extreme.save_raw("json"), extreme.save_raw("ubj")
    cut = [content[: len(content) * share // 8] for content in whole for share in range(1, 8)]
    for content in (*cut, text.replace(b"left_child", b"other"), b'{"learner": {}}'):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(FormatError, match=r"model: is no (LightGBM|XGBoost) model [^\n]+$"):
            source_of(tmp_path / "model")


def test_an_objective_of_ones_own_in_a_lightgbm_classifier_is_refused(tmp_path):
    model = lgbm(LGBMClassifier, objective=squared_error).fit(X, TWO)
    result = bridge.export(model, X[:5], tmp_path / "model.onnx")
    assert result.exit_code == 1
    assert "Export its `booster_`" in " ".join(lines(result))


def test_an_input_keeps_the_space_that_lightgbm_drops_from_its_name(tmp_path):
    rows = FRAME[["unit price", "floor"]]
    model = LGBMRegressor(n_estimators=2, verbose=-1).fit(rows, SIGNAL)
    assert bridge.export(model, rows, tmp_path / "model.onnx").exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert [value.name for value in session.get_inputs()] == ["unit price", "floor"]


@pytest.mark.parametrize("threshold", [0, 1])
@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=5, min_child_weight=0),
        LGBMClassifier(n_estimators=5, min_child_samples=2, verbose=-1),
        RandomForestClassifier(12, max_depth=6, random_state=0),
    ],
)
def test_trees_read_the_code_of_a_one_hot_column(model, threshold, tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"shop": [f"s{n}" for n in random.geometric(0.05, 400)]})
    rows["items"] = random.integers(0, 3, len(rows)).astype(float)
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (encoder, ["shop"]), remainder="passthrough", sparse_threshold=threshold
    )
    pipeline = make_pipeline(columns, model).fit(rows, rows.shop.isin(["s1", "s3"]) | (rows["items"] == 0))
    assert bridge.export(pipeline, rows, tmp_path / "model.onnx").verdict == "agrees"
    graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "model.onnx")).graph
    assert max(dim.dim_value for value in graph.value_info for dim in value.type.tensor_type.shape.dim) == 2
    assert "Reshape" not in {node.op_type for node in graph.node}
