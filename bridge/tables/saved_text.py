"""The files of ML.NET's SaveAsText, whose `#@` lines state the separator and the columns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile

from bridge.errors import FormatError
from bridge.tables.layout import Layout

_SEPARATORS = {"tab": "\t", "comma": ",", "space": " ", "semicolon": ";", "bar": "|"}
_SHORT_COLUMN = r"(?P<name>[^\s:{]+):(?:(?P<type>[^\s:]*):)?(?P<src>[\d*-]+)"
_LONG_COLUMN = (
    r"\{\s*name=(?P<name>\{.*?\}|\S+)\s+(?:type=(?P<type>\S+)\s+)?src=(?P<src>[\d*-]+)(?P<key>.*)\}"
)
_MAX_FIELDS = 1 << 20


@dataclass(frozen=True)
class SavedText:
    """`defaults` has, for each field, the value that a sparse row leaves out."""

    separator: str
    layout: Layout
    defaults: tuple[str, ...]

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """The rows below the `#@` lines. A row may end in a count of fields, and then `place:value` pairs."""
        mark = re.escape(self.separator)
        cell = re.compile(rf'(?:^|{mark})(?:([0-9]{{1,9}}):)?(?:"((?:[^"]|"")*)"|([^{mark}]*))')
        lines = dropwhile(lambda line: line.startswith("#@"), lines)
        for number, line in enumerate(lines, 1):
            while line.count('"') % 2:
                if (more := next(lines, None)) is None:
                    raise FormatError(f"row {number}: a quote is not closed")
                line += more
            found = cell.findall(line.rstrip("\r\n"))
            cells = [(place, quoted.replace('""', '"') or plain) for place, quoted, plain in found]
            row = [value for place, value in cells if not place]
            if len(row) < len(cells):
                start = max(0, len(row) - 1)
                row[start:] = self.defaults[start:]
                for place, value in cells[start + 1 :]:
                    if not place or start + int(place) >= len(row):
                        raise FormatError(f"row {number} does not have the fields that the #@ lines state")
                    row[start + int(place)] = value
            yield row


def saved_text(sample: str) -> SavedText | None:
    """None if the file does not begin with such lines, or if they leave the number of fields open."""
    if not (block := re.match(r"#@ TextLoader\{\s*((?:#@.*\s*)+)", sample)):
        return None
    settings = re.sub(r"\s*#@\s*", " ", block[1]).strip().removesuffix("}")
    options, *columns = re.split(r" col=", settings)
    stated = re.search(r"sep=(\w+)", options)
    names: list[str] = []
    defaults: list[str] = []
    for column in map(str.strip, columns):
        found = re.fullmatch(_LONG_COLUMN if column.startswith("{") else _SHORT_COLUMN, column)
        if not found or not (ends := re.fullmatch(rf"{len(names)}(?:-([0-9]+))?", found["src"])):
            return None
        if (count := int(ends[1] or len(names)) + 1 - len(names)) > _MAX_FIELDS:
            return None
        name = re.sub(r"^\{(.*)\}$", r"\1", found["name"])
        name, kind = re.sub(r"\\([{}\\])", r"\1", name), found["type"] or ""
        names += [f"{name}.{slot}" for slot in range(count)] if ends[1] else [name]
        defaults += ["" if kind == "TX" or "[" in kind or found.groupdict().get("key") else "0"] * count
    if not names or not stated or stated[1] not in _SEPARATORS:
        return None
    layout = Layout(len(names), names, int("header+" in options), [], 0)
    return SavedText(_SEPARATORS[stated[1]], layout, tuple(defaults))
