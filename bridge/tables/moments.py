"""Timestamps as a column holds them, in microseconds since 1970, and those at which date code goes wrong."""

from typing import Any

import numpy as np

from bridge.ir.tensors import Array

NAT = -(2**63)
"""A missing time."""
SECOND = 10**6
YEAR_ONE = -62_135_596_800 * SECOND
"""The default DateTime, which ML.NET has in place of a missing one."""


def microseconds(times: Any) -> Array:
    """Takes ISO texts or numpy's times. Anything finer than a microsecond is dropped."""
    return np.asarray(times, "M8[us]").view(np.int64)


def shown(time: int) -> str:
    return str(np.datetime64(int(time), "us")).removesuffix(".000000")


def _edges() -> Array:
    months = [f"{year}-{month:02}" for year in (2023, 2024) for month in range(1, 13)]
    starts = microseconds([*months, "1969", "1970", "1965-07", "2000-03", "2021", "2025", "2027", "2038-02"])
    # These steps pass every hour and weekday, and the changes of the clocks in Europe and America.
    days = microseconds(["2024-03-10T05", "2024-03-30T23", "2024-10-26T23", "2024-11-03T04"])
    hours = [*(day + np.arange(6) * 3600 * SECOND for day in days), days[0] + np.arange(31) * 90_061 * SECOND]
    return np.concatenate([starts, starts - SECOND, *hours])


EDGES: tuple[int, ...] = tuple(_edges().tolist())
"""Whole seconds, which every unit holds: the ends of months and years, leap days, and times before 1970."""
FAR: tuple[int, ...] = tuple(microseconds(["1850-06-15T12", "1900-03", "2100-03", "2200-07-01T12"]).tolist())
USUAL: tuple[int, ...] = tuple(microseconds(["2015", "2030"]).tolist())


def around(constant: float) -> list[int]:
    """The times beside a constant that code compares with, if that can be a time or a year."""
    if 1900 <= constant <= 2200:
        times = microseconds([str(int(constant) + later) for later in (0, 1)]).tolist()
    else:
        times = [int(constant)] if FAR[0] < constant < FAR[-1] and abs(constant) > 10**7 * SECOND else []
    return [(time // SECOND + step) * SECOND for time in times for step in (-1, 0, 1)]
