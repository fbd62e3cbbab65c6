"""CatBoost's models, as objects and from files."""

import joblib
import numpy as np
import onnx
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bridge

pytestmark = pytest.mark.slow(suite="libraries")
SMALL = {"iterations": 8, "depth": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def numbers(rows):
    return rows[["size", "kids"]].assign(size=rows["size"].where(rows["town"].notna()))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"nan_mode": "Max", "loss_function": "Poisson"},
        {"grow_policy": "Lossguide", "loss_function": "MAE"},
        {"grow_policy": "Depthwise", "loss_function": "RMSEWithUncertainty"},
    ],
)
def test_regressors(settings, training, unseen, assert_exported):
    rows, other = numbers(training[0]), numbers(unseen)
    model = CatBoostRegressor(**SMALL, **settings).fit(rows, training[1])
    assert assert_exported(model, rows, other, model.predict(other)).coverage.leaves >= 16


@pytest.mark.parametrize("form", ["cbm", "json", "pickle"])
@pytest.mark.parametrize("loss", ["Logloss", "MultiClass", "MultiClassOneVsAll"])
def test_classifiers_from_files(loss, form, training, unseen, assert_exported, tmp_path):
    rows, other, path = numbers(training[0]), numbers(unseen), tmp_path / f"model.{form}"
    labels = np.array(["low", "high", "top"])[np.digitize(training[1], [7] if loss == "Logloss" else [6, 8])]
    model = CatBoostClassifier(**SMALL, loss_function=loss).fit(rows, labels)
    joblib.dump(model, path) if form == "pickle" else model.save_model(str(path), form)
    assert_exported(path, rows, other, model.predict_proba(other))


def test_after_a_scaler_on_a_matrix(training, unseen, assert_exported):
    rows, other = numbers(training[0]).to_numpy(), numbers(unseen).to_numpy()
    model = make_pipeline(StandardScaler(), CatBoostClassifier(**SMALL)).fit(rows, training[1] > 7)
    assert_exported(model, rows, other, model.predict_proba(other))


def test_in_a_predict_function_with_its_columns_in_another_order(training, unseen, assert_exported):
    model = CatBoostClassifier(**SMALL).fit(training[0][["size", "kids"]], training[1] > 7)

    def predict(frame):
        return model.predict_proba(frame[["kids", "size"]])[:, 1]

    assert assert_exported(predict, training[0], unseen, predict(unseen)).coverage.reached


def test_its_own_export_is_checked(training, tmp_path):
    rows, y, path = training[0][["size", "kids"]], training[1], str(tmp_path / "own.onnx")
    model = CatBoostRegressor(**SMALL).fit(rows, y)
    assert bridge.validate(model, rows).exit_code == 0
    CatBoostRegressor(**SMALL).fit(rows, -y).save_model(path, "onnx")
    assert bridge.validate(model, rows, onnx=path).verdict == "differs"


@pytest.mark.parametrize("names", [["town"], ["town", "kids"]])
def test_categories_are_refused_by_name_and_can_still_be_validated(names, training, tmp_path):
    rows = training[0].fillna("Bern")
    CatBoostRegressor(**SMALL, cat_features=names).fit(rows, training[1]).save_model(
        path := f"{tmp_path}/m.cbm"
    )
    result = bridge.export(path, rows, tmp_path / "model.onnx")
    assert result.exit_code == 1
    assert "knows almost none" not in repr(result)
    assert f"categorical features {', '.join(names)}" in result.cause
    other = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]> g (double[N, 1] size, string[N, 1] town, int64[N, 1] kids)'
        " => (double[N, 1] prediction) { prediction = Identity(size) }"
    )
    assert bridge.validate(path, rows, onnx=other).verdict == "differs"


def test_text_features_are_refused_by_name(training, tmp_path):
    rows = training[0].fillna("Bern")
    rows["town"] += " by the sea"
    model = CatBoostClassifier(**SMALL, text_features=["town"]).fit(rows, training[1] > 7)
    assert "text features town" in bridge.export(model, rows, tmp_path / "model.onnx").cause


def test_embeddings_are_refused_by_name(training, tmp_path):
    rows = training[0][["size"]].assign(place=[*np.random.default_rng(0).normal(size=(120, 3))])
    model = CatBoostClassifier(**SMALL, embedding_features=["place"]).fit(rows, training[1] > 7)
    with pytest.raises(bridge.BridgeError, match="embedding features place"):
        bridge.export(model, rows, tmp_path / "model.onnx")


def test_a_file_that_is_cut_short_is_refused(training, tmp_path):
    (path := tmp_path / "model.cbm").write_bytes(b"CBM1\xff\x00\x00\x00abc")
    with pytest.raises(bridge.BridgeError, match="is no CatBoost model"):
        bridge.validate(path, training[0])
