"""Trees and forests"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    RandomTreesEmbedding,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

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
    iris,
    wine,
)

_SMALL: dict[str, Any] = {"n_estimators": 30, "random_state": 0}


def wine_with_two_targets() -> Data:
    rows, targets = wine()
    return rows.drop(columns="alcohol"), np.column_stack([targets, rows["alcohol"] > 13])


def all_of() -> Iterator[Example]:
    yield Example("DecisionTreeClassifier", iris, lambda: DecisionTreeClassifier(random_state=0))
    yield Example("DecisionTreeClassifier", cancer_with_gaps, lambda: DecisionTreeClassifier(random_state=0))
    yield Example("DecisionTreeRegressor", diabetes, lambda: DecisionTreeRegressor(random_state=0))
    yield Example("RandomForestClassifier", cancer, lambda: RandomForestClassifier(**_SMALL))
    yield Example("RandomForestClassifier", cancer_with_gaps, lambda: RandomForestClassifier(**_SMALL))
    yield Example("RandomForestClassifier", wine_with_two_targets, lambda: RandomForestClassifier(**_SMALL))
    yield Example(
        "StandardScaler, RandomForestRegressor",
        diabetes,
        lambda: make_pipeline(StandardScaler(), RandomForestRegressor(**_SMALL)),
    )
    yield Example(
        "StandardScaler and OneHotEncoder, RandomForestClassifier",
        customers,
        lambda: make_pipeline(
            make_column_transformer(
                (StandardScaler(), NUMBERS),
                (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["city"]),
            ),
            RandomForestClassifier(**_SMALL),
        ),
    )
    yield Example("ExtraTreesClassifier", digits, lambda: ExtraTreesClassifier(**_SMALL))
    yield Example("ExtraTreesRegressor", diabetes, lambda: ExtraTreesRegressor(**_SMALL))
    yield Example("GradientBoostingClassifier", wine, lambda: GradientBoostingClassifier(**_SMALL))
    yield Example(
        "GradientBoostingClassifier(loss='exponential')",
        cancer,
        lambda: GradientBoostingClassifier(loss="exponential", **_SMALL),
    )
    yield Example(
        "StandardScaler, GradientBoostingRegressor(loss='huber')",
        diabetes,
        lambda: make_pipeline(StandardScaler(), GradientBoostingRegressor(loss="huber", **_SMALL)),
    )
    yield Example("HistGradientBoostingClassifier", cancer_with_gaps, HistGradientBoostingClassifier)
    yield Example("HistGradientBoostingClassifier", iris, HistGradientBoostingClassifier)
    yield Example(
        "HistGradientBoostingClassifier(categorical_features=...)",
        customers,
        lambda: HistGradientBoostingClassifier(categorical_features=CATEGORIES),
    )
    yield Example(
        "HistGradientBoostingRegressor(loss='poisson')",
        diabetes,
        lambda: HistGradientBoostingRegressor(loss="poisson"),
    )
    yield Example("IsolationForest", wine, lambda: IsolationForest(**_SMALL))
    yield Example(
        "IsolationForest(max_features=0.5)",
        cancer_with_gaps,
        lambda: IsolationForest(max_features=0.5, contamination=0.1, **_SMALL),
    )
    yield Example(
        "RandomTreesEmbedding, LogisticRegression",
        cancer,
        lambda: make_pipeline(RandomTreesEmbedding(max_depth=3, **_SMALL), LogisticRegression()),
    )
