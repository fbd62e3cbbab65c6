"""Reads a field's timestamps, dates or ISO texts as microseconds since 1970."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.columns import Clock
from bridge.tables.moments import microseconds

_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC|[+-]\d\d(:?\d\d)?)?)?$"
_UTC = r"(:\d\d(?:\.\d+)?)(Z| UTC|\+00(:?00)?)$"
_OFFSET = r":\d\d(\.\d+)?[+-]\d\d(:?\d\d)?$"
_MISSING = pa.array(["", "NaT", "NaN", "nan", "NA", "N/A", "NULL", "null", "None"])


def stored_clock(values: Any) -> Clock:
    """The clock of a field that is stored as timestamps or dates. Other fields have none."""
    if pa.types.is_timestamp(values.type):
        return "utc" if values.type.tz else "wall"
    return "wall" if pa.types.is_date(values.type) else ""


def written_clock(text: Any) -> Clock:
    """The clock of texts that are all ISO dates or times. Other texts have none."""
    cells = _filled(text).drop_null()
    if not pc.all(pc.match_substring_regex(cells, _ISO)).as_py():
        return ""
    return "utc" if pc.any(pc.match_substring_regex(cells, f"{_UTC}|{_OFFSET}")).as_py() else "wall"


def clock_of(values: Any) -> Clock:
    is_text = values.type in (pa.string(), pa.large_string(), pa.string_view())
    return written_clock(values) if is_text else stored_clock(values)


def has_offset(text: Any) -> Any:
    """A mask of the texts that end in an offset other than that of UTC."""
    return pc.match_substring_regex(pc.replace_substring_regex(_filled(text), _UTC, r"\1"), _OFFSET)


def from_stored(values: Any) -> Any:
    return pa.array(microseconds(values.to_numpy(zero_copy_only=False)))


def from_text(text: Any, clock: Clock, as_dotnet: bool) -> Any:
    """Raises ArrowInvalid for other text. .NET also reads the month/day/year of its invariant culture."""
    cells = pc.replace_substring_regex(_filled(text), r"(\.\d{6})\d+", r"\1")
    if as_dotnet:
        cells = pc.replace_substring_regex(cells, r"^(\d\d?)/(\d\d?)/(\d{4})", r"\3-\1-\2")
        for _ in range(2):
            cells = pc.replace_substring_regex(cells, r"([- ])(\d)([- :]|$)", r"\10\2\3")
    cells = pc.replace_substring_regex(cells, _UTC, r"\1" if as_dotnet else r"\1Z")
    return from_stored(cells.cast(pa.timestamp("us", "UTC" if clock == "utc" else None)))


def _filled(text: Any) -> Any:
    cells = pc.utf8_trim_whitespace(text.cast(pa.string()))
    return pc.if_else(pc.is_in(cells, _MISSING), None, cells)
