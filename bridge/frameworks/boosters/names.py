"""The names of the columns that a model was fitted on, which LightGBM's versions keep in different ways."""

from typing import Any

from bridge.frameworks import structure
from bridge.frameworks.boosters import catboost_model
from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of


def feature_count(step: Any) -> int:
    """0 if the step does not say. A CatBoost model that was loaded from a file keeps only the names."""
    if catboost_model.is_catboost(step):
        return len(step.feature_names_)
    return int(getattr(step, "n_features_in_", 0) or 0)


def feature_names(estimator: Any) -> list[str] | None:
    """None for a model that was fitted on a bare matrix."""
    steps = [*structure.first_steps(estimator)]
    counted = next((step for step in steps if feature_count(step)), None)
    stored = getattr(counted, "feature_names_in_", None)
    if stored is None and catboost_model.is_catboost(steps[-1]):
        return catboost_model.feature_names(steps[-1])
    is_numbered = stored is not None and [*stored] == [*range(len(stored))]  # As in category_encoders.
    names = None if stored is None or is_numbered else [str(name) for name in stored]
    # LightGBM 4.4 has no such attribute. In 4.5 and 4.6, it holds made-up names for a matrix.
    if library_of(steps[-1]) == "lightgbm" and (names is None or _are_made_up(names)):
        booster = booster_of(steps[-1])
        names = booster.feature_name()
        return None if _are_made_up(names) and not booster.pandas_categorical else names
    return names


def _are_made_up(names: list[str]) -> bool:
    return names == [f"Column_{place}" for place in range(len(names))]
