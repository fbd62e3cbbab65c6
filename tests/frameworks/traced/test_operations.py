import math
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special as special
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise
from sklearn.utils import check_array

NUMBERS, WHOLE = ["age", "size", "kids"], ["size", "kids"]
POINTS = np.array([[1.0, 2], [-3, 0.5], [0, 4]])
TOWNS = pd.DataFrame({"town": ["Oslo", "Rome", "東京"], "size": [0.7, 2.8, 14], "land": ["no", "it", "jp"]})
UFUNCS = "arccos arccosh arcsin arcsinh arctan arctanh cos cosh degrees exp2 fabs radians sinh tan trunc fix"
PAIRWISE = """
    rbf_kernel laplacian_kernel sigmoid_kernel polynomial_kernel cosine_similarity cosine_distances
    euclidean_distances manhattan_distances haversine_distances pairwise_distances_argmin
"""
DUMMIES = ["size", "town_Oslo", "town_東京", "town_Bern", "kids"]


def capped(X):
    X.loc[X["size"] > 30, "size"] = X.loc[X["size"] > 30, "kids"] * 2
    X.loc[X.age.isna(), ["age", "size"]] = 0
    X.loc[X.kids > 1, "many"] = 1
    X["double"] = X[X.kids < 0]["size"] * 2
    return X.drop(columns="town")


def by_index(X):
    unknown = X[X["town"].isna()].index
    X.loc[unknown, "town"] = X.loc[unknown, "kids"].astype(str)
    return X["town"]


def masked_array(X):
    x = X[NUMBERS].to_numpy()
    x[x[:, 1] > 0, 1] = np.log(x[x[:, 1] > 0, 1])
    x[x < 0] = x[x < 0] * -2
    x[np.isnan(x)] = 7
    return x


def added_by_hand(X):
    X = pd.get_dummies(X)
    for name in DUMMIES:
        if name not in X.columns:
            X[name] = 0
    return X[DUMMIES].astype(float)


def added_by_sets(X):
    X = pd.get_dummies(X)
    for name in set(DUMMIES) - set(X.columns):
        X[name] = 0
    return X[DUMMIES].astype(float)


def checked(X):
    if X[WHOLE].isnull().sum().sum() > 0 or np.isinf(X[WHOLE]).values.any():
        raise ValueError("gaps")
    if not (X["kids"] > -9).all():
        raise ValueError("too few")
    return check_array(X[WHOLE])


def filled_if_need_be(X):
    if X["age"].isna().any():
        warnings.warn("gaps", stacklevel=1)
        X["age"] = X["age"].fillna(3)
    if (rich := X["size"] > 50).any():
        X.loc[rich, "size"] = 50
    return X[NUMBERS]


def filled_for_all(X):
    if X["age"].isna().any():
        X["size"] = X["size"] + 1
    return X[NUMBERS]


def asked_and_left(X):
    X = pd.get_dummies(X)
    return X["size"] * (2 if "town_Oslo" in X.columns else 1)


CASES = {
    **{
        f"np.{name}": lambda X, name=name: getattr(np, name)(X[["age", "size"]] / 40)
        for name in UFUNCS.split()
    },
    **{
        f"special.{name}": lambda X, name=name: getattr(special, name)(X[["age", "size"]].values / 40)
        for name in ("erf", "erfc", "expit", "logit", "ndtr")
    },
    **{
        f"np.{name}": lambda X, name=name: getattr(np, name)(X["kids"] * 1.0, X["size"].round(-1))
        for name in ("arctan2", "hypot", "logaddexp", "heaviside", "isclose")
    },
    **{
        f"{kind} {name}": lambda X, name=name, kind=kind: (
            getattr(X[NUMBERS], name)(axis=1)
            if kind == "frame"
            else getattr(np, kind + name)(X[NUMBERS].values, axis=1)
        )
        for name in ("sum", "prod", "mean", "std", "var", "min", "max", "median")
        for kind in ("frame", "", "nan")
    },
    "wide sums": lambda X: np.tile(X[NUMBERS].values, 4).sum(1, keepdims=True),
    "places": lambda X: np.c_[X[NUMBERS].values.argmax(1), np.nanargmin(X[NUMBERS].values, axis=1)],
    "labels": lambda X: X[NUMBERS].idxmax(axis=1),
    "flags": lambda X: np.c_[(X[NUMBERS] > 25).any(axis=1), (X[NUMBERS] > 0).all(axis=1)],
    "counts": lambda X: np.c_[X.count(axis=1), X.isna().sum(axis=1), np.count_nonzero(X[WHOLE], axis=1)],
    "lists": lambda X: np.mean([X["age"], X["size"]], axis=0) + np.average(X[WHOLE], axis=1, weights=[1, 3]),
    "along": lambda X: np.hstack([np.cumsum(X[WHOLE].values, axis=1), np.diff(X[NUMBERS].values)]),
    "norms": lambda X: np.column_stack([np.linalg.norm(X[WHOLE], power, 1) for power in (None, 1, np.inf)]),
    "softmax": lambda X: np.c_[special.softmax(X[WHOLE] / 9, axis=1), special.logsumexp(X[WHOLE], axis=1)],
    "products": lambda X: np.c_[X[WHOLE].values @ POINTS.T, X[WHOLE].dot(pd.Series({"kids": 2, "size": 3}))],
    "clip": lambda X: np.c_[X.age.clip(30, 50), X.kids.clip(upper=1.5), np.clip(X[WHOLE], 0, None)],
    "clip by columns": lambda X: X[WHOLE].clip(pd.Series({"kids": 0, "size": 9}), axis=1),
    "round": lambda X: np.c_[(X[NUMBERS] / 7).round(2), np.round(X["size"], -1), round(X["age"] / 3)],
    "by zero": lambda X: np.c_[7 // X.kids, 7 % X.kids, X.kids // 2, X.kids.values // X.kids.values],
    "nan_to_num": lambda X: np.nan_to_num(X.age / X.kids, posinf=9),
    "bins": lambda X: np.c_[
        np.digitize(X.age, [30, 50]), np.digitize(X.age, [30, 50], True), np.isin(X.kids, [1, 2])
    ],
    "tables": lambda X: np.c_[POINTS[(X.kids % 3).values], np.interp(X["size"], [0, 10, 40], [1, 5, 2])],
    "polyval": lambda X: np.polyval([2, 0, 1], X["size"]),
    "boxcox": lambda X: np.c_[special.boxcox1p(X.age, 0.15), special.inv_boxcox(X.age / 50, 0)],
    "sparse": lambda X: (
        scipy.sparse.hstack([scipy.sparse.csr_matrix(X[WHOLE]), X[["kids"]]]).tocsr().toarray()
    ),
    **{
        name: lambda X, name=name: getattr(pairwise, name)(X[WHOLE] / 20, POINTS) for name in PAIRWISE.split()
    },
    "cdist": lambda X: cdist(X[WHOLE], POINTS, "sqeuclidean"),
    "math": lambda X: X["size"].apply(lambda x: math.floor(x) + math.log(abs(x) + 1, 2) + math.atan2(x, 2)),
    "large powers": lambda X: X.kids.apply(lambda k: (k * 100) ** 12).astype(float),
    "builtins": lambda X: X.apply(lambda r: max(r.age, r["size"], 40) + min(int(r["size"]), 3), axis=1),
    "python's round": lambda X: X["size"].apply(lambda x: round(x / 2, 1) + round(x)),
    "numpy's round": lambda X: X[WHOLE].apply(lambda r: round(r["size"] / 2, 1), axis=1),
    "a row's sum": lambda X: X[NUMBERS].apply(lambda r: r.sum() - r.max(), axis=1),
    "vectorize": lambda X: np.vectorize(lambda x, y: x if x > y else 0.5)(X["size"], X.kids),
    "along an axis": lambda X: np.apply_along_axis(lambda r: r[0] * r[1], 1, X[WHOLE].values),
    "replace": lambda X: X.replace({"town": {"Oslo": "Rome", np.nan: "?"}})["town"],
    "replace numbers": lambda X: X[NUMBERS].replace([0, np.nan], [np.nan, -1]).assign(k=X.kids.replace(2, 9)),
    "between": lambda X: X.age.between(30, 50, "left"),
    "cut": lambda X: (
        pd.cut(X.age, [18, 30, 50], labels=["a", "b"], include_lowest=True).astype(object).fillna("?")
    ),
    "cut codes": lambda X: np.c_[
        pd.cut(X.kids, [-np.inf, 0, 2], right=False).cat.codes, pd.cut(X.age, [0, 30, 99], labels=False)
    ],
    "categories": lambda X: (
        pd.Categorical(X.town.where(X.town.isin(["Rome", "Oslo"])), ["Rome", "Oslo"]).codes
    ),
    "known dummies": lambda X: pd.get_dummies(pd.cut(X.age, [0, 30, 99]), dummy_na=True, drop_first=True),
    "open dummies": lambda X: pd.get_dummies(X, dtype=int).reindex(columns=DUMMIES, fill_value=0),
    "dummies of numbers": lambda X: pd.get_dummies(X, columns=["kids"])[["kids_-1", "kids_2"]],
    "merge": lambda X: X.merge(TOWNS, how="left", on="town")[["size_x", "size_y"]],
    "join": lambda X: X.join(TOWNS.set_index("town")["land"], on="town")["land"].fillna("?"),
    **{
        function.__name__: function
        for function in (
            capped,
            by_index,
            masked_array,
            added_by_hand,
            added_by_sets,
            checked,
            filled_if_need_be,
        )
    },
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_the_export_gives_what_the_code_gives(name, assert_traced):
    assert_traced(CASES[name])


def test_the_sines_of_whole_hours_are_exact_to_the_last_bit(assert_traced):
    hours = pd.DataFrame({"hour": np.arange(24)})
    assert_traced(lambda X: (np.cos(2 * np.pi * X / 24) * 2.0**60).astype(np.int64), hours)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda X: X[X.kids > 0][NUMBERS], "only some rows"),
        (lambda X: X["size"] / len(X[X.kids > 0]), "number of rows"),
        (lambda X: X["size"] / X.age.isna().sum(), "other rows"),
        (lambda X: X[NUMBERS] - X[NUMBERS].mean(), "other rows"),
        (lambda X: pd.get_dummies(X), "reindex"),
        (lambda X: pd.get_dummies(X).reindex(columns=DUMMIES), "reindex"),
        (lambda X: pd.get_dummies(X, drop_first=True).reindex(columns=DUMMIES, fill_value=0), "drop_first"),
        (lambda X: X.town.astype("category").cat.codes, "those that occur"),
        (lambda X: pd.cut(X.age, 3, labels=False), "edges depend"),
        (lambda X: X.merge(TOWNS, on="town"), "only some rows"),
        (lambda X: pairwise.rbf_kernel(X[WHOLE]), "other rows"),
        (lambda X: X["size"] / max(X["size"]), "other rows"),
        (filled_for_all, "other rows"),
        (asked_and_left, "reindex"),
    ],
)
def test_code_that_looks_at_other_rows_is_refused(function, reason, refusal):
    assert reason in refusal(function)
