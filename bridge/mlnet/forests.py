"""Finds the trees and bin edges of an ML.NET pipeline, each with ML.NET's own way to its features."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.errors import RunError, UnsupportedError
from bridge.ir.tensors import Array
from bridge.mlnet.converters.catalog import converter_of
from bridge.mlnet.converters.step import Transformer
from bridge.mlnet.runtime import Chain
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column
from bridge.validation import Source, Stage
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Forest

_MOST_ITEMS = 1 << 22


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
    for own in converter_of(step.name).decisions(step):
        features = partial(_features, step.before, own.column, list(own.sets or ()))
        alone = partial(_alone, step, own.column, source_of)
        yield Forest(stage, own.trees, features, own.sets is not None, alone)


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
