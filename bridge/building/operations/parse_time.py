"""Reads dates and times from text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from bridge.building import calendar
from bridge.building.builder import END, Builder
from bridge.building.calendar import DAY, HOUR, MINUTE, NAT, SECOND
from bridge.building.values import BOOL, INT64, STRING, Value

_WIDTHS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "M": 2, "S": 2}
_ISO = r" *\d{4}-\d\d?-\d\d?([T ]\d\d?(:\d\d?(:\d\d?(\.\d{1,9})?ZONE)?)?)? *"
_WHOLE = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
_ZONE = r"(Z| ?[+-]([01]\d|2[0-3])(:[0-5]\d)?)?"
MISSING = "|NaT|nat|NAT|NaN|nan|NAN"
_RUN = r"((?:%.)+)"


def is_numeric(format: str) -> bool:
    """Whether a format of strptime has a year, and only fields that ParseTime reads, each of them once."""
    fields = re.findall("%(.)", format)
    is_plain = not re.search(r"[\d%]", re.sub(_RUN, "", format)) and format.isascii()
    is_known = {*fields} <= {*_WIDTHS} and len({*fields}) == len(fields)
    return is_plain and is_known and len({*fields} & {"Y", "y"}) == 1


@dataclass(frozen=True)
class ParseTime:
    """Microseconds since 1970, for text [N, 1]. The empty text, NaT and NaN give the lowest int64.

    Attributes:
        format: As for strptime, or "" for ISO 8601. Digits beyond microseconds are dropped.
        has_zone: Whether an ISO time may end in Z or an offset. The result is then in UTC.
        coerces: Whether any other text gives the lowest int64 too. If not, it makes the run fail.
        limit: A time that is further from 1970 than this counts as other text.
        ending: What every ISO time must end in, such as Z. It says that the time is in UTC.
    """

    format: str
    has_zone: bool
    coerces: bool
    limit: int
    ending: str = ""

    @property
    def pattern(self) -> str:
        """The regular expression that the whole of a text must match."""
        if self.ending:
            return _WHOLE + self.ending
        if not self.format:
            return _ISO.replace("ZONE", _ZONE * self.has_zone)
        parts = re.split(_RUN, self.format)
        parts[::2] = (re.sub(r"(\\ )+", " +", re.escape(part)) for part in parts[::2])
        parts[1::2] = (
            r"\d\d?" if run[1:] in [*"mdHMS"] else rf"\d{{{sum(_WIDTHS[field] for field in run[1::2])}}}"
            for run in parts[1::2]
        )
        return "".join(parts)

    @property
    def runs(self) -> list[str]:
        """The fields of each run of digits, such as %Y%m."""
        return re.findall(_RUN, self.format or "%Y-%m-%d %H:%M:%S")

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        [given], runs = inputs, self.runs
        fits = _matches(b, given, self.pattern)
        text = b("Where", fits, given, "")
        tokens = _tokens(b, text, "[0-9]+", " 0" * 9, 9)
        numbers, found = b.cast(tokens, INT64), {}
        for at, run in enumerate(runs):
            rest = b.cut(numbers, at, at + 1, 1)
            for field in reversed(run[1::2]):
                found[field], rest = (b(op, rest, 10 ** _WIDTHS[field]) for op in ("Mod", "Div"))
        if "y" in found:
            found["Y"] = b("Add", b("Mod", b("Add", found["y"], 31), 100), 1969)
        year, month, day = (found.get(field, b.constant(1, INT64)) for field in "Ymd")
        time = b("Mul", b("Add", calendar.first_day(b, year, month), b("Sub", day, 1)), DAY)
        tests = [fits, *(b("Greater", part, 0) for part in (year, month, day)), b("Less", month, 13)]
        tests.append(b("Not", b("Greater", day, calendar.month_length(b, year, month))))
        for field, unit, count in (("H", HOUR, 24), ("M", MINUTE, 60), ("S", SECOND, 60)):
            if field in found:
                time = b("Add", time, b("Mul", found[field], unit))
                tests.append(b("Less", found[field], count))
        time = time if self.format else b("Add", time, self._after_seconds(b, text, tokens, numbers))
        tests += [b("Less", time, self.limit), b("Greater", time, -self.limit)]
        is_time = reduce(lambda one, other: b("And", one, other), tests)
        if self.coerces:
            return [b("Where", is_time, time, NAT)]
        is_bad = b("Not", b("Or", is_time, _matches(b, given, MISSING)))
        # No operator raises an error, but an index that is out of bounds does.
        return [b("Where", is_time, time, b("Gather", [NAT], b.cast(is_bad, INT64)))]

    def _after_seconds(self, b: Builder, text: Value, tokens: Value, numbers: Value) -> Value:
        """The fraction of a second, less the zone's offset."""
        has_fraction = _matches(b, text, r".*\..*")
        digits = b("Where", has_fraction, b.cut(tokens, 6, 7, 1), "")
        fraction = b.cast(_tokens(b, digits, "[0-9]{6}", "000000", 1), INT64)
        if self.ending or not self.has_zone:
            return fraction
        hours, minutes = (
            b("Where", has_fraction, b.cut(numbers, at + 1, at + 2, 1), b.cut(numbers, at, at + 1, 1))
            for at in (6, 7)
        )
        offset = b("Add", b("Mul", hours, HOUR), b("Mul", minutes, MINUTE))
        return b(
            "Where", _matches(b, text, ".*:.*-.*"), b("Add", fraction, offset), b("Sub", fraction, offset)
        )


def _matches(b: Builder, text: Value, pattern: str) -> Value:
    return b.add("RegexFullMatch", [text], [Value(BOOL, 1)], pattern=pattern)[0]


def _tokens(b: Builder, text: Value, pattern: str, padding: str, count: int) -> Value:
    """The first `count` matches in each text and its `padding`. An extra row keeps an empty batch wide."""
    rows = b("StringConcat", b("Concat", b.constant([""], STRING), b("Reshape", text, [-1]), axis=0), padding)
    options = {"tokenexp": pattern, "mark": 0, "mincharnum": 1, "pad_value": "0"}
    [found] = b.add("Tokenizer", [rows], [Value(STRING)], **options)
    tokens = b("Slice", found, [1, 0], [END, count], [0, 1])
    tokens.width = count
    return tokens
