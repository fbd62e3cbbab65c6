"""A user's file whose names do not match the columns is refused for that reason."""

import onnx
import pandas as pd
from sklearn.linear_model import LinearRegression

import bridge


def test_the_cause_is_the_names_and_not_a_changed_file(tmp_path):
    rows = pd.DataFrame({"age": [20.0, 30, 50], "inc": [3.0, 1, 7]})
    model = LinearRegression().fit(rows, rows.age - rows.inc)
    graph = (
        "g (double[N,1] input_inc, double[N,1] input_age) => (double[N,1] y) {y = Sub(input_inc, input_age)}"
    )
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + graph), tmp_path / "m.onnx")
    result = bridge.validate(model, rows, onnx=tmp_path / "m.onnx")
    assert result.exit_code and result.cause.startswith(
        "The file was not run, because its names do not match"
    )
    assert "input_inc" in result.cause and "changed" not in result.cause
