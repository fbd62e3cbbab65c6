"""Sets apart the rows that a Source itself refuses, such as those with a category that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import ROW
from bridge.validation.source import RefusedRowsError, Source

_WAYS_AMONG_GAPS = 16  # Most of those rows are refused, so halving would mostly waste its calls.


@dataclass(frozen=True)
class Scored:
    """The Source's `answers` for the rows at the indices `kept`, and why it refused the first other row."""

    kept: Array
    answers: Any
    refusal: str = ""


def score_accepted(source: Source, batch: Any, outputs: Sequence[Column]) -> Scored:
    """A Source refuses a whole batch for one row, so the rows at fault are found by splitting it.

    Rows with a missing value are the usual cause. They are set apart first, so that the rest take one call.
    """
    everyone = np.arange(batch.num_rows)
    kept, parts, refusals = [], [], {}
    pending = [(everyone, 0)] if batch.num_rows else []
    while pending:
        rows, ways = pending.pop()
        try:
            parts.append(source.score(batch.take(rows) if ways else batch, outputs))
            kept.append(rows)
        except RefusedRowsError as error:
            if len(rows) == 1:
                refusals[int(rows[0])] = str(error)
            elif ways:
                pending += [(part, ways) for part in np.array_split(rows, min(ways, len(rows)))]
            else:
                gaps = _has_gaps(batch, source.signature.inputs)
                groups = (rows[gaps], _WAYS_AMONG_GAPS), (rows[~gaps], 2)
                pending += [group for group in groups if len(group[0])]
    refusal = f"first row {batch.column(ROW)[min(refusals)]}: {refusals[min(refusals)]}" if refusals else ""
    if len(parts) < 2:
        return Scored(kept[0], parts[0], refusal) if parts else Scored(everyone[:0], None, refusal)
    rows = np.concatenate(kept)
    return Scored(np.sort(rows), pa.concat_batches(parts).take(np.argsort(rows)), refusal)


def _has_gaps(batch: Any, schema: Schema) -> Array:
    """A mask of the rows in which a required column has NaN, an infinity or the empty text."""
    gaps = np.zeros(batch.num_rows, bool)
    for name in schema.required.intersection(batch.schema.names):
        flat = Flat.of(batch.column(name))
        missing = flat.items == "" if flat.items.dtype == object else ~np.isfinite(flat.items)
        gaps[np.repeat(np.arange(batch.num_rows), flat.lengths)[missing]] = True
    return gaps
