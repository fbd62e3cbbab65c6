"""House prices, after Kaggle notebooks, Hands-On Machine Learning, a deployment course and web apps."""

from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.cluster import KMeans
from sklearn.compose import (
    ColumnTransformer,
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from xgboost import XGBRegressor

from python_models.example import Example, named, of_script
from python_models.public.data import districts, houses
from python_models.public.steps import FEW_TREES, FillGaps, RareLabels, Step, by_kind

TEXTS, GAPS = ["Neighborhood", "KitchenQual", "FireplaceQu"], ["LotFrontage", "TotalBsmtSF"]
NUMERIC = make_column_selector(dtype_include=np.number)


class Tame(Step):
    def learn(self, X: Any, y: Any) -> None:
        numbers = X.select_dtypes(include=np.number)
        self.skewed_ = list(numbers.columns[numbers.skew() > 0.25])
        self.caps_ = numbers.quantile(0.98).to_dict()

    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["FireplaceQu"] = X["FireplaceQu"].fillna("None")
        for name, cap in self.caps_.items():
            X[name] = X[name].clip(upper=cap)
        for name in self.skewed_:
            X[name] = np.log1p(X[name])
        X["Worth"] = X["OverallQual"] * (X["1stFlrSF"] + X["TotalBsmtSF"].fillna(0))
        return X


class Totals(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["Area"] = X["1stFlrSF"] + X["2ndFlrSF"] + X["TotalBsmtSF"]
        X["Baths"] = X["HalfBath"] * 0.5 + X["FullBath"]
        X["Age"] = X["YrSold"] - X["YearBuilt"]
        X["Upstairs"] = (X["2ndFlrSF"] > 0).astype(int)
        return X


class YearsAndLogs(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["YearBuilt"] = X["YrSold"] - X["YearBuilt"]
        for name in ("LotArea", "1stFlrSF"):
            X[name] = np.log(X[name])
        return X.drop(["YrSold"], axis=1)


class RankByTarget(Step):
    def learn(self, X: Any, y: Any) -> None:
        orders = {name: y.groupby(X[name]).mean().sort_values().index for name in TEXTS}
        self.ranks_ = {name: {text: at for at, text in enumerate(order)} for name, order in orders.items()}

    def transform(self, X: Any) -> Any:
        X = X.copy()
        for name in TEXTS:
            X[name] = X[name].map(self.ranks_[name])
        if X[TEXTS].isnull().any().any():
            raise ValueError("a category has no rank")
        return X


class PerHousehold(Step):
    def __init__(self, bedrooms: bool = True) -> None:
        self.bedrooms = bedrooms

    def transform(self, X: Any) -> Any:
        rooms, people = X[:, 2] / X[:, 5], X[:, 4] / X[:, 5]
        if self.bedrooms:
            return np.c_[X, rooms, people, X[:, 3] / X[:, 2]]
        return np.c_[X, rooms, people]


class NearCenters(Step):
    def learn(self, X: Any, y: Any) -> None:
        self.clusters_ = KMeans(5, n_init=1, random_state=0).fit(X)

    def transform(self, X: Any) -> Any:
        return rbf_kernel(X, self.clusters_.cluster_centers_, gamma=0.5)


def quotient(pair: Any) -> Any:
    return pair[:, [0]] / pair[:, [1]]


def ratios_logs_and_places() -> Any:
    def filled(*steps: Any) -> Any:
        return make_pipeline(SimpleImputer(strategy="median"), *steps, StandardScaler())

    parts = [
        ("bedrooms", filled(FunctionTransformer(quotient)), ["total_bedrooms", "total_rooms"]),
        ("crowding", filled(FunctionTransformer(quotient)), ["population", "households"]),
        ("logs", filled(FunctionTransformer(np.log, feature_names_out="one-to-one")), ["population"]),
        ("places", NearCenters(), ["latitude", "longitude"]),
        ("coast", OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude=np.number)),
    ]
    return ColumnTransformer(parts, remainder=filled())


def grades_and_flags(rows: Any, prices: Any) -> Any:
    def features(frame: Any) -> Any:
        frame = frame.copy()
        for name in ("KitchenQual", "FireplaceQu"):
            frame[name] = frame[name].fillna("NA").map({"NA": 0, "Fa": 1, "TA": 2, "Gd": 3, "Ex": 4})
        frame["MSSubClass"] = frame["MSSubClass"].apply(str)
        for name in ("2ndFlrSF", "TotalBsmtSF"):
            frame[f"has {name}"] = frame[name].apply(lambda area: 1 if area > 0 else 0)
        return frame

    model = make_pipeline(
        by_kind(NUMERIC, ["MSSubClass", "Neighborhood"]), LGBMRegressor(**FEW_TREES, n_jobs=1, verbose=-1)
    ).fit(features(rows), np.log1p(prices))
    return lambda frame: np.expm1(model.predict(features(frame)))


def aligned_dummies(rows: Any, prices: Any) -> Any:
    table, scaled = pd.get_dummies(rows.drop(columns=GAPS)), ["LotArea", "1stFlrSF", "YearBuilt"]
    scaler = StandardScaler()
    table[scaled] = scaler.fit_transform(table[scaled])
    model = Ridge().fit(table, prices)

    def predict(frame: Any) -> Any:
        query = pd.get_dummies(frame).reindex(columns=model.feature_names_in_, fill_value=0)
        query[scaled] = scaler.transform(query[scaled])
        return model.predict(query)

    return predict


def blend(rows: Any, prices: Any) -> Any:
    """`drop_first` drops the first category that is in the batch, so this must be refused."""

    def features(frame: Any) -> Any:
        return pd.get_dummies(frame.assign(Built=frame["1stFlrSF"] / (frame["LotArea"] + 1)), drop_first=True)

    table = features(rows)
    boosted = XGBRegressor(**FEW_TREES, n_jobs=1).fit(table, prices)
    forest = RandomForestRegressor(**FEW_TREES).fit(table, prices)

    def predict(frame: Any) -> Any:
        query = features(frame).reindex(columns=table.columns, fill_value=0)
        return np.clip(0.6 * boosted.predict(query) + 0.4 * forest.predict(query), 3e4, 5e5)

    return predict


def all_of() -> list[Example]:
    forest = RandomForestRegressor(**FEW_TREES)
    on_logs = TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1)
    with_lambda = make_column_transformer(
        (SimpleImputer(strategy="median"), GAPS),
        (FunctionTransformer(lambda areas: np.log1p(np.clip(areas, 0, None))), ["LotArea", "1stFlrSF"]),
        (OrdinalEncoder(categories=[["Fa", "TA", "Gd", "Ex"]]), ["KitchenQual"]),
        (StandardScaler(), ["OverallQual", "YearBuilt"]),
        (OneHotEncoder(handle_unknown="ignore"), ["Neighborhood"]),
    )
    added = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), PerHousehold(), StandardScaler()), NUMERIC),
        (OneHotEncoder(), ["ocean_proximity"]),
    )
    pipelines = {
        "notebook: fitted caps and logarithms": [
            Tame(),
            by_kind(NUMERIC, TEXTS),
            GradientBoostingRegressor(**FEW_TREES),
        ],
        "project: totals, and the logarithm of the target": [Totals(), by_kind(NUMERIC, TEXTS), on_logs],
        "deployment course: rare labels, ranks and a check for gaps": [
            FillGaps(GAPS, TEXTS),
            RareLabels(TEXTS, 0.1),
            RankByTarget(),
            YearsAndLogs(),
            MinMaxScaler(),
            Lasso(10),
        ],
        "homework: a lambda in a ColumnTransformer": [with_lambda, Ridge()],
    }
    return [
        *(named(f"House prices {name}", houses, *steps) for name, steps in pipelines.items()),
        named("House prices book: ratios added by `np.c_`", districts, added, LinearRegression()),
        named(
            "House prices book: ratios, logarithms and `rbf_kernel`",
            districts,
            ratios_logs_and_places(),
            forest,
        ),
        of_script("House prices notebook: grades, `apply(str)` and `expm1`", houses, grades_and_flags),
        of_script(
            "House prices Streamlit app: `get_dummies`, `reindex` and a scaler", houses, aligned_dummies
        ),
        of_script("House prices Streamlit app: `drop_first` on the batch, and a blend", houses, blend),
    ]
