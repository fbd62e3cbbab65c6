"""CSV and TSV files as spreadsheets and programs save them: finds the separator, titles and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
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
from bridge.mlnet.schema import plain_name

_BLOCK_BYTES = 4 << 20
"""Also the limit for one row."""
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+−]?([0-9.,]*[0-9][.,]?(e[-+]?[0-9]+)?|nan|inf|infinity)|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: list[str]
    """Empty strings if there is none."""
    skipped: int
    """The rows above the data, the header among them."""
    titles: int

    def batches(self) -> Iterator[tuple[list[Any], Array]]:
        """The fields as text, and each row's number in the file. Blank rows are left out."""
        passed_over: list[int] = []

        def on_odd_row(row: Any) -> str:
            if row.text.strip(f' \t"{self.separator}') and row.number > self.skipped:
                return "error"
            passed_over.append(row.number)
            return "skip"

        names = [str(place) for place in range(len(self.header))]
        reader = pyarrow.csv.open_csv(
            self.path,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        done = 0
        for batch in reader:
            counts = np.arange(done + 1, done + 1 + batch.num_rows)
            done += batch.num_rows
            gaps = np.array(passed_over, np.int64) - np.arange(len(passed_over))
            numbers = counts + np.searchsorted(gaps, counts, side="right")
            kept = (numbers > self.skipped) & ~_blank(batch)
            yield (batch.columns, numbers) if kept.all() else (batch.filter(kept).columns, numbers[kept])


def _blank(batch: Any) -> Array:
    blank = np.ones(batch.num_rows, bool)
    for field in batch.columns:
        if blank.any():
            blank &= pc.binary_length(pc.ascii_trim_whitespace(field)).to_numpy() == 0
    return blank


def open_table(
    path: Path, names: Collection[str], width: int, is_header: Callable[[list[str]], bool]
) -> Table:
    """`names` are the model's columns, which take `width` fields.

    `is_header` judges a row that has none of them.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            sample = file.read(_BLOCK_BYTES)
        except UnicodeDecodeError as error:
            raise FormatError(f"is not UTF-8 (byte {error.start}): save it as CSV UTF-8") from None
    if "\0" in sample:
        raise FormatError("is not UTF-8 text: save it as CSV UTF-8, or as Parquet")
    readings = [(separator, *_read(sample, separator)) for separator in "\t;|,"]
    # A separator is surest if it splits every row alike, or gives the fields that the model takes.
    separator, rows, count, _ = max(
        readings, key=lambda r: ((r[2] > 1 and r[3] == 1) or r[2] == width, r[2] > 1, r[3], r[2] == width)
    )
    filled = [(number, row) for number, row in enumerate(rows) if any(map(str.strip, row))]
    if not filled:
        raise FormatError("has no rows")
    known = set(map(plain_name, names))
    for titles, (number, row) in enumerate(filled[:_MAX_TITLE_ROWS]):
        cells = [cell.strip() for cell in row]
        alone = sum(map(bool, cells)) == 1 < count
        if len(row) == count and not alone and (_names_columns(cells, known) or is_header(cells)):
            return Table(path, separator, cells, number + 1, titles)
        if not (alone or len(row) != count) or _NUMBER.fullmatch(next(filter(None, cells))):
            break
    # With no header, only what cannot be a row of data is a title.
    titles = next(
        i for i, (_, row) in enumerate(filled) if len(row) == count or any(map(_NUMBER.fullmatch, row))
    )
    return Table(path, separator, [""] * count, filled[titles][0], titles)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _names_columns(cells: list[str], known: set[str]) -> bool:
    stems = [re.sub(r"[0-9.\[\]]+$", "", name) for name in map(plain_name, cells)]
    hits = sum(
        name in known or stem in known for name, stem in zip(map(plain_name, cells), stems, strict=True)
    )
    return hits > 0 and (hits * 2 > len(cells) or not any(map(is_number, cells)))


def _read(sample: str, separator: str) -> tuple[list[list[str]], int, float]:
    """The first rows, their commonest count of fields, and the share of rows that have it."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # A field too long for this reader: the rows before it will do.
        rows += islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), _SAMPLE_ROWS)
    counts = Counter(len(row) for row in rows if any(map(str.strip, row)))
    count = max(counts, key=lambda count: (counts[count], count), default=0)
    return rows, count, counts[count] / max(1, counts.total())
