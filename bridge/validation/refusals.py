"""Sets apart the rows that a Source itself refuses, such as those with a category that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.ir.tensors import Array
from bridge.tables.columns import Column
from bridge.tables.reading import ROW
from bridge.validation.source import RefusedRowsError, Source


@dataclass(frozen=True)
class Scored:
    """The Source's `answers` for the rows at the indices `kept`, and why it refused the first other row."""

    kept: Array
    answers: Any
    refusal: str = ""


def score_accepted(source: Source, batch: Any, outputs: Sequence[Column]) -> Scored:
    """A Source refuses a whole batch for one row, so the rows at fault are found by halving."""
    kept, parts, refusal = [], [], ""
    pending = [(0, batch.num_rows)]
    while pending:
        start, stop = pending.pop()
        try:
            parts.append(source.score(batch[start:stop], outputs))
            kept.append(np.arange(start, stop))
        except RefusedRowsError as error:
            if stop - start > 1:
                middle = (start + stop) // 2
                pending += [(middle, stop), (start, middle)]
            else:
                refusal = refusal or f"first row {batch.column(ROW)[start]}: {error}"
    if len(parts) < 2:
        return Scored(kept[0], parts[0], refusal) if parts else Scored(np.arange(0), None, refusal)
    return Scored(np.concatenate(kept), pa.concat_batches(parts), refusal)
