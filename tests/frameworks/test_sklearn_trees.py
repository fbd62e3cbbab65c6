"""scikit-learn's trees: their repairs, the probes at their thresholds, and the step that is blamed."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, PowerTransformer, StandardScaler

import bridge
from bridge.engines.pool import engines_kept
from bridge.frameworks import load
from bridge.frameworks.extras import release
from bridge.validation.choice import Request
from bridge.validation.options import Options
from bridge.validation.proof import Proof

SMALL = {"n_estimators": 5, "random_state": 0}
_random = np.random.default_rng(0)
ROWS = _random.normal(size=(400, 3)).round(1)
AMOUNTS = ROWS @ [3, -2, 1] + _random.normal(size=400)
TWO, THREE = np.where(AMOUNTS > 0, "yes", "no"), np.digitize(AMOUNTS, [-2, 2])
GAPS = np.where(_random.random(ROWS.shape) < 0.15, np.nan, ROWS)


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept():
        yield


def exported(model, rows, tmp_path, **options):
    result = bridge.export(model, rows[:30], tmp_path / "model.onnx", probe=True, **options)
    assert result.verdict == "agrees", result.cause or result.export.failure
    return tmp_path / "model.onnx"


NEWER_GAPS = GAPS if release("sklearn") >= (1, 6) else ROWS
"""For the models that take missing values only from scikit-learn 1.6 on."""
MODELS = {
    "two classes": (ensemble.RandomForestClassifier(min_samples_leaf=3, **SMALL), GAPS, TWO),
    "NaN only after training": (ensemble.ExtraTreesClassifier(**SMALL), ROWS, THREE),
    "two labels": (tree.DecisionTreeClassifier(), GAPS, np.c_[THREE, AMOUNTS > 1]),
    "one class": (tree.DecisionTreeClassifier(), ROWS, np.ones(400, int)),
    "two amounts": (ensemble.RandomForestRegressor(**SMALL), GAPS, np.c_[AMOUNTS, -AMOUNTS] * 1e6),
    "float32": (tree.ExtraTreeRegressor(random_state=0), NEWER_GAPS.astype(np.float32), AMOUNTS),
    "exponential": (ensemble.GradientBoostingClassifier(loss="exponential", **SMALL), ROWS, TWO),
    "init, two": (ensemble.GradientBoostingClassifier(init=LogisticRegression(C=0.01), **SMALL), ROWS, TWO),
    "init, three": (
        ensemble.GradientBoostingClassifier(init=tree.DecisionTreeClassifier(max_depth=2), **SMALL),
        ROWS,
        THREE,
    ),
    "init, amount": (ensemble.GradientBoostingRegressor(init=Ridge(), **SMALL), ROWS, AMOUNTS),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_iter=5), GAPS, THREE),
    "gamma": (ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=5), GAPS, np.exp(AMOUNTS)),
    "isolation": (ensemble.IsolationForest(max_features=2, **SMALL), NEWER_GAPS, None),
    "isolation of one row": (ensemble.IsolationForest(max_samples=1, **SMALL), ROWS, None),
    "embedding": (ensemble.RandomTreesEmbedding(max_depth=2, **SMALL), ROWS, None),
}
QUICK = ("two classes", "two labels", "two amounts", "init, two", "histograms", "isolation")
SLOW = pytest.mark.slow(suite="python-exports")


@pytest.mark.parametrize("name", [pytest.param(name, marks=() if name in QUICK else SLOW) for name in MODELS])
def test_an_export_is_right_on_rows_that_it_never_saw(name, tmp_path):
    model, rows, targets = MODELS[name]
    path = exported(model.fit(rows, targets), rows, tmp_path)
    unseen = np.vstack([GAPS, ROWS + 0.05]).astype(rows.dtype)
    assert bridge.validate(model, unseen, onnx=path).verdict == "agrees"


def test_a_double_takes_the_branch_of_the_float32_that_it_rounds_to(tmp_path):
    values = np.random.default_rng(1).normal(size=(200, 1))
    model = tree.DecisionTreeRegressor().fit(values, np.arange(200))
    near = model.tree_.threshold[model.tree_.feature == 0].astype(np.float32)
    halves = np.concatenate(
        [(near.astype(float) + np.nextafter(near, np.float32(end))) / 2 for end in (-9, 9)]
    )
    rows = np.concatenate([np.nextafter(halves, -9), halves, np.nextafter(halves, 9)])[:, None]
    session = onnxruntime.InferenceSession(exported(model, values, tmp_path))
    np.testing.assert_array_equal(session.run(None, {"X": rows})[0], model.predict(rows))


def with_categories():
    random = np.random.default_rng(2)
    codes, sizes = random.integers(70, size=(2, 1500))
    rows = pd.DataFrame(
        {"amount": random.normal(size=1500), "shop": [f"é{c}" for c in codes], "size": sizes * 10}
    )
    rows["shop"] = rows["shop"].mask(random.random(1500) < 0.1).astype("category")
    effects = random.normal(size=70)
    model = ensemble.HistGradientBoostingRegressor(max_iter=8, categorical_features=["shop", "size"])
    model.fit(rows, effects[codes] + effects[sizes] + rows["amount"])
    return model, rows, pd.concat([rows, rows[:50].assign(shop="new"), rows[:50].assign(size=5)])


def test_categorical_splits_keep_their_sets_and_take_unseen_categories_as_missing(tmp_path):
    model, rows, unseen = with_categories()
    assert bridge.validate(model, unseen, onnx=exported(model, rows, tmp_path)).verdict == "agrees"


@SLOW
def test_the_trees_run_on_the_oldest_runtime(build_output, tmp_path):
    cases = [(model.fit(rows, targets), rows) for model, rows, targets in MODELS.values()]
    for model, rows in [*cases, with_categories()[:2]]:
        exported(model, rows, tmp_path, ort_dir=build_output("1.20.1"))


def probes_of(model, rows):
    proof = Proof(load(model), rows, Request(False, None, None), Options())
    proof.check()
    return proof.probes


def test_probes_lie_on_both_sides_of_a_threshold_behind_an_imputer_and_a_scaler():
    rows = pd.DataFrame({"other": [1.0, 2, 1, 2], "age": [10.0, 20, 40, 90]})
    scaled = make_column_transformer((make_pipeline(SimpleImputer(), StandardScaler()), ["age", "other"]))
    model = make_pipeline(scaled, tree.DecisionTreeClassifier()).fit(rows, [0, 0, 1, 1])
    probes = probes_of(model, rows).to_pandas()[rows.columns]
    assert {*model.predict(probes[abs(probes["age"] - 30) < 1e-5])} == {0, 1}


def test_probes_lie_at_and_below_bin_edges():
    rows = np.array([[0.0], [8.0]], np.float32)
    model = KBinsDiscretizer(4, strategy="uniform").fit(rows)
    probes = {row[0] for row in probes_of(model, rows).column("X").to_pylist()}
    edges = np.float32([2, 4, 6])
    assert probes >= {*edges.tolist(), *np.nextafter(edges, 0).tolist()}


def test_the_thresholds_of_an_ensemble_are_those_of_the_features_that_its_members_drew():
    rows = np.array([[0.0, 100], [2, 300]] * 20)
    model = ensemble.BaggingClassifier(max_features=1, random_state=0).fit(rows, [0, 1] * 20)
    probes = np.array(probes_of(model, rows).column("X").to_pylist())
    assert np.isclose(probes, [1, 200], rtol=1e-6).any(axis=0).all()


def test_a_scaler_whose_last_bit_flips_a_tree_is_blamed_and_the_tree_is_not():
    rows, targets = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    model = make_pipeline(SimpleImputer(), StandardScaler(), ensemble.RandomForestRegressor(**SMALL))
    result = bridge.validate(model.fit(rows, targets), rows)
    assert (result.verdict, result.stage.name, result.repairable) == ("differs", "standardscaler", True)
    assert "changes the answer of stage 2, randomforestregressor" in result.cause
    assert "missing values" not in result.cause


def test_a_tree_that_is_wrong_on_missing_values_is_blamed_and_the_scaler_is_not():
    rows = np.where(np.isnan(GAPS), np.nan, np.random.default_rng(3).normal(size=GAPS.shape))
    model = make_pipeline(StandardScaler(), tree.DecisionTreeRegressor(random_state=0)).fit(rows, AMOUNTS)
    result = bridge.validate(model, rows)
    assert (result.verdict, result.stage.name) == ("differs", "decisiontreeregressor")
    assert "missing values" in result.cause


def test_values_beyond_the_thresholds_raise_no_warning():
    rows = pd.DataFrame({"sex": [1.0, 2.0] * 50})
    result = bridge.validate(tree.DecisionTreeRegressor().fit(rows, rows["sex"]), rows)
    assert (result.verdict, result.notes) == ("agrees", ())


@SLOW
def test_a_power_before_thresholds_in_double_passes_the_probes(tmp_path):
    rows, targets = load_diabetes(return_X_y=True, scaled=False)
    model = make_pipeline(PowerTransformer(), ensemble.HistGradientBoostingRegressor(max_iter=10))
    exported(model.fit(rows, targets), rows, tmp_path)


@SLOW
def test_a_cosine_before_thresholds_in_double_is_named_as_the_cause(tmp_path):
    rows, targets = load_diabetes(return_X_y=True, scaled=False)
    model = make_pipeline(FunctionTransformer(np.cos), ensemble.HistGradientBoostingRegressor(max_iter=10))
    result = bridge.export(model.fit(rows, targets), rows, tmp_path / "model.onnx", probe=True)
    assert result.verdict == "differs"
    assert "FunctionTransformer to all but the last bit" in result.cause
