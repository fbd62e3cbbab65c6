"""ML.NET's DateTime columns."""

import export_table
import numpy as np
import onnxruntime
import pandas as pd
import pytest

from bridge import mlnet

TIMES = pd.to_datetime(pd.Series(["2024-02-29 23:59:59", "1969-07-20 20:17:40", "2023-11-05 01:30:00"]))


def loaded(trained, name):
    return mlnet.load(trained / name / "model.zip", [export_table.LIBRARY])


@pytest.mark.parametrize(
    "dates", [TIMES, TIMES.astype(str), ["2/29/2024 23:59:59", "07/20/1969 20:17:40", "11/5/2023 1:30:00"]]
)
def test_a_date_reaches_the_users_code_and_comes_back(trained, tmp_path, dates):
    model = loaded(trained, "date_fields")
    if isinstance(dates, list):
        pd.DataFrame({"Date": dates, "Target": 1}).to_csv(tmp_path / "data.csv", index=False)
        result = mlnet.export(model, tmp_path / "data.csv", tmp_path / "m.onnx", from_stage=1)
        assert (result.exit_code, result.rows) == (0, 3)
        return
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


def test_another_stage_that_reads_a_date_is_refused_by_name(trained, tmp_path):
    name = "date_as_category"
    result = mlnet.export(loaded(trained, name), trained / name / "data.csv", tmp_path / "m.onnx")
    assert result.verdict == "export-failed"
    assert "It reads the DateTime Date" in result.export.failure
