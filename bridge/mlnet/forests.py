"""Finds the trees and bin edges of an ML.NET pipeline, each with ML.NET's own way to its features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.errors import RunError, UnsupportedError
from bridge.ir.tensors import Array
from bridge.mlnet.repairs import forests
from bridge.mlnet.repairs.step import Transformer
from bridge.mlnet.repairs.trees import ensembles
from bridge.mlnet.runtime import Chain
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column
from bridge.validation import Source, Stage
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Forest, Splits

_MOST_ITEMS = 1 << 22

_Sets = dict[tuple[int, ...], int]
"""The slots of each categorical split, with the number of the feature that says if a row has one of them."""


def forests_of(
    chain: Chain, start: int, outputs: Sequence[Column], source_of: Callable[[Chain], Source]
) -> Iterator[Forest]:
    """Those from stage `start` up to the last that makes one of `outputs`."""
    makers = [at for at, made in enumerate(chain.layout.made) if set(made) & set(outputs)]
    for index, prefix in chain.by_step(start):
        if index <= max(makers, default=-1):
            with suppress(UnsupportedError):  # The transforms of ML.NET's older tools have other members.
                yield from _in_step(Transformer(prefix), chain.model.stages[index], source_of)


def _in_step(step: Transformer, stage: Stage, source_of: Callable[[Chain], Source]) -> Iterator[Forest]:
    def forest(column: Column, trees: list[Splits], sets: _Sets | None = None) -> Forest:
        features = partial(_features, step.before, column, list(sets or ()))
        return Forest(stage, trees, features, sets is not None, partial(_alone, step, column, source_of))

    if step.name.startswith("Normalizing"):
        for place, column in enumerate(step.sources):
            if step.kind(path := f"Columns.{place}.ModelParameters") == "Bin":
                bounds = step.get(f"{path}.UpperBounds")
                edges = {slot: own[:-1] for slot, own in enumerate(bounds if column.shape else [bounds])}
                yield forest(column, [Splits.of_edges(edges)])
    if "<" not in step.name or "<Prior" in step.name:
        return
    featurizes = step.name.startswith("TreeEnsembleFeaturization")
    column = step.source(step.get("_featureDetachedColumn.Name" if featurizes else "FeatureColumnName"))
    sets = _Sets()
    trees = [tree for path in ensembles(step, "Model") for tree in forests.read(step, path)]
    yield forest(column, [_splits(tree, column.size, sets) for tree in trees], sets)
    if "<Gam" in step.name:
        model = "Model.SubModel" if step.kind("Model") == "Calibrated" else "Model"
        slots, bounds = (step.get(f"{model}._{name}") for name in ("shapeToInputMap", "binUpperBounds"))
        yield forest(
            column, [Splits.of_edges({slot: own[:-1] for slot, own in zip(slots, bounds, strict=True)})]
        )


def _splits(tree: forests.Tree, width: int, sets: _Sets) -> Splits:
    splits = range(tree.splits)
    tests = [
        (sets.setdefault(tuple(tree.categories[at]), width + len(sets)), 0.5, False)
        if tree.is_categorical[at]
        else (tree.features[at], tree.thresholds[at], tree.nan_goes_left(at))
        for at in splits
    ]
    children = [(tree.node_id(tree.left[at]), tree.node_id(tree.right[at])) for at in splits]
    left, right = np.array(children + [(-1, -1)] * tree.leaves).T
    features, thresholds, nan_left = np.array(tests + [(0, 0, False)] * tree.leaves, np.float64).T
    return Splits(left=left, right=right, features=features, thresholds=thresholds, nan_left=nan_left)


def _features(before: Chain, column: Column, sets: list[tuple[int, ...]], batch: Any, places: Array) -> Array:
    table, is_plain = np.empty((batch.num_rows, len(places))), places < column.size
    chosen = [sets[place - column.size] for place in places[~is_plain]]
    members, starts = (
        np.array([slot for own in chosen for slot in own], int),
        np.cumsum([0, *map(len, chosen)]),
    )
    step = max(1, _MOST_ITEMS // max(column.size, len(members)))
    for start in range(0, batch.num_rows, step):
        try:
            made = before.transform(batch[start : start + step], [column])
        except RunError as error:
            raise RefusedRowsError(str(error)) from None
        items = Flat.of(made.column(0)).items.reshape(-1, column.size)
        table[start : start + step, is_plain] = items[:, places[is_plain]]
        if chosen:
            table[start : start + step, ~is_plain] = np.logical_or.reduceat(
                items[:, members] > 0, starts[:-1], 1
            )
    return table


def _alone(
    step: Transformer, column: Column, source_of: Callable[[Chain], Source], batch: Any
) -> tuple[Source, Any]:
    return source_of(step.chain.last_alone((column,))), pa.table(step.before.transform(batch, [column]))
