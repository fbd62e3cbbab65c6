"""What differs between the versions of LightGBM and XGBoost. Each test holds on every version."""

import json
import pickle
import re
import warnings
from itertools import accumulate

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from xgboost import Booster, XGBRegressor

import bridge
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError
from bridge.frameworks.extras import release

XGBOOST = release("xgboost")
CODES = np.arange(90) % 3
UNLISTED = "column 'city' is categorical, and XGBoost before 3.1"
CUT = "3.1 to 3.3 damage" if XGBOOST >= (3, 1) else UNLISTED
SMALL = {"n_estimators": 3, "n_jobs": 1}


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept(), warnings.catch_warnings(action="ignore"):
        yield


@pytest.fixture
def written(tmp_path):
    return tmp_path / "model.onnx"


def frame(categories):
    return pd.DataFrame({"city": pd.Categorical.from_codes(CODES, categories), "size": np.arange(90.0) % 7})


def fitted(categories):
    return XGBRegressor(**SMALL, enable_categorical=True).fit(frame(categories), CODES * 10.0)


def predictions(written, rows):
    session = onnxruntime.InferenceSession(written)
    types = {"tensor(string)": object, "tensor(int64)": np.int64, "tensor(double)": np.float64}
    return session.run(None, {i.name: rows[[i.name]].to_numpy(types[i.type]) for i in session.get_inputs()})[
        0
    ]


def as_stored_by_3_2(categories):
    """A JSON model whose offsets count characters, and whose list has only as many bytes."""
    document = json.loads(fitted(["a", "b", "c"]).get_booster().save_raw("json"))
    offsets = [0, *accumulate(map(len, categories))]
    values = np.frombuffer("".join(categories).encode()[: offsets[-1]], np.int8).tolist()
    document["learner"]["gradient_booster"]["model"]["cats"] = {
        "enc": [{"offsets": offsets, "values": values}, {"offsets": [], "values": []}],
        "feature_segments": [0, 3, 3],
        "sorted_idx": [0, 1, 2],
    }
    return json.dumps(document | {"version": [3, 2, 0]}).encode()


def with_version(content, major, minor):
    """UBJSON, alone or in a pickle, as if another version had saved it."""
    return re.sub(rb"(version\[#L.{8}i).i.", b"\\g<1>%ci%c" % (major, minor), content, flags=re.DOTALL)


@pytest.mark.parametrize(
    ("categories", "needed"),
    [
        ([1, 2, 3], (3, 1)),
        (["Lima", "Oslo", "Tokyo"], (3, 1)),
        (["Lima", "São Paulo", "Tokyo"], (3, 4)),
        (["Oslo", "Łódź", "東京"], (3, 4)),
    ],
)
def test_xgboosts_categories_are_exported_by_the_versions_that_keep_them(categories, needed, written):
    model, rows = fitted(categories), frame(categories)
    rows.to_csv(written.with_name("rows.csv"), index=False)
    if needed > XGBOOST:
        with pytest.raises(InvalidValueError, match=CUT):
            bridge.export(model, written.with_name("rows.csv"), written)
    else:
        assert bridge.export(model, written.with_name("rows.csv"), written).exit_code == 0
        np.testing.assert_allclose(predictions(written, rows), model.predict(rows), 1e-6)


@pytest.mark.parametrize("categories", [["Lima", "São Paulo", "Tokyo"], ["Oslo", "Łódź", "東京"]])
@pytest.mark.parametrize("form", ["json", "ubj", "pickle"])
def test_a_file_with_cut_categories_is_refused_whatever_the_rows(form, categories, written):
    content, path = as_stored_by_3_2(categories), written.with_name("model")
    if form != "json":
        booster = Booster(model_file=bytearray(content))
        content = with_version(booster.save_raw("ubj") if form == "ubj" else pickle.dumps(booster), 3, 2)
    path.write_bytes(content)
    with pytest.raises(InvalidValueError, match=CUT):
        bridge.export(path, pd.DataFrame({"city": categories[:1], "size": [1.0]}), written)


@pytest.mark.parametrize("value", ["São Paulo", "Tokyo"])
def test_the_rows_show_that_the_categories_of_a_loaded_model_are_cut(value, written):
    booster = Booster(model_file=bytearray(as_stored_by_3_2(["Lima", "São Paulo", "Tokyo"])))
    with pytest.raises(InvalidValueError, match=CUT):
        bridge.export(booster, pd.DataFrame({"city": [*["Lima"] * 9, value], "size": 1.0}), written)


def test_a_file_from_before_xgboost_stored_categories_is_refused(written):
    document = json.loads(fitted([1, 2, 3]).get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    written.with_name("model.json").write_text(json.dumps(document | {"version": [3, 0, 5]}, indent=1))
    with pytest.raises(InvalidValueError, match=rf"model\.json: the {UNLISTED}"):
        bridge.export(written.with_name("model.json"), frame([1, 2, 3]), written)


@pytest.mark.parametrize(("categories", "unseen"), [(["a", "c", "e"], "b"), ([10, 20, 30], 15)])
def test_a_row_with_a_category_that_xgboost_never_saw_is_counted_apart(categories, unseen, written):
    model, rows = fitted(categories), pd.DataFrame({"city": [unseen, *categories * 3], "size": 1.0})
    rows.to_csv(path := written.with_name("rows.csv"), index=False)
    if XGBOOST < (3, 1):
        with pytest.raises(InvalidValueError, match=UNLISTED):
            bridge.export(model, path, written)
        return
    for data in (path, rows.astype({"city": "category"})):
        result = bridge.export(model, data, written)
        assert (result.exit_code, result.data.refused) == (0, 1)
        assert "Found a category not in the training set" in result.data.refusal


def test_only_a_pickle_keeps_xgboosts_marker_of_missing_values(written):
    rows = np.array([[-1.0], [0], [1], [2]] * 20)
    model, loaded = XGBRegressor(**SMALL, missing=-1).fit(rows, [9, 0, 0, 9] * 20), XGBRegressor()
    written.with_name("model.pkl").write_bytes(pickle.dumps(model))
    model.save_model(written.with_name("model.json"))
    loaded.load_model(written.with_name("model.json"))
    assert loaded.predict(rows)[0] != model.predict(rows)[0]
    for name, judge in (("model.pkl", model), ("model.json", loaded)):
        assert bridge.export(written.with_name(name), rows, written).exit_code == 0
        found = onnxruntime.InferenceSession(written).run(None, {"X": rows})[0]
        np.testing.assert_allclose(found, judge.predict(rows), 1e-6)


def test_lightgbm_takes_the_values_of_integer_categories_and_not_their_codes(written):
    rows = frame([1, 2, 3])
    model = LGBMRegressor(**SMALL, min_data_per_group=5, verbose=-1).fit(rows, CODES * 10.0)
    rows.to_csv(written.with_name("rows.csv"), index=False)
    assert bridge.export(model, written.with_name("rows.csv"), written).exit_code == 0
    np.testing.assert_allclose(predictions(written, rows), model.predict(rows), 1e-6)


@pytest.mark.parametrize("wrap", [lambda m: m, make_pipeline, lambda m: CalibratedClassifierCV(m, cv=2)])
@pytest.mark.parametrize("names", [["city", "size"], ["X"]])
def test_lightgbm_has_an_input_for_each_named_column_or_one_for_a_matrix(wrap, names, written):
    rows = frame([1, 2, 3]).astype(float)
    rows = rows.to_numpy() if names == ["X"] else rows
    model = wrap(LGBMClassifier(**SMALL, verbose=-1)).fit(rows, CODES == 1)
    assert bridge.export(model, rows, written).exit_code == 0
    assert [given.name for given in onnxruntime.InferenceSession(written).get_inputs()] == names
