"""A fitted estimator's input columns, and a table's rows in the form that it was fitted on."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.frameworks import input_types, structure
from bridge.frameworks.blanks import missing_text, reads_text
from bridge.frameworks.boosters import categories as category_columns
from bridge.frameworks.boosters.catboost_model import is_catboost, other_features
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.boosters.names import feature_count, feature_names
from bridge.frameworks.containers import Container, first_blank, time_series
from bridge.frameworks.encoded_columns import Listed
from bridge.frameworks.learned import known_values
from bridge.frameworks.survey import SPELLED, Survey, joined
from bridge.tables.arrays import Flat
from bridge.tables.cells import has_long_integers
from bridge.tables.columns import Column, Schema, parse_column
from bridge.tables.moments import NAT
from bridge.tables.reading import IN_MEMORY, Table
from bridge.tables.time_cells import clock_of, stored_clock

MATRIX, TEXT = "X", "text"
"""The name of the one input of a model that was fitted on a bare matrix, or on a list of texts."""

_D = ir.DataType


class Form(Enum):
    """How a model gets its rows, if the data has shown that."""

    FRAME, MATRIX, SERIES, LIST = range(4)


@dataclass(frozen=True)
class Inputs:
    """The inputs of `estimator`. It stores no types, so the data settles those that its steps leave open."""

    estimator: Any
    columns: tuple[Column, ...]
    categories: category_columns.Categories = field(default_factory=dict, compare=False)
    spaced_names: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The data's own name for each column whose spaces the model stores as `_`, as LightGBM does."""
    container: Container = field(default_factory=Container, compare=False)
    stated: frozenset[str] = frozenset()
    """The columns whose types the user has stated."""
    form: Form | None = None
    """Is set if the first step does not say what it takes. There are no `columns` until the data is seen."""
    types: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The types that were stated before there were columns."""
    blanks: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """How the user's rows show a missing text, in the columns that their own code reads."""
    survey: Survey = field(default_factory=Survey, compare=False)
    spelled: frozenset[str] = frozenset()
    """The times whose fields the model writes as text, if the user's rows have no gaps in them."""

    @classmethod
    def of(cls, estimator: Any) -> "Inputs":
        *outer, first = structure.first_steps(estimator)
        counted = next((step for step in outer if feature_count(step)), first)
        width = feature_count(counted)
        if is_catboost(first) and (vectors := other_features(first).get("embedding")):
            raise InvalidValueError(
                f"CatBoost's embedding features {', '.join(vectors):.200} hold a list in each cell, and a "
                "model's table can hold only numbers and text: train it with a column for each item"
            )
        if not width and reads_text(first) and not structure.is_own(first):
            return cls(estimator, (Column(TEXT, _D.STRING),))
        if type(first).__name__ in ("DictVectorizer", "FeatureHasher"):
            raise InvalidValueError(
                f"{type(first).__name__} takes an object for each row, and the data must be a table: fit the "
                "model on a DataFrame with OneHotEncoder, or give only the steps after this one"
            )
        if not width:
            return cls(estimator, (), form=Form.FRAME)
        found = structure.readers(estimator, width, wrapped=True)
        types = [*map(input_types.type_for, found)]
        ids = [known for own in found for known in input_types.long_ids(own)]
        is_mixed = _D.STRING in types or any(known.dtype == object for known in ids)
        if (names := feature_names(counted)) is None and not is_mixed:
            return cls(estimator, (Column(MATRIX, _D.INT64 if ids else _D.DOUBLE, (width,)),))
        names = [f"x{place}" for place in range(width)] if names is None else names
        columns = tuple(Column(n, t or _D.DOUBLE) for n, t in zip(names, types, strict=True))
        return cls(estimator, columns)._with_categories(None)

    def with_types(self, types: Mapping[str, str]) -> "Inputs":
        """Give columns the types that the user states, such as float32, whatever the data suggests."""
        if not self.columns:
            return replace(self, types=types)
        known = {column.name: column for column in self.columns}
        if unknown := [name for name in types if name not in known]:
            raise InvalidValueError(f"the model has no column {unknown[0]!r}, only {', '.join(known):.300}")
        stated = {name: parse_column(name, kind) for name, kind in types.items()}
        for name, column in stated.items():
            is_number = not (column.dtype.is_string() or column.clock)
            if column.shape not in ((), known[name].shape) or (self.is_matrix and not is_number):
                raise InvalidValueError(
                    f"column {name!r}: the model takes {known[name].type}, not {column.type}"
                )
        columns = (replace(stated.get(c.name, c), shape=c.shape) for c in self.columns)
        return replace(self, columns=tuple(columns), stated=frozenset(stated))

    def with_spelled(self, table: Table) -> "Inputs":
        """A gap in the user's own rows must show as a difference, since the model may have learned "4.0"."""
        names = (name for name, own in self.survey.compared.items() if SPELLED in own)
        whole = (
            n for n in names if n in table.first_values and not input_types.has_gaps(table.first_values[n])
        )
        return replace(self, spelled=frozenset(whole))

    def retyped(self, dtypes: Mapping[str, ir.DataType]) -> "Inputs":
        return replace(
            self, columns=tuple(replace(c, dtype=dtypes.get(c.name, c.dtype)) for c in self.columns)
        )

    def _with_categories(self, table: Table | None) -> "Inputs":
        """Find the pandas category columns of LightGBM and XGBoost."""
        found = category_columns.of_inputs(
            self.readers, None if table is None else lambda at: table.holds_words(self.columns[at].name)
        )
        texts = {at for at in found if category_columns.are_texts(found[at])}
        for at in texts:
            if table is not None and (values := table.first_values.get(self.columns[at].name)) is not None:
                category_columns.check_values(self.readers[at], values.to_pylist(), found[at])
        columns = (replace(c, dtype=_D.STRING) if at in texts else c for at, c in enumerate(self.columns))
        return replace(self, columns=tuple(columns), categories=found)

    @cached_property
    def readers(self) -> list[list[structure.Reader]]:
        """For each feature, the steps that read it."""
        found = structure.readers(self.estimator, sum(column.size for column in self.columns), wrapped=True)
        return [joined(own, self.survey.readers.get(at, ())) for at, own in enumerate(found)]

    @cached_property
    def missing(self) -> list[Any]:
        """For each column, what the model gets for the empty text."""
        default = "" if self.form is Form.LIST else np.nan
        pairs = zip(self.columns, self.readers, strict=False)
        return [missing_text(readers, self.blanks.get(c.name, default)) for c, readers in pairs]

    @property
    def is_named(self) -> bool:
        return self.form is Form.FRAME if self.form else feature_names(self.estimator) is not None

    @property
    def exported(self) -> tuple[Column, ...]:
        """The columns under the names of the export's inputs."""
        return tuple(replace(c, name=self.spaced_names.get(c.name, c.name)) for c in self.columns)

    @property
    def is_matrix(self) -> bool:
        return any(column.shape for column in self.columns[:1])

    @cached_property
    def schema(self) -> Schema:
        """A column that the model drops may be absent."""
        known = known_values(self.columns, self.readers)
        known |= {self.columns[at].name: category_columns.known(own) for at, own in self.categories.items()}
        if self.is_matrix:
            return Schema(self.columns, frozenset([MATRIX]), known=known, named=False, loader="pandas")
        named = self.is_named or (self.form is Form.SERIES and self.columns[0].name != TEXT)
        dropped = structure.places_dropped(self.estimator)
        required = frozenset(column.name for at, column in enumerate(self.columns) if at not in dropped)
        if self.survey.needed:
            required = frozenset(c.name for c in self.columns if c.name in self.survey.needed)
        read = tuple(column for column in self.columns if column.dtype)
        return Schema(read, required, known=known, named=named, loader="pandas", by_name_only=named)

    def for_table(self, table: Table) -> "Inputs":
        read_together = defaultdict(list)
        for column, readers in zip(self.columns, self.readers, strict=False):
            if readers and column.name in table.first_values:
                read_together[id(readers[0].step)].append(table.first_values[column.name])

        def settled(column: Column, readers: list[structure.Reader]) -> Column:
            if (values := table.first_values.get(column.name)) is None:
                return column
            if column.name in self.stated:
                return replace(column, clock=column.clock and (clock_of(values) or column.clock))
            if not self.is_matrix and (self.form or input_types.is_read_by_code(readers)):
                if clock := stored_clock(values):
                    return replace(column, dtype=_D.INT64, clock=clock)
                return replace(column, dtype=input_types.as_pandas_reads(values, not table.is_text))
            if column.name not in self.schema.required:
                return replace(column, dtype=input_types.unread_type(values))
            is_hashed = any(isinstance(r.step, Listed) and r.step.is_hashed for r in readers[:1])
            if is_hashed and input_types.as_pandas_reads(values, not table.is_text) is _D.INT64:
                return replace(column, dtype=_D.INT64)
            if not self.is_matrix and (demanded := input_types.type_for(readers)):
                needs_nan = not demanded.is_string() and input_types.has_gaps(values)
                return replace(column, dtype=_D.DOUBLE) if needs_nan else column
            if (
                not self.is_matrix
                and all(map(input_types.may_take_text, readers))
                and table.holds_words(column.name)
            ):
                return replace(column, dtype=_D.STRING)
            dtype = input_types.stored_type(values)
            if (
                dtype is _D.INT64
                and any(map(input_types.expects_nan, readers))
                and not has_long_integers(values)
            ):
                is_single = input_types.are_computed_as_float32(read_together[id(readers[0].step)])
                return replace(column, dtype=_D.FLOAT) if is_single else column
            applies = dtype is _D.FLOAT or (dtype and not self.is_matrix)
            return replace(column, dtype=dtype) if applies else column

        typed = replace(self, columns=tuple(map(settled, self.columns, self.readers)))
        if library_of(next(structure.single_steps(self.estimator), ("", None))[1]) == "lightgbm":
            spaced = {name: at[0] for name, at in table.fields.items() if at[0].replace(" ", "_") == name}
            typed = replace(typed, spaced_names=spaced)
        typed = typed if self.is_matrix else typed._with_categories(table)
        coded = [
            column.name
            for column, readers in zip(typed.columns, typed.readers, strict=False)
            if column.dtype.is_string() and (self.form or input_types.is_read_by_code(readers))
        ]
        if table.original is None:
            dtypes = dict.fromkeys(coded, pd.Series(["pandas 3 has a dtype for text"]).dtype)
            return replace(typed, container=Container(dtypes=dtypes))
        own = typed.original(table, slice(0, len(next(iter(table.first_values.values())))))
        is_open = self.is_matrix and self.columns[0].dtype is _D.DOUBLE and not self.stated
        if is_open and (dtype := input_types.matrix_type(own, self.readers[0])):
            typed = typed.retyped({MATRIX: dtype})
        frame = own.to_frame(typed.columns[0].name) if isinstance(own, pd.Series) else own
        found = {n: first_blank(frame[n]) for n in coded if isinstance(frame, pd.DataFrame) and n in frame}
        blanks = {name: blank for name, blank in found.items() if blank is None or isinstance(blank, str)}
        return replace(typed, container=Container.of(frame if self.form else own), blanks=blanks)

    def original(self, table: Table, rows: slice) -> Any:
        """Some rows as the user holds them, with the model's columns in its order and under its names."""
        assert table.original
        names = [column.name for column in self.columns if column.name in table.given]
        own = table.original(rows, names)
        if self.form is Form.SERIES:
            return own.iloc[:, 0] if isinstance(own, pd.DataFrame) else own
        if self._takes_texts:
            return np.asarray(own, object).ravel().tolist()
        if not self.is_named or len(getattr(own, "columns", ())) != len(names):
            return own
        if isinstance(own, pd.DataFrame):
            own = own.set_axis(names, axis=1)
            for column, readers in zip(self.columns, self.readers, strict=True):
                # A file does not keep which missing value stood among bools, so the model shows it.
                is_flags = str(own.dtypes.get(column.name)) in ("object", "boolean")
                if is_flags and column.dtype is _D.DOUBLE and table.name != IN_MEMORY:
                    flags = own[column.name].astype(object)
                    own[column.name] = flags.where(flags.notna(), missing_text(readers))
            return own
        if isinstance(own, pa.Table):
            return own.rename_columns(names)
        return own.rename(dict(zip(own.columns, names, strict=True)))

    @property
    def _takes_texts(self) -> bool:
        if self.form:
            return self.form is Form.LIST
        return not hasattr(self.estimator, "n_features_in_") and self.columns == (Column(TEXT, _D.STRING),)

    def native(self, batch: Any) -> Any:
        """A batch as a DataFrame, a matrix or a list of texts, in the dtypes of the user's own rows."""
        rows = self.container.typed(self._plain(batch))
        return rows.iloc[:, 0] if self.form is Form.SERIES else rows

    def refuse_unseen(self, batch: Any) -> None:
        """Raise for a category that the installed XGBoost would take for another."""
        for place, listed in self.categories.items():
            values = Flat.of(batch.column(self.columns[place].name)).items
            category_columns.refuse_unseen(self.readers[place], values, listed)

    def refuse_mixed_gaps(self, batch: Any) -> None:
        """One missing time makes pandas write "4.0" for the "4" of other rows, so those are asked apart."""
        for column in (column for column in self.columns if column.name in self.spelled):
            gaps = Flat.of(batch.column(column.name)).items == (NAT if column.clock else "")
            if np.any(gaps) and not np.all(gaps):
                raise InvalidValueError(f"a missing {column.name} changes the answers for the other rows")

    def _plain(self, batch: Any) -> Any:
        unread = np.full(batch.num_rows, np.nan)
        values = [Flat.of(batch.column(c.name)).items if c.dtype else unread for c in self.columns]
        values = [
            time_series(own, c.clock) if c.clock else own for c, own in zip(self.columns, values, strict=True)
        ]
        if self.is_matrix:
            return np.array(values[0]).reshape(batch.num_rows, -1)
        if self._takes_texts:
            return values[0].tolist()
        parts = zip(self.columns, values, self.readers, self.missing, strict=True)
        frame = pd.DataFrame({column.name: _series(*rest) for column, *rest in parts})
        for place, listed in self.categories.items():
            frame.isetitem(place, category_columns.column(values[place], listed))
        return frame if self.form or self.is_named else frame.to_numpy(object)


def _series(values: Any, readers: list[structure.Reader], missing: Any) -> Any:
    if values.dtype != object:  # An encoder that was fitted on objects, such as bools with gaps, needs them.
        if input_types.is_read_by_code(readers):
            return values
        first = (r for r in readers if not r.before and hasattr(r.step, "categories_"))
        if not any(r.step.categories_[r.place].dtype == object for r in first):
            return values
        return pd.Series(np.where(values != values, np.array(missing, object), values))
    return pd.Series(np.where(values == "", np.array(missing, object), values), dtype=object)
