"""Which customers leave, after Flask and Streamlit apps, ML Zoomcamp and portfolio projects."""

from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from python_models.example import Example, named, of_script
from python_models.public.data import subscribers
from python_models.public.steps import FEW_TREES, Step, by_kind

NUMBERS, SERVICES = ["tenure", "MonthlyCharges"], ["OnlineBackup", "TechSupport"]
TEXTS = ["gender", "Partner", "Contract", *SERVICES]


class FindYesAndNo(Step):
    """Which columns it maps depends on the values in the batch."""

    def transform(self, X: Any) -> Any:
        X = X.drop(columns=["customerID"], errors="ignore")
        X["TotalCharges"] = pd.to_numeric(X["TotalCharges"], errors="coerce").fillna(0)
        for name in X.columns:
            if set(X[name].dropna().unique()) <= {"Yes", "No"}:
                X[name] = X[name].map({"No": 0, "Yes": 1})
        return X


class Clean(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        X["TotalCharges"] = pd.to_numeric(X["TotalCharges"], errors="coerce").fillna(0.0)
        X.drop(columns=[name for name in ("customerID", "Churn") if name in X.columns], inplace=True)
        for name in ("gender", "Partner"):
            X[name] = X[name].map({"No": 0, "Yes": 1, "Female": 0, "Male": 1})
        return X


class CountServices(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        for name in SERVICES:
            X[name] = X[name].replace("No internet service", "No")
        X["services"] = (X[SERVICES] == "Yes").sum(axis=1)
        return X


class Spending(Step):
    def transform(self, X: Any) -> Any:
        X = X.copy()
        total = pd.to_numeric(X["TotalCharges"], errors="coerce").fillna(0)
        X["stage"] = pd.cut(X["tenure"], [-1, 12, 36, 72], labels=["new", "settled", "loyal"]).astype(str)
        X["usual"] = np.where(X["tenure"] > 0, total / X["tenure"], X["MonthlyCharges"])
        X["rise"] = X["MonthlyCharges"] - X["usual"]
        return X


def scaler_and_model(rows: Any, left: Any) -> Any:
    def features(frame: Any) -> Any:
        female = frame["gender"].apply(lambda gender: 1 if gender == "Female" else 0)
        return np.column_stack([female, frame["tenure"], frame["MonthlyCharges"]])

    scaler = StandardScaler().fit(features(rows))
    model = SVC().fit(scaler.transform(features(rows)), left)
    return lambda frame: np.where(model.predict(scaler.transform(features(frame))) == 1, "Yes", "No")


def records(rows: Any, left: Any) -> Any:
    vectorizer = DictVectorizer(sparse=False)
    table = vectorizer.fit_transform(rows[TEXTS + NUMBERS].to_dict(orient="records"))
    model = LogisticRegression(max_iter=500).fit(table, left)

    def predict(frame: Any) -> Any:
        chance = model.predict_proba(vectorizer.transform(frame[TEXTS + NUMBERS].to_dict(orient="records")))[
            :, 1
        ]
        return {"churn_probability": chance, "churn": chance >= 0.5}

    return predict


def _three_pickles(rows: Any, left: Any, model: Any) -> tuple[Any, Any, Any]:
    encoders = {name: LabelEncoder().fit(rows[name]) for name in TEXTS}
    table = rows[TEXTS + NUMBERS].assign(**{name: encoders[name].transform(rows[name]) for name in TEXTS})
    scaler = StandardScaler().fit(table)
    return encoders, scaler, model.fit(scaler.transform(table), left)


def label_encoders(rows: Any, left: Any) -> Any:
    encoders, scaler, model = _three_pickles(rows, left, RandomForestClassifier(**FEW_TREES))

    def predict(frame: Any) -> Any:
        query = frame[TEXTS + NUMBERS].copy()
        for name, encoder in encoders.items():
            query[name] = encoder.transform(query[name])
        scaled = scaler.transform(query)
        return pd.DataFrame(
            {"churn": model.predict(scaled), "chance": model.predict_proba(scaled)[:, 1].round(2)}
        )

    return predict


def unseen_labels(rows: Any, left: Any) -> Any:
    encoders, scaler, model = _three_pickles(rows, left, DecisionTreeClassifier(max_depth=4, random_state=0))

    def predict(frame: Any) -> Any:
        query = frame.copy()
        for name, encoder in encoders.items():
            known = (
                query[name]
                .astype(str)
                .map(lambda text, e=encoder: text if text in e.classes_ else e.classes_[0])
            )
            query[name] = encoder.transform(known)
        return model.predict(scaler.transform(query[scaler.feature_names_in_]))

    return predict


def all_of() -> list[Example]:
    linear, numbers = LogisticRegression(), [*NUMBERS, "TotalCharges", "Partner"]
    pipelines = {
        "project: yes-or-no columns found from the batch": [
            FindYesAndNo(),
            by_kind(numbers, ["Contract"]),
            linear,
        ],
        "project: `to_numeric`, `map` and a count of services": [
            Clean(),
            CountServices(),
            by_kind([*numbers, "gender", "services"], ["Contract", *SERVICES]),
            linear,
        ],
        "project: tenure groups and `np.where`": [
            Spending(),
            by_kind([*NUMBERS, "usual", "rise"], [*TEXTS, "stage"]),
            LGBMClassifier(**FEW_TREES, n_jobs=1, verbose=-1),
        ],
    }
    return [
        *(named(f"Churn {name}", subscribers, *steps) for name, steps in pipelines.items()),
        of_script("Churn Streamlit app: a scaler and a model", subscribers, scaler_and_model),
        of_script("Churn course: DictVectorizer on records", subscribers, records),
        of_script("Churn Flask app: LabelEncoders, a scaler and a model", subscribers, label_encoders),
        of_script("Churn Flask app: a default for unseen labels", subscribers, unseen_labels),
    ]
