"""Gathers rows of text, from a text file or a worksheet, into batches of fields."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.errors import FormatError
from bridge.ir.tensors import Array
from bridge.tables.layout import Layout

Batches = Iterator[tuple[list[Any], Array]]
"""Each item holds an Arrow array for each field, and the number of each row as the user would count it."""

_BATCH_CELLS = 1 << 17


def gather(rows: Iterable[list[str]], layout: Layout, done: int = 0) -> Batches:
    """Yield the rows after the first `done`, without blank ones. A field that a short row lacks is null."""
    width, start = len(layout.header), max(done, layout.skipped)
    numbered = islice(enumerate(rows, 1), start, None)
    filled = (item for item in numbered if any(map(str.strip, item[1])) or (width == 1 and item[1] == [""]))
    short = False
    while part := list(islice(filled, _BATCH_CELLS // width + 1)):
        for number, row in part:
            if len(row) > layout.count and any(map(str.strip, row[layout.count :])):
                raise FormatError(
                    f"row {number} has {len(row)} fields, and the table has {layout.count}: "
                    "quote text that holds the separator"
                )
            if len(row) < width and not short:
                short = True
                layout.notes.append(f"some rows end early, first row {number}: their last fields are missing")
        fields = [[row[place] if place < len(row) else None for _, row in part] for place in range(width)]
        yield [pa.array(field, pa.string()) for field in fields], np.array([number for number, _ in part])


def with_notes(batches: Batches, layout: Layout) -> Batches:
    """Pass the batches on, at least one, and then note the blank rows and a last row of totals."""
    taken, last, caption = 0, layout.skipped, ""
    for fields, numbers in batches:
        if len(numbers):
            taken, last = taken + len(numbers), numbers[-1]
            caption = fields[layout.margin][-1].as_py() or ""
            yield fields, numbers
    if not taken:
        yield [pa.array([], pa.string()) for _ in layout.header], np.arange(0)
    if len(layout.header) > 1 and caption.strip(" :").casefold() in ("total", "totals", "grand total", "sum"):
        layout.notes.append(f"row {last} looks like a row of totals, and was read as data")
    if blank := last - layout.skipped - taken:
        layout.notes.append(f"{blank} blank row(s) were passed over")
