import array
import asyncio
import datetime
import inspect
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bridge
from bridge import dotnet

DAY = datetime.date(1901, 2, 28)


@pytest.fixture
def edges(tools, library):
    return dotnet.wrap(library.Edges)


@pytest.fixture
def typed(library):
    return lambda name: dotnet.wrap(library.Edges.TypeOf(name))


def test_a_write_shows_in_the_array(edges, typed):
    numbers, letters, plain = np.int32([0]), np.uint16([0]), array.array("d", [0])
    edges.Fill[typed("Unit")](numbers, "Kb")
    edges.Fill[typed("Char")](letters, "x")
    edges.Fill(plain, 2)
    assert (numbers[0], letters[0], plain[0]) == (4, ord("x"), 2)
    edges.FillLazily(numbers)
    assert numbers[0] == 7
    assert [numbers[0] for _ in edges.FillEach(numbers)] == [1, 2]


def test_a_write_shows_once_the_task_is_done_and_only_once(tools):
    task = tools.Fill(target := np.int32([0]))
    while not task.done():
        time.sleep(0.001)
    assert target[0] == 7
    target[0] = 1
    assert (task.result(), target[0]) == (None, 1)


def test_a_write_that_would_be_lost_is_refused(edges):
    values = np.float32([1, 2, 3, 4])
    for method in (edges.Negate, edges.Negate2):
        for source in (values[:2], values[1:3]):
            with pytest.raises(TypeError, match="share memory"):
                method(values[:2], source)
        method(values[:2], values[2:])
        assert values.tolist() == [-3, -4, 3, 4]
    with pytest.raises(TypeError, match="would not show"):
        edges.Fill(np.zeros(1, "M8[us]"), DAY)
    with pytest.raises(TypeError, match="a copy"):
        edges.Fill(pl.concat([pl.Series([0.0])] * 2, rechunk=False), 1)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("Unit", "MB", 1),
        ("Unit", "kb", 4),
        ("Rights", "read, Write", 3),
        ("Wide", 2**63 + 1, 2**63 + 1),
        ("Decimal", 0.1 + 0.2, Decimal("0.30000000000000004")),
        ("BigInteger", -(10**40), -(10**40)),
        ("Int128", 2**100, 2**100),
        ("UInt64", 2**64 - 1, 2**64 - 1),
        ("UIntPtr", 5, 5),
        ("Object", 1 - 2j, 1 - 2j),
        ("TimeOnly", datetime.time(1, 2, 3, 4), datetime.time(1, 2, 3, 4)),
        ("String", Path("a"), "a"),
        ("bool?", pd.NA, None),
        ("ImmutableList", ["a"], ["a"]),
        ("String[]", pd.Series(["a", None]), ["a", None]),
        ("long?[]", pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        ("long?[]", pl.Series([2**60 + 1, None]), [2**60 + 1, None]),
        ("long?[]", pa.chunked_array([[2**60 + 1], [None]]), [2**60 + 1, None]),
    ],
)
def test_a_value_arrives_whole(edges, typed, name, value, expected):
    assert edges.Same[typed(name)](value) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Unit", "mb"),
        ("Unit", "MB, Kb"),
        ("Unit", "1"),
        ("Decimal", 1e-30),
        ("DateOnly", datetime.datetime(2024, 1, 1, 1)),
        ("Single[,]", [np.zeros(1), np.zeros(1)]),
        ("Double[]", pa.array([2**60 + 1, None])),
    ],
)
def test_a_value_that_would_change_is_refused(edges, typed, name, value):
    with pytest.raises(TypeError, match="cannot take"):
        edges.Same[typed(name)](value)


def test_flags_keep_the_bits_that_have_no_name(edges, typed):
    rights, wide = typed("Rights"), typed("Wide")
    assert edges.Not(rights.Read) == rights.All ^ rights.Read
    assert (edges.Not(edges.Not("Read")), edges.Not("All")) == (rights.Read, 0)
    assert edges.Same(wide.Top | wide.Low) == 2**63 + 1


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("bool?", pa.nulls(1), pa.array([None], pa.bool_())),
        ("String", pa.array([], pa.float64()), pa.array([], pa.string())),
        ("decimal?", pa.array([19.99]), pa.array([Decimal("19.99")])),
        ("decimal?", pa.array([3, None]), pa.array([Decimal(3), None])),
        ("DateOnly", pa.array([datetime.datetime(1901, 2, 28)]), pa.array([DAY])),
        ("DateOnly", pa.nulls(0), pa.array([], pa.date32())),
        ("TimeSpan", pa.array([-1], pa.duration("s")), pa.array([-(10**6)], pa.duration("us"))),
        ("TimeOnly", pa.array([datetime.time(1)]), pa.array([datetime.time(1)])),
        ("Memory", pa.array([np.float32([1])]), pa.array([np.float32([1])])),
    ],
)
def test_a_column_finds_its_property(edges, typed, name, column, expected):
    assert edges.Rows[typed(name)](pa.table({"value": column}))["Value"].combine_chunks() == expected


def test_other_columns(edges, typed):
    pairs = pa.table({"value": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32()))})
    assert edges.Rows[typed("Map")](pairs)[0].Value == {"a": 1}
    with pytest.raises(TypeError, match="astype"):
        edges.Rows[typed("Half")](pa.table({"value": [2049]}))


def test_type_arguments_are_inferred_or_named_but_never_guessed(edges, library):
    assert (edges.Add(1, 2.5), edges.Add(1, 2**40), repr(edges.Add[float](1, 2))) == (3.5, 2**40 + 1, "3.0")
    assert edges.Append(0.5, np.float32([1])).dtype == np.float32
    source = dotnet.wrap(library.Source)(level=2)
    assert (source.Name[int](), source.Name[library.Unit]()) == ("Int32 2", "Unit 2")
    assert str(inspect.signature(source.Name)) == "() -> string"
    with pytest.raises(TypeError, match=r"Name\[int\]"):
        source.Name()
    with pytest.raises(TypeError, match="these type arguments"):
        edges.Add[str]


def test_members_behave_as_in_csharp(edges, library):
    one = np.float32([1, 2, 3])
    assert (edges.Parts(one), edges.Parts([one, one]), edges.Parts(), edges.Offset()) == (1, 2, 0, 4)
    assert dotnet.wrap(library.Louder)(level=1).Level == 2
    with pytest.raises(TypeError, match="FullName"):
        dotnet.wrap(library.Person)(age=3)


def test_a_handler_is_added_and_removed(edges, library):
    kind, seen = dotnet.wrap(library.Source), []
    source = kind()

    def handler(_, number):
        seen.append(number)

    source.Changed += handler
    source.Changed += handler
    kind.Shared += seen.append
    source.Fire(1)
    dotnet.wrap(source.clr).remove_Changed(handler)
    kind.Shared -= seen.append
    source.Fire(2)
    source.Changed -= handler
    source.Changed -= handler
    source.Fire(3)
    assert seen == [1, 1, -1, 2]
    with pytest.raises(AttributeError, match="event"):
        source.Changed = handler


def test_a_stream_can_be_read_twice(tools):
    stream = tools.Count(2)
    assert [*stream, *stream] == [0, 1, 0, 1]


def test_blocking_the_loop_does_not_deadlock(tools, edges):
    async def main():
        begun, go = asyncio.Event(), asyncio.Event()

        async def slow(number):
            begun.set()
            await go.wait()
            return number

        assert edges.AskLazily(lambda: asyncio.sleep(0, 5)).tolist() == [5]
        task = tools.Ask(slow)
        await begun.wait()
        go.set()
        with pytest.raises(bridge.BridgeError, match="use await"):
            task.result()
        return await task

    assert asyncio.run(main()) == 21
    time.sleep(0.1)
