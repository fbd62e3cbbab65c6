"""The ways in which Python says that a value is missing, and the one that an ONNX input stands for."""

from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks import structure


def missing_text(readers: list[structure.Reader], marker: Any = np.nan) -> Any:
    """What the empty text stands for in a column: itself, None or NaN. pandas reads an empty cell as NaN.

    An imputer of NaN passes the other two on, so an encoder after it may know one as a category.
    """
    for reader in reversed(readers):
        step = reader.step
        if reads_text(step):
            marker = ""
        elif hasattr(step, "categories_"):
            marker = next(filter(is_blank, step.categories_[reader.place]), marker)
        elif is_blank(own := getattr(step, "missing_values", 0)):
            fill = step.statistics_[reader.place] if hasattr(step, "statistics_") else 0
            is_fill = fill is not None and is_same_blank(marker, fill)
            is_passed_on = not is_same_blank(marker, np.nan) and not is_fill
            marker = marker if is_passed_on and has_encoder(readers) else np.nan if own is pd.NA else own
    return marker


def has_encoder(readers: list[structure.Reader]) -> bool:
    return any(hasattr(reader.step, "categories_") for reader in readers)


def is_blank(value: Any) -> bool:
    """Whether this is one of the ways to say that a value is missing: the empty text, None or NaN."""
    return not value if isinstance(value, str) else bool(pd.isna(value))


def is_same_blank(one: Any, other: Any) -> bool:
    kinds = {(value is None, isinstance(value, str)) for value in (one, other)}
    return is_blank(one) and is_blank(other) and len(kinds) == 1


def reads_text(step: Any) -> bool:
    return hasattr(step, "build_analyzer")
