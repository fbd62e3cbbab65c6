"""The names and types of a table's columns."""

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.tables.moments import NAT

_D = ir.DataType
_ITEMS = {
    _D.FLOAT: "float32 float single r4",
    _D.DOUBLE: "float64 double r8",
    _D.STRING: "text string str tx",
    _D.BOOL: "bool boolean bl",
    _D.INT8: "int8 sbyte i1",
    _D.INT16: "int16 short i2",
    _D.INT32: "int32 int i4",
    _D.INT64: "int64 long i8",
    _D.UINT8: "uint8 byte u1",
    _D.UINT16: "uint16 ushort u2",
    _D.UINT32: "uint32 uint u4",
    _D.UINT64: "uint64 ulong u8",
}
ITEM_TYPES = tuple(_ITEMS)
Clock = Literal["", "wall", "utc"]


@dataclass(frozen=True)
class Column:
    """A column's name and type.

    Attributes:
        dtype: The type of its items; of a key, the raw unsigned type. UNDEFINED for images and the like.
        shape: () for a scalar, else a vector's dimensions, with 0 for one that varies from row to row.
        key_count: For a key, whose values are 1 to `key_count` and 0 for missing; else 0.
        clock: For timestamps, which are int64 microseconds since 1970: "utc" with a zone, else "wall".
    """

    name: str
    dtype: ir.DataType
    shape: tuple[int, ...] = ()
    key_count: int = 0
    clock: Clock = field(default="", repr=False)

    @property
    def size(self) -> int:
        """The number of items in each row, or 0 if that varies."""
        return math.prod(self.shape)

    @property
    def type(self) -> str:
        item = "timestamp" if self.clock else _ITEMS[self.dtype].split()[0] if self.dtype else "other"
        item = f"key<{item},{self.key_count}>" if self.key_count else item
        return f"{item}[{','.join(str(dim or '?') for dim in self.shape)}]" if self.shape else item


@dataclass(frozen=True)
class Known:
    """What a model has learned about the values of one input column. Each part may be empty.

    Attributes:
        values: The categories that it knows.
        words: The words that it knows, if it reads the column as free text.
        ranges: For each slot, the lowest and highest usual value, or None.
        texts: Whole texts that an export may misread, if it reads the column as free text.
        edges: Values at which the model's own code takes another way.
        is_parsed: Whether it reads times from the column's texts, so that `edges` are the only ones to try.
    """

    values: tuple[Any, ...] = ()
    words: tuple[str, ...] = ()
    ranges: tuple[tuple[float, float] | None, ...] = ()
    texts: tuple[str, ...] = ()
    edges: tuple[Any, ...] = ()
    is_parsed: bool = False


@dataclass(frozen=True)
class Route:
    """The way that one slot of a column takes into a model.

    Attributes:
        steps: Is equal for slots that the same steps read in the same way.
        categories: The values that the slot's encoder knows, or that an imputer replaces before it.
    """

    steps: Hashable = None
    categories: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Description:
    """The text file that a model was trained on. The file to be read may be written in another way.

    Attributes:
        origin: The name of the file that says so, for notes.
        names: The names of all its fields, in order.
        numeric: Those of them that were read as numbers or as true and false.
        has_unused: Whether some fields are neither a feature nor the label.
        quoting: Whether a quote opened a field, if that is stated.
    """

    origin: str
    separator: str
    decimal_comma: bool
    has_header: bool
    names: tuple[str, ...]
    numeric: frozenset[str]
    label: str
    has_unused: bool
    quoting: bool | None = None


@dataclass(frozen=True)
class Schema:
    """The columns to read from a table.

    Attributes:
        required: The names of the columns that the table must have.
        optional: The names of the columns for which the reader of the batches has a default of its own.
        ordered: Whether the columns are in the order of a file's fields, so that positions can match them.
        known: By column name, what the model has learned about its values.
        routes: By column name, the route of each slot, if the model's steps can be followed.
        description: How the model's training file was written, if that is known.
        named: Whether the columns' names are the model's own, and not made up for a model that has none.
        loader: What the model's users read text files with. A text file means what that makes of it.
        by_name_only: Whether a field with a name of its own may feed only the column of that name.
    """

    columns: tuple[Column, ...]
    required: frozenset[str]
    optional: frozenset[str] = frozenset()
    ordered: bool = True
    known: Mapping[str, Known] = field(default_factory=dict, compare=False, repr=False)
    description: Description | None = None
    named: bool = True
    loader: Literal["pandas", "TextLoader"] | None = None
    by_name_only: bool = False
    routes: Mapping[str, tuple[Route, ...]] = field(default_factory=dict, compare=False, repr=False)


def parse_column(name: str, type: str) -> Column:
    """Make a column from a type such as float32, text or int32[4]. C#'s type names work too."""
    found = re.fullmatch(r"([a-z0-9]+)(?:\[([1-9][0-9]{0,8})\])?", type.strip().lower())
    if found and found[0] in ("timestamp", "datetime"):
        return Column(name, _D.INT64, clock="wall")
    for dtype, names in _ITEMS.items():
        if found and found[1] in names.split():
            return Column(name, dtype, (int(found[2]),) if found[2] else ())
    known = ", ".join(names.split()[0] for names in _ITEMS.values())
    raise InvalidValueError(
        f"column {name!r}: {type!r} is no type; use {known}, timestamp, or a vector such as float32[4]"
    )


def missing_value(column: Column) -> object:
    """What stands for no value: NaN, NaT, the empty text, or for a key 0. Other types get 0."""
    if column.clock:
        return NAT
    return "" if column.dtype.is_string() else np.nan if column.dtype.is_floating_point() else 0


def plain_name(name: str) -> str:
    """The form in which names are matched: letter case, spaces and underscores do not count."""
    return re.sub(r"[\s_]+", "", name).lstrip("#").casefold()
