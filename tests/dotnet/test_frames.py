"""Sessions and `bind` read a DataFrame's columns by name, and change no value on the way."""

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest

from bridge import BridgeError, dotnet, serde, testdata

PLAIN = """g (double[N,1] unit_price, double[N,1] count, string[N] city) => (double[N,1] y, string[N] z) {
    y = Mul(unit_price, count)
    z = Identity(city)
}"""
ROWS = pd.DataFrame(
    {"city": ["Łódź", None], "when": pd.to_datetime([0, 1]), "count": [2, 3], "unit price": [0.1, np.nan]},
    index=[7, 3],
)


def parse(text):
    return serde.from_proto(onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text))


def bound(column, declared):
    model = parse(f"g ({declared} x) => (int64 y) {{ y = Size(x) }}")
    return testdata.bind(model, pd.DataFrame({"x": column}), {"y": 0}).inputs["x"].numpy()


@pytest.mark.parametrize("frame", [ROWS, ROWS.convert_dtypes(), pa.table(ROWS)], ids=["plain", "NA", "arrow"])
def test_every_way_to_run_takes_a_frame(frame, no_leak):
    with dotnet.InferenceSession(parse(PLAIN)) as session:
        as_data = [data.numpy() for data in session.run_data(None, frame)]
        for y, z in (session.run(None, frame), session.run_async(None, frame).result(), as_data):
            np.testing.assert_array_equal(y, [[0.2], [np.nan]])
            assert z.tolist() in (["Łódź", ""], ["Łódź".encode(), b""])


def test_a_second_frame_of_the_same_shape_gives_its_own_answer():
    session = dotnet.InferenceSession(
        parse("g (double[N] a, double[N] b) => (double[N] y) { y = Sub(a, b) }")
    )
    frame = pd.DataFrame(np.array([[1.0, 5], [2, 9]]), columns=["b", "a"])
    assert session.run(None, frame)[0].tolist() == [4, 7]
    assert session.run(None, frame[::-1])[0].tolist() == [7, 4]


def test_bind_takes_frames_for_both_sides():
    data_set = testdata.bind(parse(PLAIN), ROWS, ROWS.assign(y=[0.2, 1]))
    assert data_set.inputs["count"].numpy().tolist() == [[2], [3]]
    assert {name: data.numpy().tolist() for name, data in data_set.outputs.items()} == {"y": [[0.2], [1]]}


@pytest.mark.parametrize(
    ("column", "declared", "expected"),
    [
        ([1.0, -2.0], "int64[N]", [1, -2]),
        ([2**24], "float[N,1]", [[2**24]]),
        ([True, False], "double[N]", [1, 0]),
        (np.float32([0.5, np.nan]), "double[N]", [0.5, np.nan]),
        (pd.array([1, None], "Int64"), "double[N]", [1, np.nan]),
        (pd.array([2**62 + 1], "Int64"), "int64[N]", [2**62 + 1]),
        (pd.Series([2**62 + 1, 1], dtype=object), "int64[N]", [2**62 + 1, 1]),
        (pd.Categorical(["b", None]), "string[N,1]", [[b"b"], [b""]]),
        ([np.nan], "string[N]", [b""]),
        ([[1, 2], [3, 4]], "float[N,2]", [[1, 2], [3, 4]]),
    ],
)
def test_a_column_is_converted_if_no_value_changes(column, declared, expected):
    np.testing.assert_equal(bound(column, declared).tolist(), expected)


@pytest.mark.parametrize(
    ("column", "declared", "message"),
    [
        ([0.5], "float[N]", "float64, which would be rounded"),
        ([1.5], "int64[N]", "cannot hold 1.5"),
        ([1, None], "int64[N]", "cannot hold nan"),
        ([2.0**63], "int64[N]", "cannot hold"),
        ([2**24 + 1], "float[N]", "cannot hold 16777217"),
        ([2**63 - 1], "double[N]", "cannot hold"),
        (pd.Series([2**53 + 1, None], dtype=object), "double[N]", "cannot hold"),
        ([-1], "uint64[N]", "cannot hold -1"),
        ([2], "bool[N]", "cannot hold 2"),
        (["1"], "double[N]", "'1', which is not a number"),
        ([1], "string[N]", "1, which is not text"),
        (pd.to_datetime([0]), "int64[N]", "does not hold numbers"),
        ([[1], [1, 2]], "int64[N,K]", "differ in length"),
        ([1], "int64[N,3]", "the model takes int64.N,3."),
    ],
)
def test_a_column_that_would_change_is_refused(column, declared, message):
    with pytest.raises(BridgeError, match=f"input 'x'.*{message}"):
        bound(column, declared)


def test_a_missing_or_repeated_column_is_named():
    session = dotnet.InferenceSession(parse(PLAIN))
    with pytest.raises(ValueError, match=r"input 'count'.*no such column"):
        session.run(None, ROWS.drop(columns="count"))
    with pytest.raises(ValueError, match="'city' and 'city' both fit"):
        session.run(None, pd.concat([ROWS, ROWS["city"]], axis=1))
