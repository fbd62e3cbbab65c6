import itertools

import numpy as np
import pyarrow as pa
import pytest

from bridge import ir
from bridge.tables.columns import ITEM_TYPES, Column, Known, Schema
from bridge.validation.made_rows import RowMaker
from bridge.validation.probes import describe_made_up, probe_rows

FLOAT, TEXT = ir.DataType.FLOAT, ir.DataType.STRING


def schema(*columns, **known):
    return Schema(columns, frozenset(column.name for column in columns), known=known)


def test_usual_rows_hold_every_category_known_words_and_numbers_in_range():
    wanted = schema(
        Column("Kind", TEXT),
        Column("Text", TEXT),
        Column("Age", ir.DataType.INT32),
        Kind=Known(values=tuple(map(str, range(250)))),
        Text=Known(words=("a", "b", "c", "d")),
        Age=Known(ranges=((20, 30),)),
    )
    rows = pa.record_batch(RowMaker(wanted).usual()).to_pydict()
    assert set(rows["Kind"]) == set(map(str, range(250)))
    assert set(" ".join(rows["Text"]).split()) == set("abcd")
    assert set(rows["Age"]) == set(range(20, 31))
    assert rows == pa.record_batch(RowMaker(wanted).usual()).to_pydict()


def test_extreme_rows_reach_every_corner_with_every_category():
    wanted = schema(
        Column("Kind", TEXT),
        Column("V", FLOAT, (2,)),
        Kind=Known(("a", "b")),
        V=Known(ranges=((0, 1), (5, 9))),
    )
    rows = {(row["Kind"], *row["V"]) for row in pa.record_batch(RowMaker(wanted).extreme()).to_pylist()}
    assert rows >= {*itertools.product("ab", (0, 1), (5, 9)), *itertools.product("ab", (-1, 2), (1, 13))}
    assert {kind for kind, *_ in rows} == {"a", "b", ""}


def test_wide_rows_are_few():
    assert probe_rows(schema(Column("Pixels", FLOAT, (3, 224, 224)))).num_rows < 30


@pytest.mark.parametrize("shape", [(), (2,), (0,)])
def test_ranges_beyond_a_type_are_kept_within_it(shape):
    columns = [Column(dtype.name, dtype, shape) for dtype in ITEM_TYPES]
    known = Known(ranges=((-1e300, 1e300),))
    wanted = schema(*columns, **dict.fromkeys((column.name for column in columns), known))
    with np.errstate(over="raise", invalid="raise"):
        assert probe_rows(wanted).num_rows > 128


def test_the_note_names_the_columns_that_the_model_knows_nothing_of():
    columns = Column("A", FLOAT), Column("B", FLOAT)
    assert "it holds none for B" in describe_made_up(schema(*columns, A=Known(ranges=((0, 1),))), False)
    assert "with arbitrary values" in describe_made_up(schema(*columns), False)
