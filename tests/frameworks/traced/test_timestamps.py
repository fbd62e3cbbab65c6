"""Timestamp columns and ISO text as the inputs of an export."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import bridge
from bridge import codegen
from bridge.engines.pool import engines_kept

_RANDOM = np.random.default_rng(0)
WHEN = pd.Series(_RANDOM.integers(1.4e9, 1.5e9, 60).astype("M8[s]"))
UNSEEN = pd.Series(_RANDOM.integers(-1e9, 3e9, 500).astype("M8[s]"))
Y, START = _RANDOM.normal(size=60), pd.Timestamp("2016-05-17 08:00")


@pytest.fixture(autouse=True, scope="module")
def _engines():
    with engines_kept():
        yield


def fields(X):
    when = X["when"].dt
    return pd.DataFrame({"hour": when.hour, "day": when.dayofyear, "year": when.year})


def parsed(X):
    return fields(X.assign(when=pd.to_datetime(X["when"])))


def table(when):
    return pd.DataFrame({"when": when, "size": np.arange(len(when)) / 7})


def fitted(function, when, last=None):
    first = make_column_transformer((FunctionTransformer(function), ["when"]), remainder="passthrough")
    return make_pipeline(first, last or LinearRegression()).fit(table(when), Y)


def check(model, data, unseen, path, **options):
    """Exports, checks the file on unseen rows, and gives the rule of the input `when`."""
    result = bridge.export(model, data, path / "model.onnx", **options)
    assert result.exit_code == 0, result.cause
    session, rows = onnxruntime.InferenceSession(path / "model.onnx"), table(unseen)
    when = unseen.dt.as_unit("us").array.asi8 if unseen.dtype.kind == "M" else unseen.to_numpy(object)
    feeds = {"when": when[:, None], "size": rows[["size"]].to_numpy()}
    [actual] = session.run(None, {given.name: feeds[given.name] for given in session.get_inputs()})
    np.testing.assert_allclose(actual.ravel(), model.predict(rows), rtol=1e-6, atol=1e-9)
    return json.loads(bridge.load(path / "model.onnx").metadata_props["onnx_bridge.inputs"])["when"][0]


def saved(rows, kind, path):
    if kind == "frame":
        return rows
    getattr(rows, f"to_{kind}")(path / f"data.{kind}", index=False)
    return path / f"data.{kind}"


def zoned(times, zone):
    return times.dt.tz_localize("UTC").dt.tz_convert(zone)


@pytest.mark.parametrize(
    ("kind", "zone", "unit"),
    [
        ("frame", None, "s"),
        ("frame", "America/New_York", "ns"),
        ("parquet", "Europe/Berlin", "us"),
        ("csv", None, "us"),
        ("csv", "UTC", "us"),
    ],
)
def test_a_timestamp_is_microseconds_on_its_clock(tmp_path, kind, zone, unit):
    when, unseen = (zoned(times, zone).dt.as_unit(unit) for times in (WHEN, UNSEEN))
    rule = check(fitted(fields, when), saved(table(when), kind, tmp_path), unseen, tmp_path, probe=True)
    assert rule == {"refuses": ["missing"], "clock": "utc" if zone else "wall"}


@pytest.mark.parametrize("kind", ["frame", "csv"])
def test_a_time_may_be_missing_in_a_model_that_lists_no_columns(tmp_path, kind):
    class Bare:
        def predict(self, X):
            return X["when"].dt.month.fillna(-1) * X["size"]

    when, unseen = (times.mask(times.index % 9 == 0) for times in (WHEN, UNSEEN))
    assert check(Bare(), saved(table(when), kind, tmp_path), unseen, tmp_path) == {"clock": "wall"}


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet"])
@pytest.mark.parametrize("is_function", [False, True])
def test_the_file_is_validated_on_other_rows(tmp_path, kind, is_function):
    model = fitted(fields, WHEN)
    given = (lambda rows: model.predict(rows[["when", "size"]])) if is_function else model
    path = tmp_path / "model.onnx"
    assert bridge.export(given, saved(table(WHEN), kind, tmp_path), path).exit_code == 0
    assert bridge.validate(given, saved(table(UNSEEN), kind, tmp_path), path).exit_code == 0
    assert bridge.export(fitted(fields, WHEN + pd.Timedelta("1h")), table(WHEN), path).exit_code == 0
    assert bridge.validate(given, saved(table(UNSEEN), kind, tmp_path), path).verdict == "differs"


def test_dates_of_a_parquet_file_are_timestamps(tmp_path):
    model = fitted(parsed, WHEN.dt.date, DecisionTreeRegressor(max_depth=4))
    data = saved(table(WHEN.dt.date), "parquet", tmp_path)
    assert check(model, data, UNSEEN.dt.normalize(), tmp_path)["clock"] == "wall"


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dT%H:%M:%SZ"])
def test_text_that_the_model_parses_stays_text(tmp_path, written):
    when, unseen = (times.dt.strftime(written) for times in (WHEN, UNSEEN))
    assert "clock" not in check(fitted(parsed, when), saved(table(when), "csv", tmp_path), unseen, tmp_path)


def test_a_stated_type_makes_text_a_timestamp(tmp_path):
    data = saved(table(WHEN), "csv", tmp_path)
    assert check(fitted(parsed, WHEN), data, UNSEEN, tmp_path, types={"when": "timestamp"})["clock"] == "wall"


@pytest.mark.parametrize("is_text", [False, True])
def test_probe_rows_hold_the_edges_of_the_calendar_and_the_constants(tmp_path, is_text):
    seen = set()

    def late(X):
        when = pd.to_datetime(X["when"])
        if hasattr(X, "_mgr"):
            seen.update(when)
        return (when > START).to_frame()

    when, unseen = (times.astype(str) if is_text else times for times in (WHEN, UNSEEN))
    check(fitted(late, when), table(when), unseen, tmp_path)
    edges = ["2024-02-29 23:59:59", "1969-12-31 23:59:59", "2025-01-01", START, "2016-05-17 08:00:01"]
    assert {*map(pd.Timestamp, edges)} <= seen


def test_an_offset_in_a_text_file_is_not_taken_for_a_zone(tmp_path):
    when = zoned(WHEN, "Europe/Berlin")
    with pytest.raises(bridge.FormatError, match=r"row \d, column 'when'.*does not tell its time zone"):
        bridge.export(fitted(fields, when), saved(table(when), "csv", tmp_path), tmp_path / "model.onnx")


def test_times_that_are_written_in_another_way_are_refused_with_advice(tmp_path):
    data = saved(table(WHEN.dt.strftime("%d/%m/%Y")), "csv", tmp_path)
    with pytest.raises(bridge.BridgeError, match="written as in ISO 8601"):
        bridge.export(fitted(fields, WHEN), data, tmp_path / "model.onnx")


def test_a_fault_in_another_column_is_not_laid_to_the_times(tmp_path):
    data = saved(table(WHEN).assign(size=np.nan), "csv", tmp_path)
    with pytest.raises(bridge.BridgeError, match="contains NaN"):
        bridge.export(fitted(fields, WHEN), data, tmp_path / "model.onnx")


def test_a_column_of_numbers_that_holds_words_is_named(tmp_path):
    months = FunctionTransformer(lambda X: X.assign(when=X["when"].dt.month))
    model, rows = make_pipeline(months, LinearRegression()).fit(table(WHEN), Y), table(WHEN)
    with pytest.raises(bridge.BridgeError, match="Other columns of text: size"):
        bridge.export(model, saved(rows.assign(size="3 kg"), "csv", tmp_path), tmp_path / "model.onnx")
    rows["size"] = ["#DIV/0!", *rows["size"][1:]]
    result = bridge.export(model, saved(rows, "csv", tmp_path), tmp_path / "model.onnx")
    assert "should not hold text: size" in result.export.failure


def test_the_generated_class_takes_a_date_time(tmp_path):
    check(fitted(fields, WHEN), table(WHEN), UNSEEN, tmp_path)
    files = codegen.sources(bridge.load(tmp_path / "model.onnx"), "Shop.Fare")
    assert "public required DateTime When { get; set; }" in files["Fare/Fare.Input.cs"]
