import datetime
import gc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bridge import dotnet

NOON = datetime.datetime(2024, 2, 29, 12)
ORDERS = {
    "id": [1, 2**60, 3],
    "CITY": ["Oslo", None, "東京"],
    "price": [0.5, 1.5, 2.0],
    "count": [None, 2, 3],
    "plan": ["Pro", "basic", "Pro"],
    "at": [NOON] * 3,
    "tags": [np.float32([1]), np.float32([]), np.float32([2, 3])],
    "unused": [b"x"] * 3,
}


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, lambda given: pl.from_arrow(pa.table(given))])
def test_a_table_becomes_records_and_comes_back(tools, make):
    back = tools.Dearer(make(ORDERS))
    assert back.to_pydict() == {
        "Id": ORDERS["id"],
        "City": ORDERS["CITY"],
        "Price": [1, 3, 4],
        "Count": ORDERS["count"],
        "Plan": ["Pro", "Basic", "Pro"],
        "At": ORDERS["at"],
        "Tags": [[1], [], [2, 3]],
    }
    assert tools.Dearer(make(ORDERS)[1:]).to_pylist() == back.to_pylist()[1:]
    assert tools.Dearer(make(ORDERS)[:0]).schema == back.schema


def test_classes_and_structs_are_records_too(tools, library):
    people = pd.DataFrame({"full_name": pd.Categorical(["Ann", "Bo"]), "Age": [30.0, 4.0]})
    assert tools.People(people).to_pylist()[1] == {"FullName": "Bo", "Age": 4, "Note": None}
    points = tools.Points(pa.table({"x": np.float32([1]), "y": pa.array([None], pa.float32())}))
    assert points["X"].to_pylist() == [1] and np.isnan(points["Y"][0].as_py())
    person = dotnet.wrap(library.Person)(FullName="Ann", Age=3)
    assert tools.Greet(person) == tools.Greet({"full_name": "Ann", "age": 3}) == "Ann 3"
    assert tools.People([person, {"FullName": "Bo"}])["Age"].to_pylist() == [3, 0]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"FullName": ["a"]}, "no one column for Age"),
        ({"FullName": ["a"], "Age": [1.5]}, "column Age"),
        ({"FullName": ["a"], "Age": [2**40]}, "column Age"),
        ({"FullName": ["a", "b"], "Age": [1, None]}, "Age: item 1: int does not take None"),
        ({"FullName": ["a"], "Age": ["1"]}, "column Age"),
        ({"FullName": [1], "Age": [1]}, "column FullName"),
    ],
)
def test_a_table_that_would_lose_a_value_is_refused(tools, columns, words):
    with pytest.raises(TypeError, match=words):
        tools.People(pd.DataFrame(columns))


def test_float64_never_feeds_float32(tools):
    with pytest.raises(TypeError, match="astype"):
        tools.Points(pd.DataFrame({"x": [0.1], "y": [0.2]}))


def test_a_record_batch_outlives_its_table(tools):
    table = pa.table(ORDERS)
    assert tools.Batch(pa.concat_tables([table, table])[1:4]).equals(pa.concat_tables([table[1:], table[:1]]))
    assert tools.Batch(pd.DataFrame({"a": np.arange(50_000)}))["a"][-1].as_py() == 49_999
    gc.collect()
    assert tools.Kept["a"].to_pylist() == [*range(50_000)]
