"""The names of the columns that a model was fitted on, which LightGBM's versions keep in different ways."""

from typing import Any

from bridge.frameworks import structure
from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of


def feature_names(estimator: Any) -> list[str] | None:
    """None for a model that was fitted on a bare matrix."""
    steps = [*structure.first_steps(estimator)]
    counted = next((step for step in steps if getattr(step, "n_features_in_", 0)), None)
    stored = getattr(counted, "feature_names_in_", None)
    names = None if stored is None else [str(name) for name in stored]
    # LightGBM 4.4 has no such attribute. In 4.5 and 4.6, it holds made-up names for a matrix.
    if library_of(steps[-1]) == "lightgbm" and (names is None or _are_made_up(names)):
        booster = booster_of(steps[-1])
        names = booster.feature_name()
        return None if _are_made_up(names) and not booster.pandas_categorical else names
    return names


def _are_made_up(names: list[str]) -> bool:
    return names == [f"Column_{place}" for place in range(len(names))]
