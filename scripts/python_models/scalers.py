"""Scalers"""

from collections.abc import Iterator

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from python_models.example import Example, cancer


def all_of() -> Iterator[Example]:
    yield Example(
        "StandardScaler, LogisticRegression",
        cancer,
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    )
