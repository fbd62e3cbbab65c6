"""`pd.to_datetime`, and the differences, sums, ratios and comparisons of dates and durations."""

import datetime
import operator
import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.calendar import NAT, whole
from bridge.building.operations.parse_time import ParseTime, is_numeric
from bridge.building.values import DOUBLE, INT64, Value
from bridge.frameworks.survey import Parsed
from bridge.frameworks.tracing.elementwise import FLOAT64, Operand, each, flags, terms_in
from bridge.frameworks.tracing.objects import Traced, function
from bridge.frameworks.tracing.times import DATES, is_missing, made_time, microseconds, unit_of, zone_of
from bridge.frameworks.tracing.trace import Term, Trace
from bridge.frameworks.tracing.ufuncs import OF_TIMES

_COMPARISONS: dict[np.ufunc, str] = {
    np.equal: "Equal",
    np.not_equal: "Equal",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
}
_CONSTANTS = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64, type(pd.NaT))


def _shown(operand: Operand) -> Any:
    """The operand for the sample row, from which pandas tells the type of a result."""
    if not isinstance(operand, list):
        return pd.Timestamp(operand) if type(operand) is datetime.date else operand
    return operand[0].series().astype("M8[s]") if operand[0].dtype is DATES else operand[0].series()


def _value(trace: Trace, operand: Operand) -> Value:
    if not (operand[0].is_time if isinstance(operand, list) else isinstance(operand, _CONSTANTS)):
        trace.refuse(
            "It computes with a time and something else. Use a pd.Timestamp or a pd.Timedelta, or take "
            "`.dt.days` or `.dt.total_seconds()` first"
        )
    if isinstance(operand, list):
        return trace.value(operand)
    if pd.isna(operand):
        trace.refuse("It computes with NaT. Use `isna` to find missing times")
    return trace.b.constant(microseconds(trace, operand), INT64)


def _compared(ufunc: np.ufunc, trace: Trace, *operands: Operand) -> list[Term]:
    b, terms, given = trace.b, terms_in(*operands), [*operands]
    for at, text in enumerate(given):
        if isinstance(text, str) and terms[0].dtype is not DATES:
            if not re.search(r"\d{4}" if terms[0].dtype.kind == "M" else r"\d", text):
                trace.refuse(f"The time {text!r} depends on the clock. Give a whole date")
            given[at] = pd.Timedelta(text) if terms[0].dtype.kind == "m" else pd.Timestamp(text)
            if zone_of(terms[0]) and given[at].tz is None:
                given[at] = given[at].tz_localize(zone_of(terms[0]))
    values = [_value(trace, operand) for operand in given]
    are_dates = {
        one[0].dtype is DATES if isinstance(one, list) else type(one) is datetime.date for one in given
    }
    if len(are_dates) > 1:
        trace.refuse("It compares a date with a time. Give both the same type")
    operator.lt(*map(_shown, given))  # It raises unless both have a zone or neither has.
    trace.compares(terms, (microseconds(trace, one) for one in given if not isinstance(one, list)))
    holds = b(_COMPARISONS[ufunc], *values)
    for term in terms:
        holds = b("And", holds, b("Not", is_missing(trace, term)))
    return flags(trace, b("Not", holds) if ufunc is np.not_equal else holds, terms)


def _summed(op_type: str, real: Any, trace: Trace, *operands: Operand) -> list[Term]:
    value = trace.b(op_type, *(_value(trace, operand) for operand in operands))
    shown = real(*map(_shown, operands))
    if shown.dtype.kind == "M" and any(term.dtype is DATES for term in terms_in(*operands)):
        trace.refuse("It adds to a `date`. Use `.dt.normalize()` in place of `.dt.date`")
    return made_time(trace, value, shown, *terms_in(*operands))


def _divided(floors: bool, trace: Trace, first: Operand, second: Operand) -> list[Term]:
    b, terms, (x, y) = trace.b, terms_in(first, second), (_value(trace, one) for one in (first, second))
    if not floors:
        x, y = b.cast(x, DOUBLE), b.cast(y, DOUBLE)
        if (_shown(first) * 0 + _shown(second) * 0).dt.unit == "ns":  # pandas rounds those to doubles.
            x, y = b("Mul", x, 1000), b("Mul", y, 1000)
        ratio = b("Div", x, y)
    elif isinstance(second, list) or microseconds(trace, second) <= 0:
        trace.refuse("`//` of durations needs a positive constant. Use `/`")
    else:
        ratio = b.cast(whole(b, x, microseconds(trace, second)), DOUBLE)
    ratio.width = 1
    for term in terms:
        ratio = b("Where", is_missing(trace, term), np.nan, ratio)
    return trace.made(ratio, FLOAT64, [1.0], sources=terms)


def _signed(op_type: str, trace: Trace, terms: list[Term]) -> list[Term]:
    return made_time(trace, trace.b(op_type, trace.value(terms)), terms[0].series(), *terms)


OF_TIMES.update({ufunc: partial(_compared, ufunc) for ufunc in _COMPARISONS})
OF_TIMES[np.add] = partial(_summed, "Add", operator.add)
OF_TIMES[np.subtract] = partial(_summed, "Sub", operator.sub)
OF_TIMES[np.divide], OF_TIMES[np.floor_divide] = partial(_divided, False), partial(_divided, True)
OF_TIMES[np.absolute], OF_TIMES[np.negative] = partial(_signed, "Abs"), partial(_signed, "Neg")


@function(pd.to_datetime)
def to_datetime(
    trace: Trace,
    arg: Traced,
    errors: str = "raise",
    *,
    utc: bool = False,
    format: str | None = None,
    **others: Any,
) -> Traced:
    changed = {name for name, given in others.items() if given or name not in ("dayfirst", "yearfirst")}
    if unknown := sorted(changed - {"cache", "infer_datetime_format"}):
        trace.refuse(f"`{unknown[0]}=` cannot be exported. Give a `format`, such as '%d/%m/%Y'")
    if errors not in ("raise", "coerce") or np.ndim(arg.cells) != 1:
        trace.refuse("Only one column can be converted, with `errors` as 'raise' or 'coerce'")
    return each(trace, partial(_parsed, format, utc, errors == "coerce"), arg)


def _format_of(iso: str) -> str:
    """The format in which to write other times like this one."""
    fields = iter("YmdHMS")
    return re.sub(r"\d+", lambda _: f"%{next(fields)}", iso.replace("%", "%%"), count=6)


def _parsed(format: str | None, utc: bool, coerces: bool, trace: Trace, terms: list[Term]) -> list[Term]:
    [term] = terms
    if term.dtype.kind == "M":
        return made_time(trace, trace.value(terms), pd.to_datetime(_shown(terms), utc=utc), term)
    if not term.is_text:
        trace.refuse("It makes dates of numbers. Give the column as a timestamp or as text")
    own = "" if format in (None, "ISO8601") else str(format)
    if own and not is_numeric(own):
        trace.refuse(f"The format {format!r} must have a year, and no fields but %Y %y %m %d %H %M %S")
    example = term.example if isinstance(term.example, str) else ""
    # pandas takes the zone from the first text. The graph fails on a text that ends otherwise.
    endings = [" UTC"] * (format is None) + ["Z"] * (not utc)
    ending = next((end for end in endings if example.endswith(end) and not own and not coerces), "")
    # The unit depends on the version.
    shown = pd.to_datetime(pd.Series(["2001-02-03 04:05:06"]), utc=utc or bool(ending))
    limit = -NAT // 1000 if unit_of(shown.dtype) == "ns" else -NAT - 1
    operation = ParseTime(own, utc, coerces, limit, ending)
    is_other = isinstance(term.example, str) and not re.fullmatch(operation.pattern, term.example)
    if not own and is_other and pd.notna(pd.to_datetime(term.example, errors="coerce")):
        trace.refuse(
            f"pandas guesses the format of {term.example!r} from the first row. Give a `format`, such as "
            "'%d/%m/%Y', or `utc=True` for ISO times with a zone"
        )
    if term.column.name in term.origins and (own or example):
        trace.compared[term.column.name].add(Parsed(own or _format_of(example)))
    [value] = trace.b.apply(operation, [trace.value(terms)], Value(INT64, 1))
    return trace.made(value, shown.dtype, shown, sources=terms)
