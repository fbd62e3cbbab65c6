"""Checks a text file against the description of a model's training file, before that is trusted."""

from bridge.tables.cells import NOT_NAMES, is_number
from bridge.tables.columns import Description, plain_name
from bridge.tables.layout import Layout, usual_count

_LEAST_SHARE = 0.9


def fits(description: Description, rows: list[list[str]]) -> bool:
    """Whether rows that were split at the described separator have its header, or else its fields."""
    rows = _filled(rows)
    if usual_count(rows)[1] < _LEAST_SHARE:
        return False
    if (named := _named(description, rows[0])) and (named == len(rows[0]) or named > 1):
        return True
    # A usual separator that is left in almost every row may be the true one.
    for mark in "\t;|" if description.decimal_comma else "\t;|,":
        if sum(mark in "".join(row) for row in rows) >= _LEAST_SHARE * len(rows):
            return False
    names, data = _names(description, rows), rows[1:] or rows
    return bool(names) and sum(_is_data(description, names, row) for row in data) >= _LEAST_SHARE * len(data)


def headerless_layout(description: Description, rows: list[list[str]]) -> Layout | None:
    """For rows that fit, the layout with the described names. None if the first row may be a header."""
    first, names = _filled(rows)[0], _names(description, _filled(rows))
    if not names or _named(description, first) or not _is_data(description, names, first):
        return None
    if description.has_header and description.numeric.isdisjoint(names):
        return None
    note = f"the file has no header, so its fields were named as in {description.origin}: {', '.join(names)}"
    return Layout(len(names), names, 0, [note], 0)


def note_on(description: Description, *, used: bool) -> str:
    if not used:
        return f"the file is not written as {description.origin} describes, so that was not used"
    taken = "and the decimal comma were" if description.decimal_comma else "was"
    return f"the separator {description.separator!r} {taken} taken from {description.origin}"


def _filled(rows: list[list[str]]) -> list[list[str]]:
    return [[*map(str.strip, row)] for row in rows if any(map(str.strip, row))]


def _named(description: Description, row: list[str]) -> int:
    names = set(map(plain_name, description.names))
    return sum(plain_name(cell) in names for cell in row)


def _names(description: Description, rows: list[list[str]]) -> list[str]:
    """The described names, if their count is the rows'. A file of one field fewer may lack the label."""
    unlabelled = [name for name in description.names if name != description.label]
    choices = [list(description.names)] + ([] if description.has_unused else [unlabelled])
    return next((names for names in choices if len(names) == usual_count(rows)[0]), [])


def _is_data(description: Description, names: list[str], row: list[str]) -> bool:
    cells = (cell for name, cell in zip(names, row, strict=False) if name in description.numeric)
    return len(row) == len(names) and all(is_number(cell) or cell.lower() in NOT_NAMES for cell in cells)
