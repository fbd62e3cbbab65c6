"""Public pipelines that need imbalanced-learn, category_encoders or CatBoost."""

from typing import Any

import category_encoders
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge

from python_models.example import Data, Example, named
from python_models.public.data import houses, loans
from python_models.public.steps import FEW_TREES, Step, by_kind

NUMBERS, TEXTS = ["age", "income", "amount", "debt"], ["term", "home", "purpose"]


class Burden(Step):
    def transform(self, X: Any) -> Any:
        return X.assign(burden=X["amount"] / (X["income"] + 1))


def loan_numbers() -> Data:
    rows, defaulted = loans()
    return rows[NUMBERS], defaulted


def resampled(name: str, *steps: Any) -> Example:
    return Example(name, loans, lambda: make_resampling_pipeline(*steps))


def all_of() -> list[Example]:
    smote, forest = SMOTE(random_state=0), RandomForestClassifier(**FEW_TREES)
    means = make_column_transformer(
        (category_encoders.TargetEncoder(), ["Neighborhood", "FireplaceQu"]),
        (SimpleImputer(), ["LotFrontage", "1stFlrSF", "OverallQual"]),
    )
    one_hot = category_encoders.OneHotEncoder(use_cat_names=True)
    cat = {"iterations": 20, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return [
        resampled(
            "Credit project: a ratio, SMOTE and a forest",
            Burden(),
            by_kind([*NUMBERS, "burden"], TEXTS),
            smote,
            forest,
        ),
        resampled(
            "Credit project: SMOTE and PCA", by_kind(NUMBERS, TEXTS), smote, PCA(5), LogisticRegression()
        ),
        named(
            "House prices template: category_encoders' TargetEncoder",
            houses,
            means,
            RandomForestRegressor(**FEW_TREES),
        ),
        named(
            "House prices course: category_encoders' OneHotEncoder", houses, one_hot, SimpleImputer(), Ridge()
        ),
        Example("Credit script: CatBoost on numbers", loan_numbers, lambda: CatBoostClassifier(**cat)),
        Example(
            "Credit notebook: CatBoost with categories",
            loans,
            lambda: CatBoostClassifier(**cat, cat_features=TEXTS),
        ),
    ]
