"""Wrappers around pipelines are exported, and a subclass as its base only if it predicts the same."""

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bridge
from bridge.engines.pool import engines_kept

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "age": RANDOM.uniform(18, 80, 200),
        "town": pd.Series(RANDOM.choice(np.array(["Oslo", "Rome", None]), 200), dtype=object),
        "ticket": "dropped",
    }
)
AMOUNTS = ROWS["age"] + 20 * ROWS["town"].isna()
TWO, THREE = AMOUNTS > 55, np.digitize(AMOUNTS, [40, 65])
AGES = ROWS[["age"]]


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def towns(last, age="age", town="town"):
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(ColumnTransformer([("age", StandardScaler(), [age]), ("town", texts, [town])]), last)


def predictions(path, rows):
    session = onnxruntime.InferenceSession(path)
    feeds = {given.name: rows[[given.name]].fillna("").to_numpy() for given in session.get_inputs()}
    return session.run(None, feeds)[0]


LOGISTIC, RIDGE = towns(LogisticRegression()), towns(Ridge())
PAIR = [("weak", towns(LogisticRegression(C=0.01))), ("usual", LOGISTIC)]
WRAPPERS = [
    (CalibratedClassifierCV(LOGISTIC, cv=2), THREE),
    (FixedThresholdClassifier(LOGISTIC, threshold=0.2), TWO),
    (TunedThresholdClassifierCV(CalibratedClassifierCV(LOGISTIC, cv=2), cv=2, thresholds=9), TWO),
    (ensemble.VotingClassifier(PAIR, voting="soft"), THREE),
    (ensemble.StackingClassifier(PAIR, cv=2), TWO),
    (ensemble.StackingRegressor([("a", RIDGE)], towns(Ridge(), 1, 2), passthrough=True, cv=2), AMOUNTS),
    (ensemble.BaggingRegressor(towns(Ridge(), 0, 1), n_estimators=3, random_state=0), AMOUNTS),
    (OneVsRestClassifier(LOGISTIC), THREE),
    (MultiOutputRegressor(RIDGE), np.c_[AMOUNTS, THREE]),
    (TransformedTargetRegressor(GridSearchCV(RIDGE, {}, cv=2), func=np.log, inverse_func=np.exp), AMOUNTS),
]


@pytest.mark.parametrize(("wrapper", "targets"), WRAPPERS, ids=[type(w).__name__ for w, _ in WRAPPERS])
def test_a_wrapper_around_a_pipeline_with_text_is_right_on_other_rows(wrapper, targets, tmp_path):
    model = clone(wrapper).fit(ROWS, targets)
    result = bridge.export(model, ROWS[:20], tmp_path / "model.onnx")
    assert result.exit_code == 0, result.export.failure
    np.testing.assert_allclose(predictions(tmp_path / "model.onnx", ROWS), model.predict(ROWS), 1e-5)


def test_a_wrapper_around_a_vectorizer_takes_texts(tmp_path):
    texts = ["good food", "bad food", "very good", "not good at all"] * 5
    inner = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = CalibratedClassifierCV(inner, cv=2).fit(texts, [1, 0] * 10)
    assert bridge.export(model, texts, tmp_path / "model.onnx").exit_code == 0
    found = predictions(tmp_path / "model.onnx", pd.DataFrame({"text": texts}))
    assert found.tolist() == model.predict(texts).tolist()


class Capped:
    """Changes only answers that the given rows never get."""

    def predict(self, rows):
        return np.minimum(super().predict(rows), 1e6)


class CappedPipeline(Capped, Pipeline): ...


class CappedSearch(Capped, GridSearchCV): ...


class CappedBooster(Capped, xgboost.XGBRegressor): ...


class CappedColumns(ColumnTransformer):
    def transform(self, rows):
        return np.minimum(super().transform(rows), 1e6)


class Shifted(Ridge):
    def _decision_function(self, rows):
        return super()._decision_function(rows) + 1


class CappedTrees(Capped, lightgbm.Booster): ...


def bare_booster():
    trained = lightgbm.train({"verbose": -1}, lightgbm.Dataset(AGES, AMOUNTS), 2)
    return CappedTrees(model_str=trained.model_to_string())


def with_replaced_method():
    model = make_pipeline(StandardScaler(), Ridge()).fit(AGES, AMOUNTS)
    scale = model[0].transform
    model[0].transform = lambda rows: np.minimum(scale(rows), 1e6)
    return model


def fitted(model):
    return lambda: model.fit(AGES, AMOUNTS)


OVERRIDING = {
    "CappedPipeline": fitted(CappedPipeline([("ridge", Ridge())])),
    "CappedSearch": fitted(CappedSearch(Ridge(), {}, cv=2)),
    "CappedBooster": fitted(CappedBooster(n_estimators=2)),
    "CappedColumns": fitted(make_pipeline(CappedColumns([("age", "passthrough", [0])]), Ridge())),
    "CappedTrees": bare_booster,
    "Shifted": fitted(ensemble.BaggingRegressor(Shifted(), n_estimators=2)),
    "StandardScaler": with_replaced_method,
}


@pytest.mark.parametrize("name", [*OVERRIDING][:4])
def test_a_subclasses_own_method_is_traced(name, tmp_path):
    model = OVERRIDING[name]()
    result = bridge.export(model, AGES, tmp_path / "model.onnx")
    assert result.exit_code == 0, result.export.failure
    rows = pd.concat([AGES, AGES * 1e12, AGES * -1e12])
    np.testing.assert_allclose(predictions(tmp_path / "model.onnx", rows), model.predict(rows), 1e-5)
    assert bridge.validate(model, AGES).verdict == "export-failed"


@pytest.mark.parametrize("name", [*OVERRIDING][4:])
def test_a_method_of_the_users_own_that_no_trace_reaches_is_refused_by_name(name, tmp_path):
    result = bridge.export(OVERRIDING[name](), AGES, tmp_path / "model.onnx")
    assert result.verdict == "export-failed"
    assert name in result.export.failure and "of its own" in result.export.failure
    assert not (tmp_path / "model.onnx").exists()


def test_a_users_file_is_compared_with_the_subclass_and_not_with_its_base(tmp_path):
    assert bridge.export(clone(RIDGE).fit(ROWS, AMOUNTS), ROWS, tmp_path / "base.onnx").exit_code == 0
    shifted = towns(Shifted()).fit(ROWS, AMOUNTS)
    assert bridge.validate(shifted, ROWS, tmp_path / "base.onnx").verdict == "differs"
    capped = CappedPipeline(clone(RIDGE).steps).fit(ROWS, AMOUNTS)
    assert bridge.validate(capped, ROWS, tmp_path / "base.onnx").data.verdict == "agrees"


class Described:
    def fit(self, rows, targets=None):
        self.description_ = "fitted"
        return super().fit(rows, targets)

    def describe(self):
        return self.description_


class OwnPipeline(Described, Pipeline): ...


class OwnScaler(Described, StandardScaler): ...


class OwnSearch(GridSearchCV): ...


class OwnBooster(Described, lightgbm.LGBMRegressor): ...


def test_a_subclass_that_predicts_as_its_base_is_exported_and_left_as_it_was(tmp_path):
    steps = [("scale", OwnScaler()), ("trees", OwnBooster(n_estimators=3, verbose=-1))]
    model = OwnSearch(OwnPipeline(steps), {}, cv=2).fit(AGES, AMOUNTS)
    result = bridge.export(model, AGES[:20], tmp_path / "model.onnx")
    assert result.exit_code == 0, result.export.failure
    np.testing.assert_allclose(predictions(tmp_path / "model.onnx", AGES), model.predict(AGES), 1e-5)
    assert model.best_estimator_[0].describe() == "fitted"
