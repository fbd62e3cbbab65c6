"""Lets a model that starts with a DictVectorizer take a table, whose rows stand for the dicts."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import Pipeline


class FrameVectorizer(DictVectorizer):  # type: ignore[misc]
    """A fitted DictVectorizer that takes a DataFrame. `keys` are its columns, if they are known."""

    keys: Sequence[Any] | None = None

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Each key of the dicts, with its texts. A key that also has a feature of its own has had gaps."""
        found: dict[str, list[Any]] = {}
        for name in self.feature_names_:
            key, is_text, text = str(name).partition(self.separator)
            found.setdefault(key, []).extend([text] if is_text else [])
        texts = {key: found.get(key, []) for key in (found if self.keys is None else self.keys)}
        return {key: own + [np.nan] * bool(own and key in self.vocabulary_) for key, own in texts.items()}

    @property
    def feature_names_in_(self) -> Any:
        return np.array([*self.columns], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.columns)

    def transform(self, rows: Any) -> Any:
        return DictVectorizer.transform(self, as_records(rows))


def as_records(rows: Any) -> Any:
    """The rows of a table of pandas, Polars or Arrow as dicts. Dicts stay as they are."""
    for method in ("to_dicts", "to_pylist"):
        if hasattr(type(rows), method):
            return getattr(rows, method)()
    return rows.to_dict("records") if hasattr(rows, "iloc") else rows


def on_frames(estimator: Any, keys: Sequence[Any] | None = None) -> Any:
    """The estimator itself or, if it takes dicts, one that shares its fitted steps and takes a DataFrame."""
    if type(estimator) is DictVectorizer and hasattr(estimator, "vocabulary_"):
        made: Any = FrameVectorizer()
        made.__dict__.update(vars(estimator), keys=keys)
        return made
    if isinstance(estimator, Pipeline):
        (name, first), *others = estimator.steps
        if (changed := on_frames(first, keys)) is not first:
            estimator = copy(estimator)
            estimator.steps = [(name, changed), *others]
    return estimator
