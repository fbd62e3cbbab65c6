"""CSV and TSV files as spreadsheets and programs save them: opens them, and streams their rows."""

import codecs
import io
import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.errors import FormatError, InvalidValueError
from bridge.ir.tensors import Array
from bridge.tables.columns import Description
from bridge.tables.described import headerless_layout, note_on
from bridge.tables.dialects import MAX_ROW_BYTES, CsvError, Dialect, Sampled
from bridge.tables.layout import Layout, Wanted, find_layout, usual_count
from bridge.tables.rows import Batches, gather, with_notes
from bridge.tables.saved_text import SavedText, saved_text

_BREAK = re.compile(r"\r\n?|\n")
_NAME_ENCODING = "give its encoding with --encoding, such as utf-16 or cp1252"
_NOT_TEXT = f"{_NAME_ENCODING}. If it is compressed, its name must end in .gz, .bz2, .zst or .lz4"
_SPANNING = "some quoted text spans several lines, which count as one row"


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    dialect: Dialect
    layout: Layout
    commas_are_decimal: bool
    saved: SavedText | None = None

    def batches(self) -> Batches:
        """The fields as text. Blank rows are left out, and a field that a short row lacks is null."""
        return with_notes(self._batches(), self.layout)

    def _batches(self) -> Batches:
        """Arrow is the faster reader, but it takes no padding, comments or rows of several lengths."""
        done = 0
        if self.saved:
            with _open_text(self.path, self.encoding) as file:
                yield from gather(self.saved.rows(_lines(file)), self.layout)
            return
        if self.encoding == "utf-8" and self.dialect.separator != " " and not self.dialect.preamble:
            with suppress(pa.ArrowInvalid):
                for fields, numbers in self._regular_batches():
                    if _needs_python(fields, self.dialect):
                        break
                    self._check_quotes(fields)
                    done = numbers[-1] if len(numbers) else done
                    yield fields, numbers
                else:
                    return
        with _open_text(self.path, self.encoding) as file:
            for fields, numbers in gather(self.dialect.rows(_lines(file)), self.layout, done):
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
                pyarrow.csv.ReadOptions(use_threads=False, block_size=MAX_ROW_BYTES, column_names=names),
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
        sample = file.read(MAX_ROW_BYTES)
    if "\0" in sample:
        raise FormatError(f"holds NUL bytes, so it is not {encoding.upper()} text: {_NOT_TEXT}")
    if saved := saved_text(sample):
        return DelimitedFile(path, encoding, Dialect(saved.separator), saved.layout, False, saved)
    sampled, description = Sampled(sample, wanted), wanted.schema.description
    described = description and sampled.described(description)
    dialect, rows = described or sampled.likeliest()
    used = description if described else None
    if '"' in sample:
        if wanted.schema.loader == "TextLoader":
            dialect = _text_loader_quotes(path, encoding, sampled, dialect, used)
        elif dialect.separator == "\t":
            # Programs write tab-separated text with its quotes as they are. pandas drops those that pair up.
            stray = _stray_quote(path, encoding, dialect, strict=wanted.schema.loader != "pandas")
            dialect = replace(dialect, quoted=not stray)
        dialect, rows = sampled.split(dialect)
    layout = (used and headerless_layout(used, rows)) or find_layout(rows, wanted)
    if description:
        layout.notes.insert(0, note_on(description, used=bool(used)))
    if not dialect.quoted:
        layout.notes.append("quotes were read as ordinary text")
    if dialect.padded and dialect.separator != " " and wanted.schema.loader != "TextLoader":
        layout.notes.append("spaces after the separators were passed over")
    return DelimitedFile(
        path, encoding, dialect, layout, used.decimal_comma if used else dialect.separator == ";"
    )


def _text_loader_quotes(
    path: Path, encoding: str, sampled: Sampled, dialect: Dialect, description: Description | None
) -> Dialect:
    """No model records AllowQuoting. Its categories may show it, or its configuration, or the file itself."""
    quoted, rows = sampled.split(replace(dialect, quoted=True))
    shown = sampled.shows_quoting(quoted)
    if shown is None and description:
        shown = description.quoting
    if shown is None:
        may_be_plain = dialect.separator == "\t" or not dialect.quoted or _splits_alike(sampled, dialect)
        return replace(dialect, quoted=not (may_be_plain and _stray_quote(path, encoding, quoted)))
    # Without AllowQuoting, a quoted separator splits its text, and the fields beyond the last are ignored.
    count, share = usual_count(rows)
    return replace(dialect, quoted=shown, width=count if not shown and share == 1 else None)


def _splits_alike(sampled: Sampled, dialect: Dialect) -> bool:
    return usual_count(sampled.split(replace(dialect, quoted=False))[1])[1] == 1


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Arrow decompresses a file according to its name."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    try:
        with io.TextIOWrapper(pa.input_stream(path), codec, newline="") as file:
            yield file
    except UnicodeError:
        raise FormatError(f"is not {encoding.upper()} text: {_NOT_TEXT}") from None
    except CsvError:
        raise FormatError("a field is longer than 4 MiB: is a quote not closed?") from None


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_ROW_BYTES + 1):
        if len(line) > MAX_ROW_BYTES:
            raise FormatError("a row is longer than 4 MiB")
        yield line


def _spans_lines(field: Any) -> bool:
    content = bytes(field.buffers()[2] or b"")
    if b"\n" not in content and b"\r" not in content:
        return False
    return bool(pc.any(pc.match_substring_regex(field, "[\r\n]")).as_py())


def _stray_quote(path: Path, encoding: str, dialect: Dialect, strict: bool = True) -> int:
    """The line on which the first row starts whose quotes are not as CSV has them, or 0.

    Two stray quotes can pair up. That shows in a tab-separated file, as a field of both lines and tabs.
    Unless `strict`, text may follow a closing quote.
    """
    with _open_text(path, encoding) as file:
        line = 1
        try:
            for row in replace(dialect, quoted=True).rows(_lines(file), strict):
                breaks = len(_BREAK.findall("".join(row)))
                may_swallow = breaks and dialect.separator == "\t"
                if may_swallow and any(("\t" in cell or not strict) and _BREAK.search(cell) for cell in row):
                    return line if strict else _stray_quote(path, encoding, dialect)
                line += 1 + breaks
        except CsvError:
            return line
    return 0


def _needs_python(fields: list[Any], dialect: Dialect) -> bool:
    """Whether Arrow has met a comment or padding, neither of which it knows."""
    starts = [pc.starts_with(fields[0], "//")] if dialect.comments else []
    starts += [pc.starts_with(field, " ") for field in fields if dialect.padded]
    return any(pc.any(found).as_py() for found in starts)


def _blank(batch: Any) -> Array:
    """In a file of one field, only "" tells an empty value from a blank row."""
    blank = np.ones(batch.num_rows, bool)
    for field in batch.columns:
        if blank.any():
            blank &= pc.binary_length(pc.ascii_trim_whitespace(field.fill_null(""))).to_numpy() == 0
    if batch.num_columns == 1:
        blank &= pc.binary_length(batch.column(0)).fill_null(1).to_numpy() != 0
    return blank
