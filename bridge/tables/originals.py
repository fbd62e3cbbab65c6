"""Cuts rows and fields out of a user's own object, and converts nothing."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

Cut = Callable[[slice, Sequence[int]], Any]
"""Gives some rows, counted from 0, of the fields at some places."""


def cut(data: Any, rows: slice, places: Sequence[int]) -> Any:
    """The part is of the same kind as `data`: a DataFrame, a Series, a matrix, a list or an Arrow table."""
    if hasattr(data, "toarray"):
        return data.tocsr()[rows][:, list(places)].asformat(data.format)
    if isinstance(data, list):
        is_nested = bool(data) and isinstance(data[0], list | tuple | np.ndarray)
        return [[row[place] for place in places] for row in data[rows]] if is_nested else data[rows]
    if isinstance(data, pa.Table):
        return data[rows].select(places)
    indexed = getattr(data, "iloc", data)
    return indexed[rows, list(places)] if len(data.shape) == 2 else indexed[rows]


def as_pandas_reads(batch: Any, places: Sequence[int]) -> Any:
    """Some fields of a stored batch, as the DataFrame that `pandas.read_parquet` gives."""
    table = pa.Table.from_batches([batch.select(places)])
    if stored := batch.schema.pandas_metadata:  # It holds the dtypes. An index is a field like any other.
        plain = stored | {"index_columns": [], "column_indexes": []}
        table = table.replace_schema_metadata({"pandas": json.dumps(plain)})
    return table.to_pandas()
