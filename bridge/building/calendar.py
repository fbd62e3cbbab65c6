"""The Gregorian calendar in int64 arithmetic. Times are microseconds since 1970, and days count from then."""

from bridge.building.builder import Builder
from bridge.building.values import INT64, Value

NAT = -(2**63)
"""The missing time."""
SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
ERA = 146_097
"""The days of 400 years, after which dates and weekdays repeat."""
# Years that begin in March end with their leap day. 1 March of the year 0 is so many days before 1970.
_MARCH_0 = 719_468


def floored(b: Builder, value: Value, step: int) -> Value:
    return value if step == 1 else b("Sub", value, b("Mod", value, step))


def whole(b: Builder, value: Value, step: int) -> Value:
    """`value // step`. ONNX's Div rounds negative numbers up."""
    return value if step == 1 else b("Div", floored(b, value, step), step)


def date_of(b: Builder, days: Value) -> tuple[Value, Value, Value]:
    """The year, the month and the day of the month."""
    quarters = b("Add", b("Mul", days, 4), 4 * _MARCH_0 + 3)
    in_century = b("Add", floored(b, b("Mod", quarters, ERA), 4), 3)
    fifths = b("Add", b("Mul", b("Div", b("Mod", in_century, 1461), 4), 5), 2)
    months = b("Add", b("Div", fifths, 153), 2)
    year = b("Add", b("Mul", whole(b, quarters, ERA), 100), b("Div", in_century, 1461))
    day = b("Add", b("Div", b("Mod", fifths, 153), 5), 1)
    return b("Add", year, b("Div", months, 12)), b("Add", b("Mod", months, 12), 1), day


def first_day(b: Builder, year: Value, month: Value) -> Value:
    """The day on which a month begins. The month 13 is the next January."""
    months = b("Add", b("Mul", year, 12), b("Sub", month, 3))
    years = whole(b, months, 12)
    leaps = b("Add", b("Sub", whole(b, years, 4), whole(b, years, 100)), whole(b, years, 400))
    in_year = b("Div", b("Add", b("Mul", b("Mod", months, 12), 153), 2), 5)
    return b("Add", b("Add", b("Mul", years, 365), leaps), b("Sub", in_year, _MARCH_0))


def month_length(b: Builder, year: Value, month: Value) -> Value:
    return b("Sub", first_day(b, year, b("Add", month, 1)), first_day(b, year, month))


def day_of_year(b: Builder, days: Value, year: Value) -> Value:
    return b("Add", b("Sub", days, first_day(b, year, b.constant(1, INT64))), 1)


def weekday(b: Builder, days: Value) -> Value:
    """Monday is 0."""
    return b("Mod", b("Add", days, 3), 7)


def iso_week(b: Builder, days: Value) -> tuple[Value, Value]:
    """The year and the number of a week, which belongs to the year of its Thursday."""
    thursday = b("Add", b("Sub", days, weekday(b, days)), 3)
    year = date_of(b, thursday)[0]
    return year, b("Div", b("Add", day_of_year(b, thursday, year), 6), 7)
