"""Excel workbooks. A worksheet's cells are turned into text, and then read as a CSV file's are."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from bridge.errors import BridgeError, FormatError, SetupError
from bridge.tables.layout import SAMPLE_ROWS, Layout, Wanted, find_layout
from bridge.tables.rows import Batches, gather, with_notes


def open_workbook(path: Path, wanted: Wanted) -> tuple[Layout, Batches]:
    """Open the visible sheet whose header names the most columns or, of several such, the first."""
    if find_spec("openpyxl") is None:
        raise SetupError('reading .xlsx files needs openpyxl: run `pip install "onnx-dotnet-bridge[xlsx]"`')
    layouts = {}
    with _workbook(path, results=True) as book:
        for sheet in book.worksheets:
            rows = [[*map(_text, row)] for row in islice(_cells(sheet), SAMPLE_ROWS)]
            if sheet.sheet_state == "visible" and any(cell.strip() for row in rows for cell in row):
                width = max(place + 1 for row in rows for place, cell in enumerate(row) if cell)
                layouts[sheet.title] = find_layout([(row + [""] * width)[:width] for row in rows], wanted)
    if not layouts:
        raise FormatError("has no rows")

    def fitness(title: str) -> tuple[int, bool]:
        header = layouts[title].header
        return wanted.names_in(header), len(header) >= len(wanted.schema.required)

    title = max(layouts, key=fitness)
    layout = layouts[title]
    if len(layouts) > 1:
        layout.notes.append(f"of {len(layouts)} sheets, only {title!r} was read")
    return layout, with_notes(gather(_rows(path, title, layout), layout), layout)


def _rows(path: Path, title: str, layout: Layout) -> Iterator[list[str]]:
    """A formula that was never calculated looks like an empty cell, until the formulas are read too."""
    width, has_errors = layout.count, False
    with _workbook(path, results=True) as results, _workbook(path, results=False) as formulas:
        written = enumerate(_cells(formulas[title]))
        for index, row in enumerate(_cells(results[title])):
            cells = row[:width]
            if empty := [i for i, cell in enumerate(cells) if cell.value is None and cell.data_type == "n"]:
                sources = next(other for at, other in written if at == index)
                if lacking := [sources[i].coordinate for i in empty if sources[i].data_type == "f"]:
                    raise FormatError(f"the formula in {lacking[0]} has no result: save the file in Excel")
            if not has_errors and (errors := [cell for cell in cells if cell.data_type == "e"]):
                has_errors = True
                layout.notes.append(
                    f"some cells hold errors, first {errors[0].coordinate}: {errors[0].value}"
                )
            texts = [*map(_text, cells)]
            yield texts + [""] * (width - len(texts)) if any(texts) else []


@contextmanager
def _workbook(path: Path, results: bool) -> Iterator[Any]:
    import openpyxl

    with path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # They are about styles.
                book = openpyxl.load_workbook(file, read_only=True, data_only=results)
            with closing(book):
                yield book
        except BridgeError:
            raise
        except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
            raise FormatError(f"is a zip file, but no readable .xlsx workbook: {error!s:.200}") from None


def _cells(sheet: Any) -> Any:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    return sheet.iter_rows()


def _text(cell: Any) -> str:
    """A number keeps all its digits, whatever its format. A code keeps the zeros that its format shows."""
    from openpyxl.utils.escape import unescape

    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case str():
            return str(unescape(value))
        case int() if re.fullmatch("00+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
        case float():
            return repr(value).removesuffix(".0")
    return str(value)
