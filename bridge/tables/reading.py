"""Reads a table, from a file or from memory, as a stream of batches in the wanted columns' types."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.errors import BridgeError, FormatError
from bridge.files import accessing
from bridge.ir.tensors import Array
from bridge.tables.arrays import assemble, filler, is_list, take_apart
from bridge.tables.cells import CellError, is_number, is_text
from bridge.tables.choosing import Match, match
from bridge.tables.columns import Column, Schema
from bridge.tables.formats import RawTable, open_file, open_memory
from bridge.tables.layout import Wanted

ROW = "\0row"
"""The field that holds each row's number, from 1, as the user would count it. No column has this name."""
IN_MEMORY = "the table"
"""The name of a table that is no file."""


@dataclass(frozen=True)
class Table:
    """A table whose fields have been matched to columns, and whose rows can be read once.

    Attributes:
        given: The names of the columns that the table has.
        notes: How the table was read. Reading the batches may add to it.
        batches: Takes the columns in their final types, and yields RecordBatches of them and of `ROW`.
            A column that the table lacks is filled with missing values.
        first_values: For each given column, the first values of its first field, as they are stored.
        head: Gives a batch of at most so many first rows, in these types, and leaves them to be read again.
        fields: For each given column, in the table's order, the names of its fields.
        shapes: For each column that was given as one numpy array, the shape of a row.
        original: Gives some columns of the rows that are being read, as the user's own program holds them:
            a part of their object, or what pandas makes of a typed file. The slice counts rows from 0.
        checks: Each is called with every batch as it is read. A Source may add to them.
        is_text: Whether it is read from rows of text, which have no types.
    """

    name: str
    given: frozenset[str]
    notes: list[str]
    batches: Callable[[Sequence[Column]], Iterator[Any]]
    first_values: Mapping[str, Any]
    head: Callable[[Sequence[Column], int], Any] = lambda *_: None
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    original: Callable[[slice, Sequence[str]], Any] | None = None
    checks: list[Callable[[Any], None]] = field(default_factory=list)
    is_text: bool = False

    @classmethod
    def empty(cls, schema: Schema) -> "Table":
        """A table that has every column, and no rows."""
        return cls(IN_MEMORY, frozenset(c.name for c in schema.columns), [], lambda _: iter(()), {})

    def holds_words(self, column: str) -> bool:
        """Whether most of a column's first values are text that is not a number."""
        values = self.first_values.get(column)
        cells = values[:1000].to_pylist() if values is not None and is_text(values) else []
        numbers = [is_number(cell.strip()) for cell in cells if cell]
        return sum(numbers) * 2 < len(numbers)


def open_table(
    data: Any, schema: Schema, overrides: Mapping[str, str], encoding: str = "utf-8", guess: bool = True
) -> Table:
    """Open a data file, a folder of Parquet files, a table or a dict, and match its fields to `schema`.

    `overrides` gives a column its field, by name or by number. `encoding` is that of a text file.
    Without `guess`, only names and `overrides` match.
    """
    is_file = isinstance(data, str | os.PathLike)
    name = os.fspath(data) if is_file else IN_MEMORY
    with _reading(name):
        raw = open_file(Path(data), Wanted(schema, overrides), encoding) if is_file else open_memory(data)
        fields, notes = raw.fields, raw.notes
        raw.cells.bools_are_numbers = schema.loader == "pandas"
        first = next(raw.batches)
        # A program chose the names of a table in memory, so those must match, if it and the model have any.
        infer = is_file or not any(fields.names) or not schema.named
        found = match(schema, fields, overrides, first[0], infer=infer and guess)
    if raw.is_text:
        types = {at: c.dtype for c in schema.columns if not c.clock for at in found.places.get(c.name, ())}
        numeric = [first[0][place] for place, dtype in types.items() if not dtype.is_string()]
        notes += raw.cells.survey(numeric, [a for place, a in enumerate(first[0]) if place not in types])
    notes += found.notes

    checks: list[Callable[[Any], None]] = []

    def original(rows: slice, columns: Sequence[str]) -> Any:
        assert raw.original
        return raw.original(rows, [place for column in columns for place in found.places[column]])

    def batches(columns: Sequence[Column]) -> Iterator[Any]:
        final = replace(schema, columns=tuple(columns))
        with _reading(name):
            for arrays, numbers in chain([first], raw.batches):
                batch = _typed(final, found, raw, arrays, numbers)
                if raw.is_text:
                    notes.extend(note for note in _notes_on_text(batch) if note not in notes)
                for check in checks if batch.num_rows else ():
                    check(batch)
                yield batch

    def head(columns: Sequence[Column], count: int) -> Any:
        arrays, numbers = first
        with _reading(name):
            final = replace(schema, columns=tuple(columns))
            return _typed(final, found, raw, [array[:count] for array in arrays], numbers[:count])

    first_values = {column: first[0][span[0]] for column, span in found.places.items()}
    in_order = sorted(found.places.items(), key=lambda item: item[1][0])
    names = {column: [fields.names[place] for place in span] for column, span in in_order}
    shapes = {
        c: raw.shapes[span[0]] for c, span in found.places.items() if len(span) == 1 and span[0] in raw.shapes
    }
    table = Table(name, frozenset(found.places), notes, batches, first_values, head, names, shapes)
    return replace(table, original=original if raw.original else None, checks=checks, is_text=raw.is_text)


def field_names(data: Any, encoding: str = "utf-8") -> list[str]:
    """The names of all fields of the data, which are empty if it has none."""
    is_file = isinstance(data, str | os.PathLike)
    with _reading(os.fspath(data) if is_file else IN_MEMORY):
        wanted = Wanted(Schema((), frozenset(), loader="pandas"), {})
        raw = open_file(Path(data), wanted, encoding) if is_file else open_memory(data)
        if raw.is_text and not any(raw.fields.names):  # Words above words are a header, as for pandas.
            cells = [array[0].as_py() or "" for array in next(raw.batches)[0] if len(array)]
            if cells and not any(map(is_number, cells)):
                return cells
    return [*raw.fields.names]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    with accessing(name):
        try:
            yield
        except BridgeError as error:
            raise type(error)(f"{name}: {error}") from None
        except (pa.ArrowException, UnicodeError, OverflowError) as error:
            raise FormatError(f"{name}: {error!s:.300}") from None


def _typed(schema: Schema, found: Match, raw: RawTable, arrays: list[Any], numbers: Array) -> Any:
    typed, fields = {ROW: pa.array(numbers)}, raw.fields
    for column in schema.columns:
        required, parts, starts = column.name in schema.required, [], None
        for place in found.places.get(column.name, ()):
            items = arrays[place]
            try:
                if place in fields.lists:
                    items, starts = _items(items, column)
                if raw.is_text and required and items.null_count:
                    raise CellError(pc.index(items.is_null(), True).as_py(), "the row ends before this field")
                parts.append(raw.cells.convert(items, column, required))
            except CellError as error:
                row = error.index if starts is None else np.searchsorted(starts, error.index, "right") - 1
                where = f"row {numbers[row]}, " if len(numbers) else ""
                source = "" if fields.names[place] == column.name else f" (field {fields.label(place)})"
                raise FormatError(f"{where}column {column.name!r}{source}: {error.problem}") from None
        if not parts:
            typed[column.name] = filler(column, len(numbers))
        elif starts is not None or not column.shape:
            typed[column.name] = assemble(column, parts[0], starts)
        else:
            order = np.arange(len(parts) * len(numbers)).reshape(len(parts), -1).T.reshape(-1)
            starts = np.arange(len(numbers) + 1) * len(parts)
            typed[column.name] = assemble(column, pa.concat_arrays(parts).take(order), starts)
    return pa.record_batch(typed)


def _notes_on_text(batch: Any) -> Iterator[str]:
    """Spaces around a text, or .0 after a code, may be unintended, and make it another category."""
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        if is_text(values) and not pc.ascii_trim(values, " ").equals(values):
            yield f"some values of {name} begin or end with a space, which was kept"
        if is_text(values) and pc.all(pc.ends_with(values, ".0")).as_py():
            yield f"{name} is text, and its values end in .0: to the model, 1.0 is not 1"


def _items(lists: Any, column: Column) -> tuple[Any, Array]:
    if lists.null_count:
        raise CellError(lists.is_null().to_pylist().index(True), "is null, and a vector cannot be")
    items, starts = take_apart(lists)
    while is_list(items) and not items.null_count:
        items, inner = take_apart(items)
        starts = inner[starts]
    lengths = np.diff(starts)
    if column.size and (wrong := np.flatnonzero(lengths != column.size)).size:
        raise CellError(wrong[0], f"the model takes {column.type}, got {lengths[wrong[0]]} values")
    return items, starts
