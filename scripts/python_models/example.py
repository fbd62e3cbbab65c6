"""A pipeline to train, and the data sets to train on."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

Data = tuple[Any, Any]
"""The rows, as a DataFrame, a matrix or a Series of texts, and their targets."""
_MEMBERS, _SIZES = ("estimators", "steps"), ("max_iter", "n_estimators", "n_components", "n_clusters")


@dataclass(frozen=True)
class Example:
    """`name` is how a user would describe it. What `make` gives has a `fit`, which returns the model."""

    name: str
    data: Callable[[], Data]
    make: Callable[[], Any]


def of_steps(data: Callable[[], Data], *steps: Any) -> Example:
    """One estimator or a pipeline of several, with a fixed seed. It is named for its steps and settings."""

    def make() -> Any:
        model = clone(make_pipeline(*steps) if len(steps) > 1 else steps[0])
        return model.set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")})

    return Example(", ".join(map(_described, steps)), data, make)


def named(name: str, data: Callable[[], Data], *steps: Any) -> Example:
    """A pipeline of these steps."""
    return Example(name, data, lambda: clone(make_pipeline(*steps)))


def of_script(
    name: str, data: Callable[[], Data], train: Callable[[Any, Any], Callable[[Any], Any]]
) -> Example:
    """The model is a whole function of a DataFrame, which `train` makes from the rows and their targets."""
    return Example(name, data, lambda: SimpleNamespace(fit=train))


def _described(value: Any) -> str:
    if isinstance(value, list) and isinstance(value[0], tuple):
        return ", ".join(_described(member) for _, member in value)
    if not hasattr(value, "fit"):
        return getattr(value, "__name__", None) or repr(value)
    defaults = inspect.signature(type(value)).parameters
    settings = [
        _described(given) if hasattr(given, "fit") or name in _MEMBERS else f"{name}={_described(given)}"
        for name, given in value.get_params(deep=False).items()
        if name not in _SIZES and repr(given) != repr(defaults[name].default)
    ]
    settings.sort(key=lambda setting: setting[0].islower())  # Estimators come before keywords.
    return type(value).__name__ + (f"({', '.join(settings)})" if settings else "")


def _bundled(load: Callable[..., Data]) -> Data:
    return load(return_X_y=True, as_frame=True)


def cancer() -> Data:
    return _bundled(datasets.load_breast_cancer)


def wine() -> Data:
    return _bundled(datasets.load_wine)


def iris() -> Data:
    """The classes are names."""
    bunch = datasets.load_iris(as_frame=True)
    return bunch.data, bunch.target_names[bunch.target]


def diabetes() -> Data:
    return _bundled(partial(datasets.load_diabetes, scaled=False))


def digits() -> Data:
    """A bare matrix."""
    rows, targets = datasets.load_digits(return_X_y=True)
    return rows[:900], targets[:900]


def cancer_with_gaps() -> Data:
    rows, targets = cancer()
    return rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1), targets


NUMBERS, CATEGORIES = ["age", "monthly spend", "visits"], ["city", "plan"]


@cache
def customers() -> Data:
    """Made up, since no bundled data set has categories: rounded numbers, gaps, and rare categories."""
    random, count = np.random.default_rng(0), 1500
    cities = ["Oslo", "São Paulo", "東京", "Zürich", "Łódź", *(f"village {n}" for n in range(20))]
    rows = pd.DataFrame(
        {
            "age": random.normal(42, 12, count).round(1),
            "monthly spend": random.gamma(2, 30, count).round(2),
            "visits": random.poisson(4, count),
            "city": random.choice(cities, count, p=[0.3, 0.25, 0.2, 0.15, 0.08, *[0.001] * 20]),
            "plan": random.choice(["basic", "plus", "pro"], count),
        }
    )
    signal = (rows["age"] - 42) / 12 - rows["visits"] / 3 + (rows["plan"] == "pro") + (rows["city"] == "東京")
    for name in ("age", "plan"):
        rows[name] = rows[name].mask(random.random(count) < 0.08)
    return rows, (signal + random.normal(1, 0.7, count) > 0).astype(int)
