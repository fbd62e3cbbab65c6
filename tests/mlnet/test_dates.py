"""ML.NET's DateTime columns."""

import export_table
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import bridge
from bridge import mlnet
from bridge.mlnet.pipeline import source_of
from bridge.tables.reading import open_table

TIMES = pd.to_datetime(pd.Series(["2024-02-29 23:59:59", "1969-07-20 20:17:40", "2023-11-05 01:30:00"]))


def loaded(trained, name):
    return mlnet.load(trained / name / "model.zip", [export_table.LIBRARY])


def test_a_text_file_may_hold_dates_as_dotnet_writes_them(trained, tmp_path):
    (tmp_path / "data.csv").write_text("Date\n2/29/2024 23:59:59\n07/20/1969 20:17:40\n11/5/2023 1:30:00\n")
    schema = source_of(loaded(trained, "date_fields")).inputs
    [batch] = open_table(tmp_path / "data.csv", schema, {}).batches(schema.columns)
    assert batch["Date"].to_pylist() == TIMES.dt.as_unit("us").array.asi8.tolist()


@pytest.mark.parametrize("dates", [TIMES, TIMES.astype(str)])
def test_a_date_reaches_the_users_code_and_comes_back(trained, dates):
    model = loaded(trained, "date_fields")
    made = model.transform(pd.DataFrame({"Date": dates}), ["Month", "Hour", "Date"]).to_pydict()
    assert (made["Month"], made["Hour"]) == ([2, 7, 11], [23, 20, 1])
    assert made["Date"] == TIMES.dt.as_unit("us").array.asi8.tolist()


def test_the_stages_after_the_users_date_code_are_exported(trained, tmp_path):
    given = loaded(trained, "date_fields"), trained / "date_fields/data.csv", tmp_path / "m.onnx"
    assert mlnet.export(*given).stage.name.startswith("CustomMapping")
    assert mlnet.export(*given, from_stage=1).exit_code == 0
    assert {one.name for one in onnxruntime.InferenceSession(given[2]).get_inputs()} == {"Month", "Hour"}


def test_a_date_as_a_number_is_its_ticks(trained, tmp_path):
    model = loaded(trained, "date_as_ticks")
    result = mlnet.export(model, trained / "date_as_ticks/data.csv", tmp_path / "m.onnx", probe=True)
    assert result.exit_code == 0, result.cause
    times = pd.Series(pd.date_range("2021", "2027", freq="77h"))
    feeds = {"Date": times.dt.as_unit("us").array.asi8[:, None]}
    [actual] = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feeds)
    expected = model.transform(pd.DataFrame({"Date": times}))["Score"].to_numpy()
    assert len({*expected}) > 5
    np.testing.assert_allclose(actual.ravel(), expected, rtol=1e-6)


def test_only_a_date_that_is_read_must_be_readable(trained, tmp_path):
    (tmp_path / "data.csv").write_text("X,Date,Target\n1,soon,1\n2,later,2\n")
    given = tmp_path / "data.csv", tmp_path / "m.onnx"
    assert mlnet.export(loaded(trained, "date_column"), *given).exit_code == 0
    with pytest.raises(bridge.FormatError, match="column 'Date': 'soon' is no timestamp"):
        mlnet.export(loaded(trained, "date_as_ticks"), *given)


def test_another_stage_that_reads_a_date_is_refused_by_name(trained, tmp_path):
    name = "date_as_category"
    result = mlnet.export(loaded(trained, name), trained / name / "data.csv", tmp_path / "m.onnx")
    assert result.verdict == "export-failed"
    assert "It reads the DateTime Date" in result.export.failure
