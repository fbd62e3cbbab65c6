"""Scalers, imputers, encoders and other preprocessing"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import preprocessing as prep
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

from python_models import example
from python_models.example import CATEGORIES, NUMBERS, Example, cancer, customers, diabetes, iris, wine

_LOGISTIC = LogisticRegression(max_iter=1000)
_FOREST = RandomForestClassifier(30, random_state=0)
_TREE = DecisionTreeClassifier(random_state=0)
_FOLDS = StratifiedKFold()


def _example(name: str, data: Any, *steps: Any) -> Example:
    return Example(name, data, partial(clone, make_pipeline(*steps)))


def _by_kind(encoder: Any, categories: list[str] = CATEGORIES) -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median"), prep.StandardScaler())
    return make_column_transformer((numbers, NUMBERS), (encoder, categories))


def _scalers() -> Iterator[Example]:
    yield _example("StandardScaler, LogisticRegression", cancer, prep.StandardScaler(), _LOGISTIC)
    yield _example("MinMaxScaler that clips, RandomForest", wine, prep.MinMaxScaler(clip=True), _FOREST)
    boosting = GradientBoostingRegressor(random_state=0)
    yield _example("RobustScaler, GradientBoosting", diabetes, prep.RobustScaler(), boosting)
    yield _example("MaxAbsScaler, LogisticRegression", example.digits, prep.MaxAbsScaler(), _LOGISTIC)
    yield _example("Normalizer, DecisionTree", iris, prep.Normalizer(), _TREE)
    yield _example(
        "Yeo-Johnson PowerTransformer, LogisticRegression", cancer, prep.PowerTransformer(), _LOGISTIC
    )
    yield _example("Box-Cox PowerTransformer, Ridge", diabetes, prep.PowerTransformer("box-cox"), Ridge())
    yield _example("QuantileTransformer, RandomForest", wine, prep.QuantileTransformer(), _FOREST)
    normal = prep.QuantileTransformer(output_distribution="normal")
    yield _example("QuantileTransformer to the normal distribution, Ridge", diabetes, normal, Ridge())


def _expansions() -> Iterator[Example]:
    scaler, logs = prep.StandardScaler(), prep.FunctionTransformer(np.log1p)
    yield _example("One-hot KBinsDiscretizer, Ridge", diabetes, prep.KBinsDiscretizer(10), Ridge())
    bins = prep.KBinsDiscretizer(8, encode="ordinal", strategy="uniform")
    yield _example("Uniform KBinsDiscretizer, DecisionTree", iris, bins, _TREE)
    yield _example("Binarizer, LogisticRegression", example.digits, prep.Binarizer(threshold=7), _LOGISTIC)
    yield _example("PolynomialFeatures, Ridge", diabetes, scaler, prep.PolynomialFeatures(), Ridge())
    yield _example("SplineTransformer, Ridge", diabetes, prep.SplineTransformer(), Ridge())
    yield _example("FunctionTransformer of log1p, LogisticRegression", wine, logs, scaler, _LOGISTIC)


def _imputers() -> Iterator[Example]:
    gaps, scaler = example.cancer_with_gaps, prep.StandardScaler()
    yield _example(
        "SimpleImputer with indicators, RandomForest", gaps, SimpleImputer(add_indicator=True), _FOREST
    )
    union = make_union(SimpleImputer(), MissingIndicator(features="all"))
    yield _example("FeatureUnion of SimpleImputer and MissingIndicator, DecisionTree", gaps, union, _TREE)
    yield _example("KNNImputer, LogisticRegression", gaps, scaler, KNNImputer(), _LOGISTIC)
    rounds = IterativeImputer(max_iter=3, random_state=0)
    yield _example("IterativeImputer, LogisticRegression", gaps, scaler, rounds, _LOGISTIC)


def _encoders() -> Iterator[Example]:
    one_hot = prep.OneHotEncoder(handle_unknown="ignore")
    filled = make_pipeline(SimpleImputer(strategy="constant", fill_value="missing"), one_hot)
    yield _example("Imputed and one-hot text, LogisticRegression", customers, _by_kind(filled), _LOGISTIC)
    grouped = prep.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=10, drop="first")
    yield _example("Infrequent categories, LogisticRegression", customers, _by_kind(grouped), _LOGISTIC)
    mixed = _by_kind(one_hot, [*CATEGORIES, "visits"])
    yield _example("One-hot text, integers and NaN, RandomForest", customers, mixed, _FOREST)
    codes = prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    texts = make_column_selector(dtype_exclude="number")
    framed = make_column_transformer((codes, texts), remainder="passthrough").set_output(transform="pandas")
    histograms = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    yield _example("OrdinalEncoder with pandas output, HistGradientBoosting", customers, framed, histograms)
    yield _example("TargetEncoder, RandomForest", customers, _by_kind(prep.TargetEncoder(cv=_FOLDS)), _FOREST)


def all_of() -> Iterator[Example]:
    for group in (_scalers, _expansions, _imputers, _encoders):
        yield from group()
