"""Loans and insurance, after course projects, ML Zoomcamp, and FastAPI and Streamlit apps."""

from typing import Any

import pandas as pd
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler

from python_models.example import Example, named, of_script
from python_models.public.data import applicants, loans
from python_models.public.steps import FEW_TREES, Keep, Step, by_kind

NUMBERS = ["age", "income", "amount"]


class Bands(Step):
    def transform(self, X: Any) -> Any:
        def band(amount: float) -> int:
            if amount < 6000:
                size = 1
            elif amount < 20000:
                size = 2
            elif amount < 32000:
                size = 3
            else:
                size = 4
            return size

        table = X.copy()
        table["amount"] = table["amount"].apply(lambda amount: band(amount))
        table["term"] = table["term"].apply(lambda term: "short" if term == " 36 months" else "long")
        return table


class Fence(Step):
    def __init__(self, column: str) -> None:
        self.column = column

    def learn(self, X: Any, y: Any) -> None:
        low, self.middle_, high = X[self.column].quantile([0.25, 0.5, 0.75])
        self.spread_ = high - low
        self.limits_ = low - 1.5 * self.spread_, high + 1.5 * self.spread_

    def transform(self, X: Any) -> Any:
        assert isinstance(X, pd.DataFrame)
        assert self.column in X.columns.to_list()
        X = X.copy()
        X[self.column] = (X[self.column].clip(*self.limits_) - self.middle_) / self.spread_
        return X.reset_index(drop=True)


def booster_on_records(rows: Any, defaulted: Any) -> Any:
    vectorizer = DictVectorizer(sparse=False)
    table = vectorizer.fit_transform(rows.fillna(0).to_dict(orient="records"))
    names = list(vectorizer.get_feature_names_out())
    settings = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(table, defaulted, feature_names=names), 12)

    def predict(frame: Any) -> Any:
        query = vectorizer.transform(frame.fillna(0).to_dict(orient="records"))
        return booster.predict(xgboost.DMatrix(query, feature_names=names))

    return predict


def groups_and_dummies(rows: Any, defaulted: Any) -> Any:
    def features(frame: Any) -> Any:
        frame = frame[[*NUMBERS, "home", "purpose"]].copy()
        frame["group"] = pd.cut(frame["age"], bins=[0, 30, 55, 100], labels=["young", "middle", "senior"])
        return pd.get_dummies(frame, columns=["home", "purpose", "group"], dtype=int)

    columns, scaler = list(features(rows).columns), StandardScaler()
    model = LogisticRegression().fit(scaler.fit_transform(features(rows)), defaulted)

    def predict(frame: Any) -> Any:
        query = scaler.transform(features(frame).reindex(columns=columns, fill_value=0))
        return {"default": model.predict(query), "chance": model.predict_proba(query)[:, 1]}

    return predict


def _habits(row: Any) -> str:
    if row["smoker"] and row["bmi"] > 30:
        return "high"
    if row["smoker"] or row["bmi"] > 26:
        return "medium"
    return "low"


def _tier(city: str) -> int:
    if city in ["Paris", "Lyon"]:
        return 1
    return 2 if city in ["Lille", "Nîmes"] else 3


def computed_fields(rows: Any, premiums: Any) -> Any:
    def features(frame: Any) -> Any:
        frame = frame.copy()
        frame["bmi"] = frame["weight"] / frame["height"] ** 2
        frame["stage"] = frame["age"].apply(
            lambda age: "young" if age < 28 else "adult" if age < 60 else "old"
        )
        frame["habits"] = frame.apply(_habits, axis=1)
        frame["tier"] = frame["city"].apply(_tier)
        return frame[["bmi", "income", "stage", "habits", "tier", "occupation"]]

    columns = make_column_transformer(
        (OneHotEncoder(), ["stage", "habits", "tier", "occupation"]), ("passthrough", ["bmi", "income"])
    )
    model = make_pipeline(columns, RandomForestClassifier(**FEW_TREES)).fit(features(rows), premiums)

    def predict(frame: Any) -> Any:
        query = features(frame)
        return {"category": model.predict(query), "confidence": model.predict_proba(query).max(axis=1)}

    return predict


def all_of() -> list[Example]:
    whole = make_pipeline(
        SimpleImputer(strategy="constant", fill_value=-1), FunctionTransformer(lambda x: x.astype("int64"))
    )
    products = make_pipeline(SimpleImputer(), StandardScaler(), PolynomialFeatures())
    pipelines = {
        "project: bands by `apply` with `elif`": [
            Keep([*NUMBERS, "term", "home"]),
            Bands(),
            by_kind(NUMBERS, ["term", "home"]),
            LogisticRegression(),
        ],
        "course: outlier fences, column by column": [
            Keep(NUMBERS),
            *map(Fence, NUMBERS),
            KNeighborsClassifier(),
        ],
        "template: a lambda that casts to integers": [
            make_column_transformer((products, [*NUMBERS, "debt"]), (whole, ["children"])),
            HistGradientBoostingClassifier(max_iter=12),
        ],
    }
    return [
        *(named(f"Credit {name}", loans, *steps) for name, steps in pipelines.items()),
        of_script("Credit course: DictVectorizer, DMatrix and a Booster", loans, booster_on_records),
        of_script("Credit Streamlit app: `cut`, `get_dummies` and `reindex`", loans, groups_and_dummies),
        of_script("Insurance FastAPI app: `apply` over rows and cells", applicants, computed_fields),
    ]
