"""Loops over rows, formulas, `try` and `is` in traced code, against the same code on real rows."""

import math

import numpy as np
import pandas as pd
import pytest

NUMBERS = pd.DataFrame({"x": [2.5, 0, -1, np.nan, np.inf, 900, 0.5]})
TEXTS = pd.DataFrame({"x": ["12", " -3 ", "1.5", "1e3", "nan", "inf", "1_0", "_1", "n/a", "4,5", np.nan]})


def caught(function, kinds):
    def safely(value):
        try:
            return function(value)
        except kinds:
            return -7

    return lambda X: X["x"].apply(safely).astype(float)


@pytest.mark.parametrize(
    ("function", "kinds", "rows"),
    [
        (lambda x: math.log(x), ValueError, NUMBERS),
        (lambda x: math.sqrt(x) / 2, ValueError, NUMBERS),
        (lambda x: math.exp(x), OverflowError, NUMBERS),
        (lambda x: int(x), (ValueError, OverflowError), NUMBERS),
        (lambda x: round(x), Exception, NUMBERS),
        (lambda x: float(x), ValueError, TEXTS),
        (lambda x: int(x), ValueError, TEXTS),
        (lambda x: len(x.split(",")[1]), (IndexError, AttributeError), TEXTS),
    ],
)
def test_an_except_clause_gives_its_default(assert_traced, function, kinds, rows):
    assert_traced(caught(function, kinds), rows)


def looped(X):
    X = X.copy()
    for place, row in X.iterrows():
        X.at[place, "made"] = row["size"] * 2 if row["town"] == "Oslo" else row.kids
    return X[["made"]]


def with_a_variable(X):
    least = 3  # noqa: F841  The formula reads it.
    return X.eval("big = size > @least & kids < 2\nmade = big * sqrt(`age`)")[["made"]]


@pytest.mark.parametrize(
    "function",
    [
        looped,
        lambda X: np.array([row.age if row.kids > 0 else row[2] for row in X.itertuples()]),
        lambda X: np.array([a / b if b else 0.0 for a, b in zip(X["size"], X["kids"], strict=True)]),
        lambda X: X.eval("age / (size + 1) - kids ** 2"),
        lambda X: X.eval("0 < kids <= 3 and town not in ['Oslo', 'a|b']") * 1.0,
        with_a_variable,
        lambda X: X.apply(lambda row: (row.kids > 0) + (row.town == "Oslo") - (row.age > 40), axis=1),
        lambda X: X["age"].apply(lambda age: (age * 2 > 50) + (age > 60)),
        lambda X: X["age"].transform(np.sqrt),
    ],
)
def test_loops_and_formulas(assert_traced, function):
    assert_traced(function)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda X: X["age"] * (2 if X["kids"].iloc[0] > 50 else 1), "other rows"),
        (lambda X: X["age"] * (2 if any(kids > 50 for kids in X["kids"]) else 1), "other rows"),
        (lambda X: X["age"] * (2 if all(kids > 50 for kids in X["kids"]) else 1), "other rows"),
        (lambda X: (X["age"] > 500).apply(lambda flag: 1 if flag is True else 0), "`is True`"),
        (lambda X: caught(lambda x: 1 / x, ZeroDivisionError)(X.assign(x=X["kids"])), "test the divisor"),
        (lambda X: X[["age", "kids"]].apply(lambda r: (r.age > 1) + (r.kids > 1), axis=1), "adds flags"),
        (lambda X: X["kids"].astype("Int64"), "converts int64 to Int64"),
    ],
)
def test_refusals(refusal, function, reason):
    assert reason in refusal(function)
