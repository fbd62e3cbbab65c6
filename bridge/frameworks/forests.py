"""Finds the trees and bin edges anywhere in a model, each with the model's own way to its features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bridge.frameworks import answers, sklearn_trees, structure
from bridge.frameworks.boosters import catboost_model, categories, reading
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.private import private
from bridge.ir.tensors import Array
from bridge.text import first_line
from bridge.validation import Source, Stage
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Forest, Splits

Feed = Callable[[Any], Any]
"""Takes a batch of the model's inputs, and gives the frame or matrix that one step gets."""


def forests_of(estimator: Any, feed: Feed, source_of: Callable[[Any], Source]) -> Iterator[Forest]:
    """`source_of` makes the Source for one step alone."""
    paths = (path for path, _ in structure.single_steps(estimator))
    for index, (path, (step, own)) in enumerate(zip(paths, _fed_steps(estimator, feed), strict=True)):
        alone = partial(_alone, source_of, step, own) if own is not feed else None
        for found in _in_step(step, own):
            features = partial(_features, found.feed, found.missing)
            is_sparse = partial(_is_sparse, found.feed)
            yield Forest(Stage(index, path), found.trees, features, found.has_leaves, alone, is_sparse)


def last_bit_cause(estimator: Any) -> str:
    """Why a repaired export can differ at the last step's thresholds, or "" if it has no such reason."""
    *earlier, last = (step for _, step in structure.single_steps(estimator))
    names = [
        type(step).__name__
        for step in earlier
        if getattr(step, "func", None) in (np.sin, np.cos) or type(step).__name__ == "Normalizer"
    ]
    if not names or next(_in_step(last, np.asarray), None) is None:
        return ""
    return (
        f"ONNX Runtime computes {names[0]} to all but the last bit, and that bit decides for a value "
        "exactly at one of this step's thresholds. Fit the pipeline without it, if you can."
    )


@dataclass(frozen=True)
class _Found:
    """Trees, and what they read. `missing` takes their input, and gives the numbers that count as NaN."""

    trees: Sequence[Splits]
    feed: Feed
    has_leaves: bool = True
    missing: Callable[[Any], list[float]] = lambda _: []


def _then(feed: Feed, function: Callable[[Any], Any]) -> Feed:
    return lambda batch: function(feed(batch))


def _fed_steps(estimator: Any, feed: Feed) -> Iterator[tuple[Any, Feed]]:
    """Each single step, in running order."""
    if (parts := structure.parts(estimator)) is None:
        yield from [] if structure.passes_through(estimator) else [(estimator, feed)]
        return
    selections = {name: columns for name, _, columns in getattr(estimator, "transformers_", ())}
    feed = _then(feed, partial(structure.as_fitted, estimator)) if selections else feed
    for name, part in parts:
        select = partial(private("sklearn.utils", "_safe_indexing"), indices=selections.get(name), axis=1)
        yield from _fed_steps(part, _then(feed, select) if selections else feed)
        if hasattr(estimator, "steps") and not structure.passes_through(part):
            feed = _then(feed, partial(_transformed, part))


def _transformed(step: Any, rows: Any) -> Any:
    return step.transform(answers.copied(rows))


def _in_step(step: Any, feed: Feed) -> Iterator[_Found]:
    name = type(step).__name__
    if structure.is_own(step):
        return
    if library_of(step):
        yield _of_booster(step, feed)
    elif catboost_model.is_catboost(step):
        if not catboost_model.other_features(step):
            trees = [tree.after_rounding() for tree in catboost_model.read(step)[0]]
            yield _Found(trees, _then(feed, partial(_in_order, catboost_model.feature_names(step))))
    elif name.startswith("HistGradientBoosting"):
        encoder = private(step, "_preprocessor", None)
        yield _Found(
            [*sklearn_trees.of_histograms(step)], _then(feed, encoder.transform) if encoder else feed
        )
    elif name in ("KBinsDiscretizer", "Binarizer"):
        yield _Found([Splits.of_edges(dict(enumerate(_edges(step))))], feed, has_leaves=False)
    elif hasattr(step, "tree_"):
        yield _Found([sklearn_trees.of_estimator(step, step.tree_.value)], feed)
    else:
        yield from _in_members(step, feed)


def _in_order(names: list[str] | None, rows: Any) -> Any:
    return rows[names] if names and set(names) <= set(getattr(rows, "columns", ())) else rows


def _edges(step: Any) -> list[Any]:
    if hasattr(step, "bin_edges_"):  # A value at an edge belongs to the bin above it.
        return [np.nextafter(edges[1:-1].astype(np.float64), -np.inf) for edges in step.bin_edges_]
    return [[step.threshold]] * getattr(step, "n_features_in_", 0)


def _in_members(step: Any, feed: Feed) -> Iterator[_Found]:
    """The plain trees of an ensemble make one forest."""
    plain = []
    for member, places in _members(step):
        if hasattr(member, "tree_") and not hasattr(step, "order_"):
            tree = sklearn_trees.of_estimator(member, member.tree_.value)
            plain.append(tree if places is None else replace(tree, features=places[tree.features.clip(0)]))
    yield from [_Found(plain, feed)] if plain else []
    for member, own in _other_members(step, feed):
        for inner, inner_feed in _fed_steps(structure.unwrapped(member), own):
            yield from _in_step(inner, inner_feed)


def fed_models(estimator: Any, feed: Feed) -> Iterator[tuple[Any, Feed]]:
    """Each single step and each model inside one, but for the plain trees of an ensemble."""
    for step, own in _fed_steps(structure.unwrapped(estimator), feed):
        yield step, own
        for member in _other_members(step, own):
            yield from fed_models(*member)


def _members(step: Any) -> Iterator[tuple[Any, Any]]:
    """Each member, with the places of its features if it gets only some."""
    subsets = getattr(step, "estimators_features_", None)
    for index, member in enumerate(structure.wrapped_models(step) or structure.members(step)):
        # An IsolationForest that draws every feature leaves them in their order.
        places: Any = subsets and subsets[index]
        is_whole = type(step).__name__ == "IsolationForest" and len(places) == step.n_features_in_
        yield member, None if is_whole else places


def _other_members(step: Any, feed: Feed) -> Iterator[tuple[Any, Feed]]:
    for index, (member, places) in enumerate(_members(step)):
        if hasattr(step, "order_"):
            yield member, _then(feed, partial(_chained, step, index))
        elif not hasattr(member, "tree_"):
            select = partial(private("sklearn.utils", "_safe_indexing"), indices=places, axis=1)
            yield member, feed if places is None else _then(feed, select)
    if hasattr(step, "final_estimator_"):
        yield step.final_estimator_, _then(feed, step.transform)
    if type(step).__name__ in ("RFE", "RFECV") and hasattr(step, "predict"):
        yield step.estimator_, _then(feed, step.transform)


def _chained(chain: Any, index: int, rows: Any) -> Array:
    """A link of a chain reads the answers of the links before it too."""
    answer = getattr(chain, getattr(chain, "chain_method_", "predict"))(rows)
    return np.hstack([answers.matrix(rows), answer[:, chain.order_[:index]]])


def _of_booster(model: Any, feed: Feed) -> _Found:
    found, coded = reading.read(model).trees, _then(feed, partial(_with_codes, model))
    if library_of(model) == "lightgbm":
        return _Found([*found], coded)
    own = [model.missing] if getattr(model, "missing", None) is not None else []
    rounding = [tree.after_rounding() for tree in found]
    return _Found(rounding, coded, missing=lambda rows: own + [0.0] * hasattr(rows, "toarray"))


def _with_codes(model: Any, rows: Any) -> Any:
    places = [at for at, dtype in enumerate(getattr(rows, "dtypes", ())) if str(dtype) == "category"]
    rows = rows.copy() if places else rows
    for place, listed in categories.of_features(model, places).items() if places else ():
        codes = listed.get_indexer(rows.iloc[:, place].astype(object))
        rows.isetitem(place, np.where(codes < 0, np.nan, codes))
    return rows


def _features(feed: Feed, missing: Callable[[Any], list[float]], batch: Any, places: Array) -> Array:
    try:
        with answers.quietly():
            rows = feed(batch)
            if hasattr(rows, "iloc"):
                table = rows.iloc[:, places].to_numpy(np.float64, na_value=np.nan)
            elif hasattr(rows, "toarray"):
                table = rows.tocsr()[:, places].toarray().astype(np.float64, copy=False)
            else:
                table = np.asarray(rows)[:, places].astype(np.float64, copy=False)
    except Exception as error:  # A pipeline may hold the user's own code.
        raise RefusedRowsError(first_line(error)) from None
    markers = [marker for marker in missing(rows) if marker == marker]
    return np.where(np.isin(table, markers), np.nan, table) if markers else np.asarray(table)


def _is_sparse(feed: Feed, batch: Any) -> bool:
    try:
        with answers.quietly():
            return hasattr(feed(batch), "toarray")
    except Exception:  # The model refuses these rows, which `_features` reports.
        return False


def _alone(source_of: Callable[[Any], Source], step: Any, feed: Feed, batch: Any) -> tuple[Source, Any]:
    with answers.quietly():
        return source_of(step), feed(batch)
