"""CSV and TSV files as spreadsheets and programs save them: finds the separator, titles and header."""

import csv
import io
import re
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.errors import FormatError
from bridge.ir.tensors import Array

_BLOCK_BYTES = 4 << 20
"""Also the limit for one row."""
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+−]?([0-9.,]*[0-9][.,]?(e[-+]?[0-9]+)?|nan|inf|infinity)|true|false", re.IGNORECASE)

_Count = Callable[[list[str]], int]
_Judge = Callable[[list[str]], bool]


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    separator: str
    quoted: bool
    """Whether a quote opens a field. If not, it is a character like any other."""
    padded: bool
    """Whether every separator is followed by a space, which is then no part of the field."""
    count: int
    """The fields in a row, with the empty ones that trailing separators make."""
    header: list[str]
    """Empty strings if there is none."""
    skipped: int
    """The rows above the data, the header among them."""
    notes: list[str]
    """What was passed over. Reading the batches adds to it."""

    def batches(self) -> Iterator[tuple[list[Any], Array]]:
        """The fields as text, and each row's number in the file. Blank rows are left out."""
        passed_over: list[int] = []
        done, taken, last, spanning = 0, 0, self.skipped, False
        for batch in self._parsed(passed_over):
            counts = np.arange(done + 1, done + 1 + batch.num_rows)
            done += batch.num_rows
            gaps = np.array(passed_over, np.int64) - np.arange(len(passed_over))
            numbers = counts + np.searchsorted(gaps, counts, side="right")
            kept = (numbers > self.skipped) & ~_blank(batch)
            if not kept.all():
                batch, numbers = batch.filter(kept), numbers[kept]
            if not spanning and any(b"\n" in bytes(field.buffers()[2] or b"") for field in batch.columns):
                spanning = self._check_quotes(batch)
            taken, last = taken + len(numbers), numbers[-1] if len(numbers) else last
            fields = batch.columns[: len(self.header)]
            yield [pc.ascii_ltrim(field, " ") for field in fields] if self.padded else fields, numbers
        if blank := last - self.skipped - taken:
            self.notes.append(f"{blank} blank row(s) were passed over")

    def _parsed(self, passed_over: list[int]) -> Iterator[Any]:
        """Titles and blank rows of another length than the table's are only noted, by their numbers."""

        def on_odd_row(row: Any) -> str:
            if row.text.strip(f' \t"{self.separator}') and row.number > self.skipped:
                return "error"
            passed_over.append(row.number)
            return "skip"

        names, released = [str(place) for place in range(self.count)], threading.Event()
        weakref.finalize(on_odd_row, released.set)
        try:
            yield from pyarrow.csv.open_csv(
                self.path,
                pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_odd_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=self.count == 1,
                    quoted_strings_can_be_null=False,
                ),
            )
        finally:
            # A thread of Arrow's may be the last to let go of the handler. While Python exits, that aborts.
            del on_odd_row
            released.wait(0.2)

    def _check_quotes(self, batch: Any) -> bool:
        """Arrow lets a stray quote swallow the rows after it. Says whether a field spans lines."""
        if not any(pc.any(pc.match_substring(field, "\n")).as_py() for field in batch.columns):
            return False
        if line := _stray_quote(self.path, self.separator):
            raise FormatError(f'line {line}: a quote is not closed. Quote the field, and write " in it as ""')
        self.notes.append("some quoted text spans several lines, which count as one row")
        return True


def _stray_quote(path: Path, separator: str) -> int:
    """The line on which the first row starts whose quotes are not as CSV has them, or 0."""
    csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader, line = csv.reader(file, delimiter=separator, strict=True), 0
        try:
            for _ in reader:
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


def open_delimited(path: Path, width: int, names_in: _Count, is_words: _Judge) -> DelimitedFile:
    """Find the layout of a file from its first rows. The wanted columns take `width` fields.

    `names_in` counts the cells of a row that name a column, and `is_words` says that a row cannot be data.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            sample = file.read(_BLOCK_BYTES)
        except UnicodeDecodeError as error:
            raise FormatError(f"is not UTF-8 (byte {error.start}): save it as CSV UTF-8") from None
    if "\0" in sample:
        raise FormatError("holds NUL bytes, so it is not UTF-8 text: save it as CSV UTF-8, or as Parquet")
    # Programs write tab-separated text with its quotes as they are.
    quoted = {"\t": not ('"' in sample and "\t" in sample and _stray_quote(path, "\t"))}
    readings = [(mark, *_read(sample, mark, quoted.get(mark, True))) for mark in "\t;|,"]
    # A separator is surest if it splits every row alike, or gives the fields that the model takes.
    separator, rows, count, _ = max(
        readings, key=lambda r: ((r[2] > 1 and r[3] == 1) or r[2] == width, r[2] > 1, r[3], r[2] == width)
    )
    filled = {number: [*map(str.strip, row)] for number, row in enumerate(rows) if any(map(str.strip, row))}
    if not filled:
        raise FormatError("has no rows")
    used = count
    while used > width and not any(any(row[used - 1 :]) for row in filled.values()):
        used -= 1
    top = _header_row(filled, used, count, names_in, is_words)
    if top is None:
        # With no header, only what cannot be a row of data is a title.
        top = next(n for n, row in filled.items() if len(row) == count or any(map(is_number, row)))
        header, skipped = [""] * used, top
    else:
        header, skipped = filled[top][:used], top + 1
    titles = sum(number < top for number in filled)
    notes = [f"{titles} row(s) above the table were passed over"] if titles else []
    later = [cell for number in filled if number >= top for cell in rows[number][1:] if cell]
    padded = len(later) > 1 and all(cell.startswith(" ") for cell in later)
    return DelimitedFile(path, separator, quoted.get(separator, True), padded, count, header, skipped, notes)


def _header_row(
    rows: dict[int, list[str]], used: int, count: int, names_in: _Count, is_words: _Judge
) -> int | None:
    """Of the rows above any that could be data: the one that names most columns, else the first of words."""
    best, most, after_text = None, 0, False
    for number, row in islice(rows.items(), _MAX_TITLE_ROWS):
        fits, cells = len(row) >= used and not any(row[used:]), row[:used]
        alone = sum(map(bool, row)) == 1 < used
        hits, has_number = names_in(cells) if fits else 0, any(map(is_number, cells))
        hits = 0 if has_number and hits * 2 <= used else hits
        if hits > max(most, after_text):
            best, most = number, hits
        elif fits and not alone and is_words(cells):
            best = number if best is None else best
        elif fits and not alone:
            if best is not None or has_number:
                break
            # A title or data: only a header that names several columns settles it, or in one field a gap.
            after_text |= count > 1 or number + 1 in rows
    if best is None or most:
        return best
    # A row that has a number is not passed over for the sake of a header that names nothing.
    above = [row for number, row in rows.items() if number < best]
    return None if after_text or any(len(r) == count and any(map(is_number, r)) for r in above) else best


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _read(sample: str, separator: str, quoted: bool) -> tuple[list[list[str]], int, float]:
    """The first rows, their commonest count of fields, and the share of rows that have it."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # A field too long for this reader: the rows before it will do.
        lines = io.StringIO(sample, newline="")
        reader = csv.reader(
            lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        )
        rows += islice(reader, _SAMPLE_ROWS)
    counts = Counter(len(row) for row in rows if any(map(str.strip, row)))
    count = max(counts, key=lambda count: (counts[count], count), default=0)
    return rows, count, counts[count] / max(1, counts.total())
