"""Finds the input values at which a model's answer jumps, so that probe rows can lie at and beside them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.frameworks import answers, structure
from bridge.frameworks.inputs import Inputs
from bridge.frameworks.repairs import boosters, histograms, trees
from bridge.ir.tensors import Array
from bridge.tables.columns import Known, Schema

Splits = tuple[Array, Array]
"""The places of some of a step's features, and for each a value at which the step's answer jumps."""

_MOST_CUTS = 512


def _bin_edges(step: Any) -> Splits:
    return _flat([edges[1:-1] for edges in step.bin_edges_])


_SPLITS: dict[str, Callable[[Any], Splits]] = {
    "DecisionTreeClassifier": trees.splits,
    "DecisionTreeRegressor": trees.splits,
    "ExtraTreeClassifier": trees.splits,
    "ExtraTreeRegressor": trees.splits,
    "HistGradientBoostingClassifier": histograms.splits,
    "HistGradientBoostingRegressor": histograms.splits,
    **dict.fromkeys(("LGBMModel", "XGBModel", "BoosterClassifier", "BoosterRegressor"), boosters.splits),
    "KBinsDiscretizer": _bin_edges,
    "Binarizer": lambda step: _flat([[step.threshold]] * getattr(step, "n_features_in_", 0)),
}
"""By the name of a step's class. An ensemble that is not listed has the splits of its members."""


def with_cuts(inputs: Inputs) -> Schema:
    """The schema of `inputs`, with the model's thresholds and bin edges as the cuts of numeric columns."""
    cuts = _cuts(inputs.estimator, sum(column.size for column in inputs.columns))
    known, start = dict(inputs.schema.known), 0
    for column in inputs.columns:
        own, before = cuts[start : start + column.size], known.get(column.name, Known())
        start += column.size
        if any(map(len, own)) and column.dtype and not column.dtype.is_string() and not before.values:
            known[column.name] = replace(before, cuts=tuple(tuple(c.tolist()) for c in own))
    return replace(inputs.schema, known=known)


def last_bit_cause(estimator: Any) -> str:
    """Why a repaired export can differ at the last step's thresholds, or "" if it has no such reason."""
    *earlier, last = (step for _, step in structure.single_steps(estimator))
    names = [
        type(step).__name__
        for step in earlier
        if type(step).__name__ == "Normalizer" or getattr(step, "func", None) in (np.sin, np.cos)
    ]
    if not names or next(_splits(last), None) is None:
        return ""
    return (
        f"ONNX Runtime computes {names[0]} to all but the last bit, and that bit decides for a value "
        "exactly at one of this step's thresholds. Fit the pipeline without it, if you can."
    )


def _flat(cuts: Sequence[Any]) -> Splits:
    return np.repeat(np.arange(len(cuts)), [*map(len, cuts)] or 0), np.concatenate([[], *cuts])


def _by_feature(parts: Sequence[Splits], width: int) -> list[Array]:
    """For each feature, its distinct finite cuts in ascending order. Of very many, an even choice."""
    places = np.concatenate([np.empty(0, int), *(part[0] for part in parts)])
    values = np.concatenate([[], *(part[1] for part in parts)])
    finite = np.isfinite(values)
    order = np.argsort(places[finite])
    groups = np.split(values[finite][order], places[finite][order].searchsorted(np.arange(1, width)))
    return [cuts[:: len(cuts) // _MOST_CUTS + 1] for cuts in map(np.unique, groups)]


def _cuts(estimator: Any, width: int) -> list[Array]:
    """The cuts of each input, from every step that reads it alone or after scalers and imputers."""
    by_step: dict[int, list[tuple[int, structure.Reader]]] = defaultdict(list)
    for origin, readers in enumerate(structure.readers(estimator, width)):
        for reader in readers:
            by_step[id(reader.step)].append((origin, reader))
    found: list[Splits] = []
    on_output: dict[int, list[Splits]] = defaultdict(list)
    for _, step in reversed([*structure.single_steps(estimator)]):
        if not (read := by_step[id(step)]):
            continue
        size = getattr(step, "n_features_in_", 0) or 1 + max(reader.place for _, reader in read)
        if not (parts := [*_splits(step), *_undone(step, on_output[id(step)], size)]):
            continue
        cuts = _by_feature(parts, size)
        for origin, reader in read:
            own = cuts[reader.place]
            if reader.before:
                earlier = reader.before[-1]
                on_output[id(earlier.step)].append((np.full(len(own), earlier.place), own))
            else:
                found.append((np.full(len(own), origin), own))
    return _by_feature(found, width)


def _splits(step: Any) -> Iterator[Splits]:
    step = structure.unwrapped(step)
    if own := next((_SPLITS[kind.__name__] for kind in type(step).__mro__ if kind.__name__ in _SPLITS), None):
        yield own(step)
    elif structure.parts(step) is not None:
        yield _flat(_cuts(step, getattr(step, "n_features_in_", 0)))
    else:
        subsets = getattr(step, "estimators_features_", None)
        for index, member in enumerate(structure.members(step)):
            # An IsolationForest that draws every feature leaves them in their order.
            is_drawn = subsets is not None and (
                type(step).__name__ != "IsolationForest" or len(subsets[index]) < step.n_features_in_
            )
            for places, values in _splits(member):
                yield subsets[index][places] if subsets and is_drawn else places, values


def _undone(step: Any, parts: list[Splits], width: int) -> list[Splits]:
    """The values that a step turns into these, or none if it cannot say."""
    if structure.only_copies(step) or not any(len(values) for _, values in parts):
        return parts
    is_scaler = type(step).__module__.startswith("sklearn.") and not hasattr(step, "categories_")
    if not (is_scaler and hasattr(step, "inverse_transform")):
        return []
    cuts = _by_feature(parts, width)
    rows = np.column_stack([np.resize(own, max(map(len, cuts))) for own in cuts])
    with answers.quietly():
        rows = np.asarray(step.inverse_transform(rows), np.float64)
    return [_flat([rows[: len(own), place] for place, own in enumerate(cuts)])]
