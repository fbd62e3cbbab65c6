"""Rows whose cells can be changed, and the values that each slot of them may hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.ir.tensors import Array
from bridge.tables import moments
from bridge.tables.arrays import Flat, assemble, item_type
from bridge.tables.columns import Column, Known, Schema
from bridge.validation.input_rules import Rules
from bridge.validation.probes import UNSEEN_TEXT

_TINY = 1e-20  # Real data has nothing between this and 0, and libraries differ on what counts as 0 there.


@dataclass(frozen=True)
class Cells:
    """A batch, with the `columns` as numpy tables. Their slots are numbered from 0, across all of them."""

    columns: tuple[Column, ...]
    tables: tuple[Array, ...]
    rest: Any
    """The batch, in which `columns` are only nulls."""

    @classmethod
    def of(cls, batch: Any, columns: Sequence[Column]) -> "Cells":
        tables = (np.array(Flat.of(batch.column(c.name)).items).reshape(-1, c.size) for c in columns)
        nulls = {column.name: pa.nulls(batch.num_rows) for column in columns}
        return cls(tuple(columns), tuple(tables), _with(batch, nulls))

    def __len__(self) -> int:
        return int(self.rest.num_rows)

    @cached_property
    def starts(self) -> Array:
        """The first slot of each column, and then the number of slots."""
        return np.cumsum([0, *(column.size for column in self.columns)])

    def column_of(self, slot: int) -> Column:
        return self.columns[self.starts.searchsorted(slot, "right") - 1]

    def slot(self, slot: int) -> Array:
        """A view of one slot's value in each row."""
        at = self.starts.searchsorted(slot, "right") - 1
        return self.tables[at][:, slot - self.starts[at]]

    def put(self, rows: Array, slots: Array, values: Array) -> None:
        """Set one cell for each item. The `slots` are in ascending order."""
        ends = slots.searchsorted(self.starts)
        for at in np.flatnonzero(np.diff(ends)):
            own = slice(ends[at], ends[at + 1])
            self.tables[at][rows[own], slots[own] - self.starts[at]] = values[own]

    def take(self, rows: Array) -> "Cells":
        return Cells(self.columns, tuple(table[rows] for table in self.tables), self.rest.take(rows))

    def then(self, other: "Cells") -> "Cells":
        tables = tuple(map(np.concatenate, zip(self.tables, other.tables, strict=True)))
        return Cells(self.columns, tables, pa.concat_batches([self.rest, other.rest]))

    def where(self, mask: Array, other: "Cells") -> "Cells":
        """These rows, with the cells of `other` wherever `mask`, of a column for each slot, is true."""
        parts = zip(np.split(mask, self.starts[1:-1], axis=-1), other.tables, self.tables, strict=False)
        return replace(self, tables=tuple(np.where(*part) for part in parts))

    def batch(self) -> Any:
        pairs = zip(self.columns, self.tables, strict=True)
        return _with(self.rest, {c.name: assemble(c, pa.array(t.ravel(), item_type(c))) for c, t in pairs})


def _with(batch: Any, arrays: Mapping[str, Any]) -> Any:
    return pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | dict(arrays))


@dataclass(frozen=True)
class Domain:
    """The values that real use can give a model.

    Attributes:
        rules: What the model refuses in each column.
        held: For some columns, the narrower type in which the export takes them.
    """

    schema: Schema
    rules: Rules
    held: Mapping[str, np.dtype[Any]]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns of a fixed size that the model reads."""
        read = self.schema.required | self.schema.optional
        return tuple(column for column in self.schema.columns if column.name in read and column.size)

    @cached_property
    def categories(self) -> dict[int, tuple[Any, ...]]:
        """For each slot that has some, the categories that the model knows."""
        found, start = dict[int, tuple[Any, ...]](), 0
        for column in self.columns:
            known = self.schema.known.get(column.name, Known()).values
            routes = self.schema.routes.get(column.name, ())
            own = [route.categories or known for route in routes] or [known] * column.size * bool(known)
            found |= {start + place: values for place, values in enumerate(own) if values}
            start += column.size
        return found

    def choices(self, column: Column, slot: int) -> Array | None:
        """The values to try in a slot of categories or keys, with an unseen and a missing one. Else None."""
        dtype, known = column.dtype, self.categories.get(slot, ())
        own = self.schema.known.get(column.name, Known())
        if column.clock:
            return np.array([*moments.EDGES, *own.edges, moments.NAT])
        if own.is_parsed:
            return np.array([*known, *own.edges, ""], object)
        if dtype is ir.DataType.BOOL or column.key_count:
            return np.arange(column.key_count + 1 if column.key_count else 2).astype(dtype.numpy())
        if dtype.is_string():
            return np.array([*dict.fromkeys([*known, UNSEEN_TEXT, ""])], object)
        if not known:
            return None
        numbers = np.array(known).astype(dtype.numpy())
        unseen = np.array([max(known) + 1] if max(known) < min(dtype.max, 2**24) else [], numbers.dtype)
        return np.concatenate([numbers, unseen, np.full(int(self.holds_nan(column)), np.nan, numbers.dtype)])

    def holds_nan(self, column: Column) -> bool:
        return self.held.get(column.name, column.dtype.numpy()).kind == column.dtype.numpy().kind == "f"

    def rounded(self, column: Column, values: Array, towards: int = 0) -> Array:
        """The nearest numbers that real use can give the export. With -1 or 1, those below or above."""
        if values.dtype.kind == "f":
            tiny = (values != 0) & (abs(values) < _TINY)
            values = np.where(tiny, np.where(values * towards > 0, towards * _TINY, 0), values).astype(
                values.dtype
            )
        if (held := self.held.get(column.name)) is None:
            return values
        with np.errstate(all="ignore"):
            if held.kind == "f":
                near = values.astype(held)
                if towards:
                    beyond = np.nextafter(near, held.type(towards * np.inf))
                    near = np.where(near * towards < values * towards, beyond, near)
                return np.where(np.isinf(near), np.sign(values) * np.finfo(held).max, near).astype(
                    values.dtype
                )
            low, high = (0, 1) if held.kind == "b" else (np.iinfo(held).min, np.iinfo(held).max)
            whole = values if values.dtype.kind != "f" else (np.round, np.ceil, np.floor)[towards](values)
            return np.asarray(np.clip(np.nan_to_num(whole), low, high).astype(values.dtype))

    def fitted(self, cells: Cells, usual: Cells) -> Cells:
        """The rows in the export's types. A cell that the model would refuse is taken from `usual`."""
        tables = []
        for column, start, table, own in zip(
            cells.columns, cells.starts, cells.tables, usual.tables, strict=False
        ):
            if column.name in self.held:  # A category keeps its value: the caller's cast is part of its use.
                is_category = [start + place in self.categories for place in range(column.size)]
                table = np.where(is_category, table, self.rounded(column, table))
            if (known := self.schema.known.get(column.name, Known())).is_parsed:
                parsed = {"", *known.values, *known.edges, *own.flat}
                table = np.where(np.vectorize(parsed.__contains__, [bool])(table), table, own[:1])
            for rule in self.rules.get(column.name, ()):
                table = np.where(rule.refused(table), own[:1], table) if rule.refuses else table
            tables.append(table)
        return replace(cells, tables=tuple(tables))
