"""Puts rows into the kind of container, and the dtypes, in which the user gave theirs."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bridge.validation.source import RefusedRowsError


@dataclass(frozen=True)
class Container:
    """How the user holds their rows. Rows from a text file have the default.

    Attributes:
        kind: The class of the user's object.
        dtypes: For a DataFrame, the dtype of each column, by the model's name for it.
        labels: For a DataFrame, its own names of the columns.
    """

    kind: type = object
    dtypes: Mapping[Any, Any] = field(default_factory=dict)
    labels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, rows: Any) -> "Container":
        if isinstance(rows, pd.DataFrame):
            return cls(pd.DataFrame, dict(rows.dtypes.items()), tuple(rows.columns))
        return cls(type(rows))

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.kind, "toarray")

    def typed(self, rows: Any) -> Any:
        """A DataFrame in the user's dtypes or, if theirs is sparse, a sparse matrix that leaves zeros out."""
        if self.is_sparse:
            return self.kind(np.asarray(rows))
        if not isinstance(rows, pd.DataFrame) or not self.dtypes:
            return rows
        is_single = any(dtype == np.float32 for dtype in self.dtypes.values())
        columns = {name: _in_dtype(rows[name], self.dtypes.get(name), is_single) for name in rows}
        return pd.DataFrame(columns, copy=False)

    def held(self, rows: Any) -> Any:
        """Typed rows in the user's own kind of table. Only pandas can hold NaN among texts."""
        if isinstance(rows, np.ndarray) and rows.shape[1:] == (len(self.labels),):
            return pd.DataFrame(rows, columns=list(self.labels))
        library = self.kind.__module__.partition(".")[0]
        if library not in ("polars", "pyarrow") or not isinstance(rows, pd.DataFrame):
            return rows
        if any(item is not None and item != item for item in rows.select_dtypes(object).to_numpy().flat):
            return rows
        table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        types = (pa.string() if pa.types.is_null(kind) else kind for kind in table.schema.types)
        table = table.cast(pa.schema(zip(table.column_names, types, strict=True)))
        return table if library == "pyarrow" else sys.modules["polars"].from_arrow(table)


@dataclass(frozen=True)
class Held:
    """How the user holds the rows of a function, and the missing text that each of their columns has."""

    container: Container
    blanks: tuple[Any, ...] = ()

    @classmethod
    def of(cls, own: Any, ours: Any) -> "Held | None":
        """None if the function's argument `ours` is not the same kind of thing as the user's rows."""
        shape = [*getattr(own, "shape", ())]
        is_table = hasattr(own, "columns")
        if len(shape) != 2 or shape[1:] != [*ours.shape[1:]] or is_table != isinstance(ours, pd.DataFrame):
            return None
        if not is_table:
            return cls(Container.of(own))
        if not isinstance(own, pd.DataFrame):
            return cls(Container.of(own), (None,) * shape[1])
        blanks = tuple(first_blank(column) for _, column in own.items())
        return cls(Container.of(own.set_axis(ours.columns, axis=1)), blanks)


def leaves_out_nan(dtype: Any) -> bool:
    """Whether it is sparse with NaN for an absent cell, which scikit-learn reads as 0 all the same."""
    return isinstance(dtype, pd.SparseDtype) and bool(pd.isna(dtype.fill_value))


def time_series(microseconds: Any, clock: str) -> Any:
    """In the unit that this version of pandas gives to parsed text, if that can hold them."""
    times = pd.Series(microseconds.view("M8[us]"))
    with suppress(pd.errors.OutOfBoundsDatetime):
        times = times.astype(pd.to_datetime(["2001-02-03 04:05:06"]).dtype)
    return times.dt.tz_localize("UTC") if clock == "utc" else times


def first_blank(column: Any) -> Any:
    cells = column.astype(object) if column.dtype.kind in "OU" else column[:0]
    return next(iter(cells[cells.isna() | cells.isin([""])]), np.nan)


def _in_dtype(values: Any, dtype: Any, is_single: bool) -> Any:
    """A column stays as it is if the user's dtype is for another kind of value."""
    if dtype is None or dtype == values.dtype or values.dtype == "category" or leaves_out_nan(dtype):
        return values
    if values.dtype.kind == "M":
        return values.astype(dtype) if dtype.kind == "M" and "date32" not in str(dtype) else values
    # To scikit-learn, None, NaN and pd.NA are three values, and each dtype holds only one of them.
    blanks = values[values.isna()] if values.dtype == object else ()
    if len(blanks) and type(next(iter(blanks))) is not type(getattr(dtype, "na_value", np.nan)):
        return values
    if isinstance(dtype, pd.CategoricalDtype):
        distinct = values.dropna().unique()
        unseen = distinct[dtype.categories.get_indexer(distinct) < 0]
        listed = dtype.categories.append(pd.Index(unseen)) if len(unseen) else dtype.categories
        return pd.Categorical.from_codes(listed.get_indexer(values), listed, dtype.ordered)
    if values.dtype == object:
        is_text = pd.api.types.is_string_dtype(dtype) and pd.api.types.infer_dtype(values) != "boolean"
        return values.astype(dtype) if is_text else values
    plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    if values.dtype.kind == "i" and plain.kind in "iu":
        if values.between(np.iinfo(plain).min, np.iinfo(plain).max).all():
            return values.astype(dtype)
        if is_single:  # Beside a wider integer, the model would compute in double.
            raise RefusedRowsError(f"a value of {values.name!r} is beyond the range of {dtype}")
    return values.astype(dtype) if plain == values.dtype else values
