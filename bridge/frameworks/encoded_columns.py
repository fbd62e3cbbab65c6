"""The columns that other libraries' steps read as categories, and those that they pass on unchanged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.boosters import catboost_model
from bridge.frameworks.records import FrameVectorizer
from bridge.ir.tensors import Array


@dataclass(frozen=True, eq=False)
class Listed:
    """Stands for a step as the reader of one feature, and lists its categories as scikit-learn does."""

    categories_: list[Array]
    is_hashed: bool = False
    """Whether it takes any text or whole number, and does not say which it was fitted on."""


def listed(step: Any, place: int) -> Listed | None:
    """None unless the step is another library's, and reads this feature as a category."""
    known: list[Any] | None = None
    if isinstance(step, FrameVectorizer):
        known = step.columns[step.feature_names_in_[place]]
    elif catboost_model.is_catboost(step):  # It keeps only hashes, and refuses NaN for a missing category.
        if place in step.get_cat_feature_indices() + step.get_text_feature_indices():
            return Listed([np.array([""], object)], is_hashed=True)
    elif is_encoder(step) and place < len(step.feature_names_in_):
        known = categories(step, step.feature_names_in_[place])
    if not known:
        return None
    are_numbers = not any(map(_needs_object, known))
    return Listed([np.array(known, None if are_numbers else object)])


def _needs_object(value: Any) -> bool:
    return type(value) is not float and (type(value) is not int or abs(value) > 2**53)


def categories(encoder: Any, name: Any) -> list[Any] | None:
    """What an encoder of category_encoders knows of a column, or None if it keeps no such list."""
    mapping = (getattr(encoder, "ordinal_encoder", None) or encoder).mapping if name in encoder.cols else None
    tables = {item["col"]: item["mapping"] for item in mapping} if isinstance(mapping, list) else mapping
    if (table := (tables or {}).get(name)) is None:
        return None
    return [*pd.Index(table if isinstance(table, dict) else table.index, dtype=object, tupleize_cols=False)]


def passed_on(step: Any) -> dict[int, int]:
    """For each output that is one of the step's inputs unchanged, the place of that input."""
    if not is_encoder(step):
        return {}
    names = [*step.feature_names_in_]
    kept = set(names) - set(step.cols)
    return {at: names.index(name) for at, name in enumerate(step.feature_names_out_) if name in kept}


def is_encoder(step: Any) -> bool:
    is_librarys = type(step).__module__.startswith("category_encoders.")
    return is_librarys and all(hasattr(step, name) for name in ("mapping", "cols", "feature_names_out_"))
