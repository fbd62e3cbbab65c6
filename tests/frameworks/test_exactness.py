"""Exports match the model beside its thresholds, on answers far from zero, and at ties."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, multiclass, neighbors, svm, tree
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline as pipe
from sklearn.pipeline import make_union
from xgboost import XGBClassifier, XGBRegressor

from bridge.bisection import bisect, from_ranks, ranks
from bridge.frameworks import answers
from bridge.frameworks.converters.assembly import repaired_export
from bridge.tables.columns import Column

pytestmark = pytest.mark.filterwarnings("ignore")
_random = np.random.default_rng(0)
ROWS = _random.lognormal(3, 1, (600, 3)).round() + 1
AMOUNTS = np.log(ROWS) @ [3, -2, 1] + _random.normal(size=600)
GAPS = np.where(_random.random(ROWS.shape) < 0.15, np.nan, ROWS)
ZEROS = np.nan_to_num(GAPS)
FRAME = pd.DataFrame(ROWS, columns=[*"abc"]).astype({"a": np.int64, "b": np.float32})
SMALL = {"n_estimators": 6, "random_state": 0, "n_jobs": 1}
LIGHT = SMALL | {"verbose": -1}


def export(model, rows):
    """The file alone, without the proof."""
    if isinstance(rows, pd.DataFrame):
        inputs = [Column(name, answers.item_type(rows[name].to_numpy())) for name in rows]
    else:
        inputs = [Column("X", answers.item_type(rows), rows.shape[1:])]
    outputs = [
        answers.column_for(name, answers.matrix(getattr(model, method)(rows[:1])))
        for name, method in answers.methods(model).items()
    ]
    made = repaired_export(model, inputs, rows[:1], outputs, None)
    assert made.content, made.failure
    return made.content


def run(content, rows):
    if isinstance(rows, pd.DataFrame):
        feeds = {name: rows[[name]].to_numpy() for name in rows}
    else:
        feeds = {"X": rows.toarray() if scipy.sparse.issparse(rows) else rows}
    session = onnxruntime.InferenceSession(content)
    return session.run(None, {given.name: feeds[given.name] for given in session.get_inputs()})[0]


def answer(model, rows):
    return answers.matrix((model.predict if hasattr(model, "predict") else model.transform)(rows))


def beside_jumps(model, rows, form):
    """Rows that differ only in the last bits of one feature, around values where the model's answer jumps."""
    rows = np.tile(rows[:150], (3, 1))
    cells = np.arange(450), np.repeat(np.arange(3), 150)
    start = np.nan_to_num(rows[cells], nan=9)

    def with_values(values):
        changed = rows.copy()
        changed[cells] = values
        return changed

    first = answer(model, form(with_values(start)))
    last, _ = bisect(lambda x: (answer(model, form(with_values(x))) == first).all(1), start, start[::-1])
    found = [with_values(from_ranks(ranks(last) + step, rows.dtype)) for step in range(-9, 10)]
    return np.vstack(found)


def log(function=np.log1p):
    return pre.FunctionTransformer(function, accept_sparse=True)


def histograms(**settings):
    return ensemble.HistGradientBoostingRegressor(max_iter=6, **settings)


def forest():
    return ensemble.RandomForestRegressor(max_depth=7, **SMALL)


def columns(**settings):
    parts = (pre.PowerTransformer(), [2]), (pipe(log(), pre.RobustScaler()), [0])
    return make_column_transformer(*parts, remainder="passthrough").set_params(**settings)


def normal():
    return pre.QuantileTransformer(n_quantiles=50, output_distribution="normal")


def bins():
    return pre.KBinsDiscretizer(20, encode="ordinal")


FOLDED = {
    "logarithm": (pipe(log(), histograms()), GAPS),
    "logarithm of float32": (pipe(log(np.log), histograms()), GAPS.astype(np.float32)),
    "logarithm of negatives": (pipe(pre.StandardScaler(), log(np.log), histograms()), GAPS),
    "logarithm of zero": (pipe(log(np.log10), histograms()), ZEROS),
    "falling": (pipe(log(np.negative), log(np.tanh), LGBMRegressor(**LIGHT)), GAPS / 100),
    "imputed before": (pipe(SimpleImputer(), log(), forest()), GAPS),
    "imputed between": (pipe(pre.RobustScaler(), SimpleImputer(), log(), histograms()), GAPS),
    "imputed after": (pipe(log(), SimpleImputer(add_indicator=True), histograms()), GAPS),
    "imputed marker": (pipe(log(), SimpleImputer(missing_values=0), histograms()), ZEROS),
    "clipped": (pipe(log(), pre.MinMaxScaler(clip=True), forest()), ROWS),
    "selected": (pipe(log(), SelectKBest(f_regression, k=2), histograms()), ROWS),
    "box-cox": (pipe(pre.PowerTransformer("box-cox"), histograms()), GAPS),
    "yeo-johnson": (pipe(pre.PowerTransformer(), LGBMRegressor(**LIGHT)), GAPS - 20),
    "quantiles": (pipe(normal(), forest()), GAPS),
    "branches": (pipe(columns(transformer_weights={"pipeline": -2}), histograms()), GAPS),
    "union": (pipe(make_union(log(), normal()), log(np.cbrt), histograms()), GAPS),
    "categories": (pipe(columns(), histograms(categorical_features=[2])), ROWS % 7),
    "zero as missing": (pipe(log(), LGBMRegressor(zero_as_missing=True, **LIGHT)), ZEROS),
    "linear leaves": (pipe(log(), LGBMRegressor(linear_tree=True, **LIGHT)), GAPS),
    "xgboost": (pipe(columns(), XGBRegressor(**SMALL)), GAPS),
    "xgboost on float32": (pipe(columns(), XGBRegressor(**SMALL)), GAPS.astype(np.float32)),
    "xgboost's marker": (pipe(log(), XGBRegressor(missing=0, **SMALL)), ZEROS.astype(np.float32)),
    "xgboost, sparse": (pipe(log(), XGBRegressor(**SMALL)), scipy.sparse.csr_matrix(ZEROS)),
    "xgboost, only sparse": (XGBRegressor(**SMALL), scipy.sparse.csr_matrix(ZEROS)),
    "bagging": (pipe(log(), ensemble.BaggingRegressor(histograms(), 2, bootstrap_features=True)), GAPS),
    "bins": (pipe(columns(), bins()), ROWS),
    "bins of float32": (pipe(normal(), bins()), ROWS.astype(np.float32)),
    "binarizer": (pipe(log(), pre.Binarizer(threshold=np.log1p(20))), ROWS),
}


@pytest.mark.parametrize("name", FOLDED)
def test_a_value_beside_a_threshold_behind_monotone_steps_takes_the_models_branch(name):
    model, rows = FOLDED[name]
    content = export(model.fit(rows, AMOUNTS), rows)
    form = scipy.sparse.csr_matrix if scipy.sparse.issparse(rows) else np.asarray
    rows = answers.matrix(rows)
    tried = [rows, beside_jumps(model, rows, form)]
    for value in (np.nan, -np.inf, -1e30, -5, -1, -0.5, 0, 1e-40, 1e30, np.inf):
        odd = np.where(np.arange(60).reshape(20, 3) % 4 == 0, value, rows[:20]).astype(rows.dtype)
        try:
            is_finite = np.isfinite(answer(model, form(odd))).all(axis=1)
        except ValueError:
            continue
        tried.append(odd[is_finite])
    tried = form(np.vstack(tried))
    expected = answer(model, tried)
    np.testing.assert_allclose(run(content, tried).reshape(expected.shape), expected, 1e-6, 1e-6)


def test_each_column_of_a_frame_is_folded_in_its_own_type():
    model = pipe(log(), histograms()).fit(FRAME, AMOUNTS)
    rows = pd.DataFrame({name: np.arange(600) % 150 for name in FRAME}).astype(FRAME.dtypes)
    np.testing.assert_allclose(run(export(model, FRAME), rows), model.predict(rows), 1e-6, 1e-6)


def test_a_classifier_of_xgboost_takes_the_models_branch_behind_a_logarithm():
    model = pipe(columns(), XGBClassifier(**SMALL)).fit(GAPS, AMOUNTS > 6)
    rows = beside_jumps(model, GAPS, np.asarray)
    assert run(export(model, GAPS), rows).tolist() == model.predict(rows).tolist()


def test_linear_leaves_keep_their_precision_on_times():
    rows = 1.7e9 + 1000 * np.log(ROWS)
    model = LGBMRegressor(linear_tree=True, **LIGHT).fit(rows, AMOUNTS)
    expected = model.predict(rows)
    assert np.abs(run(export(model, rows), rows) - expected).max() < expected.std() / 1000


def test_a_scaler_before_trees_leaves_no_nodes():
    model = pipe(pre.StandardScaler(), forest()).fit(ROWS, AMOUNTS)
    nodes = onnx.load_from_string(export(model, ROWS)).graph.node
    assert nodes[0].op_type == "TreeEnsembleRegressor"


REGRESSORS = {
    "tree": tree.DecisionTreeRegressor(),
    "forest": forest(),
    "boosting": ensemble.GradientBoostingRegressor(n_estimators=6),
    "boosting from a model": ensemble.GradientBoostingRegressor(n_estimators=6, init=linear_model.Ridge()),
    "histograms": histograms(),
    "gamma": histograms(loss="gamma"),
    "lightgbm": LGBMRegressor(**LIGHT),
    "lightgbm's forest": LGBMRegressor(boosting_type="rf", subsample=0.5, subsample_freq=1, **LIGHT),
    "lightgbm, poisson": LGBMRegressor(objective="poisson", **LIGHT),
    "linear leaves": LGBMRegressor(linear_tree=True, **LIGHT),
    "adaboost": ensemble.AdaBoostRegressor(n_estimators=4, random_state=0),
    "least squares": linear_model.LinearRegression(),
    "lasso": linear_model.Lasso(1e-12),
    "bayesian": linear_model.BayesianRidge(),
    "descent": linear_model.SGDRegressor(random_state=0),
    "passive-aggressive": linear_model.PassiveAggressiveRegressor(random_state=0),
    "tweedie": linear_model.TweedieRegressor(),
    "linear gamma": linear_model.GammaRegressor(),
    "support vectors": svm.SVR(C=1e3, epsilon=0),
    "linear support vectors": svm.LinearSVR(random_state=0),
    "neighbors": neighbors.KNeighborsRegressor(),
    "network": MLPRegressor(hidden_layer_sizes=(4,), solver="lbfgs", max_iter=30, random_state=0),
    "scaled target": TransformedTargetRegressor(forest(), transformer=pre.StandardScaler()),
    "logarithm of the target": TransformedTargetRegressor(forest(), func=np.log1p, inverse_func=np.expm1),
    "quantiles of the target": TransformedTargetRegressor(forest(), transformer=pre.QuantileTransformer()),
}


@pytest.mark.parametrize(("middle", "unit"), [(1.7e9, 60), (1e-7, 1e-8)])
@pytest.mark.parametrize("name", REGRESSORS)
def test_an_answer_far_from_zero_is_within_a_thousandth_of_its_spread(name, middle, unit):
    rows = np.random.default_rng(1).normal(size=(200, 3))
    model = REGRESSORS[name].fit(rows, middle + unit * (rows @ [3, -2, 1]))
    expected = model.predict(rows + 0.1)
    allowed = max(expected.std() / 1000, 8 * np.spacing(expected.max()))
    assert np.abs(run(export(model, rows), rows + 0.1) - expected).max() <= allowed


def voters(count, **settings):
    return ensemble.RandomForestClassifier(count, random_state=count, **settings)


def stump(depth):
    return tree.DecisionTreeClassifier(max_depth=depth, random_state=0)


CLASSIFIERS = {
    "forest": voters(10),
    "large forest": voters(100),
    "mixed leaves": voters(4, min_samples_leaf=2),
    "weighted leaves": tree.DecisionTreeClassifier(
        min_samples_leaf=4, random_state=0, class_weight={0: 0.1, 1: 0.3}
    ),
    "extra trees": ensemble.ExtraTreesClassifier(6, random_state=0),
    "tree": stump(None),
    "bagging": ensemble.BaggingClassifier(stump(None), 6, random_state=0),
    "hard voting": ensemble.VotingClassifier([("a", voters(10)), ("b", stump(3))]),
    "soft voting": ensemble.VotingClassifier(
        [("a", voters(10)), ("b", voters(5)), ("c", stump(None))], voting="soft"
    ),
    "adaboost": ensemble.AdaBoostClassifier(stump(None), n_estimators=4, random_state=0),
    "neighbors": neighbors.KNeighborsClassifier(6),
    "one against one": multiclass.OneVsOneClassifier(voters(10)),
    "one against the rest": multiclass.OneVsRestClassifier(voters(10)),
}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_tied_votes_give_the_models_label(name, count):
    random = np.random.default_rng(2)
    rows, unseen = random.normal(size=(120, 3)), random.normal(size=(2000, 3))
    rows[100:] = rows[:20] if name == "tree" else rows[100:]  # These leaves hold two classes.
    model = CLASSIFIERS[name].fit(rows, random.integers(count, size=120))
    assert run(export(model, rows), unseen).tolist() == model.predict(unseen).tolist()


@pytest.mark.parametrize("threshold", [0.3, 0.7, 0.9])
def test_a_share_of_votes_that_equals_the_threshold_is_positive(threshold):
    model = FixedThresholdClassifier(voters(10), threshold=threshold).fit(ROWS, ROWS[:, 0] % 2)
    assert (model.predict_proba(ROWS)[:, 1] == threshold).any()
    assert run(export(model, ROWS), ROWS).tolist() == model.predict(ROWS).tolist()


UNDECIDED = {
    "logistic": linear_model.LogisticRegression(fit_intercept=False),
    "ridge": linear_model.RidgeClassifier(fit_intercept=False),
    "perceptron": linear_model.Perceptron(fit_intercept=False),
    "descent": linear_model.SGDClassifier("log_loss", fit_intercept=False, random_state=0),
    "linear support vectors": svm.LinearSVC(fit_intercept=False),
    "support vectors": svm.SVC(),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=2, min_samples_leaf=9),
    "histograms": ensemble.HistGradientBoostingClassifier(max_iter=2),
    "lightgbm": LGBMClassifier(**LIGHT),
    "xgboost": XGBClassifier(**SMALL),
}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", UNDECIDED)
def test_scores_of_exactly_zero_give_the_models_label(name, count):
    rows, unseen = np.eye(count), np.zeros((1, count))
    model = UNDECIDED[name].fit(rows, np.arange(count))
    assert run(export(model, rows), unseen).tolist() == model.predict(unseen).tolist()
