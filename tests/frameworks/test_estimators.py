"""Estimators other than trees, and their ensembles, match scikit-learn on rows that export never saw."""

from importlib import import_module

import numpy as np
import onnxruntime
import pytest
from python_models.combined import diabetes_with_two_targets, wine_with_three_labels
from python_models.example import cancer, diabetes, digits, iris, of_steps, wine
from python_table import train
from sklearn import (
    cluster,
    cross_decomposition,
    decomposition,
    ensemble,
    feature_selection,
    gaussian_process,
    linear_model,
    mixture,
    model_selection,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import bridge
from bridge.engines.pool import engines_kept
from bridge.frameworks import answers
from bridge.frameworks.extras import release
from bridge.report.validation_text import lines

pytestmark = pytest.mark.filterwarnings("ignore")
SCALE, LOGISTIC, RIDGE = (
    preprocessing.StandardScaler(),
    linear_model.LogisticRegression(),
    linear_model.Ridge(),
)
FOREST, BAYES = ensemble.RandomForestClassifier(n_estimators=5), naive_bayes.GaussianNB()
MEMBERS = [("linear", LOGISTIC), ("none", "drop"), ("forest", FOREST), ("bayes", BAYES)]


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def named_cancer():
    rows, targets = cancer()
    return rows.to_numpy()[:, :8], np.array(["malignant", "benign"])[targets]


def wine_in_float32():
    rows, targets = wine()
    return rows.to_numpy(np.float32), targets * 10.0 + 5


def wine_as_flags():
    rows, targets = wine()
    return rows.to_numpy(), targets.to_numpy() == 1


def wine_with_a_constant_label():
    rows, labels = wine_with_three_labels()
    return rows, labels * [1, 0, 1]


def few_shades():
    rows, targets = digits()
    return (rows[:, 18:22] // 6).astype(int), targets


USUAL = [
    of_steps(named_cancer, svm.SVC(C=1000, gamma=1e-4)),
    of_steps(iris, svm.SVC(kernel="poly")),
    of_steps(named_cancer, LinearDiscriminantAnalysis()),
    of_steps(diabetes, SCALE, neighbors.KNeighborsRegressor(weights="distance")),
    of_steps(iris, LinearDiscriminantAnalysis(), mixture.GaussianMixture(n_components=3)),
    of_steps(iris, ensemble.VotingClassifier(MEMBERS, weights=[1, 9, 2, 1])),
    of_steps(named_cancer, ensemble.StackingClassifier(MEMBERS, passthrough=True, cv=2)),
    of_steps(named_cancer, ensemble.AdaBoostClassifier(n_estimators=5)),
    of_steps(iris, CalibratedClassifierCV(svm.LinearSVC(), method="isotonic", cv=2)),
    of_steps(iris, multiclass.OneVsOneClassifier(svm.LinearSVC())),
    of_steps(
        named_cancer, model_selection.FixedThresholdClassifier(BAYES, threshold=0.01, pos_label="benign")
    ),
    of_steps(diabetes, TransformedTargetRegressor(RIDGE, transformer=preprocessing.PowerTransformer())),
]
RARER = [
    of_steps(named_cancer, svm.LinearSVC(fit_intercept=False)),
    of_steps(iris, linear_model.RidgeClassifier(fit_intercept=False)),
    of_steps(iris, linear_model.LogisticRegression(fit_intercept=False)),
    of_steps(diabetes, SCALE, linear_model.PoissonRegressor(fit_intercept=False)),
    of_steps(diabetes, SCALE, linear_model.SGDRegressor(fit_intercept=False)),
    of_steps(diabetes, linear_model.RANSACRegressor(linear_model.LinearRegression(fit_intercept=False))),
    of_steps(diabetes_with_two_targets, linear_model.Ridge(fit_intercept=False)),
    of_steps(wine, linear_model.SGDClassifier()),
    of_steps(wine, CalibratedClassifierCV(LOGISTIC)),
    of_steps(wine_in_float32, CalibratedClassifierCV(svm.LinearSVC())),
    of_steps(diabetes, SCALE, neighbors.RadiusNeighborsRegressor(radius=2.5, weights="distance")),
    of_steps(few_shades, neighbors.RadiusNeighborsClassifier(radius=1, outlier_label=-1)),
    of_steps(wine, SCALE, neighbors.RadiusNeighborsClassifier(radius=8, p=1, outlier_label="most_frequent")),
    of_steps(wine, SCALE, neighbors.LocalOutlierFactor(novelty=True)),
    of_steps(named_cancer, linear_model.RidgeClassifierCV()),
    of_steps(wine_with_three_labels, linear_model.RidgeClassifier()),
    of_steps(wine_as_flags, linear_model.LogisticRegressionCV()),
    of_steps(wine_in_float32, SCALE, LOGISTIC),
    of_steps(wine, linear_model.SGDClassifier(loss="modified_huber")),
    of_steps(wine, linear_model.SGDClassifier(loss="log_loss")),
    of_steps(named_cancer, linear_model.SGDClassifier(loss="log_loss")),
    of_steps(wine, SCALE, linear_model.SGDOneClassSVM()),
    of_steps(diabetes_with_two_targets, linear_model.MultiTaskElasticNet()),
    of_steps(diabetes, SCALE, linear_model.GammaRegressor()),
    of_steps(diabetes, SCALE, linear_model.TweedieRegressor(power=0)),
    of_steps(diabetes, SCALE, linear_model.TweedieRegressor(power=1.5)),
    of_steps(diabetes, linear_model.HuberRegressor()),
    of_steps(diabetes, linear_model.QuantileRegressor(alpha=0)),
    of_steps(diabetes, linear_model.LinearRegression(fit_intercept=False)),
    of_steps(named_cancer, LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")),
    of_steps(wine, LinearDiscriminantAnalysis(solver="eigen", n_components=1), BAYES),
    of_steps(wine_as_flags, QuadraticDiscriminantAnalysis(reg_param=0.1)),
    of_steps(digits, naive_bayes.ComplementNB()),
    of_steps(named_cancer, naive_bayes.BernoulliNB(binarize=0.1)),
    of_steps(few_shades, naive_bayes.CategoricalNB()),
    of_steps(wine_in_float32, BAYES),
    of_steps(wine, SCALE, svm.SVC(kernel="sigmoid", break_ties=True)),
    of_steps(digits, svm.SVC(kernel="linear", decision_function_shape="ovo")),
    of_steps(wine_in_float32, svm.NuSVC()),
    of_steps(named_cancer, SCALE, svm.SVC(probability=True)),
    of_steps(diabetes, svm.NuSVR(kernel="poly", degree=2, coef0=1)),
    of_steps(diabetes, svm.LinearSVR()),
    of_steps(diabetes_with_two_targets, SCALE, KernelRidge(kernel="poly")),
    of_steps(wine, SCALE, Nystroem(kernel="poly", degree=2, n_components=10)),
    of_steps(named_cancer, neighbors.KNeighborsClassifier(p=1, weights="distance")),
    of_steps(wine_with_three_labels, SCALE, neighbors.KNeighborsClassifier(p=3, weights="distance")),
    of_steps(wine, neighbors.KNeighborsClassifier(metric="cosine", weights="distance")),
    of_steps(diabetes_with_two_targets, neighbors.KNeighborsRegressor()),
    of_steps(wine, neighbors.NearestCentroid(metric="manhattan")),
    of_steps(wine_with_three_labels, SCALE, neural_network.MLPClassifier((5,), activation="logistic")),
    of_steps(iris, neural_network.MLPClassifier((5, 5), activation="identity")),
    of_steps(diabetes_with_two_targets, neural_network.MLPRegressor(hidden_layer_sizes=(5,))),
    of_steps(digits, preprocessing.MinMaxScaler(), neural_network.BernoulliRBM(n_components=5)),
    of_steps(wine, cluster.KMeans(n_clusters=4), LOGISTIC),
    of_steps(wine, SCALE, cluster.AffinityPropagation()),
    of_steps(wine, mixture.GaussianMixture(n_components=2, covariance_type="tied")),
    of_steps(wine, mixture.BayesianGaussianMixture(n_components=2, covariance_type="spherical")),
    of_steps(wine, decomposition.IncrementalPCA(n_components=3, whiten=True)),
    of_steps(wine, SCALE, decomposition.KernelPCA(n_components=3, kernel="poly")),
    of_steps(diabetes_with_two_targets, cross_decomposition.CCA()),
    of_steps(diabetes_with_two_targets, cross_decomposition.PLSSVD()),
    of_steps(wine, feature_selection.SequentialFeatureSelector(BAYES, n_features_to_select=2, cv=2)),
    of_steps(wine, feature_selection.RFECV(DecisionTreeClassifier(), cv=2), BAYES),
    of_steps(named_cancer, ensemble.VotingClassifier(MEMBERS, voting="soft"), LOGISTIC),
    of_steps(iris, ensemble.StackingClassifier(MEMBERS, svm.SVC(), stack_method="predict", cv=2)),
    of_steps(iris, ensemble.BaggingClassifier(svm.SVC(), bootstrap_features=True)),
    of_steps(digits, ensemble.BaggingClassifier(neighbors.NearestCentroid(), max_samples=20)),
    of_steps(wine_in_float32, ensemble.AdaBoostClassifier(LOGISTIC, n_estimators=3)),
    of_steps(diabetes, ensemble.AdaBoostRegressor(RIDGE, n_estimators=6)),
    of_steps(named_cancer, CalibratedClassifierCV(FOREST, method="isotonic")),
    of_steps(wine, CalibratedClassifierCV(ensemble.GradientBoostingClassifier(n_estimators=5), cv=2)),
    of_steps(named_cancer, CalibratedClassifierCV(ensemble.HistGradientBoostingClassifier(max_iter=5), cv=2)),
    of_steps(named_cancer, CalibratedClassifierCV(QuadraticDiscriminantAnalysis(reg_param=0.1))),
    of_steps(iris, CalibratedClassifierCV(LinearDiscriminantAnalysis())),
    of_steps(iris, CalibratedClassifierCV(linear_model.SGDClassifier(loss="log_loss"))),
    of_steps(named_cancer, multiclass.OneVsRestClassifier(FOREST)),
    of_steps(iris, multiclass.OneVsRestClassifier(svm.SVC(probability=True))),
    of_steps(wine_with_a_constant_label, multiclass.OneVsRestClassifier(LOGISTIC)),
    of_steps(named_cancer, multiclass.OneVsOneClassifier(BAYES)),
    of_steps(wine_with_three_labels, multioutput.ClassifierChain(BAYES, chain_method="predict_proba")),
    of_steps(wine_with_three_labels, multioutput.MultiOutputClassifier(svm.SVC())),
    of_steps(named_cancer, model_selection.FixedThresholdClassifier(svm.SVC(), pos_label="benign")),
    of_steps(
        diabetes, TransformedTargetRegressor(RIDGE, transformer=preprocessing.PowerTransformer("box-cox"))
    ),
]
if release("sklearn") >= (1, 8):  # These settings are new in 1.6, 1.7 and 1.8.
    RARER += [
        of_steps(named_cancer, neighbors.NearestCentroid(priors="empirical")),
        of_steps(diabetes, SCALE, neural_network.MLPRegressor(hidden_layer_sizes=(5,), loss="poisson")),
        of_steps(wine_as_flags, CalibratedClassifierCV(LOGISTIC, method="temperature")),
        of_steps(iris, CalibratedClassifierCV(FOREST, method="temperature")),
    ]
else:  # These are gone from 1.8, or mean something else there.
    USUAL += [
        of_steps(wine, SCALE, linear_model.LogisticRegression(solver="liblinear")),
        of_steps(wine, SCALE, linear_model.LogisticRegression(multi_class="ovr")),
        of_steps(named_cancer, SCALE, linear_model.LogisticRegression(multi_class="multinomial")),
        of_steps(wine, SCALE, linear_model.LogisticRegressionCV(Cs=2, solver="liblinear", cv=2)),
        of_steps(wine, SCALE, neighbors.NearestCentroid()),
        of_steps(wine, linear_model.SGDClassifier(loss="log_loss")),
    ]
SLOW = pytest.mark.slow(suite="python-exports")


def assert_matches(written, model, rows):
    session = onnxruntime.InferenceSession(written)
    feeds = {
        given.name: rows[[given.name]].to_numpy() if hasattr(rows, "columns") else rows
        for given in session.get_inputs()
    }
    if hasattr(rows, "columns") or rows.dtype.kind == "i":
        feeds = {name: value if name != "X" else value.astype(float) for name, value in feeds.items()}
    for output, actual in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        expected = answers.matrix(getattr(model, answers.methods(model)[output.name])(rows))
        if output.name == "label":
            assert actual.ravel().tolist() == expected.ravel().tolist()
        else:
            np.testing.assert_allclose(actual.reshape(expected.shape), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "example", [*USUAL, *(pytest.param(example, marks=SLOW) for example in RARER)], ids=lambda e: e.name
)
def test_an_export_is_right_on_rows_that_it_never_saw(example, tmp_path):
    model, given, held_out = train(example)
    result = bridge.export(model, given[:10], tmp_path / "model.onnx")
    assert result.exit_code == 0, result.cause
    assert_matches(tmp_path / "model.onnx", model, held_out)


PLAIN = [
    linear_model.LogisticRegression(),
    linear_model.Ridge(),
    linear_model.PoissonRegressor(),
    svm.LinearSVC(),
    svm.SVC(kernel="linear"),
    naive_bayes.MultinomialNB(),
    naive_bayes.BernoulliNB(),
    naive_bayes.ComplementNB(),
    neural_network.MLPClassifier((4,), max_iter=5, random_state=0),
    decomposition.PCA(2, whiten=True),
    decomposition.TruncatedSVD(2),
    cluster.KMeans(3, random_state=0),
]


@pytest.mark.parametrize("estimator", PLAIN, ids=lambda estimator: type(estimator).__name__)
def test_a_model_reads_one_hot_columns_by_their_codes(estimator, tmp_path):
    random = np.random.default_rng(0)
    rows = random.integers(0, 30, (300, 2)).astype(float)
    model = make_pipeline(preprocessing.OneHotEncoder(handle_unknown="ignore"), estimator)
    model.fit(rows, random.integers(0, 3, 300))
    assert bridge.export(model, rows[:20], tmp_path / "model.onnx").exit_code == 0
    assert_matches(tmp_path / "model.onnx", model, random.integers(0, 35, (100, 2)).astype(float))
    assert "Equal" not in {node.op_type for node in bridge.load(tmp_path / "model.onnx").graph}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(fit_intercept=False),
        svm.LinearSVC(fit_intercept=False),
        naive_bayes.MultinomialNB(),
        naive_bayes.ComplementNB(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_exact_tie_goes_to_the_class_that_the_model_takes(estimator, count, tmp_path):
    rows = np.random.default_rng(0).integers(0, 4, (60, 3)).astype(float)
    model = estimator.fit(rows, np.arange(60) % count + 5)
    assert bridge.export(model, rows[:20], tmp_path / "model.onnx").exit_code == 0
    assert_matches(tmp_path / "model.onnx", model, np.zeros((1, 3)))


@pytest.mark.parametrize(("center", "has_bias"), [(5, True), (5, False), (1e14, True)])
def test_a_scaler_before_a_linear_model_keeps_its_digits_and_its_ties(center, has_bias, tmp_path):
    rows = np.random.default_rng(0).normal(center, 3, (60, 4))
    model = make_pipeline(preprocessing.StandardScaler(), svm.LinearSVC(fit_intercept=has_bias))
    model.fit(rows, rows[:, 0] > center + 1)
    assert bridge.export(model, rows[:20], tmp_path / "model.onnx").exit_code == 0
    assert_matches(tmp_path / "model.onnx", model, np.vstack([rows, model[0].mean_]))


def test_a_class_that_naive_bayes_rules_out_has_no_probability(tmp_path):
    rows = np.array([[0.0], [0], [1], [1], [2], [2]])
    model = make_pipeline(preprocessing.OneHotEncoder(), naive_bayes.MultinomialNB(alpha=0))
    model.fit(rows, [0, 0, 0, 1, 1, 1])
    assert bridge.export(model, rows, tmp_path / "model.onnx").exit_code == 0
    assert_matches(tmp_path / "model.onnx", model, rows)


def test_a_training_row_is_its_own_only_neighbor(tmp_path):
    rows, targets = named_cancer()[0] + 1e6, np.arange(569.0)
    model = neighbors.KNeighborsRegressor(weights="distance").fit(rows, targets)
    assert bridge.export(model, rows[:5], tmp_path / "model.onnx").exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {"X": rows})[0].tolist() == targets.tolist()


def test_neighbors_that_are_equally_near_are_named_as_the_cause(tmp_path):
    rows = np.random.default_rng(0).integers(0, 6, (400, 2)).astype(float)
    model = neighbors.KNeighborsRegressor(n_neighbors=1).fit(rows, np.arange(400))
    result = bridge.export(model, rows[:40] + 0.5, tmp_path / "model.onnx")
    assert (result.exit_code, (tmp_path / "model.onnx").exists()) == (1, False)
    assert "equally near" in result.cause


def test_a_frozen_classifier_can_be_calibrated(tmp_path):
    rows, targets = named_cancer()
    tree = DecisionTreeClassifier(max_depth=3).fit(rows[:200], targets[:200])
    if release("sklearn") >= (1, 6):
        model = CalibratedClassifierCV(import_module("sklearn.frozen").FrozenEstimator(tree))
    else:
        model = CalibratedClassifierCV(tree, cv="prefit")
    model.fit(rows[200:400], targets[200:400])
    assert bridge.export(model, rows[:5], tmp_path / "model.onnx").exit_code == 0
    assert_matches(tmp_path / "model.onnx", model, rows[400:])


@pytest.mark.parametrize(
    ("estimator", "way_round"),
    [
        (
            gaussian_process.GaussianProcessClassifier(gaussian_process.kernels.Matern(nu=2), optimizer=None),
            "1.5 or 2.5",
        ),
        (KernelRidge(kernel="laplacian"), "'rbf'"),
        (neighbors.KNeighborsRegressor(metric="canberra"), "'manhattan'"),
        (neighbors.KNeighborsRegressor(weights=np.ones_like), "'distance'"),
        (
            TransformedTargetRegressor(transformer=preprocessing.KBinsDiscretizer(encode="ordinal")),
            "regressor_",
        ),
    ],
)
def test_a_setting_that_is_not_exported_is_refused_with_a_way_round(estimator, way_round, tmp_path):
    model, given, _ = train(of_steps(wine, SCALE, estimator))
    result = bridge.export(model, given[:5], tmp_path / "model.onnx")
    assert (result.exit_code, result.stage.name) == (1, type(estimator).__name__.lower())
    assert way_round in "\n".join(lines(result))


def test_a_step_that_could_predict_is_judged_by_what_the_pipeline_takes_from_it():
    model, given, _ = train(of_steps(iris, cluster.KMeans(3, random_state=0), LOGISTIC))
    result = bridge.validate(model, given[:5])
    assert (result.verdict, result.stage.name) == ("export-failed", "kmeans")
