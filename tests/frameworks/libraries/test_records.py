"""DictVectorizer, first in a pipeline and in traced code."""

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBRegressor

import bridge


@pytest.mark.parametrize("form", ["frame", "dicts", "csv"])
def test_a_pipeline_of_dicts_takes_a_column_for_each_key(form, training, unseen, assert_exported, tmp_path):
    rows, y = training
    rows = rows.fillna("Bern")
    model = make_pipeline(DictVectorizer(), Ridge()).fit(rows.to_dict("records"), y)
    rows.to_csv(tmp_path / "rows.csv")
    data = {"frame": rows, "dicts": rows.to_dict("records"), "csv": tmp_path / "rows.csv"}[form]
    assert_exported(model, data, unseen, model.predict(unseen.to_dict("records")))


@pytest.mark.parametrize("sparse", [False, True])
def test_xgboost_tells_a_stored_zero_from_an_absent_text(sparse, training, unseen, assert_exported):
    rows, y = training
    model = make_pipeline(DictVectorizer(sparse=sparse), XGBRegressor(n_estimators=8, max_depth=3))
    model.fit(rows.to_dict("records"), y)
    assert_exported(model, rows, unseen, model.predict(unseen.to_dict("records")))


def test_a_predict_function_calls_a_pipeline_of_dicts_row_by_row(training, unseen, assert_exported):
    rows, y = training
    model = make_pipeline(DictVectorizer(), XGBRegressor(n_estimators=8, max_depth=3))
    model.fit(rows.to_dict("records"), y)

    def predict(frame):
        return np.array([model.predict([row])[0] for row in frame.to_dict("records")])

    assert assert_exported(predict, rows, unseen, predict(unseen)).coverage.reached


def test_a_predict_function_passes_a_sparse_row_to_xgboost(training, unseen, assert_exported):
    rows, y = training
    words = DictVectorizer()
    model = XGBRegressor(n_estimators=8, max_depth=3).fit(words.fit_transform(rows.to_dict("records")), y)

    def predict(frame):
        return np.array([model.predict(words.transform(row))[0] for row in frame.to_dict("records")])

    assert assert_exported(predict, rows, unseen, predict(unseen)).coverage.reached


@pytest.mark.parametrize("fill", [0, -1.5])
def test_a_missing_text_may_be_filled_with_a_number(fill, training, unseen, assert_exported):
    rows, y = training
    model = make_pipeline(DictVectorizer(), Ridge()).fit(rows.fillna(fill).to_dict("records"), y)

    def predict(frame):
        return model.predict(frame.fillna(fill).to_dict("records"))

    assert_exported(predict, rows, unseen, predict(unseen))


@pytest.mark.parametrize(
    "predict",
    [
        lambda frame: frame.fillna(0)["town"] == 0,
        lambda frame: np.array([row["town"] == 0 for row in frame.fillna(0).to_dict("records")]),
    ],
)
def test_any_other_use_of_such_a_column_is_refused(predict, training, tmp_path):
    assert "mixes text and numbers" in bridge.export(predict, training[0], tmp_path / "model.onnx").cause


def test_dicts_with_other_keys_are_refused(training):
    rows = training[0].to_dict("records")
    with pytest.raises(bridge.BridgeError, match="rows 1 and 2 has the key 'kids'"):
        bridge.validate(DictVectorizer().fit(rows), [rows[0], {"size": 1.0, "town": "Oslo"}])


def test_an_own_step_may_make_the_dicts(training, unseen, assert_exported):
    rows, y = training
    as_dicts = FunctionTransformer(lambda frame: frame.fillna({"town": ""}).to_dict(orient="records"))
    model = make_pipeline(as_dicts, DictVectorizer(), Ridge()).fit(rows, y)
    assert_exported(model, rows, unseen, model.predict(unseen))


@pytest.mark.parametrize(
    "serve",
    [
        lambda frame, words, model: words.transform(frame[["kids", "town"]].to_dict("records")),
        lambda frame, words, model: model.predict(words.transform(frame.to_dict("records"))),
        lambda frame, words, model: [
            model.predict(words.transform([r]))[0] for r in frame.to_dict("records")
        ],
        lambda frame, words, model: [
            model.predict(words.transform({"town": row["town"], "size": row["size"] * 2}))[0]
            for row in frame.to_dict("records")
        ],
    ],
)
def test_traced_code_calls_a_vectorizer(serve, training, unseen, assert_exported):
    rows, y = training
    words = DictVectorizer(sparse=False)
    model = Ridge().fit(words.fit_transform(rows.fillna("Bern").to_dict("records")), y)
    step = FunctionTransformer(lambda frame: np.array(serve(frame, words, model))).fit(rows)
    assert_exported(step, rows, unseen, step.transform(unseen))
