"""A text file means what the model's own loader makes of it: pandas.read_csv, or ML.NET's TextLoader."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas._libs.parsers import STR_NA_VALUES

from bridge.dotnet.assemblies import load_mlnet
from bridge.tables.columns import Column, Known, Schema, parse_column
from bridge.tables.reading import ROW, open_table


def schema(loader, columns, **known):
    names = frozenset(column.name for column in columns)
    return Schema(tuple(columns), names, known={n: Known(values=v) for n, v in known.items()}, loader=loader)


def read(path, model):
    batches = open_table(path, model, {}).batches(model.columns)
    return pa.Table.from_batches(batches).drop_columns(ROW).to_pydict()


def lines(rng, separator, **cells):
    rows = [list(cells), *([rng.choice(choices) for choices in cells.values()] for _ in range(40))]
    return [separator.join(row) for row in rows]


FRAME = [parse_column("id", "int64"), parse_column("x", "float64"), parse_column("town", "text")]
TOWNS = [
    "Oslo",
    " Oslo",
    "Oslo ",
    "007",
    "1.0",
    "na",
    "none",
    " NA",
    "?",
    '"NA"',
    '"a,;\tb"',
    '"a" b',
    '5" b',
]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("separator", ",;\t")
def test_a_file_means_what_pandas_makes_of_it(tmp_path, separator, seed):
    rng, missing = random.Random(seed), sorted(STR_NA_VALUES)
    ids, numbers = [str(2**62 + n) for n in range(9)], ["1", " 2.5", "-1e3", "inf", *missing]
    text = lines(rng, separator, id=ids, x=numbers, town=TOWNS * 2 + missing)
    (path := tmp_path / "rows").write_text("\n".join(text))
    expected = pd.read_csv(path, sep=separator).fillna({"town": ""}).to_dict("list")
    np.testing.assert_equal(read(path, schema("pandas", FRAME)), expected)


@pytest.mark.parametrize(
    ("known", "cells", "options"),
    [
        (("NA", "EU"), ["NA", "EU", ""], {"keep_default_na": False}),
        ((" Oslo", " Rome"), [" Oslo", " Bern", " NA"], {}),
        (("Oslo", "Rome"), [" Oslo", " Bern", " NA"], {"skipinitialspace": True}),
        (("Oslo", "Rome"), ["Oslo", " Rome"], {}),
        (("Oslo", "a, b"), [' "Oslo"', ' "a, b"'], {"skipinitialspace": True}),
        ((' "Oslo"',), [' "Oslo"', ' "Rome"'], {}),
        (("007", "12"), ["007", "12"], {"dtype": {"town": str}}),
    ],
)
def test_the_categories_show_the_options_that_pandas_was_given(tmp_path, known, cells, options):
    (path := tmp_path / "rows").write_text("id,x,town\n" + "".join(f"1,2,{cell}\n" for cell in cells))
    expected = pd.read_csv(path, **options).town.fillna("").tolist()
    assert read(path, schema("pandas", FRAME, town=known))["town"] == expected


class TextLoader:
    """ML.NET's own reading of a file of these columns, and its own way of saving them."""

    def __init__(self, path, columns, separator, quoting):
        load_mlnet()
        import System
        from Microsoft.ML import Data, MLContext, TextLoaderSaverCatalog

        self._system, self._data, self._catalog = System, Data, TextLoaderSaverCatalog
        self._context, self._columns = MLContext(), columns
        options, start, described = Data.TextLoader.Options(), 0, []
        for column in columns:
            source = [Data.TextLoader.Range(start, *[start + column.size - 1] * len(column.shape))]
            keys = Data.KeyCount(column.key_count) if column.key_count else None
            kind = getattr(Data.DataKind, self._type(column))
            described.append(Data.TextLoader.Column(column.name, kind, source, keys))
            start += column.size
        options.Columns, options.Separators = described, [separator]
        options.HasHeader, options.AllowQuoting, options.ReadMultilines = True, quoting, quoting
        self._view = self._catalog.LoadFromTextFile(self._context.Data, str(path), options)

    @staticmethod
    def _type(column):
        names = {
            "FLOAT": "Single",
            "INT32": "Int32",
            "UINT32": "UInt32",
            "BOOL": "Boolean",
            "STRING": "String",
        }
        return names[column.dtype.name]

    def values(self):
        def of(column):
            item = getattr(self._system, self._type(column))
            get = self._data.ColumnCursorExtensions.GetColumn[
                self._system.Array[item] if column.shape else item
            ]
            return [list(row) if column.shape else row for row in get(self._view, column.name)]

        return {column.name: of(column) for column in self._columns}

    def save(self, path, separator, header):
        stream = self._system.IO.File.Create(str(path))
        self._catalog.SaveAsText(self._context.Data, self._view, stream, separator, header)
        stream.Dispose()


KEY = replace(parse_column("Key", "uint32"), key_count=3)
VIEW: list[Column] = [
    *map(
        parse_column, ["my x", "Count", "Flag", "Town", "Text"], ["float32", "int32", "bool", "text", "text"]
    ),
    KEY,
]
CELLS = {
    "my x": ["", " ", "0", "1.5", " -2", "?", "NaN", "NA"],
    "Count": ["", "0", "7", " 12"],
    "Flag": ["", "true", "0", "Yes"],
    "Town": ["Oslo", " Oslo", "Oslo ", '"Rome"', "", "NA", "#1"],
    "Text": ["a // b", "", "3:4", '5" b'],
    "Key": ["0", "2", "3"],
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [False, True])
def test_a_file_means_what_textloader_makes_of_it(tmp_path, quoting, separator, seed):
    rng = random.Random(seed)
    quoted = ['" a"', f'"a{separator}b"', '"a ""b"""'] if quoting else ['"so so', '"a" b']
    text = lines(rng, separator, **CELLS | {"Text": CELLS["Text"] + quoted})
    for comment in ["", "// a remark", f"//{text[1]}"][: seed % 4]:
        text.insert(rng.randint(1, len(text)), comment)
    text = [f'# line {n}, of "many' for n in range(seed // 2 * 15)] + text
    (path := tmp_path / "rows").write_text("\n".join(text))
    expected = TextLoader(path, VIEW, separator, quoting).values()
    np.testing.assert_equal(read(path, schema("TextLoader", VIEW, Town=tuple(expected["Town"]))), expected)


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("separator", ",;\t ")
def test_a_file_of_saveastext_is_read_with_its_long_header_and_sparse_rows(tmp_path, separator, header):
    columns = [
        *VIEW,
        parse_column("Wide", "float32[9]"),
        *(parse_column(f"C{n}", "int32") for n in range(25)),
    ]
    cells = CELLS | {"Text": ["", "3:4", '"a,;\t ""b"""', '"a\nb"'], "Key": ["", "0", "2"]}
    text = lines(random.Random(0), ",", **cells, **{f"f{n}": ["0"] * 20 + ["3"] for n in range(34)})
    (tmp_path / "rows").write_text("\n".join(text))
    loader = TextLoader(tmp_path / "rows", columns, ",", True)
    loader.save(tmp_path / "saved", separator, header)
    np.testing.assert_equal(read(tmp_path / "saved", schema("TextLoader", columns[::-1])), loader.values())
