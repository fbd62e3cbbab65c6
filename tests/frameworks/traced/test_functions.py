"""A whole `predict` function is exported, and plain onnxruntime then gives what the function gives."""

import json
import pickle
import sys
from functools import cache, partial

import joblib
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import bridge
from bridge.cli import main
from bridge.engines.pool import engines_kept
from bridge.frameworks import answers
from bridge.frameworks.functions.outputs import named


def customers(seed, count=200):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.normal(40, 12, count).round(1),
            "visits": random.poisson(4, count),
            "city": random.choice(["Oslo", "Rome", "東京"], count),
            "note": random.choice(["late again", "very happy", "happy but late"], count),
        }
    )


ROWS, UNSEEN, NUMBERS = customers(0), customers(1), ["age", "visits"]
SPEND = ROWS["age"] * 3 + ROWS["visits"] * 9 + 40 * (ROWS["city"] == "Rome")
PLAN = np.select([SPEND < 150, SPEND < 190], ["basic", "plus"], "pro")
CITIES, PLANS = LabelEncoder().fit(ROWS["city"]), LabelEncoder().fit(PLAN)


def encoded(frame, cities=CITIES):
    return frame[NUMBERS].assign(city=cities.transform(frame["city"]))


SCALER = StandardScaler().fit(encoded(ROWS))
TABLE, IS_HIGH = SCALER.transform(encoded(ROWS)), (SPEND > 170).astype(int)
FOREST = RandomForestClassifier(5, max_depth=4, random_state=0).fit(TABLE, PLANS.transform(PLAN))
LINEAR, NEIGHBORS = LogisticRegression().fit(TABLE, IS_HIGH), KNeighborsClassifier().fit(TABLE, PLAN)
TARGET = MinMaxScaler().fit(SPEND.to_numpy()[:, None])
RIDGE = Ridge().fit(TABLE, TARGET.transform(SPEND.to_numpy()[:, None]).ravel())
TREES = [DecisionTreeRegressor(max_depth=n, random_state=0).fit(ROWS[NUMBERS], SPEND) for n in (3, 4)]
ON_MATRIX = DecisionTreeRegressor(max_depth=2, random_state=0).fit(ROWS[NUMBERS].to_numpy(), SPEND)
PIPELINE = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), NUMBERS)),
    xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
).fit(ROWS, IS_HIGH)
ON_DICTS = make_pipeline(DictVectorizer(), DecisionTreeRegressor(max_depth=3, random_state=0))
ON_DICTS.fit(ROWS.to_dict("records"), SPEND)
WORDS = TfidfVectorizer().fit(ROWS["note"])
ON_WORDS = LogisticRegression().fit(WORDS.transform(ROWS["note"]), PLAN)
XGBOOST = xgboost.train(
    {"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(encoded(ROWS), IS_HIGH), 4
)
LIGHTGBM = lightgbm.train(
    {"objective": "multiclass", "num_class": 3, "verbose": -1, "num_threads": 1},
    lightgbm.Dataset(TABLE, PLANS.transform(PLAN)),
    3,
)


def scaled(frame):
    return SCALER.transform(encoded(frame))


def plan(frame):
    return PLANS.inverse_transform(FOREST.predict(scaled(frame)))


def label_and_chance(frame):
    rows = scaled(frame)
    return {"high": LINEAR.predict(rows), "chance": LINEAR.predict_proba(rows)[:, 1]}


def as_frame(frame):
    frame["spend"] = TARGET.inverse_transform(RIDGE.predict(scaled(frame)).reshape(-1, 1))[:, 0]
    return frame[["city", "spend"]]


def with_default(frame):
    city = frame["city"].apply(lambda one: CITIES.transform([one])[0] if one in CITIES.classes_ else -1)
    return LINEAR.decision_function(SCALER.transform(frame[NUMBERS].assign(city=city)))


def blend(frame):
    return 0.3 * TREES[0].predict(frame[NUMBERS]) + 0.7 * TREES[1].predict(frame[NUMBERS])


def row_by_row(frame):
    return frame.apply(lambda row: ON_MATRIX.predict([[row["age"], row["visits"]]])[0], axis=1)


def of_booster(frame):
    return XGBOOST.predict(xgboost.DMatrix(encoded(frame).to_numpy(), feature_names=[*NUMBERS, "city"]))


FUNCTIONS = {
    "inverse_transform": plan,
    "dict": label_and_chance,
    "frame": as_frame,
    "default": with_default,
    "blend": blend,
    "classes": lambda frame: PLANS.classes_[FOREST.predict(scaled(frame))],
    "list": lambda frame: LINEAR.predict(scaled(frame)).tolist(),
    "row by row": row_by_row,
    "xgboost": of_booster,
    "lightgbm": lambda frame: LIGHTGBM.predict(scaled(frame)),
    "tuple": lambda frame: (PIPELINE.predict(frame), PIPELINE.predict_proba(frame)),
    "series": lambda frame: pd.Series(NEIGHBORS.predict(scaled(frame)), index=frame.index),
    "words": lambda frame: ON_WORDS.predict(WORDS.transform(frame["note"].str.lower())),
    "no model": lambda frame: np.where(frame["age"] > 65.5, "old", "young"),
}


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.onnx"


def assert_same(function, file, rows=UNSEEN):
    session, expected = onnxruntime.InferenceSession(file), named(function(rows.copy()))
    found = session.run(None, {one.name: answers.matrix(rows[one.name]) for one in session.get_inputs()})
    assert [one.name.removesuffix(".output") for one in session.get_outputs()] == [*expected]
    for actual, own in zip(found, map(np.asarray, expected.values()), strict=True):
        if own.dtype.kind == "f":
            np.testing.assert_allclose(actual, own, rtol=1e-5, atol=1e-7)
        else:
            assert actual.tolist() == own.tolist()


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_is_exported_and_its_file_is_validated_on_other_rows(function, file):
    result = bridge.export(function, ROWS[:40], file)
    assert result.verdict == "agrees", result.cause
    assert_same(function, file)
    assert bridge.validate(function, UNSEEN, onnx=file).verdict == "agrees"


@pytest.mark.parametrize(
    ("function", "leaves"),
    [
        (plan, sum(tree.get_n_leaves() for tree in FOREST.estimators_)),
        (blend, sum(tree.get_n_leaves() for tree in TREES)),
        (row_by_row, ON_MATRIX.get_n_leaves()),
        (lambda frame: ON_DICTS.predict(frame.to_dict("records")), ON_DICTS[-1].get_n_leaves()),
        (of_booster, sum(tree.count("leaf") for tree in XGBOOST.get_dump())),
    ],
)
def test_probe_rows_reach_the_leaves_of_the_models_that_it_calls(function, leaves, file):
    coverage = bridge.export(function, ROWS[:3], file).coverage
    assert coverage.leaves == coverage.reached == leaves


def test_probe_rows_reach_the_classes_of_a_label_encoder(file):
    coverage = bridge.export(label_and_chance, ROWS[:1], file).coverage
    assert coverage.categories == coverage.categories_reached == 3


def test_probe_rows_find_a_changed_constant_that_the_data_does_not_show(file):
    def flag(frame, limit):
        return np.where(frame["age"] >= limit, 1, 0)

    bridge.export(partial(flag, limit=150.25), ROWS, file)
    result = bridge.validate(partial(flag, limit=150.125), ROWS, onnx=file)
    assert result.verdict == "differs"


def test_an_unseen_label_fails_in_the_file_unless_the_function_has_a_default(file):
    rows = UNSEEN.assign(city="Lima")
    bridge.export(with_default, ROWS, file)
    assert_same(with_default, file, rows)
    bridge.export(plan, ROWS, file)
    session = onnxruntime.InferenceSession(file)
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {one.name: answers.matrix(rows[one.name]) for one in session.get_inputs()})


def test_a_default_from_an_except_clause_is_not_exported_wrongly(file):
    def predict(frame):
        try:
            return CITIES.transform(frame["city"])
        except ValueError:
            return np.full(len(frame), -1)

    assert bridge.export(predict, ROWS, file).exit_code == 1
    assert not file.exists()


def test_a_label_encoder_may_have_learned_a_missing_value(file):
    rows = ROWS.assign(city=ROWS["city"].mask(ROWS["visits"] > 5))
    encoder = LabelEncoder().fit(rows["city"])

    def predict(frame):
        return encoder.transform(frame["city"])

    assert bridge.export(predict, rows, file).verdict == "agrees"
    assert_same(predict, file, rows)


def test_the_file_takes_only_what_the_function_reads_and_names_the_classes(file):
    bridge.export(label_and_chance, ROWS.assign(target=IS_HIGH), file)
    model = onnx.load(file)
    assert [one.name for one in model.graph.input] == ["age", "visits", "city"]
    assert {one.key: json.loads(one.value) for one in model.metadata_props}["onnx_bridge.classes"] == [0, 1]


def _from_pickle(path):
    with path.open("rb") as saved:
        return pickle.load(saved)


@pytest.mark.parametrize("load", [joblib.load, _from_pickle, cache(_from_pickle)])
def test_a_function_may_load_its_parts_as_it_runs(load, tmp_path, file):
    (path := tmp_path / "parts.pkl").write_bytes(pickle.dumps(({"city": CITIES}, SCALER, FOREST)))

    def predict(frame):
        encoders, scaler, model = load(path)
        return model.predict_proba(scaler.transform(encoded(frame, encoders["city"])))

    result = bridge.export(predict, ROWS[:20], file)
    assert result.verdict == "agrees", result.cause
    assert result.coverage.reached == result.coverage.leaves > 0
    assert_same(predict, file)


SERVE = """
import joblib

cities, scaler, model = (joblib.load(f"{name}.pkl") for name in ("cities", "scaler", "model"))


def predict(frame):
    rows = scaler.transform(frame[["age", "visits"]].assign(city=cities.transform(frame["city"])))
    return {"high": model.predict(rows), "chance": model.predict_proba(rows)[:, 1]}
"""


def test_the_command_exports_a_function_of_three_pickles_with_its_csharp(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("serve", None))
    for name, part in {"cities": CITIES, "scaler": SCALER, "model": LINEAR}.items():
        joblib.dump(part, f"{name}.pkl")
    (tmp_path / "serve.py").write_text(SERVE)
    ROWS.assign(target=IS_HIGH).to_csv("raw.csv", index=False)
    for command in ("export -o model.onnx --csharp out --name Shop.Plan", "validate --onnx model.onnx"):
        with pytest.raises(SystemExit, match="0"):
            main([*command.split(), "serve:predict", "--data", "raw.csv"])
    assert_same(label_and_chance, "model.onnx")
    written = "".join(path.read_text() for path in tmp_path.glob("out/Plan/*.cs"))
    assert all(member in written for member in ("double Age", "string City", "long High", "double Chance"))


def test_a_refusal_names_the_line_and_the_reason(file):
    def predict(frame):
        return frame["age"] - frame["age"].median()

    result = bridge.export(predict, ROWS, file)
    assert result.verdict == "export-failed"
    assert f'line {predict.__code__.co_firstlineno + 1}: `frame["age"].median()`' in result.cause
    assert "depends on the other rows" in result.cause
    assert not file.exists()


def test_a_refusal_names_the_step_inside_a_pipeline_that_the_function_calls(file):
    model = make_pipeline(StandardScaler(), Isomap(), Ridge()).fit(ROWS[NUMBERS], SPEND)
    result = bridge.export(lambda frame: model.predict(frame[NUMBERS]), ROWS, file)
    assert "`model.predict(frame[NUMBERS])`" in result.cause
    assert "This is about the Isomap inside it." in result.cause


@pytest.mark.parametrize("model", [make_pipeline(WORDS, ON_WORDS), FUNCTIONS["words"]])
def test_the_cause_names_the_step_that_needs_a_higher_opset(model, file):
    result = bridge.export(model, ROWS[["note"]], file, opset=12)
    assert result.verdict == "export-failed"
    assert result.cause.startswith(f"{result.stage.name} ")
    assert "opset" in result.cause


def test_a_file_is_validated_against_a_function_that_cannot_be_traced(file):
    def by_sorting(frame):
        return np.array([sorted([age, 30.0])[1] for age in json.loads(frame["age"].to_json(orient="values"))])

    bridge.export(lambda frame: np.maximum(frame["age"], 30.0), ROWS, file)
    assert bridge.export(by_sorting, ROWS, file.with_name("other.onnx")).verdict == "export-failed"
    assert bridge.validate(by_sorting, UNSEEN, onnx=file, probe=False).verdict == "agrees"


def test_a_function_has_no_stock_export():
    with pytest.raises(bridge.BridgeError, match="make a file with `export`"):
        bridge.validate(plan, ROWS)


def test_a_function_must_answer_for_each_row(file):
    with pytest.raises(bridge.BridgeError, match="with an item for each row"):
        bridge.export(lambda frame: LINEAR.predict(scaled(frame))[0], ROWS, file)
