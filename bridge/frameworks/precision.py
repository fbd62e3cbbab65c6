"""Finds the columns that a model was fitted on as float32, which a text file does not say."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bridge import ir
from bridge.frameworks import structure
from bridge.frameworks.boosters.catboost_model import is_catboost
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.inputs import Inputs
from bridge.frameworks.threshold_precision import (
    MOST_MEMBERS,
    MOST_VALUES,
    Readers,
    members,
    shown_by_thresholds,
    shown_without_rows,
)
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.reading import Table

_DOUBLE = ir.DataType.DOUBLE


def as_fitted(inputs: Inputs, table: Table, differs: Callable[[Inputs], bool]) -> Inputs:
    """`inputs` with float32 for each double that the model shows to be one, if that can change an answer.

    `differs` says whether other types change the answers for the table's first rows. With no rows, they may.
    """
    free = [c for c in inputs.schema.columns if c.dtype is _DOUBLE and c.name not in inputs.stated]
    if not free:
        return inputs
    rows = table.head(inputs.schema.columns, MOST_VALUES)
    count = 0 if rows is None else rows.num_rows
    names = [column.name for column in inputs.columns for _ in range(column.size)]
    values: dict[int, Array] = {}
    for column in free:
        items = Flat.of(rows.column(column.name)).items if count else np.empty(0)
        values |= dict(enumerate(items.reshape(count, column.size).T, names.index(column.name)))

    def retyped(places: set[int]) -> Inputs:
        return inputs.retyped({names[at]: ir.DataType.FLOAT for at in places if at in values})

    with np.errstate(all="ignore"):
        computed, origins = shown_without_rows(inputs.readers, [*values])
        single, widened = shown_by_thresholds(inputs.readers, values if count else origins)
    single |= computed
    if count and not inputs.is_matrix:  # Only text is yet to be rounded, and a matrix has one type.
        single |= widened
    single |= _shown_by_categories(inputs.readers)
    single |= {at for at, listed in inputs.categories.items() if _is_rounded(listed)}
    learned = _shown_by_attributes(inputs.readers)
    if learned - single and (not count or _has_jumps(inputs.estimator) or differs(retyped(single | learned))):
        single |= learned
    return retyped(single)


def _shown_by_categories(readers: Readers) -> set[int]:
    """The inputs whose known categories are float32 roundings, such as 0.10000000149."""
    return {
        at
        for at, own in enumerate(readers)
        for reader in own
        if hasattr(reader.step, "categories_") and _is_rounded(reader.step.categories_[reader.place])
    }


def _is_rounded(categories: Any) -> bool:
    if categories.dtype.kind != "f":
        return False
    with np.errstate(over="ignore"):
        single = (wide := np.asarray(categories, float)[np.isfinite(categories)]).astype(np.float32)
    return bool((single == wide).all() and (single.astype(str).astype(float) != wide).any())


def _shown_by_attributes(readers: Readers) -> set[int]:
    """The inputs of steps that have learned float32 arrays. A step that makes float32 itself hides that."""
    steps = {id(reader.step): reader.step for own in readers for reader in own}
    single = {key for key, step in steps.items() if _has_learned_float32(step)}
    return {
        at
        for at, own in enumerate(readers)
        for reader in own
        if id(reader.step) in single and not any(hasattr(r.step, "categories_") for r in reader.before)
    }


def _has_learned_float32(step: Any) -> bool:
    if not type(step).__module__.startswith("sklearn.") or hasattr(step, "categories_"):
        return False
    learned = (value for name, value in vars(step).items() if name.endswith("_") or name.startswith("_fit"))
    for value in learned:
        is_list = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object)
        value = next(iter(value), None) if is_list else value
        if isinstance(value, np.ndarray | np.dtype) and getattr(value, "dtype", value) == np.float32:
            return True
    return any(map(_has_learned_float32, structure.wrapped_models(step)[:1]))


def _has_jumps(estimator: Any) -> bool:
    """Whether the last bit of a value can decide an answer, at a tree's threshold or a bin's edge."""
    for _, step in structure.single_steps(estimator):
        is_trees = any(hasattr(step, name) for name in ("tree_", "is_categorical_", "bin_edges_"))
        is_booster = library_of(step) or is_catboost(step)
        if is_trees or is_booster or any(map(_has_jumps, members(step)[:MOST_MEMBERS])):
            return True
    return False
