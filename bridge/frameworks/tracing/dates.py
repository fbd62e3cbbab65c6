"""The fields and methods of dates and durations: `.dt`, `pd.DatetimeIndex`, and single Timestamps."""

import datetime
import re
from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bridge.building import calendar
from bridge.building.builder import Builder
from bridge.building.calendar import DAY, HOUR, MINUTE, SECOND, floored, whole
from bridge.building.values import DOUBLE, INT64, STRING, Value
from bridge.frameworks.tracing import times
from bridge.frameworks.tracing.elementwise import FLOAT64, OBJECT, each, flags
from bridge.frameworks.tracing.objects import MEMBERS, SERIES, Cell, Traced, function, member, refuse_call
from bridge.frameworks.tracing.time_arithmetic import to_datetime
from bridge.frameworks.tracing.times import DATES, is_missing, made_time, zone_of
from bridge.frameworks.tracing.trace import Term, Trace


class _Clock:
    """What the fields of one term share."""

    def __init__(self, trace: Trace, term: Term) -> None:
        self.b, self.missing = trace.b, is_missing(trace, term)
        self.held = self.b("Where", self.missing, 0, trace.value([term]))
        self.wall = times.wall_clock(self.b, self.held, zone_of(term))

    @classmethod
    def of(cls, trace: Trace, term: Term) -> "_Clock":
        if (key := ("clock", term)) not in trace.remembered:
            trace.remembered[key] = cls(trace, term)
        clock: _Clock = trace.remembered[key]
        return clock

    @cached_property
    def days(self) -> Value:
        return whole(self.b, self.wall, DAY)

    @cached_property
    def date(self) -> tuple[Value, Value, Value]:
        return calendar.date_of(self.b, self.days)

    @cached_property
    def month_length(self) -> Value:
        return calendar.month_length(self.b, *self.date[:2])

    def part(self, unit: int, within: int) -> Value:
        return self.b("Div", self.b("Mod", self.wall, within), unit)

    def is_edge(self, months: int, is_end: bool) -> Value:
        """Whether it is the first or the last day of a period of so many months."""
        b, (_, month, day) = self.b, self.date
        is_month = b("Equal", b("Mod", month, months), 0 if is_end else 1 % months)
        return b("And", is_month, b("Equal", day, self.month_length if is_end else 1))


_Field = Callable[[Builder, _Clock], Value]


def _by_name(fields: dict[str, _Field]) -> dict[str, _Field]:
    return {name: field for names, field in fields.items() for name in names.split()}


_OF_DATES = _by_name(
    {
        "year": lambda b, t: t.date[0],
        "month": lambda b, t: t.date[1],
        "day": lambda b, t: t.date[2],
        "hour": lambda b, t: t.part(HOUR, DAY),
        "minute": lambda b, t: t.part(MINUTE, HOUR),
        "second": lambda b, t: t.part(SECOND, MINUTE),
        "microsecond": lambda b, t: t.part(1, SECOND),
        "dayofweek day_of_week weekday": lambda b, t: calendar.weekday(b, t.days),
        "dayofyear day_of_year": lambda b, t: calendar.day_of_year(b, t.days, t.date[0]),
        "quarter": lambda b, t: b("Div", b("Add", t.date[1], 2), 3),
        "days_in_month daysinmonth": lambda b, t: t.month_length,
        "is_month_start": lambda b, t: t.is_edge(1, False),
        "is_month_end": lambda b, t: t.is_edge(1, True),
        "is_quarter_start": lambda b, t: t.is_edge(3, False),
        "is_quarter_end": lambda b, t: t.is_edge(3, True),
        "is_year_start": lambda b, t: t.is_edge(12, False),
        "is_year_end": lambda b, t: t.is_edge(12, True),
        "is_leap_year": lambda b, t: b(
            "Equal", calendar.month_length(b, t.date[0], b.constant(2, INT64)), 29
        ),
    }
)
_OF_DURATIONS = _by_name(
    {
        "days": lambda b, t: t.days,
        "seconds": lambda b, t: t.part(SECOND, DAY),
        "microseconds": lambda b, t: t.part(1, SECOND),
    }
)
_DIRECTIVES = {"y": "year", "m": "month", "d": "day", "H": "hour", "M": "minute", "S": "second"}
_ORDINAL_OF_1970 = datetime.date(1970, 1, 1).toordinal()
_ISO = _by_name(
    {
        "year": lambda b, t: calendar.iso_week(b, t.days)[0],
        "week": lambda b, t: calendar.iso_week(b, t.days)[1],
        "day": lambda b, t: b("Add", calendar.weekday(b, t.days), 1),
    }
)


def _field(field: _Field, column: Traced) -> Traced:
    """A number is a double, since pandas gives NaN for a missing time. A flag is then false."""

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        b, clock = trace.b, _Clock.of(trace, terms[0])
        value = field(b, clock)
        value.width = 1
        if value.dtype.is_integer() or value.dtype is DOUBLE:
            numbers = b("Where", clock.missing, np.nan, b.cast(value, DOUBLE))
            [made] = trace.made(numbers, FLOAT64, [1.0], sources=terms)
            if value.dtype.is_integer():
                trace.remembered["whole", made] = value, clock.missing
            return [made]
        return flags(trace, b("And", value, b("Not", clock.missing)), terms)

    return each(column.trace, compute, column)


def _names(method: str, column: Traced) -> Traced:
    is_month = method == "month_name"
    known = pd.Series(
        pd.date_range("2024-01-01", periods=12 if is_month else 7, freq="MS" if is_month else "D")
    )
    names = getattr(known.dt, method)()

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        b, clock = trace.b, _Clock.of(trace, terms[0])
        place = b("Sub", clock.date[1], 1) if is_month else calendar.weekday(b, clock.days)
        text = b("Gather", b.constant(names.to_numpy(OBJECT), STRING), place)
        text.width = 1
        return trace.made(text, names.dtype, names[:1], clock.missing, terms)

    return each(column.trace, compute, column)


def _written(b: Builder, clock: _Clock, directive: str) -> Value:
    if directive == "Y":
        return b.cast(clock.date[0], STRING)
    if directive in "AaBb":
        is_month = directive in "Bb"
        texts = [
            *pd.date_range("2024-01-01", periods=12, freq="MS" if is_month else "D").strftime(f"%{directive}")
        ]
        place = b("Sub", clock.date[1], 1) if is_month else calendar.weekday(b, clock.days)
    else:
        texts = [f"{number:02}" for number in range(100)]
        place = b("Mod", _OF_DATES[_DIRECTIVES[directive]](b, clock), 100)
    return b("Gather", b.constant(np.array(texts, OBJECT), STRING), place)


def _strftime(column: Traced, date_format: str) -> Traced:
    parts = re.split("%(.?)", date_format)
    if not parts[1::2] or not {*parts[1::2]} <= {*"YAaBb", *_DIRECTIVES}:
        column.trace.refuse("A format must have a field, and none but %Y %y %m %d %H %M %S %A %a %B %b")

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        b, clock = trace.b, _Clock.of(trace, terms[0])
        pieces = [_written(b, clock, part) if at % 2 else part for at, part in enumerate(parts) if part]
        text: Any = reduce(lambda one, other: b("StringConcat", one, other), pieces)
        text.width, shown = 1, pd.Series([pd.Timestamp(0)]).dt.strftime(date_format)
        return trace.made(text, shown.dtype, shown, clock.missing, terms)

    return each(column.trace, compute, column)


def _isocalendar(column: Traced) -> Traced:
    return Traced(column.trace, pd.DataFrame({name: _field(own, column).cells for name, own in _ISO.items()}))


def _floor(column: Traced, freq: Any) -> Traced:
    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        [term], step = terms, pd.Timedelta(pd.tseries.frequencies.to_offset(freq).nanos)
        wall = floored(trace.b, _Clock.of(trace, term).wall, times.microseconds(trace, step))
        return made_time(trace, times.from_wall_clock(trace.b, wall, zone_of(term)), term.series(), term)

    return each(column.trace, compute, column)


def _date(column: Traced) -> Traced:
    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        midnight = floored(trace.b, _Clock.of(trace, terms[0]).wall, DAY)
        return made_time(trace, midnight, pd.Series([pd.Timestamp(0).date()], dtype=DATES), *terms)

    return each(column.trace, compute, column)


def _in_zone(method: str, column: Traced, tz: Any) -> Traced:
    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        shown, value = getattr(terms[0].series().dt, method)(tz), trace.value(terms)
        if method == "tz_localize":
            value = times.from_wall_clock(trace.b, _Clock.of(trace, terms[0]).wall, shown.dt.tz)
        return made_time(trace, value, shown, *terms)

    return each(column.trace, compute, column)


_PROPERTIES: dict[str, Callable[..., Any]] = {
    **{name: partial(_field, field) for name, field in (_OF_DATES | _OF_DURATIONS).items()},
    "date": _date,
    "tz": lambda column: zone_of(column.terms()[0]),
}
_METHODS: dict[str, Callable[..., Any]] = {
    **{name: partial(_names, name) for name in ("day_name", "month_name")},
    **{name: partial(_in_zone, name) for name in ("tz_convert", "tz_localize")},
    "total_seconds": partial(_field, lambda b, t: b("Div", b.cast(t.wall, DOUBLE), SECOND)),
    "isocalendar": _isocalendar,
    "floor": _floor,
    "strftime": _strftime,
    "normalize": lambda column: _floor(column, "D"),
}


class Accessor:
    """`.dt`, or a DatetimeIndex, whose fields are arrays."""

    def __init__(self, column: Traced, is_index: bool = False) -> None:
        self.column, self._is_index = column, is_index

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _PROPERTIES:
            return self._given(_PROPERTIES[name](self.column))
        if name in _METHODS:
            return lambda *args, **kwargs: self._given(_METHODS[name](self.column, *args, **kwargs))
        refuse_call(self.column.trace, name)

    def _given(self, made: Any) -> Any:
        if not self._is_index or not isinstance(made, Traced) or made.kind is not pd.Series:
            return made
        [term] = made.terms()
        return Accessor(made, True) if term.is_time and term.dtype is not DATES else made


member("dt", SERIES, is_property=True)(Accessor)


@function(pd.DatetimeIndex)
def index(trace: Trace, data: Traced) -> Accessor:
    return Accessor(to_datetime(trace, Traced(trace, pd.Series(data.cells))), True)


@function(pd.Timestamp.toordinal, datetime.date.toordinal)
def ordinal(trace: Trace, column: Traced) -> Traced:
    """To `datetime`, NaT is the first day of all."""

    def compute(trace: Trace, terms: list[Term]) -> list[Term]:
        b, clock = trace.b, _Clock.of(trace, terms[0])
        days = b("Where", clock.missing, 1, b("Add", clock.days, _ORDINAL_OF_1970))
        days.width = 1
        return trace.made(days, np.dtype(np.int64), [_ORDINAL_OF_1970], sources=terms)

    return each(trace, compute, column)


@function(datetime.datetime.strptime)
def strptime(trace: Trace, text: Traced, format: str) -> Traced:
    return to_datetime(trace, text, format=format)


def _of_cell(name: str, rule: Callable[..., Any], column: Traced, *args: Any, **kwargs: Any) -> Any:
    if not column.terms()[0].is_time:
        raise AttributeError(name)
    return rule(column, *args, **kwargs)


_CELL_METHODS = {name: rule for name, rule in _METHODS.items() if name != "isocalendar"} | {
    "weekday": _PROPERTIES["weekday"],
    "isoweekday": partial(_field, _ISO["day"]),
    "date": _date,
    "toordinal": lambda column: ordinal(column.trace, column),
    "timestamp": partial(_field, lambda b, t: b("Div", b.cast(t.held, DOUBLE), SECOND)),
}
for _name, _rule in (_PROPERTIES | {"week": partial(_field, _ISO["week"])} | _CELL_METHODS).items():
    member(_name, (Cell,), is_property=_name not in _CELL_METHODS)(partial(_of_cell, _name, _rule))
MEMBERS[Cell, "weekofyear"] = MEMBERS[Cell, "week"]
