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
