"""Finds the rows whose answer depends on which of several equally near points a step takes."""

from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.utils.extmath import row_norms

from bridge.frameworks import answers
from bridge.frameworks.forests import Feed, fed_models
from bridge.frameworks.private import private
from bridge.ir.tensors import Array

# Rounding may move a squared distance by these shares of itself, and of the row's squared length.
_OF_DISTANCE, _OF_LENGTH = 2e-6, 1e-14
_MORE_NEIGHBORS, _ROWS_AT_ONCE = 16, 256
_CENTERS = ("cluster_centers_", "subcluster_centers_", "centroids_")


def tied_rows(estimator: Any, feed: Feed, batch: Any) -> Array:
    """A mask of those rows. It raises whatever a step raises for a row that it refuses."""
    tied = np.zeros(len(batch), bool)
    for step, own in fed_models(estimator, feed):
        if find := _finder(step):
            with answers.quietly():
                for at in range(0, len(batch), _ROWS_AT_ONCE):
                    tied[at : at + _ROWS_AT_ONCE] |= find(step, own(batch[at : at + _ROWS_AT_ONCE]))
    return tied


def _finder(step: Any) -> Any:
    if type(step).__name__ == "KNNImputer":
        return _among_donors
    if not type(step).__module__.startswith("sklearn."):
        return None
    if hasattr(step, "kneighbors"):
        return _among_neighbors
    if hasattr(step, "radius_neighbors"):
        return _at_the_radius
    return _among_centers if any(hasattr(step, name) for name in _CENTERS) else None


def _numbers(rows: Any) -> Any:
    return rows.astype(np.float64) if hasattr(rows, "toarray") else np.array(rows, np.float64)


def _are_equal(distances: Array, other: Any, rows: Any) -> Array:
    lengths = row_norms(_numbers(rows), squared=True)[:, None]
    return np.asarray(abs(distances**2 - other**2) <= _OF_DISTANCE * other**2 + _OF_LENGTH * lengths)


def _decides(distances: Array, targets: Array, count: int, rows: Any) -> Array:
    """Whether a point left out is as near as the last of the `count` taken, and the tied targets differ."""
    if count >= distances.shape[1]:
        return np.zeros(len(distances), bool)
    equal = _are_equal(distances, distances[:, [count - 1]], rows)
    differs = (targets != targets[:, [count - 1]]).reshape(*equal.shape, -1).any(axis=2)
    differs[:, count + _MORE_NEIGHBORS - 1 :] = True  # The tie may go on beyond the points that were found.
    return np.asarray(equal[:, count] & (equal & differs).any(axis=1))


def _among_neighbors(model: Any, rows: Any) -> Array:
    count = min(model.n_neighbors + _MORE_NEIGHBORS, model.n_samples_fit_)
    distances, places = model.kneighbors(rows, count)
    targets = private(model, "_y", None)
    return _decides(distances, places if targets is None else targets[places], model.n_neighbors, rows)


def _at_the_radius(model: Any, rows: Any) -> Array:
    found = model.radius_neighbors(rows, model.radius * (1 + _OF_DISTANCE))[0]
    farthest = np.array([[own.max(initial=0)] for own in found])
    return _are_equal(farthest, model.radius, rows)[:, 0]


def _among_centers(model: Any, rows: Any) -> Array:
    centers = next(getattr(model, name) for name in _CENTERS if hasattr(model, name))
    distances = np.sort(pairwise_distances(_numbers(rows), centers, getattr(model, "metric", "euclidean")))
    return np.asarray(_are_equal(distances[:, 1:2], distances[:, :1], rows).any(axis=1))


def _among_donors(imputer: Any, rows: Any) -> Array:
    rows, lacks = _numbers(rows), private(imputer, "_mask_fit_X")
    rows[rows == imputer.missing_values] = np.nan
    donors, tied = np.where(lacks, np.nan, private(imputer, "_fit_X")), np.zeros(len(rows), bool)
    for place in np.flatnonzero(np.isnan(rows).any(axis=0) & ~lacks.all(axis=0)):
        gaps, own = np.isnan(rows[:, place]), donors[~lacks[:, place]]
        distances, known = nan_euclidean_distances(rows[gaps], own), np.nan_to_num(rows[gaps])
        order = np.argsort(distances)[:, : imputer.n_neighbors + _MORE_NEIGHBORS]
        distances = np.take_along_axis(distances, order, axis=1)
        tied[gaps] |= _decides(distances, own[order, place], imputer.n_neighbors, known)
        if imputer.weights == "distance":  # Rounding decides the weights of two donors at no distance.
            tied[gaps] |= _are_equal(distances[:, 1:2], 0, known).any(axis=1)
    return tied
