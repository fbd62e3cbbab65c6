"""Users' own code, traced, against the same code on real rows."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

RATES = {"Oslo": 1.5, "Rome": 2}
SCALER = StandardScaler().fit(pd.DataFrame({"age": [20.0, 70], "size": [1.5, 9]}))


def assigned(X):
    X = X.copy()
    X["ratio"] = X.age / (X["size"] + 1)
    X.loc[X["age"] > 50, "ratio"] = 0
    X["kids"] += 1
    return X.drop(columns=["town"]).rename(columns={"age": "years"})


def band(age):
    if pd.isna(age):
        return "unknown"
    if age < 30:
        return "young"
    return "old" if age > 60 else "middle"


def of_row(row):
    if row["town"] is None or row.town != row.town:
        return -1
    if row["town"] in ("Oslo", "Rome") and row["kids"] > 1:
        return RATES[row["town"]] * row["size"]
    return {"Lima": 7}.get(row["town"], row["kids"])


class Base:
    def scaled(self, X):
        return self.scaler.transform(X[["age", "size"]])


class Own(Base):
    scaler = SCALER

    @property
    def factor(self):
        return 3

    def __call__(self, X):
        self.seen = True
        return np.c_[super().scaled(X) * self.factor, np.ones(len(X))]


@pytest.mark.parametrize(
    "function",
    [
        assigned,
        lambda X: np.log1p(X[["age", "size"]]) - 1,
        lambda X: X["age"].fillna(40).to_frame(),
        lambda X: X["town"].map(RATES).fillna(0),
        lambda X: X["town"].fillna("none"),
        lambda X: X["town"].isin(["Oslo"]) | (X["kids"] % 2 == 1),
        lambda X: X["age"].apply(band),
        lambda X: X.apply(of_row, axis=1),
        lambda X: np.where(X["age"] > 40, "old", X["town"]),
        lambda X: np.column_stack([X["kids"] // -2, X["size"] // 7, X["size"] % -3]),
        lambda X: pd.concat([X[["age"]].add_prefix("a"), pd.DataFrame({"k": X.kids.astype(float)})], axis=1),
        lambda X: np.array([X["age"], X["size"]]).T[:, ::-1],
        lambda X: np.array([band(age) for age in X["age"]]),
        lambda X: X[["age", "size"]].values[:, [1]].reshape(X.shape[0], -1),
        Own(),
    ],
)
def test_traced_code_gives_what_it_gives_on_real_rows(assert_traced, function):
    assert_traced(function)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (
            lambda X: X.fillna(X["age"].median()),
            r'test_own_code.py, line \d+: `X\["age"\].median\(\)`. .*other rows',
        ),
        (lambda X: X["age"] - X["age"].iloc[0], "other rows"),
        (lambda X: X["age"].values[::-1], "other rows"),
        (lambda X: X["age"] / len(X), "number of rows"),
        (lambda X: X["age"] + np.random.rand(), "chance"),
        (lambda X: X["age"] + pd.Timestamp.now().year, "clock"),
        (lambda X: X[X["age"] > 3], "only some rows"),
    ],
)
def test_code_that_no_file_could_match_is_refused_with_its_place(refusal, function, said):
    assert re.search(said, refusal(function))


def test_the_users_object_is_not_changed(assert_traced):
    assert_traced(own := Own(), real=Own())
    assert vars(own) == {}
