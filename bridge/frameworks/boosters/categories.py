"""The pandas category columns that a model was trained on. Its trees split on their codes."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import pandas as pd

from bridge.errors import InvalidValueError
from bridge.frameworks import structure
from bridge.frameworks.boosters import xgboost_categories
from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of
from bridge.ir.tensors import Array
from bridge.tables.columns import Known

Categories = dict[int, pd.Index]
"""For the places of some features, their categories in the order of their codes."""


def of_inputs(
    readers: Sequence[Sequence[structure.Reader]], has_words: Callable[[int], bool] | None
) -> Categories:
    """The inputs that reach a model as category columns, from the steps that read each input.

    `has_words` says whether the data has text in an input. Without it, doubtful inputs are left out.
    """
    origins: dict[int, tuple[Any, dict[int, int]]] = {}
    for origin, found in enumerate(readers):
        for reader in (reader for reader in found if not reader.before):
            origins.setdefault(id(reader.step), (reader.step, {}))[1][reader.place] = origin
    made: Categories = {}
    for step, inputs in origins.values():
        if not any(map(library_of, [step, *structure.members(step)])):
            continue
        for model in _of_xgboost(step):
            xgboost_categories.check_read(model, booster_of(model), inputs)
        texts = None if has_words is None else [place for place in inputs if has_words(inputs[place])]
        made |= {inputs[at]: listed for at, listed in of_features(step, texts).items() if at in inputs}
    return made


def of_features(estimator: Any, likely: Collection[int] | None) -> Categories:
    """The category columns of a model, or of the models inside it. `likely` settles a doubt."""
    estimator = structure.unwrapped(estimator)
    if not (library := library_of(estimator)):
        members = structure.members(estimator)
        return {at: listed for member in members for at, listed in of_features(member, likely).items()}
    booster = booster_of(estimator)
    if library == "lightgbm":
        return _placed(booster, likely) if booster.pandas_categorical else {}
    return {at: pd.Index(listed.to_pandas()) for at, listed in xgboost_categories.stored(booster).items()}


def check_values(readers: Sequence[structure.Reader], values: Any, categories: pd.Index) -> None:
    """Raise InvalidValueError if a text column's values show that XGBoost has stored its categories cut."""
    for reader in readers:
        for model in _of_xgboost(reader.step):
            unseen = map(str, _unseen(values, categories))
            xgboost_categories.check_whole_for(booster_of(model), reader.place, unseen)


def refuse_unseen(readers: Sequence[structure.Reader], column: Any, categories: pd.Index) -> None:
    """Raise for an unseen category, in place of a version of XGBoost that would take it for another."""
    if any(_of_xgboost(reader.step) for reader in readers) and xgboost_categories.takes_unseen_for_known():
        for value in _unseen(column, categories):
            raise ValueError(f"Found a category not in the training set of XGBoost: {value!r}")


def check_pickled(model: Any) -> None:
    """Raise if the categories in this object, which another version of XGBoost pickled, may be damaged."""
    if library_of(model) == "xgboost" and not hasattr(model, "fit"):
        xgboost_categories.check_saved(model, None)
    for _, step in structure.single_steps(structure.unwrapped(model)):
        if library_of(step) == "xgboost" and hasattr(step, "n_features_in_"):
            xgboost_categories.check_whole(booster_of(step), None)
        for member in structure.members(step):
            check_pickled(member)


def _of_xgboost(step: Any) -> list[Any]:
    """The models of XGBoost that read this step's input."""
    step = structure.unwrapped(step)
    if library_of(step) == "xgboost":
        return [step]
    return [model for member in structure.members(step) for model in _of_xgboost(member)]


def _unseen(values: Any, categories: pd.Index) -> list[Any]:
    seen = {*known(categories).values, ""}
    return [value for value in pd.Series(values).dropna().unique().tolist() if value not in seen]


def are_texts(categories: pd.Index) -> bool:
    return categories.dtype.kind not in "iufb"


def known(categories: pd.Index) -> Known:
    return Known(tuple(map(str, categories) if are_texts(categories) else categories.tolist()))


def column(values: Array, categories: pd.Index) -> pd.Categorical:
    """Unseen values stay categories of their own, for the model to refuse or to read as missing."""
    seen = categories.tolist()
    by_value = {str(item) if are_texts(categories) else item: item for item in seen}
    taken = set(seen)
    codes, distinct = pd.factorize(values)
    items = [by_value.get(item, None if item == "" else item) for item in distinct.tolist()]
    unseen = [item for item in items if item is not None and item not in taken]
    if categories.dtype.kind in "iu":  # XGBoost takes no floats as categories, and would say only that.
        unseen = [int(item) if isinstance(item, float) and item.is_integer() else item for item in unseen]
    listed = pd.Index([*seen, *unseen]) if unseen else categories
    places = {item: code for code, item in enumerate(listed.tolist())}
    recoded = pd.Index([*(places.get(item, -1) for item in items), -1])
    return pd.Categorical.from_codes(recoded[codes], listed)


def _placed(booster: Any, likely: Collection[int] | None) -> Categories:
    """LightGBM keeps the lists in the order of their columns, but not which columns those are.

    This finds the placement that best fits the range of each feature in training.
    """
    lists, ranges = booster.pandas_categorical, _ranges(booster)

    def fit(listed: list[Any], place: int) -> int | None:
        bonus = 4 * (place in (likely or ()))
        if (span := ranges[place]) is None:
            return bonus + 1
        is_categorical, low, high = span
        if low < -is_categorical or high >= len(listed) or low % 1 or high % 1:
            return None
        return bonus + 1 + is_categorical

    # For each number of lists, the best total so far and at most two placements that reach it.
    best: dict[int, tuple[int, list[tuple[int, ...]]]] = {0: (0, [()])}
    for place in range(len(ranges)):
        for count in sorted(best, reverse=True):
            if count < len(lists) and (score := fit(lists[count], place)) is not None:
                total, ways = best[count][0] + score, [(*way, place) for way in best[count][1]]
                other, others = best.get(count + 1, (-1, []))
                if total >= other:
                    best[count + 1] = total, _distinct([*(others if total == other else ()), *ways], ranges)
    ways = best.get(len(lists), (0, []))[1]
    if len(ways) == 1:
        return dict(zip(ways[0], map(pd.Index, lists), strict=True))
    if likely is None:
        return {}
    raise InvalidValueError(
        "LightGBM does not record which columns were pandas categories, and several columns fit. "
        "Give data in which they hold text, or train on the categories' codes"
    )


def _distinct(ways: list[tuple[int, ...]], ranges: Sequence[object]) -> list[tuple[int, ...]]:
    """At most two placements. Those that differ only in features which no tree can read count as one."""
    return [*{tuple(at if ranges[at] else -1 for at in way): way for way in ways}.values()][:2]


def _ranges(booster: Any) -> list[tuple[bool, float, float] | None]:
    """For each feature: whether it is categorical, and its extremes in training. None if it was of no use."""
    line = booster.model_to_string(num_iteration=1).partition("\nfeature_infos=")[2].partition("\n")[0]
    found: list[tuple[bool, float, float] | None] = []
    for text in line.split():
        numbers = [float(item) for item in text.strip("[]").split(":") if item != "none"]
        found.append((not text.startswith("["), min(numbers), max(numbers)) if numbers else None)
    return found
