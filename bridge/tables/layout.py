"""Finds the titles, header and data in the first rows of a text file or a worksheet."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from bridge.errors import FormatError
from bridge.tables.cells import NOT_NAMES, is_number
from bridge.tables.columns import Column, Schema, plain_name
from bridge.tables.matching import Fields, in_order, layouts, names
from bridge.tables.resemblance import resemblances

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Wanted:
    """The columns to be read, which tell a header from a title and from data."""

    schema: Schema
    overrides: Mapping[str, str]

    @cached_property
    def width(self) -> int:
        return sum(column.size or 1 for column in self.schema.columns)

    @cached_property
    def _names(self) -> tuple[set[str], list[Column]]:
        """The plain names that a header may have, and the vectors, whose fields may be numbered."""
        stated = [field for field in self.overrides.values() if not field.isdecimal()]
        columns = self.schema.columns
        return {*map(plain_name, [*stated, *(c.name for c in columns)])}, [c for c in columns if c.shape]

    def names_in(self, cells: list[str]) -> int:
        """Count the cells that name a column."""
        plain, vectors = self._names
        return sum(plain_name(cell) in plain or any(names(cell, c) for c in vectors) for cell in cells)

    def is_hinted(self, cells: list[str]) -> bool:
        """Whether short cells resemble the names of most of the required columns."""
        short = [cell if len(cell.split()) < 4 else "" for cell in cells]
        hinted = {index for index, _, _ in resemblances(short, sorted(self.schema.required))}
        return len(hinted) * 2 > len(self.schema.required)

    def is_words(self, cells: list[str]) -> bool:
        """Whether words stand where the model takes numbers, so that the row cannot be data."""
        if len(cells) > 2 and not cells[0] and all(cells[1:]) and not any(map(is_number, cells)):
            return not any(cell.lower() in NOT_NAMES for cell in cells[1:]) and self.is_words(
                ["x", *cells[1:]]
            )
        readings = (in_order(layout, Fields(cells), set()) for layout in layouts(self.schema))
        if not self.schema.ordered or not (places := next(filter(None, readings), None)):
            return all(cells) and not any(map(is_number, cells))
        numeric = [
            cells[i] for c in self.schema.columns if not c.dtype.is_string() for i in places.get(c.name, ())
        ]
        words = [cell for cell in numeric if cell.lower() not in NOT_NAMES and not is_number(cell)]
        return bool(words) and len(words) == len(numeric) and all(any(map(str.isalpha, w)) for w in words)


@dataclass(frozen=True)
class Layout:
    count: int
    """The fields in a row, with the empty ones that trailing separators make."""
    header: list[str]
    """Empty strings if there is none."""
    skipped: int
    """The rows above the data, the header among them."""
    notes: list[str]
    """What was passed over. Reading the rows adds to it."""
    margin: int
    """The empty fields to the left of the table, which `count` and `header` include."""

    @property
    def fields(self) -> Fields:
        return Fields(self.header, margin=self.margin)


def usual_count(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest count of fields, and the share of rows that have it."""
    counts = Counter(len(row) for row in rows if any(map(str.strip, row)))
    count = max(counts, key=lambda count: (counts[count], count), default=0)
    return count, counts[count] / max(1, counts.total())


def find_layout(rows: list[list[str]], wanted: Wanted) -> Layout:
    filled = {number: [*map(str.strip, row)] for number, row in enumerate(rows) if any(map(str.strip, row))}
    if not filled:
        raise FormatError("has no rows")
    count, margin = _full_count(list(filled.values()), wanted), 0
    while count > wanted.width and not any(row[0] for row in filled.values()):
        filled = {number: row[1:] for number, row in filled.items()}
        count, margin = count - 1, margin + 1
    used = count
    while used > wanted.width and not any(any(row[used - 1 :]) for row in filled.values()):
        used -= 1
    top = None if wanted.schema.named else _numbered_header(filled, wanted)
    if top is None:
        top = _header_row(filled, used, count, wanted)
    if top is None:
        top = _short_header(filled, used, wanted)
    if top is None:
        # With no header, only what cannot be a row of data is a title.
        top = next(n for n, row in filled.items() if len(row) == count or any(map(is_number, row)))
        header, skipped = [""] * used, top
    else:
        header, skipped = [""] * (used - len(filled[top])) + filled[top][:used], top + 1
    titles = sum(number < top for number in filled)
    notes = [f"{titles} row(s) above the table were passed over"] if titles else []
    return Layout(margin + count, [""] * margin + header, skipped, notes, margin)


def _full_count(rows: list[list[str]], wanted: Wanted) -> int:
    """Most rows may end early. A header, or a row with a field for every column, shows the full length."""
    count = usual_count(rows)[0]
    for index, row in enumerate(rows):
        if len(row) > count and row[-1]:
            has_number = any(map(is_number, row))
            is_header = index < _MAX_TITLE_ROWS and not has_number and wanted.names_in(row) > 1
            if is_header or (has_number and len(row) == wanted.width and not wanted.names_in(rows[0])):
                return len(row)
    return count


def _numbered_header(rows: dict[int, list[str]], wanted: Wanted) -> int | None:
    """pandas names the columns of a bare matrix 0, 1, 2 and so on, after an empty cell for the index."""
    top, first = next(iter(rows.items()))
    cells = first if first[0] else first[1:]
    is_numbered = cells[: wanted.width] == [*map(str, range(wanted.width))]
    # Few numbers in order may well be data, unless the row has a cell that data would not have.
    is_sure = wanted.width > 2 or not all(map(is_number, first)) or _all_have_points(rows, top)
    return top if is_numbered and is_sure and len(rows) > 1 else None


def _all_have_points(rows: dict[int, list[str]], top: int) -> bool:
    return all("." in cell for number, row in rows.items() if number > top for cell in row if cell)


def _short_header(rows: dict[int, list[str]], used: int, wanted: Wanted) -> int | None:
    """R's write.table numbers the rows in a first field, for which its header has no cell."""
    (top, first), *data = rows.items()
    if not data or len(first) != used - 1 or len(data[0][1]) != used or any(map(is_number, first)):
        return None
    labels = [row[0] for _, row in data]
    numbered = all(map(str.isdecimal, labels)) and len(set(labels)) == len(labels)
    hits = wanted.names_in(first)
    if numbered and (hits or (len(first) > 1 and labels[:3] == ["1", "2", "3"])):
        return top
    if hits > 1:
        raise FormatError(f"the header has {used - 1} fields, and the rows have {used}: name every field")
    return None


def _is_unlike_data(cells: list[str], below: list[list[str]], wanted: Wanted) -> bool:
    """Whether a row that names no column is a header. The fields need not be in the model's order."""
    data = [row[: len(cells)] for row in below[len(below) // 2 :] if len(row) >= len(cells)][:_MAX_TITLE_ROWS]
    if wanted.is_words(cells) and not (data and all(map(wanted.is_words, data))):
        return True
    if not data or any(map(is_number, cells)) or (len(cells) == 1 and not cells[0].isidentifier()):
        return False
    over_numbers = [cell for place, cell in enumerate(cells) if all(is_number(row[place]) for row in data)]
    if any(cell.lower() not in NOT_NAMES and any(map(str.isalpha, cell)) for cell in over_numbers):
        is_text = all(column.dtype.is_string() for column in wanted.schema.columns)
        if not is_text or len(cells) > wanted.width:
            return True
    return wanted.is_hinted(cells) and not wanted.is_hinted(data[-1])


def _header_row(rows: dict[int, list[str]], used: int, count: int, wanted: Wanted) -> int | None:
    """Of the rows above any that could be data: the one that names most columns, else the first of words."""
    best, most, after_text = None, 0, False
    for number, row in islice(rows.items(), _MAX_TITLE_ROWS):
        fits, cells = len(row) >= used and not any(row[used:]), row[:used]
        alone = sum(map(bool, row)) == 1 < used
        hits, has_number = wanted.names_in(cells) if fits else 0, any(map(is_number, cells))
        hits = 0 if has_number and hits * 2 <= used else hits
        if hits > max(most, after_text):
            best, most = number, hits
        elif (
            fits and not alone and _is_unlike_data(cells, [r for n, r in rows.items() if n > number], wanted)
        ):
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
