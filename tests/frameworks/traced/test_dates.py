"""Traced code on dates, against pandas."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

from bridge import ir
from bridge.errors import RunError
from bridge.frameworks import answers
from bridge.frameworks.converters.assembly import repaired_export
from bridge.tables.columns import Column

_RANDOM = np.random.default_rng(0)
_EDGES = ["2024-02-29", "1900-02-28", "1969-12-31 23:59:59.5", "2021-01-03", "2020-12-31", "2000-01-01", None]
_CHANGES = ["2021-03-28 00:59:59", "2021-03-28 01:00", "2021-10-31 00:59:59", "2021-10-31 01:00"]
_DRAWN = _RANDOM.integers(-4e15, 5e15, 3000).astype("M8[us]")
WHEN = pd.Series([*np.array(_EDGES + _CHANGES, "M8[us]"), *_DRAWN])
ROWS = pd.DataFrame({"a": WHEN, "b": WHEN[::-1].to_numpy()})
FIELDS = """year month day hour minute second microsecond dayofweek dayofyear quarter days_in_month
is_month_start is_month_end is_quarter_start is_quarter_end is_year_start is_year_end
is_leap_year""".split()  # noqa: SIM905
START, WEEK = pd.Timestamp("2020-12-31"), pd.Timedelta(days=7)


def _export(function, rows):
    inputs = [Column(n, ir.DataType.INT64 if rows[n].dtype.kind == "M" else ir.DataType.STRING) for n in rows]
    output = answers.column_for(answers.FEATURES, answers.matrix(function(rows[:1].copy())))
    output = output if output.dtype.is_string() else Column(output.name, ir.DataType.DOUBLE, output.shape)
    return repaired_export(FunctionTransformer(function), inputs, rows[:1], [output], None)


def _feeds(rows):
    return {
        name: (own.dt.as_unit("us").array.asi8 if own.dtype.kind == "M" else own.to_numpy(object))[:, None]
        for name, own in rows.items()
    }


@pytest.fixture
def check(runners):
    def both(function, rows=ROWS):
        expected = pd.DataFrame(function(rows.copy())).astype(float).to_numpy()
        for run in runners(_export(function, rows)):
            np.testing.assert_allclose(run(_feeds(rows)), expected, rtol=1e-15)

    return both


def fields(X):
    named = pd.DataFrame({name: getattr(X.a.dt, name) for name in FIELDS})
    named["is_monday"], named["is_may"] = X.a.dt.day_name() == "Monday", X.a.dt.month_name() == "May"
    named["holiday"] = X.a.dt.date.isin([datetime.date(2024, 2, 29)])
    named["since_midnight"] = (X.a - X.a.dt.normalize()).dt.total_seconds()
    return pd.concat([named, X.a.dt.isocalendar().add_prefix("iso_")], axis=1)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin", "America/New_York"])
def test_fields_are_those_of_pandas(check, zone):
    check(fields, ROWS.assign(a=WHEN.dt.tz_localize("UTC").dt.tz_convert(zone)))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: (X.a - X.b).dt.days + (X.a - START).dt.seconds + (START - X.a).abs() / WEEK,
        lambda X: (X.a + WEEK).dt.day + (X.a - X.b) // WEEK + (X.a - X.b) / np.timedelta64(1, "D"),
        lambda X: pd.concat([X.a > X.b, X.a != START, X.a >= "2020-12-31", X.a - X.b < WEEK], axis=1),
        lambda X: pd.concat(
            [X.a.isin([START]), X.a.fillna(START).dt.year, X.a.dt.floor("6h").dt.hour], axis=1
        ),
        lambda X: X.a.apply(lambda t: t.hour if t.weekday() < 5 else t.week),
        lambda X: X.apply(lambda row: (row.a - row.b).days, axis=1),
        lambda X: np.column_stack([pd.DatetimeIndex(X.a).month, pd.to_datetime(X.b).dt.day]),
        lambda X: X.a.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata").dt.minute,
    ],
)
def test_arithmetic_is_that_of_pandas(check, function):
    check(function)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_time_as_an_integer_counts_its_own_unit(check, unit):
    check(lambda X: X.a.astype("int64"), ROWS.assign(a=WHEN.dt.as_unit(unit)))


ODD = ["", "NaT", "2023-02-29", "2023-13-01", "2023-00-10", "2023-04-31", "soon", "31/04/2020", "٢٠٢٠-01-01"]


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ("%Y-%m-%d", {}),
        ("%Y-%m-%dT%H:%M:%S.%f", {}),
        ("%Y-%m-%d %H:%M:%S-03:30", {"utc": True}),
        ("%Y-%m-%dT%H:%M:%S.25+01:00", {"utc": True, "format": "ISO8601"}),
        ("%d/%m/%Y %H:%M", {"format": "%d/%m/%Y %H:%M"}),
        ("%m.%d.%y", {"format": "%m.%d.%y"}),
        ("%Y%m%d", {"format": "%Y%m%d"}),
    ],
)
def test_text_is_parsed_as_pandas_parses_it(check, written, options):
    start = pd.Timestamp("2020", tz="UTC" if options.get("utc") else None)
    rows = pd.DataFrame({"a": [*WHEN.dropna().dt.strftime(written), *ODD[:-1]]}, dtype=object)
    check(lambda X: (pd.to_datetime(X.a, errors="coerce", **options) - start).dt.total_seconds(), rows)


def test_text_that_is_no_date_makes_the_run_fail(runners):
    rows = pd.DataFrame({"a": ["2020-03-04", *ODD]}, dtype=object)
    export = _export(lambda X: pd.to_datetime(X.a).dt.day, rows)
    errors = (Exception, "out of data bounds"), (RunError, '"{}" is not a time in the expected format')
    for run, (kind, words) in zip(runners(export), errors, strict=True):
        assert run(_feeds(rows[:0])).shape == (0, 1)
        for at in range(3, len(rows)):
            with pytest.raises(kind, match=words.format(rows.a[at])):
                run(_feeds(rows.iloc[[0] * 70 + [at] + [0] * 70]))
            np.testing.assert_array_equal(
                run(_feeds(rows.iloc[[0, 1, 2] * 50])), [[4], [np.nan], [np.nan]] * 50
            )


@pytest.mark.parametrize("written", ["%A", "on %d %b %y", "%Y-%m-%dT%H:%M:%S", "%a, %B"])
def test_times_are_written_as_pandas_writes_them(runners, written):
    rows = ROWS.dropna()
    export = _export(lambda X: X.a.dt.strftime(written), rows)
    for run in runners(export):
        assert run(_feeds(rows)).ravel().tolist() == rows.a.dt.strftime(written).tolist()


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X.a.map(pd.Timestamp.toordinal) + X.b.map(datetime.datetime.toordinal),
        lambda X: X.a.apply(lambda t: t.toordinal()),
        lambda X: X.a.apply(lambda t: t.timestamp()),
        lambda X: X.a.dt.strftime("%d.%m.%Y").apply(lambda s: datetime.datetime.strptime(s, "%d.%m.%Y").day),
    ],
)
def test_single_times_are_those_of_python(check, function):
    check(function, ROWS.dropna())


def test_times_may_be_the_index(check):
    def local(X):
        X = X.set_index("a")
        X.index = X.index.tz_localize("UTC").tz_convert("Asia/Tokyo")
        X["hour"], X["b"] = X.index.hour, X["b"].dt.day
        return X.reset_index(drop=True)

    check(local)


def test_a_guessed_format_is_refused():
    rows = pd.DataFrame({"a": ["03/04/2020"]}, dtype=object)
    assert "Give a `format`" in _export(lambda X: pd.to_datetime(X.a).dt.day, rows).failure
