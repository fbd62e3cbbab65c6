"""Finds how a text file splits into rows and fields: its separator, quotes, padding and comments."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec, module_from_spec
from itertools import islice, takewhile
from typing import Any

from bridge.tables.cells import is_number, known_texts
from bridge.tables.columns import Description, Schema
from bridge.tables.described import fits
from bridge.tables.layout import SAMPLE_ROWS, Wanted, usual_count

MAX_ROW_BYTES = 4 << 20

Rows = list[list[str]]


def _own_csv() -> Any:
    """A second instance of the module behind `csv`. Each has its own limit, so the program's stays."""
    spec: Any = find_spec("_csv")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_ROW_BYTES)
    return module


_csv = _own_csv()
CsvError: type[Exception] = _csv.Error


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    """Whether a quote opens a field. If not, it is a character like any other."""
    padded: bool = False
    """Whether the spaces at the start of a field are no part of it."""
    comments: bool = False
    """Whether a line that begins with // is a comment."""
    preamble: int = 0
    """The count of lines at the top that are comments."""
    width: int | None = None
    """The count of fields after which the rest of a row is ignored."""

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """A comment gives an empty row, so that the other rows keep their numbers."""
        starts_row = True

        def uncommented() -> Iterator[str]:
            nonlocal starts_row
            for number, line in enumerate(lines):
                is_comment = number < self.preamble or (self.comments and starts_row and line[:2] == "//")
                starts_row = False
                yield "\n" if is_comment else line

        for row in _csv.reader(
            uncommented(),
            delimiter=self.separator,
            quoting=_csv.QUOTE_MINIMAL if self.quoted else _csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        ):
            starts_row = True
            yield row if self.width is None else row[: self.width]


class Sampled:
    """The start of a file, which can be split in several ways."""

    def __init__(self, text: str, wanted: Wanted) -> None:
        self._text, self._wanted = text, wanted
        self._base = Dialect(",")
        if wanted.schema.loader == "TextLoader":
            self._base = Dialect(",", padded=True, comments=True, preamble=self._preamble())

    def described(self, description: Description) -> tuple[Dialect, Rows] | None:
        """The reading with the described separator, if it gives the described fields."""
        readings = (self._split_at(description.separator, quoted) for quoted in (True, False))
        return next((reading for reading in readings if fits(description, reading[1])), None)

    def likeliest(self) -> tuple[Dialect, Rows]:
        width = self._wanted.width

        def sureness(reading: tuple[Dialect, Rows]) -> tuple[bool, bool, float, bool]:
            """A separator is surest if it splits every row alike, or gives the model's fields."""
            count, share = usual_count(reading[1])
            return (count > 1 and share == 1) or count == width, count > 1, share, count == width

        unquoted = "\t;|," if self._wanted.schema.loader == "TextLoader" else "\t"
        choices = [
            (mark, quoted) for mark in "\t;|," for quoted in (True, False) if quoted or mark in unquoted
        ]
        best = max((self._split_at(*c) for c in choices if c[1] or '"' in self._text), key=sureness)
        if not best[0].quoted and best[0].separator != "\t" and usual_count(best[1])[1] < 1:
            best = self._split_at(best[0].separator)
        if width == 1 or sureness(best)[:2] == (True, True):
            return best
        # Sentences have spaces too, so the rows must look like a table: mostly alike, and with numbers.
        spaced = self._split_at(" ")
        count, share = usual_count(spaced[1])
        with_numbers = sum(any(map(is_number, row)) for row in spaced[1] if len(row) == count)
        is_table = count > 1 and share >= 0.5 and with_numbers * 2 >= sum(len(r) == count for r in spaced[1])
        has_header = any(len(row) == 1 and self._wanted.names_in(row) for row in spaced[1][:1])
        if is_table and not has_header and (not sureness(best)[1] or share > sureness(best)[2]):
            return spaced
        return best

    def split(self, dialect: Dialect) -> tuple[Dialect, Rows]:
        """Split the first rows, and return them with the dialect, which says whether they proved padded."""
        rows: Rows = []
        with suppress(CsvError):  # A field too long for this reader: the rows before it will do.
            rows += islice(dialect.rows(self._lines()), SAMPLE_ROWS + dialect.preamble)
        if dialect.separator == " ":  # numpy.savetxt puts "# " before the header.
            rows = [row[1:] if row[:1] == ["#"] else row for row in rows]
        if not dialect.padded and _is_padded(rows, dialect, self._wanted.schema):
            return self.split(replace(dialect, padded=True))
        return dialect, rows

    def shows_quoting(self, dialect: Dialect) -> bool | None:
        """Whether quotes enclose fields, as far as the model's categories, names or numbers tell."""
        plain, quoted = (
            {cell for row in self.split(replace(dialect, quoted=quoted))[1] for cell in row}
            for quoted in (False, True)
        )
        known = _known_texts(self._wanted.schema)
        if any(cell.startswith('"') and cell in known for cell in plain - quoted):
            return False
        freed = [cell for cell in quoted - plain if cell]
        if self._wanted.names_in(freed) or any(cell in known or is_number(cell) for cell in freed):
            return True
        return None

    def _split_at(self, separator: str, quoted: bool = True) -> tuple[Dialect, Rows]:
        padded = self._base.padded or separator == " "
        return self.split(replace(self._base, separator=separator, quoted=quoted, padded=padded))

    def _lines(self) -> Iterator[str]:
        """io.StringIO would copy the whole sample at four bytes a character, for the sake of a few rows."""
        return (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|.+", self._text))

    def _preamble(self) -> int:
        """TextLoader skips the first lines if they begin with #. One that names columns is the header."""

        def is_comment(line: str) -> bool:
            cells = re.split(r"[\t;|,]", line.strip())
            cells = cells if len(cells) > 1 else line.lstrip("#").split()
            named = self._wanted.names_in(cells)
            is_header = named > 1 or named == len(cells) or self._wanted.is_hinted(cells)
            return not line.strip() or line.startswith(("//", "#@")) or (line[0] == "#" and not is_header)

        return sum(1 for _ in takewhile(is_comment, self._lines()))


def _is_padded(rows: Rows, dialect: Dialect, schema: Schema) -> bool:
    """Whether a quote follows a separator's spaces, or some field always begins with a space.

    pandas keeps the spaces, so for its users each column's categories decide on those before other text.
    """
    quotes = {cell for row in rows for cell in row[1:] if re.match(' +"', cell)} if dialect.quoted else set()
    if quotes or schema.loader == "pandas":
        return bool(quotes) and quotes.isdisjoint(_known_texts(schema))
    filled = [row for row in rows if any(map(str.strip, row))]
    data = filled[len(filled) // 2 :]  # Titles and the header need not be padded.
    fields = ([cell for cell in field if cell] for field in islice(zip(*data, strict=False), 1, None))
    return any(field and all(cell.startswith(" ") for cell in field) for field in fields)


def _known_texts(schema: Schema) -> set[str]:
    texts = (column.name for column in schema.columns if column.dtype.is_string())
    return {value for name in texts for value in known_texts(schema, name)}
