"""Dates and durations as terms: their units, their zones, and the constants that they meet."""

import datetime
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bridge.building.builder import Builder
from bridge.building.calendar import ERA, NAT, SECOND, floored, whole
from bridge.building.operations.bins import count_below
from bridge.building.values import DOUBLE, Value
from bridge.frameworks.tracing.trace import Term, Trace
from bridge.ir.tensors import Array

DATES = pd.ArrowDtype(pa.date32())
"""The dtype of a term that holds `datetime.date` objects."""
_MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 1}
_CYCLE = ERA * 86_400
# In seconds. No zone changes before 1800, and from 2100 on its rules repeat with the calendar.
_FIRST, _STEADY = -5_364_662_400, 4_102_444_800


def zone_of(term: Term) -> Any:
    return getattr(term.dtype, "tz", None)


def unit_of(dtype: Any) -> str:
    return "s" if dtype is DATES else str(getattr(dtype, "unit", None) or np.datetime_data(dtype)[0])


def is_missing(trace: Trace, term: Term) -> Value:
    return trace.b("Equal", trace.value([term]), NAT)


def made_time(trace: Trace, value: Value, shown: Any, *sources: Term) -> list[Term]:
    """A time that is missing where one of its `sources` is. `shown` is the Series that pandas gives."""
    value.width = 1
    for source in sources:
        value = trace.b("Where", is_missing(trace, source), NAT, value)
    return trace.made(value, DATES if shown.dtype == DATES else shown.dtype, [shown.iloc[0]], sources=sources)


def microseconds(trace: Trace, item: Any) -> int:
    """A constant time or duration, as the graph holds it."""
    if pd.isna(item):
        return NAT
    time = (pd.Timedelta if isinstance(item, datetime.timedelta | np.timedelta64) else pd.Timestamp)(item)
    if time.as_unit("us") != time:
        trace.refuse(f"{time} is finer than a microsecond. Round it")
    return int(time.as_unit("us").asm8.astype(np.int64))


def as_keys(trace: Trace, term: Term, keys: Iterable[Any]) -> list[int]:
    """The keys of a table in which a time is looked up. pandas' versions differ on keys of other types."""
    listed, kinds = [*keys], (datetime.datetime, np.datetime64)
    for key in listed:
        if term.dtype is DATES:
            fits = type(key) is datetime.date
        elif term.dtype.kind == "m":
            fits = isinstance(key, datetime.timedelta | np.timedelta64)
        else:
            fits = isinstance(key, kinds) and (getattr(key, "tzinfo", None) is None) == (not zone_of(term))
        if not fits and not pd.isna(key):
            trace.refuse(f"It looks for {key!r} among times of another type. Give both the same type")
    return [microseconds(trace, key) for key in listed]


def converted(trace: Trace, term: Term, dtype: Any) -> list[Term]:
    """`astype`: a time in another unit, or as the count of its own unit."""
    b, value = trace.b, trace.value([term])
    if term.dtype is not DATES and term.is_time and dtype == np.int64:
        unit = unit_of(term.dtype)
        count = b("Mul", value, 1000) if unit == "ns" else whole(b, value, _MICROSECONDS[unit])
    elif term.dtype.kind == dtype.kind and unit_of(dtype) in _MICROSECONDS:
        count = floored(b, value, _MICROSECONDS[unit_of(dtype)])
    else:
        trace.refuse(
            f"It converts {term.dtype} to {dtype}, which cannot be exported. Use `pd.to_datetime`, "
            "`astype('int64')` or the fields of `.dt`"
        )
    return made_time(trace, count, term.series().astype(dtype), term)


def wall_clock(b: Builder, utc: Value, zone: Any) -> Value:
    return utc if zone is None else b("Add", utc, _offset(b, utc, *_transitions(zone)))


def from_wall_clock(b: Builder, wall: Value, zone: Any) -> Value:
    """pandas raises for a time that the zone skips or repeats. This takes the offset after the change."""
    if zone is None:
        return wall
    starts, offsets = _transitions(zone)
    return b("Sub", wall, _offset(b, wall, starts + offsets[1:], offsets))


def _offset(b: Builder, time: Value, starts: Array, offsets: Array) -> Value:
    if not len(starts):
        return b.constant(offsets[0] * SECOND)
    seconds = whole(b, time, SECOND)
    repeated = b("Add", b("Mod", b("Sub", seconds, _STEADY), _CYCLE), _STEADY)
    seconds = b("Where", b("Less", seconds, _STEADY), seconds, repeated)
    return b("Gather", offsets * SECOND, count_below(b, b.cast(seconds, DOUBLE), [starts - 0.5]))


@cache
def _zone_table(zone: Any) -> tuple[Array, Array]:
    def offsets(seconds: Array) -> Array:
        times = pd.DatetimeIndex(seconds.astype("M8[s]"), tz="UTC").tz_convert(zone)
        return np.asarray(times.tz_localize(None).asi8 - seconds)

    grid = np.arange(_FIRST, _STEADY + _CYCLE, 3 * 86_400)  # No two changes of a zone are closer.
    found = offsets(grid)
    changes = np.flatnonzero(np.diff(found))
    low, high = grid[changes], grid[changes + 1]
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_before = offsets(middle) == found[changes]
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    return high, found[[0, *changes + 1]]


def _transitions(zone: Any) -> tuple[Array, Array]:
    """The seconds at which pandas changes a zone's offset, and the offsets before, between and after."""
    return (_zone_table if zone.__hash__ else _zone_table.__wrapped__)(zone)
