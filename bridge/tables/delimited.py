"""CSV and TSV files as spreadsheets and programs save them: finds the separator, and splits the rows."""

import codecs
import csv
import io
import re
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.errors import FormatError, InvalidValueError
from bridge.ir.tensors import Array
from bridge.tables.cells import is_number
from bridge.tables.columns import Description
from bridge.tables.described import fits, headerless_layout, note_on
from bridge.tables.layout import SAMPLE_ROWS, Layout, Wanted, find_layout, usual_count
from bridge.tables.rows import Batches, gather, with_notes

_BLOCK_BYTES = 4 << 20
"""Also the limit for one row."""
_NAME_ENCODING = "give its encoding with --encoding, such as utf-16 or cp1252"
_NOT_TEXT = f"{_NAME_ENCODING}. If it is compressed, its name must end in .gz, .bz2, .zst or .lz4"
_SPANNING = "some quoted text spans several lines, which count as one row"


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    """Whether a quote opens a field. If not, it is a character like any other."""
    padded: bool = False
    """Whether spaces after a separator are no part of the field."""

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.separator, quoting=quoting, skipinitialspace=self.padded, strict=strict
        )


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    dialect: Dialect
    layout: Layout
    commas_are_decimal: bool

    def batches(self) -> Batches:
        """The fields as text. Blank rows are left out, and a field that a short row lacks is null."""
        return with_notes(self._batches(), self.layout)

    def _batches(self) -> Batches:
        """Arrow is the faster reader, but it takes neither padding nor rows of several lengths."""
        done = 0
        if self.encoding == "utf-8" and not self.dialect.padded:
            with suppress(pa.ArrowInvalid):
                for fields, numbers in self._regular_batches():
                    done = numbers[-1] if len(numbers) else done
                    yield fields, numbers
                return
        with _open_text(self.path, self.encoding) as file:
            for fields, numbers in gather(self.dialect.reader(_lines(file)), self.layout, done):
                self._check_quotes(fields)
                yield fields, numbers

    def _regular_batches(self) -> Batches:
        passed_over: list[int] = []
        done = 0
        for batch in self._parsed(passed_over):
            counts = np.arange(done + 1, done + 1 + batch.num_rows)
            done += batch.num_rows
            gaps = np.array(passed_over, np.int64) - np.arange(len(passed_over))
            numbers = counts + np.searchsorted(gaps, counts, side="right")
            kept = (numbers > self.layout.skipped) & ~_blank(batch)
            if not kept.all():
                batch, numbers = batch.filter(kept), numbers[kept]
            self._check_quotes(batch.columns)
            yield batch.columns[: len(self.layout.header)], numbers

    def _parsed(self, passed_over: list[int]) -> Iterator[Any]:
        """Titles and blank rows of another length than the table's are only noted, by their numbers."""

        def on_odd_row(row: Any) -> str:
            if row.text.strip(f' \t"{self.dialect.separator}') and row.number > self.layout.skipped:
                return "error"
            passed_over.append(row.number)
            return "skip"

        names, released = [str(place) for place in range(self.layout.count)], threading.Event()
        weakref.finalize(on_odd_row, released.set)
        try:
            yield from pyarrow.csv.open_csv(
                self.path,
                pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_odd_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=self.layout.count == 1,
                    quoted_strings_can_be_null=False,
                ),
            )
        finally:
            # A thread of Arrow's may be the last to let go of the handler. While Python exits, that aborts.
            del on_odd_row
            released.wait(0.2)

    def _check_quotes(self, fields: list[Any]) -> None:
        """Both readers let a stray quote swallow the rows after it, as a field that spans lines."""
        if _SPANNING in self.layout.notes or not any(map(_spans_lines, fields)):
            return
        if line := _stray_quote(self.path, self.encoding, self.dialect):
            raise FormatError(f'line {line}: a quote is not closed. Quote the field, and write " in it as ""')
        self.layout.notes.append(_SPANNING)


def open_delimited(path: Path, encoding: str, wanted: Wanted) -> DelimitedFile:
    """Find the dialect and layout of a file from its first rows."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise InvalidValueError(f"{encoding!r} is no text encoding: {_NAME_ENCODING}") from None
    encoding = codecs.lookup(encoding).name
    with _open_text(path, encoding) as file:
        sample = file.read(_BLOCK_BYTES)
    if "\0" in sample:
        raise FormatError(f"holds NUL bytes, so it is not {encoding.upper()} text: {_NOT_TEXT}")
    description = wanted.schema.description
    described = description and _described_dialect(sample, description)
    dialect, rows = described or _choose_dialect(sample, wanted)
    # Programs write tab-separated text with its quotes as they are.
    if dialect.separator == "\t" and '"' in sample:
        stray = _stray_quote(path, encoding, dialect)
        dialect, rows = _first_rows(sample, replace(dialect, quoted=not stray))
    used = description if described else None
    layout = (used and headerless_layout(used, rows)) or find_layout(rows, wanted)
    if description:
        layout.notes.insert(0, note_on(description, used=bool(used)))
    if not dialect.quoted:
        layout.notes.append("quotes were read as ordinary text, since they do not enclose whole fields")
    if dialect.padded and dialect.separator != " ":
        layout.notes.append("spaces after the separators were passed over")
    return DelimitedFile(
        path, encoding, dialect, layout, used.decimal_comma if used else dialect.separator == ";"
    )


def _described_dialect(sample: str, description: Description) -> tuple[Dialect, list[list[str]]] | None:
    dialect = Dialect(description.separator, padded=description.separator == " ")
    dialects = [dialect, replace(dialect, quoted=False)] if dialect.separator == "\t" else [dialect]
    readings = (_first_rows(sample, dialect) for dialect in dialects)
    return next((reading for reading in readings if fits(description, reading[1])), None)


def _choose_dialect(sample: str, wanted: Wanted) -> tuple[Dialect, list[list[str]]]:
    width = wanted.width

    def sureness(reading: tuple[Dialect, list[list[str]]]) -> tuple[bool, bool, float, bool]:
        """A separator is surest if it splits every row alike, or gives the fields that the model takes."""
        count, share = usual_count(reading[1])
        return (count > 1 and share == 1) or count == width, count > 1, share, count == width

    dialects = [Dialect("\t"), Dialect("\t", quoted=False), *map(Dialect, ";|,")]
    best = max((_first_rows(sample, dialect) for dialect in dialects), key=sureness)
    if width == 1 or sureness(best)[:2] == (True, True):
        return best
    # Sentences have spaces too, so the rows must look like a table: mostly alike, and with numbers.
    spaced = _first_rows(sample, Dialect(" ", padded=True))
    count, share = usual_count(spaced[1])
    with_numbers = sum(any(map(is_number, row)) for row in spaced[1] if len(row) == count)
    is_table = count > 1 and share >= 0.5 and with_numbers * 2 >= sum(len(r) == count for r in spaced[1])
    has_header = any(len(row) == 1 and wanted.names_in(row) for row in spaced[1][:1])
    if is_table and not has_header and (not sureness(best)[1] or share > sureness(best)[2]):
        return spaced
    return best


def _first_rows(sample: str, dialect: Dialect) -> tuple[Dialect, list[list[str]]]:
    """Split the first rows, and return them with the dialect, which says whether they proved to be padded."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # A field too long for this reader: the rows before it will do.
        # io.StringIO would copy the whole sample at four bytes a character, for the sake of a few rows.
        lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|.+", sample))
        rows += islice(dialect.reader(lines), SAMPLE_ROWS)
    if dialect.separator == " ":  # numpy.savetxt puts "# " before the header.
        rows = [row[1:] if row[:1] == ["#"] else row for row in rows]
    if not dialect.padded and _is_padded(rows, dialect):
        return _first_rows(sample, replace(dialect, padded=True))
    return dialect, rows


def _is_padded(rows: list[list[str]], dialect: Dialect) -> bool:
    """Whether a quote follows a separator's spaces, or some field always begins with a space."""
    if dialect.quoted and any(re.match(' +"', cell) for row in rows for cell in row[1:]):
        return True
    filled = [row for row in rows if any(map(str.strip, row))]
    data = filled[len(filled) // 2 :]  # Titles and the header need not be padded.
    fields = ([cell for cell in field if cell] for field in islice(zip(*data, strict=False), 1, None))
    return any(field and all(cell.startswith(" ") for cell in field) for field in fields)


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Arrow decompresses a file according to its name."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    try:
        with io.TextIOWrapper(pa.input_stream(path), codec, newline="") as file:
            yield file
    except UnicodeError:
        raise FormatError(f"is not {encoding.upper()} text: {_NOT_TEXT}") from None
    except csv.Error:
        raise FormatError("a field is longer than 4 MiB: is a quote not closed?") from None


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(_BLOCK_BYTES + 1):
        if len(line) > _BLOCK_BYTES:
            raise FormatError("a row is longer than 4 MiB")
        yield line


def _spans_lines(field: Any) -> bool:
    content = bytes(field.buffers()[2] or b"")
    if b"\n" not in content and b"\r" not in content:
        return False
    return bool(pc.any(pc.match_substring_regex(field, "[\r\n]")).as_py())


def _stray_quote(path: Path, encoding: str, dialect: Dialect) -> int:
    """The line on which the first row starts whose quotes are not as CSV has them, or 0.

    Two stray quotes can pair up. That shows in a tab-separated file, as a field of both lines and tabs.
    """
    with _open_text(path, encoding) as file:
        reader, line = replace(dialect, quoted=True).reader(_lines(file), strict=True), 0
        try:
            for row in reader:
                may_swallow = dialect.separator == "\t" and reader.line_num > line + 1
                if may_swallow and any("\t" in cell and re.search("[\r\n]", cell) for cell in row):
                    return line + 1
                line = reader.line_num
        except csv.Error:
            return line + 1
    return 0


def _blank(batch: Any) -> Array:
    """In a file of one field, only "" tells an empty value from a blank row."""
    blank = np.ones(batch.num_rows, bool)
    for field in batch.columns:
        if blank.any():
            blank &= pc.binary_length(pc.ascii_trim_whitespace(field.fill_null(""))).to_numpy() == 0
    if batch.num_columns == 1:
        blank &= pc.binary_length(batch.column(0)).fill_null(1).to_numpy() != 0
    return blank
