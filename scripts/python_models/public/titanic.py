"""Who survived, after Kaggle notebooks and the projects that grew from them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

from python_models.example import Example, named, of_script
from python_models.public.data import passengers
from python_models.public.steps import FEW_TREES, FillGaps, RareLabels, Step, by_kind

NUMBERS, CATEGORIES = ["Age", "Fare", "SibSp", "Parch"], ["Sex", "Embarked", "Pclass"]
TITLE = r" ([A-Za-z]+)\."


class Prepare(Step):
    def learn(self, X: Any, y: Any) -> None:
        self.age_, self.port_ = X["Age"].median(), X["Embarked"].mode()[0]

    def transform(self, X: Any) -> Any:
        out = X.copy()
        out["Age"] = out["Age"].fillna(self.age_)
        out["Embarked"] = out["Embarked"].fillna(self.port_)
        usual = {title: title for title in ("Mr", "Mrs", "Miss", "Master")}
        out["Title"] = out["Name"].str.extract(TITLE, expand=False).map(usual).fillna("Other")
        out["Family"] = 1 + out["Parch"] + out["SibSp"]
        out["Alone"] = (out["Family"] == 1).astype(int)
        for name in ("Name", "Cabin", "Ticket"):
            if name in out.columns:
                out = out.drop(columns=[name], errors="ignore")
        return out


class AddDeck(Step):
    def transform(self, X: Any) -> Any:
        X["Deck"] = X["Cabin"].map(lambda cabin: str(cabin)[0]).replace("n", "none")
        X["Family"] = 1 + X["Parch"] + X["SibSp"]
        return X


def title_of(name: Any) -> Any:
    if pd.isna(name):
        return "none"
    pieces = name.split(",")
    if len(pieces) < 2:
        return "none"
    return pieces[1].split(".")[0].strip()


def with_title(frame: Any) -> Any:
    frame = frame.copy()
    frame["Title"] = frame["Name"].apply(title_of)
    return frame


class TitleCode(Step):
    def transform(self, X: Any) -> Any:
        found = X["Name"].str.extract(TITLE, expand=False).replace(["Dr", "Rev", "Col"], "Other")
        found = found.replace({"Mlle": "Miss", "Mme": "Mrs"})
        codes = {"Mr": 1, "Mrs": 2, "Miss": 3, "Master": 4, "Other": 5}
        return X.assign(Title=found.map(codes).fillna(0).astype(int)).drop(columns="Name")


class FamilyBand(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        size = X["SibSp"].fillna(0) + X["Parch"].fillna(0) + 1
        X["Band"] = pd.cut(size, bins=[0, 1, 4, np.inf], labels=["one", "few", "many"])
        X["Deck"] = X["Cabin"].str[0].fillna("none")
        return X.drop(columns=["SibSp", "Parch"])


class AgeByTitle(Step):
    def titles(self, X: Any) -> Any:
        return X["Name"].str.split(", ").str[1].str.split(".", n=1).str[0]

    def learn(self, X: Any, y: Any) -> None:
        self.ages_, self.age_ = X["Age"].groupby(self.titles(X)).mean(), X["Age"].mean()

    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["Title"] = self.titles(X)
        X["Age"] = X["Age"].fillna(X["Title"].map(self.ages_)).fillna(self.age_)
        X["Deck"] = X["Cabin"].apply(lambda c: "U" if pd.isnull(c) or str(c)[0] == "T" else str(c)[0])
        X.drop(columns=["Cabin", "Name"], inplace=True)
        return X


def fares_by_class(frame: Any) -> Any:
    """A row's answer depends on the other rows, so this must be refused."""
    frame = frame.copy()
    frame["Fare"] = frame.groupby("Pclass")["Fare"].transform(lambda fares: fares.fillna(fares.median()))
    frame["Share"] = frame["Fare"] / (frame["SibSp"] + frame["Parch"] + 1).clip(lower=1)
    return frame


class FlagsAndDeck(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        for name in ("Age", "Fare"):
            X[name + "_gap"] = np.where(X[name].isnull(), 1, 0)
        X["Cabin"] = X["Cabin"].str[0]
        return X.drop("Name", axis=1)


class Dummies(Step):
    def __init__(self, columns: list[str]) -> None:
        self.columns = columns

    def learn(self, X: Any, y: Any) -> None:
        self.dummies_ = pd.get_dummies(X[self.columns], drop_first=True).columns
        self.order_ = [*X.columns.drop(self.columns), *self.dummies_]

    def transform(self, X: Any) -> Any:
        X = pd.concat([X, pd.get_dummies(X[self.columns])], axis=1)
        for name in self.dummies_:
            if name not in X.columns:
                X[name] = 0
        return X[self.order_]


def encoded_by_hand(rows: Any, survived: Any) -> Any:
    def features(frame: Any) -> Any:
        x = frame.copy()
        ages = ["unknown", "child", "adult", "old"]
        x["Stage"] = pd.cut(x["Age"].fillna(-1), bins=[-5, 0, 15, 55, 130], labels=ages)
        x["Deck"] = x["Cabin"].str.extract(r"(?P<deck>[A-Z])\d*", expand=True).fillna("none")
        x["Berth"] = (x["Deck"] != "none").astype(int)
        for name, values in {"Stage": ages, "Deck": list("ABC"), "Sex": ["female"]}.items():
            for value in values:
                x[f"{name}_{value}"] = (value == x[name]).astype(int)
        return x.drop(["Name", "Sex", "Age", "Fare", "Cabin", "Embarked", "Stage", "Deck"], axis=1).values

    network = MLPClassifier((8,), random_state=0).fit(features(rows), survived)
    return lambda frame: network.predict(features(frame))


def all_of() -> list[Example]:
    forest, linear = RandomForestClassifier(**FEW_TREES), LogisticRegression()
    texts = ["Sex", "Cabin", "Embarked"]
    pipelines = {
        "tutorial: imputers, scaler and one-hot encoder": [by_kind(NUMBERS, CATEGORIES), linear],
        "project: one class with fitted medians, `extract` and `map`": [
            Prepare(),
            by_kind(["Age", "Fare", "Family", "Alone"], [*CATEGORIES, "Title"]),
            forest,
        ],
        "project: a class that changes its argument, with `str(x)[0]`": [
            AddDeck(),
            by_kind([*NUMBERS, "Family"], ["Sex", "Deck"]),
            linear,
        ],
        "project: the title by `apply` and `split`": [
            FunctionTransformer(with_title),
            by_kind(NUMBERS, ["Title", "Pclass"]),
            linear,
        ],
        "project: classes with `replace` and `cut`": [
            TitleCode(),
            FamilyBand(),
            by_kind(["Age", "Title"], ["Sex", "Band", "Deck"]),
            GradientBoostingClassifier(**FEW_TREES),
        ],
        "notebook: ages from fitted means by title": [
            AgeByTitle(),
            by_kind(NUMBERS, ["Title", "Deck"]),
            XGBClassifier(**FEW_TREES, n_jobs=1),
        ],
        "notebook: fares from a `groupby` of the batch": [
            FunctionTransformer(fares_by_class),
            by_kind([*NUMBERS, "Share"], CATEGORIES),
            forest,
        ],
        "deployment course: gap flags, rare labels and `get_dummies`": [
            FlagsAndDeck(),
            FillGaps(["Age", "Fare"], texts),
            RareLabels(texts),
            Dummies(texts),
            StandardScaler(),
            linear,
        ],
    }
    return [
        *(named(f"Titanic {name}", passengers, *steps) for name, steps in pipelines.items()),
        of_script("Titanic script: `cut`, and one-hot columns by hand", passengers, encoded_by_hand),
    ]
