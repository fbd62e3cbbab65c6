"""Model Builder's .mlnet and .mbconfig files. The model reads X, Target and Colour."""

import json
import shutil

import pytest

import bridge
from bridge import mlnet
from bridge.tables.reading import open_table

COLUMNS = [("X", "Feature", "Single"), ("Target", "Label", "Single"), ("Colour", "Feature", "String")]
ROWS = [{"X": 1.25, "Colour": "red"}, {"X": 2.5, "Colour": "blue"}]


@pytest.fixture
def project(trained, tmp_path):
    """Writes a model and its configuration, and gives the model's path."""

    def write(columns=COLUMNS, model="Prices.mlnet", outer=(), **source):
        shutil.copy(trained / "with_schema/model.zip", tmp_path / model)
        keys = ("ColumnName", "ColumnPurpose", "ColumnDataFormat")
        source = {
            "Type": "TabularFile",
            "Delimiter": "\t",
            "DecimalMarker": ".",
            "HasHeader": False,
            **source,
        }
        source["ColumnProperties"] = [dict(zip(keys, column, strict=True)) for column in columns]
        (tmp_path / "Prices.mbconfig").write_text(
            json.dumps({"DataSource": source, **dict(outer)}), "utf-8-sig"
        )
        return tmp_path / model

    return write


def read(model, text):
    """Give the rows as they reach the model, and the notes."""
    (data := model.parent / "rows.txt").write_text(text)
    source = mlnet.load(model)._source
    table = open_table(data, source.inputs, {})
    source.for_table(table)
    (batch,) = (batch for batch in table.batches(source.inputs.columns) if batch.num_rows)
    return batch.select(["X", "Colour"]).to_pylist(), "\n".join(table.notes)


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({"DecimalMarker": ","}, "1,250\t7\tred\n2,500\t8\tblue\n"),
        ({"Delimiter": "~"}, "1.25~7~red\n2.5~8~blue\n"),
        ({"Delimiter": "~"}, "1.25~red\n2.5~blue\n"),
        ({"Delimiter": "~", "HasHeader": True}, "1.25~7~red\n2.5~8~blue\n"),
        ({"Delimiter": "~"}, "Colour~X\nred~1.25\nblue~2.5\n"),
        ({"columns": [("Id", "Ignore", "Single"), *COLUMNS]}, "1\t1.25\t7\tred\n2\t2.5\t8\tblue\n"),
    ],
)
def test_the_configuration_gives_the_separator_decimal_mark_and_columns(project, settings, text):
    rows, notes = read(project(**settings), text)
    assert (rows, "taken from Prices.mbconfig" in notes) == (ROWS, True)


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({"Delimiter": ";"}, "is not written as Prices.mbconfig describes"),
        ({"Delimiter": "."}, "is not written as Prices.mbconfig describes"),
        ({"Delimiter": '"'}, "which cannot be read"),
        ({"columns": COLUMNS[:2]}, "another model (it has no column Colour)"),
        ({"columns": [*COLUMNS, ("Z", "Feature", "Single")]}, "another model (the model has no column Z)"),
        (
            {"columns": [COLUMNS[1], COLUMNS[0], COLUMNS[2]]},
            "another model (its columns are in another order)",
        ),
        ({"columns": [("X", "Feature", "String"), *COLUMNS[1:]]}, "another model (its X is String"),
    ],
)
def test_a_configuration_that_does_not_fit_is_named_and_not_used(project, settings, note):
    rows, notes = read(project(**settings), "X\tTarget\tColour\n1.25\t7\tred\n2.5\t8\tblue\n")
    assert (rows, note in notes) == (ROWS, True)


@pytest.mark.parametrize(
    ("quoting", "text", "colours"),
    [
        (True, '1.25,7,"sea green"\n2.5,8,"a, b"\n', ["sea green", "a, b"]),
        (False, '1.25,7,"sea green"\n2.5,8,"a, b"\n', ['"sea green"', '"a']),
        (False, '1.25,7,"red"\n2.5,8,"blue"\n', ["red", "blue"]),  # The model knows these without quotes.
    ],
)
def test_the_configuration_says_whether_quotes_enclose_fields(project, quoting, text, colours):
    rows, _ = read(project(Delimiter=",", AllowQuoting=quoting), text)
    assert [row["Colour"] for row in rows] == colours


def test_a_separator_that_splits_the_rows_by_chance_is_not_used(project):
    rows, notes = read(project(Delimiter=","), "X;Target;Colour\n1,25;7;red\n2,5;8;blue\n")
    assert (rows, "is not written as" in notes) == (ROWS, True)


@pytest.mark.parametrize("content", ["", "[]", '{"DataSource": {"Delimiter": ",", "ColumnProperties": 3}}'])
def test_a_damaged_configuration_beside_the_model_is_passed_over(project, content):
    model = project()
    model.with_suffix(".mbconfig").write_text(content)
    rows, notes = read(model, "X\tTarget\tColour\n1.25\t7\tred\n2.5\t8\tblue\n")
    assert (rows, "so it was not used" in notes) == (ROWS, True)


@pytest.mark.parametrize("name", ["Prices.mlnet", "Prices.zip", "MLModel.zip"])
def test_the_configuration_stands_for_its_model(project, tmp_path, name):
    model = project(model=name, outer={"Artifact": {"MLNetModelPath": r"C:\Temp\MLModel.zip"}}, Delimiter="~")
    (tmp_path / "rows.txt").write_text("1.25~7~red\n2.5~8~blue\n")
    result = mlnet.export(
        tmp_path / "Prices.mbconfig", tmp_path / "rows.txt", tmp_path / "m.onnx", all_outputs=True
    )
    assert (result.verdict, result.rows) == ("agrees", 2)
    model.unlink()
    with pytest.raises(bridge.FormatError, match=r"there is no Prices\.mlnet or Prices\.zip or MLModel\.zip"):
        mlnet.load(tmp_path / "Prices.mbconfig")


@pytest.mark.parametrize("given", ["Prices.mlnet", "Prices.mbconfig"])
@pytest.mark.parametrize("output", ["Prices.mlnet", "Prices.mbconfig", "rows.txt"])
def test_an_export_does_not_overwrite_a_file_that_it_reads(project, tmp_path, given, output):
    project()
    (tmp_path / "rows.txt").write_text("1.25\t7\tred\n")
    before = (tmp_path / output).read_bytes()
    with pytest.raises(bridge.InvalidValueError, match="would overwrite an input"):
        mlnet.export(tmp_path / given, tmp_path / "rows.txt", tmp_path / output)
    assert (tmp_path / output).read_bytes() == before
