"""LightGBM and XGBoost"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

from python_models.example import (
    CATEGORIES,
    NUMBERS,
    Data,
    Example,
    cancer,
    cancer_with_gaps,
    customers,
    diabetes,
    digits,
    wine,
)


def customers_with_categories() -> Data:
    rows, targets = customers()
    return rows.astype(dict.fromkeys(CATEGORIES, "category")), targets


def _made(kind: Any, **settings: Any) -> Any:
    quiet = {"verbose": -1} if kind in (LGBMClassifier, LGBMRegressor) else {}
    return kind(n_estimators=30, n_jobs=1, random_state=0, **quiet, **settings)


def _alone(kind: Any, data: Any, **settings: Any) -> Example:
    listed = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    return Example(kind.__name__ + (f"({listed})" if listed else ""), data, partial(_made, kind, **settings))


def _after_sparse_columns(kind: Any) -> Any:
    steps = (StandardScaler(), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), CATEGORIES)
    return make_pipeline(make_column_transformer(*steps), _made(kind))


def all_of() -> Iterator[Example]:
    yield _alone(LGBMClassifier, cancer_with_gaps)
    yield _alone(LGBMClassifier, wine)
    yield _alone(LGBMClassifier, customers_with_categories)
    yield _alone(LGBMClassifier, digits, zero_as_missing=True)
    yield _alone(LGBMClassifier, cancer, boosting_type="dart")
    yield _alone(LGBMClassifier, cancer, boosting_type="rf", subsample=0.7, subsample_freq=1)
    yield _alone(LGBMRegressor, diabetes)
    yield _alone(LGBMRegressor, diabetes, objective="tweedie")
    yield _alone(LGBMRegressor, diabetes, linear_tree=True)
    yield _alone(XGBClassifier, cancer_with_gaps)
    yield _alone(XGBClassifier, digits)
    yield _alone(XGBClassifier, customers_with_categories, enable_categorical=True)
    yield _alone(XGBClassifier, wine, multi_strategy="multi_output_tree")
    yield _alone(XGBClassifier, cancer, booster="dart", rate_drop=0.2)
    yield _alone(XGBRFClassifier, wine)
    yield _alone(XGBRegressor, diabetes)
    yield _alone(XGBRegressor, diabetes, objective="count:poisson")
    for kind in (LGBMClassifier, XGBClassifier):
        name = f"StandardScaler and OneHotEncoder, {kind.__name__}"
        yield Example(name, customers, partial(_after_sparse_columns, kind))
