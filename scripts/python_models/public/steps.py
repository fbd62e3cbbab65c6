"""What the public pipelines have in common."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FEW_TREES = {"n_estimators": 12, "max_depth": 4, "random_state": 0}


class Step(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An author's own transformer."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.learn(X, y)
        self.fitted_ = True
        return self

    def learn(self, X: Any, y: Any) -> None:
        """Most steps learn nothing."""


def by_kind(numbers: Any, categories: Any) -> Any:
    """The ColumnTransformer of nearly every tutorial."""
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoded = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_column_transformer((scaled, numbers), (encoded, categories))


class RareLabels(Step):
    def __init__(self, columns: list[str], share: float = 0.05) -> None:
        self.columns, self.share = columns, share

    def learn(self, X: Any, y: Any) -> None:
        shares = {name: X[name].value_counts(normalize=True) for name in self.columns}
        self.common_ = {name: list(found.index[found >= self.share]) for name, found in shares.items()}

    def transform(self, X: Any) -> Any:
        X = X.copy()
        for name, common in self.common_.items():
            X[name] = np.where(X[name].isin(common), X[name], "Rare")
        return X


class FillGaps(Step):
    def __init__(self, numbers: list[str], categories: list[str]) -> None:
        self.numbers, self.categories = numbers, categories

    def learn(self, X: Any, y: Any) -> None:
        self.means_ = X[self.numbers].mean().to_dict()

    def transform(self, X: Any) -> Any:
        X = X.copy()
        X[self.categories] = X[self.categories].fillna("Missing")
        for name in self.numbers:
            X[name] = X[name].fillna(self.means_[name])
        return X


class Keep(Step):
    def __init__(self, columns: list[str]) -> None:
        self.columns = columns

    def transform(self, X: Any) -> Any:
        return X[self.columns]
