"""Finds the titles, header and data in the first rows of a text file or a worksheet."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from bridge.errors import FormatError
from bridge.tables.cells import MISSING_WORDS, NOT_NAMES, is_number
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
        return Fields(self.header, margin=self.margin, is_text=True)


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
    top = _numbered_header(filled, wanted)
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
    """pandas names a bare matrix's columns 0, 1, 2 and so on. An index or a target may be beside them.

    Other numbers in a row, such as years, are names only above fields whose values all have fractions.
    """
    count = usual_count(list(rows.values()))[0]
    filled = [
        number for number, row in rows.items() if len(row) == count and sum(map(bool, row)) > (count > 2)
    ]
    if len(filled) < 2:
        return None
    top, (first, *data) = filled[0], (rows[number] for number in filled)
    fields = [(cell, below) for cell, *below in zip(first, *data, strict=True) if cell or any(below)]
    numbered = [(cell, below) for cell, below in fields if is_number(cell)]
    cells, places = [cell for cell, _ in numbered], [*map(str, range(len(numbered)))]
    has_points = [all("." in cell for cell in below if cell) and any(below) for _, below in numbered]
    if len(cells) > 2 and all(map(str.isdecimal, cells)) and all(has_points) and len(cells[0]) < 10:
        places = [str(int(cells[0]) + n) for n in range(len(cells))] if "0" not in cells else places
    if len(cells) <= wanted.schema.named or set(cells) != set(places):
        return None
    has_name = any(
        all(map(is_number, below)) and (cell.lower() not in MISSING_WORDS if cell else _is_index(below))
        for cell, below in fields
        if not is_number(cell)
    )
    if wanted.schema.named:
        is_all = len(numbered) == len(fields) and all(has_points)
        return top if cells == places and (has_name or is_all) else None
    if has_name or (any(has_points) and (cells == places or all(has_points))):
        return top
    if len(cells) > 2 and cells == places and not all(cell in below for cell, below in numbered):
        return top
    if cells == places and not any(cell in below for cell, below in fields if not is_number(cell)):
        raise FormatError(
            f"row {top + 1} ({', '.join(first):.60}) may be a header or data: give the file a header of words"
        )
    return None


def _is_index(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _short_header(rows: dict[int, list[str]], used: int, wanted: Wanted) -> int | None:
    """R's write.table numbers the rows in a first field, for which its header has no cell."""
    (top, first), *data = rows.items()
    if not data or len(first) != used - 1 or len(data[0][1]) != used or any(map(is_number, first)):
        return None
    labels = [row[0] for _, row in data]
    hits = wanted.names_in(first)
    if _is_index(labels) and (hits or (len(first) > 1 and labels[:3] == ["1", "2", "3"])):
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
