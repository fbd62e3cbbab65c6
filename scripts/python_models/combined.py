"""Estimators that hold other estimators"""

from collections.abc import Iterator

import numpy as np
from sklearn import ensemble, model_selection, multiclass, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from python_models.example import Data, Example, cancer, diabetes, iris, of_steps, wine


def diabetes_with_two_targets() -> Data:
    rows, targets = diabetes()
    return rows.drop(columns="s6"), np.column_stack([targets, rows["s6"]])


def wine_with_three_labels() -> Data:
    rows, targets = wine()
    labels = [targets == 0, targets == 2, rows["alcohol"] > 13]
    return rows.drop(columns="alcohol"), np.column_stack(labels).astype(int)


def all_of() -> Iterator[Example]:
    scale, logistic = StandardScaler(), LogisticRegression(max_iter=1000)
    forest = ensemble.RandomForestClassifier(n_estimators=10)
    voters = [("logistic", logistic), ("forest", forest), ("bayes", GaussianNB())]
    boosted = ensemble.GradientBoostingRegressor(n_estimators=20)
    regressors = [("boosted", boosted), ("linear", LinearRegression())]
    stacked = [("forest", forest), ("svc", make_pipeline(scale, LinearSVC()))]
    yield of_steps(iris, ensemble.VotingClassifier(voters))
    yield of_steps(wine, scale, ensemble.VotingClassifier(voters, voting="soft", weights=[2, 1, 2]))
    yield of_steps(diabetes, ensemble.VotingRegressor(regressors))
    yield of_steps(iris, ensemble.StackingClassifier(stacked, logistic))
    yield of_steps(diabetes, ensemble.StackingRegressor(regressors, RidgeCV(), passthrough=True))
    yield of_steps(cancer, ensemble.BaggingClassifier(max_features=0.5))
    yield of_steps(wine, scale, ensemble.BaggingClassifier(KNeighborsClassifier(), bootstrap=False))
    yield of_steps(diabetes, ensemble.BaggingRegressor())
    yield of_steps(cancer, ensemble.AdaBoostClassifier(n_estimators=20))
    yield of_steps(iris, ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=10))
    yield of_steps(diabetes, ensemble.AdaBoostRegressor(n_estimators=20))
    yield of_steps(cancer, scale, CalibratedClassifierCV(SVC(), ensemble=False))
    yield of_steps(wine, scale, CalibratedClassifierCV(LinearSVC(), method="isotonic"))
    yield of_steps(iris, CalibratedClassifierCV(GaussianNB()))
    yield of_steps(iris, multiclass.OneVsRestClassifier(LinearSVC()))
    yield of_steps(wine_with_three_labels, scale, multiclass.OneVsRestClassifier(logistic))
    yield of_steps(iris, multiclass.OneVsOneClassifier(LinearSVC()))
    yield of_steps(iris, multiclass.OutputCodeClassifier(LinearSVC(), code_size=2))
    yield of_steps(diabetes_with_two_targets, multioutput.MultiOutputRegressor(boosted))
    yield of_steps(wine_with_three_labels, multioutput.MultiOutputClassifier(forest))
    yield of_steps(diabetes_with_two_targets, multioutput.RegressorChain(Ridge(), order=[1, 0]))
    yield of_steps(wine_with_three_labels, scale, multioutput.ClassifierChain(logistic))
    yield of_steps(diabetes, scale, TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1))
    yield of_steps(diabetes, TransformedTargetRegressor(Ridge(), transformer=scale))
    yield of_steps(diabetes, TransformedTargetRegressor(Ridge(), transformer=QuantileTransformer()))
    yield of_steps(cancer, scale, model_selection.FixedThresholdClassifier(logistic, threshold=0.9))
    yield of_steps(cancer, scale, model_selection.TunedThresholdClassifierCV(logistic))
    yield of_steps(iris, model_selection.GridSearchCV(SVC(), {"kernel": ["linear", "rbf"], "C": [1, 10]}))
    yield of_steps(wine, scale, SelfTrainingClassifier(logistic))
