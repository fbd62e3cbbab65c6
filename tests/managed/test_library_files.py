"""The files that other libraries' converters write give ONNX Runtime's answers in the managed runtime."""

import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import cluster, decomposition, ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from bridge import dotnet

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
X, UNSEEN = RANDOM.normal(size=(2, 160, 4)).astype(np.float32)
SCORE = X[:, 0] + X[:, 1] * X[:, 2]
TARGETS = {
    "number": SCORE,
    "two": (SCORE > 0) * 3 + 2,
    "three": np.array(["low", "mid", "top"])[np.digitize(SCORE, [-0.5, 0.5])],
}
CLASSIFIERS = [
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
    svm.LinearSVC(),
    svm.SVC(),
    svm.SVC(kernel="poly", probability=True, random_state=0),
    svm.SVC(kernel="linear"),
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(7, min_samples_leaf=4, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=5),
    ensemble.AdaBoostClassifier(n_estimators=3),
    ensemble.BaggingClassifier(linear_model.LogisticRegression(), 2, random_state=0),
    naive_bayes.GaussianNB(),
    naive_bayes.BernoulliNB(),
    LinearDiscriminantAnalysis(),
    MLPClassifier(5, max_iter=9, random_state=0),
    neighbors.KNeighborsClassifier(1),
    OneVsRestClassifier(linear_model.LogisticRegression()),
    CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
]
OTHERS = [
    linear_model.Ridge(),
    linear_model.TweedieRegressor(),
    svm.SVR(),
    svm.SVR(kernel="sigmoid", gamma=0.01),
    svm.OneClassSVM(),
    ensemble.ExtraTreesRegressor(3, random_state=0),
    ensemble.IsolationForest(n_estimators=2, random_state=0),
    neighbors.KNeighborsRegressor(3),
    cluster.KMeans(3, random_state=0),
    decomposition.PCA(2),
    decomposition.KernelPCA(2, kernel="rbf"),
    SelectKBest(k=2),
    *(pre.StandardScaler(), pre.MinMaxScaler(), pre.RobustScaler(), pre.Binarizer(), pre.PowerTransformer()),
    *(pre.Normalizer(norm) for norm in ("l1", "l2", "max")),
    pre.PolynomialFeatures(),
    pre.KBinsDiscretizer(3, encode="onehot-dense"),
]


def _with_gaps(rows):
    return np.where(np.random.default_rng(1).random(rows.shape) < 0.1, np.nan, rows)


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_a_classifier_of_skl2onnx(assert_same_file, model, target):
    """The peer is .NET's ONNX Runtime, since 1.26 miscomputes forests of two classes."""
    file = to_onnx(model.fit(X, TARGETS[target]), X[:1])
    assert_same_file(file, {"X": UNSEEN}, dotnet.InferenceSession)


@pytest.mark.parametrize("model", OTHERS, ids=lambda model: type(model).__name__)
def test_a_regressor_or_transformer_of_skl2onnx(assert_same_file, model):
    file = to_onnx(model.fit(X, SCORE.round()), X[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    assert_same_file(file, {"X": UNSEEN})


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(handle_unknown="ignore"),
        pre.OneHotEncoder(drop="first"),
        pre.OrdinalEncoder(),
    ],
)
@pytest.mark.parametrize("model", [linear_model.LogisticRegression(), tree.DecisionTreeClassifier()])
def test_a_table_with_categories(assert_same_file, encoder, model):
    table = pd.DataFrame({"a": _with_gaps(X)[:, 0], "b": X[:, 1], "size": (X[:, 2] * 2).astype(np.int64)})
    table["town"] = np.array([*"pqrstu"], object)[(X[:, 0] * 3).astype(int) % 6]
    numbers = make_pipeline(SimpleImputer(), pre.StandardScaler())
    columns = make_column_transformer((numbers, ["a", "b"]), (encoder, ["town"]), (encoder, ["size"]))
    file = to_onnx(make_pipeline(columns, model).fit(table, TARGETS["three"]), table[:1])
    feeds = {name: RANDOM.permutation(table[[name]].to_numpy()) for name in table}
    if encoder.handle_unknown == "ignore":
        feeds["town"][::7] = "unseen"
    assert b"EqualLongs" not in assert_same_file(file, feeds), "The one-hot columns are never written out."


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_of_onnxmltools(assert_same_file, library, target):
    rows, unseen = (np.column_stack([_with_gaps(x), (x[:, 0] * 3 % 9).astype(int)]) for x in (X, UNSEEN))
    y = SCORE if target == "number" else np.unique(TARGETS[target], return_inverse=True)[1]
    if library == "lightgbm":
        kind = LGBMRegressor if target == "number" else LGBMClassifier
        model = kind(n_estimators=8, min_child_samples=3, min_data_per_group=3, cat_smooth=1, verbose=-1)
        model.fit(rows, y, categorical_feature=[4])
    else:
        model = (XGBRegressor if target == "number" else XGBClassifier)(n_estimators=8).fit(rows, y)
    convert = getattr(onnxmltools, f"convert_{library}")
    file = convert(model, initial_types=[("X", FloatTensorType([None, 5]))])
    assert_same_file(file, {"X": np.vstack([rows, unseen]).astype(np.float32)})


@pytest.mark.slow(suite="libraries")
@pytest.mark.parametrize("target", TARGETS)
def test_a_file_of_catboost(assert_same_file, tmp_path, target):
    import catboost

    kind = catboost.CatBoostRegressor if target == "number" else catboost.CatBoostClassifier
    model = kind(iterations=9, verbose=0, allow_writing_files=False).fit(_with_gaps(X), TARGETS[target])
    model.save_model(str(tmp_path / "model.onnx"), format="onnx")
    assert_same_file(onnx.load(tmp_path / "model.onnx"), {"features": _with_gaps(UNSEEN)})
