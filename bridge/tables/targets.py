"""Tells the features of a model that has no column names from the target, which a file often still holds."""

from collections.abc import Callable, Sequence

import numpy as np

from bridge.ir.tensors import Array
from bridge.tables.columns import plain_name
from bridge.tables.matching import Fields, Places
from bridge.tables.resemblance import is_index

_TARGETS = ("target", "label")
_MOST_EXTRA = 4
_LEAST_FIT, _LEAD = 0.3, 0.2


def features_beside_target(
    width: int, fields: Fields, numbers: Array, predict: Callable[[Array], Array | None]
) -> Places | None:
    """The `width` fields from which the model predicts another field, or all but the one named as a target.

    `numbers` has a row of sample values for each field. Returns None if no reading is clearly the best.
    """
    places = [*range(fields.margin, len(fields.names))]
    if any(fields.names) and is_index(fields.names[places[0]]):
        del places[0]
    if not 0 < len(places) - width <= _MOST_EXTRA:
        return None
    unnamed = [place for place in places if plain_name(fields.names[place]) not in _TARGETS]
    fits = {}
    for run in {*_runs(places, width), *_runs(unnamed, width)}:
        predicted = predict(numbers[list(run)].T)
        fits[run] = max(_fit(predicted, numbers[place]) for place in set(places) - set(run))
    *_, second, best = sorted(fits, key=fits.__getitem__)
    if fits[best] >= max(_LEAST_FIT, fits[second] + _LEAD):
        return best
    return tuple(unnamed) if len(unnamed) == width else None


def _runs(places: Sequence[int], width: int) -> list[Places]:
    return [tuple(places[start : start + width]) for start in range(len(places) - width + 1)]


def _fit(predicted: Array | None, actual: Array) -> float:
    """Up to 1: R squared, or how far the share of equal values exceeds that of the commonest value."""
    if predicted is None or not (known := np.isfinite(predicted) & np.isfinite(actual)).any():
        return 0
    predicted, actual = predicted[known], actual[known]
    commonest = np.unique(actual, return_counts=True)[1].max() / len(actual)
    if commonest == 1:
        return 0
    with np.errstate(all="ignore"):
        explained = 1 - np.mean((predicted - actual) ** 2) / actual.var()
    return float(max(0, explained, (np.mean(predicted == actual) - commonest) / (1 - commonest)))
