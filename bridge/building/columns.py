"""The columns that pass from one step of a model to the next, each in the form that suits it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from bridge import ir
from bridge.building import monotone
from bridge.building.builder import Builder
from bridge.building.monotone import Pending
from bridge.building.operations.sparse import Sparse
from bridge.building.values import FLOAT, Value
from bridge.errors import UnsupportedError
from bridge.ir.tensors import Array


@dataclass(frozen=True)
class Dense:
    """A value [N, width]. If monotone steps have made it, `pending` gives it as functions of their input."""

    value: Value
    pending: tuple[Pending, ...] = ()


@dataclass(frozen=True, eq=False)
class OneHot:
    """Slot i is `on[i]` in the rows whose code is `keys[i]`, and `off[i]` in the others.

    `codes` is int64 of the shape [N, 1], from 0 to `count` - 1. A code that no slot has sets none.
    """

    codes: Value
    count: int
    keys: Array
    off: Array
    on: Array

    @classmethod
    def of(cls, codes: Value, count: int, keys: Iterable[int], dtype: ir.DataType = FLOAT) -> "OneHot":
        listed = np.fromiter(keys, np.int64)
        return cls(
            codes, count, listed, np.zeros_like(listed, dtype.numpy()), np.ones_like(listed, dtype.numpy())
        )


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths, such as the words of texts. Only operations can read the value."""

    value: Value


Form = Dense | OneHot | Sparse | Ragged


@dataclass(frozen=True)
class Column:
    """One or more slots of one type.

    Attributes:
        name: Its name in the user's table, or "".
        missing: A missing number is NaN, and a missing text is the empty text. This is what the framework
            sees in place of that text: NaN, None or "".
        gap: For one slot of computed text, which rows are missing. Its other empty texts are just empty.
        stores_zeros: Whether the framework's sparse matrix holds this column's zeros, so they are not absent.
    """

    form: Form
    name: str = ""
    missing: object = np.nan
    gap: Value | None = None
    stores_zeros: bool = False

    @property
    def dtype(self) -> ir.DataType:
        match self.form:
            case OneHot(on=on):
                return ir.DataType.from_numpy(on.dtype)
            case Sparse(items=value) | Dense(value=value) | Ragged(value=value):
                return value.dtype

    @property
    def width(self) -> int:
        """It is 0 for a ragged column."""
        match self.form:
            case OneHot(keys=keys):
                return len(keys)
            case Sparse(width=width):
                return width
            case Dense(value=value) | Ragged(value=value):
                return value.width

    def dense(self, b: Builder) -> Dense:
        match self.form:
            case Dense():
                return self.form
            case Sparse():
                return Dense(self.form.dense(b))
            case OneHot(codes=codes, keys=keys, off=off, on=on):
                flags = b("Equal", codes, keys)
                is_plain = not off.any() and (on == 1).all()
                return Dense(b.cast(flags if is_plain else b("Where", flags, on, off), self.dtype))
            case Ragged():
                raise UnsupportedError("It needs rows of one length, and gets rows whose lengths vary")

    def select(self, b: Builder, places: Array) -> "Column":
        form = self.form
        if np.array_equal(places, np.arange(self.width)):
            return self
        if isinstance(form, OneHot):
            return Column(replace(form, keys=form.keys[places], off=form.off[places], on=form.on[places]))
        if isinstance(form, Sparse) and len(np.unique(places)) == len(places):
            return Column(form.select(b, places))
        whole = self.dense(b)
        value = b("Gather", whole.value, places, axis=1)
        return Column(Dense(value, monotone.selected(whole.pending, places)), missing=self.missing)


@dataclass(frozen=True)
class Features:
    """Columns side by side, as those of a DataFrame are. Their slots are numbered across all of them."""

    columns: tuple[Column, ...]

    @classmethod
    def of(cls, *forms: Form | Value) -> "Features":
        """Columns with no names. A Value is dense."""
        assert all(form.width for form in forms if isinstance(form, Value)), "the value is not [N, width]"
        return cls(tuple(Column(Dense(form) if isinstance(form, Value) else form) for form in forms))

    @classmethod
    def joined(cls, parts: Iterable["Features"]) -> "Features":
        return cls(tuple(column for part in parts for column in part.columns))

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def starts(self) -> Array:
        """The first slot of each column, and then the width."""
        return np.cumsum([0, *(column.width for column in self.columns)])

    def select(self, b: Builder, places: Sequence[int] | Array) -> "Features":
        starts, places = self.starts, np.asarray(places, np.int64)
        owners = starts.searchsorted(places, "right") - 1
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        runs = zip(owners[firsts], np.split(places, firsts[1:]), strict=False)
        return Features(tuple(self.columns[at].select(b, own - starts[at]) for at, own in runs))

    def column(self, b: Builder, place: int) -> Column:
        return self.select(b, [place]).columns[0]

    def runs(self) -> Iterator[tuple["Features", Array]]:
        """Each run of dense columns and each other column, with the places of its slots."""
        start = 0
        for is_dense, group in groupby(self.columns, lambda column: isinstance(column.form, Dense)):
            for run in [Features(tuple(group))] if is_dense else (Features((column,)) for column in group):
                yield run, np.arange(start, start := start + run.width)

    def cast(self, b: Builder, dtype: ir.DataType) -> "Features":
        """The same slots in this type. Dense neighbours become one column, and the others keep their form."""
        forms: list[Form] = []
        for run, _ in self.runs():
            match form := run.columns[0].form:
                case OneHot(off=off, on=on):
                    forms.append(replace(form, off=off.astype(dtype.numpy()), on=on.astype(dtype.numpy())))
                case Sparse(items=items):
                    forms.append(replace(form, items=b.cast(items, dtype)))
                case _:
                    forms.append(run.dense(b, dtype))
        return Features.of(*forms)

    def dense(self, b: Builder, dtype: ir.DataType) -> Dense:
        """All the slots as one dense column of this type."""
        if any(column.dtype.is_string() != dtype.is_string() for column in self.columns):
            texts = ", ".join(c.name for c in self.columns if c.name and c.dtype.is_string())
            raise UnsupportedError(
                "It takes text and numbers as one array. Use a ColumnTransformer to part them"
                + f", or correct the data if these columns should not hold text: {texts:.200}" * bool(texts)
            )
        parts = [column.dense(b) for column in self.columns]
        runs = groupby((part.value for part in parts), lambda value: value.dtype)
        value = b.joined([b.cast(b.joined([*run]), dtype) for _, run in runs])
        if not dtype.is_floating_point() or not any(part.pending for part in parts):
            return Dense(value)
        return Dense(value, monotone.joined([(part.value, part.pending) for part in parts], dtype))

    def matrix(self, b: Builder, dtype: ir.DataType) -> Value:
        return self.dense(b, dtype).value
