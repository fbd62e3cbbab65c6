import math
from dataclasses import replace

import openpyxl
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest

import bridge
from bridge.tables.columns import Known, Schema, parse_column
from bridge.tables.reading import ROW, open_table

CLEAN = {"X": [0.5, -1250.25], "Target": [1.0, 2.0], "Colour": ["red", "a, b"]}


def schema(label=None, **types):
    columns = tuple(parse_column(name, type) for name, type in types.items())
    return Schema(columns, frozenset(types) - {label})


SCHEMAS = {
    "mixed": schema("Target", X="float32", Target="float32", Colour="text"),
    "told apart": replace(
        schema("Target", X="float32", Target="bool", Colour="text"), known={"Colour": Known(values=("red",))}
    ),
    "vector": schema("Flag", Features="float32[4]", Flag="bool"),
    "int8": schema(Int8="int8"),
    "single": schema(Single="float32"),
    "text": schema(Text="text"),
    "iris": schema("Label", Label="float32", SepalLength="float32", SepalWidth="float32"),
}


@pytest.fixture
def read(tmp_path):
    def read_as(content, model="mixed", name="rows.csv", encoding="utf-8", **fields):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        rows = open_table(path, SCHEMAS[model], fields, encoding)
        table = pa.Table.from_batches(rows.batches(SCHEMAS[model].columns)).drop_columns(ROW)
        read_as.notes = " ".join(rows.notes)
        return table.select(sorted(rows.given)).to_pydict()

    return read_as


@pytest.mark.parametrize(
    "content",
    [
        'X,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n',
        "\ufeffx;TAR_GET;Col our\r\n0,5;1;red\r\n-1250,25;2;a, b\r\n",
        "#X\tTarget\tColour\n0.5\t1\tred\n−1250.25\t+2\ta, b\n",
        'Colour,id,Target,X\nred,7,1,0.5\n"a, b",8,2,-1250.25\n',
        'X,Target,Colour\n 0.5 ,1,red\n-1.25025e3,2,"a, b"\n',
        'Sales, by shade\n\nX,Target,Colour\n\n0.5,1,red\n,,\n  \n-1250.25,2,"a, b"\n\n',
        '2024\nX,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n',
        'Exported,by,Anna\nX,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n',
        'X,Target,Colour\n0.5,1,red,\n-1250.25,2,"a, b",\n',
        'X,Target,Colour,,\n0.5,1,red\n-1250.25,2,"a, b"\n',
        ',X,Target,Colour\n0,0.5,1,red\n1,-1250.25,2,"a, b"\n',
        "X; Target; Colour\n0.5; 1; red\n-1250.25; 2; a, b\n",
        'X,Target,Colour\n0.5, 1, red\n-1250.25, 2, "a, b"\n',
        'X,Target,Colour\n0.5,1, "red"\n-1250.25,2, "a, b"\n',
        'X Target Colour\n0.5  1 red\n-1250.25 2 "a, b"\n',
        '# X Target Colour\n0.5 1 red\n-1250.25 2 "a, b"\n',
        '# Target X Colour\n1 0.5 red\n2 -1250.25 "a, b"\n',
        '"X" "Target" "Colour"\n"1" 0.5 1 "red"\n"2" -1250.25 2 "a, b"\n',
        'X,Target,Colour,Remark\n0.5,1,red\n-1250.25,2,"a, b"\n',
        ',,X,Target,Colour\n,,0.5,1,red\n,,-1250.25,2,"a, b"\n',
        "sep=|\nX|Target|Colour\n0.5|1|red\n-1250.25|2|a, b\n",
    ],
)
def test_files_as_people_save_them_read_alike(read, content):
    assert read(content) == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        '0.5,1,red\n-1250.25,0,"a, b"',
        "0,5;1;red\n-1250,25;0;a, b\n",
        "Sales;;\n;;\nsize;price;shade\n0.5;1;red\n-1250.25;0;a, b\n",
        '0.5,1,red,\n-1250.25,0,"a, b",\n',
        '0.5 1 red\n-1250.25 0 "a, b"\n',
        ',,size,price,shade\n,,0.5,1,red\n,,-1250.25,0,"a, b"\n',
    ],
)
def test_files_without_the_names_are_read_where_the_values_confirm_the_order(read, content):
    assert read(content, "told apart") == CLEAN | {"Target": [True, False]}


@pytest.mark.parametrize("writer", [pyarrow.parquet.ParquetWriter, pa.ipc.new_file, pa.ipc.new_stream])
def test_parquet_and_arrow_read_alike(read, tmp_path, writer):
    with writer(str(tmp_path / "rows.csv"), pa.table(CLEAN).schema) as file:
        file.write_table(pa.table(CLEAN))
    assert read(None) == CLEAN


def test_an_empty_number_is_missing_and_its_row_is_kept(read):
    found = read("X,Target,Colour\n0.5,,\n,N/A,red\n")
    assert (found["X"][0], found["Colour"]) == (0.5, ["", "red"])
    assert all(map(math.isnan, [found["X"][1], *found["Target"]]))


def test_a_label_may_be_lacking_and_a_map_overrides(read):
    wanted = {"X": [0.5], "Colour": ["red"]}
    assert read("Colour,X\nred,0.5\n") == read("0.5,red\n", X="1", Colour="2") == wanted
    assert read("a,X,b,c\nred,9,0.5,1\n", X="b", colour="1") == wanted


@pytest.mark.parametrize(
    "header", ["", "Flag,f,e,a,t\n", "Features.0,Features.1,Features.2,Features.3,Flag\n"]
)
def test_a_vector_takes_consecutive_fields_and_bools_have_many_spellings(read, header):
    rows = "TRUE,1,2,3,4\n0,5,6,7,8\n" if header.startswith("Flag") else "1,2,3,4,TRUE\n5,6,7,8,0\n"
    fields = {"Features": "f"} if header.startswith("Flag") else {}
    expected = {"Features": [[1, 2, 3, 4], [5, 6, 7, 8]], "Flag": [True, False]}
    assert read(header + rows, "vector", **fields) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\nX,Target,Colour\n1,2,a\n  \n\nabout 3,2,a\n",
            "row 7, column 'X': 'about 3' is no float32",
        ),
        ("X,Target,Colour\n1,2,a\n1,2\n1,2,a\n", "row 3, column 'Colour': the row ends before"),
        ("X,Target,Colour\n1,2,a\n1,2,a,b\n", "row 3 has 4 fields"),
        ("X;Target;Colour;Rate\n1.234;2;a;0,5\n", "'1.234' may have a decimal point or a thousands mark"),
        ("X;Colour;Day;Target\n1.234;a;24.12;1,5\n", "'1.234' may have a decimal point or a thousands mark"),
        ("X;Target;Colour\n1.234;2;a\n987;2;a\n", "thousands mark"),
        ('"","Target","shade"\n"1",2,red\n', r"no field for the column\(s\) X"),
        (b"PK\x03\x04 cut off", "no readable .xlsx"),
        ('X,Target,Colour\n"1,250",2,a\n', "decimal comma or a thousands mark"),
        ("X;Target;Colour\n1.250,5;2;a\n", "no thousands marks"),
        ("Colour,Target,size\na,1,2\n", r"no field for the column\(s\) X"),
        ("X,x_,Colour,X\n1,2,a,3\n", "both fit"),
        ("X,Target,Colour\n1,2,é\n".encode("latin-1"), "not UTF-8.*--encoding"),
        ("X,Target,Colour\n".encode("utf-16"), "not UTF-8.*--encoding"),
        ('X,Target,Colour\n1,2,a\n1,2,"b\n1,2,c\n1,2,"d\n', "line 3: a quote is not closed"),
        ('X,Target,Colour\n1,2,a\n1,2,"b\n1,2,c\n', "line 3: a quote is not closed"),
        ("\n\n", "has no rows"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(bridge.BridgeError, match=f"rows.csv: .*{message}"):
        read(content)


def test_an_integer_that_is_empty_or_too_large_is_not_made_up(read):
    for content, message in [
        ("Int8,n\n,1\n", "is empty"),
        ("Int8\n300\n", "is no int8"),
        ("Int8\n1.5\n", "is no int8"),
    ]:
        with pytest.raises(bridge.FormatError, match=f"row 2, column 'Int8': .*{message}"):
            read(content, "int8")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('Text\na\n""\n\nb\n', ["a", "", "b"]),
        ("Text 1\nText 2\n", ["Text 1", "Text 2"]),
        ("a\nb\ntext\n", ["a", "b", "text"]),
        ("Reviews of 2024\n\nText\na\n", ["a"]),
        (",Text\n0,a\n1,b\n", ["a", "b"]),
        ('Text\n"a\nb"\nc\n', ["a\nb", "c"]),
        ('n\tText\n1\t"Good" it is\n2\t"so so\n3\tbad\n', ['"Good" it is', '"so so', "bad"]),
    ],
)
def test_no_row_of_text_is_lost(read, content, texts):
    assert read(content, "text") == {"Text": texts}


def test_a_first_row_with_a_bad_number_is_no_header(read):
    with pytest.raises(bridge.FormatError, match=r"row 1.*'1 000' is no float32$"):
        read("1 000\n2\n", "single")
    assert read("Weights\nSingle\n2\n", "single") == {"Single": [2]}


def test_numbered_fields_go_by_their_numbers_and_feed_one_column(read):
    content = "Features.3,Flag,Features.1,Features.0,Features.2\n4,true,2,1,3\n"
    assert read(content, "vector") == {"Features": [[1, 2, 3, 4]], "Flag": [True]}
    with pytest.raises(bridge.BridgeError, match="'Flag' would feed both Features and Flag"):
        read("Features,a,b,Flag\n1,2,3,1\n", "vector")


TEXT = 'X,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n'


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst", "lz4"])
def test_compressed_text_is_read(read, tmp_path, suffix):
    with pa.output_stream(tmp_path / f"rows.csv.{suffix}") as file:
        file.write(TEXT.encode())
    assert read(None, name=f"rows.csv.{suffix}") == CLEAN


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "UTF8"])
def test_a_given_encoding_is_used(read, encoding):
    assert read("X\tColour\n1\té€\n".encode(encoding), encoding=encoding) == {"X": [1], "Colour": ["é€"]}
    with pytest.raises(bridge.BridgeError, match="no text encoding"):
        read(TEXT, encoding="ansi-ish")


def test_infinity_is_read_as_dotnet_writes_it(read):
    assert read("X,Target,Colour\n∞,-∞,a\n") == {"X": [math.inf], "Target": [-math.inf], "Colour": ["a"]}


def test_a_plain_decimal_point_settles_the_doubt_about_thousands(read):
    assert read("X;Colour\n1.250;a\n0.5;b\n")["X"] == [1.25, 0.5]


def test_stray_quotes_that_pair_up_swallow_no_rows(read):
    assert read('X\tColour\n1\t"a\n2\tb"\n3\tc\n')["Colour"] == ['"a', 'b"', "c"]
    assert read('X\tColour\n1\t"a\nb"\n3\tc\n')["Colour"] == ["a\nb", "c"]


def test_spaces_that_are_kept_are_noted(read):
    assert read("X,Colour\n1,a \n2,b\n")["Colour"] == ["a ", "b"]
    assert "Colour begin or end with a space" in read.notes


def test_a_short_row_after_the_first_block_repeats_and_loses_nothing(read):
    rows = "".join(f"{n},{'a' * 1000},1\n" for n in range(5000))
    found = read(f"X,Colour,Target\n{rows}5000,b\n5001,c,1\n")
    assert found["X"] == list(range(5002))
    assert math.isnan(found["Target"][5000]) and "first row 5002" in read.notes


def test_names_that_resemble_columns_match_in_any_order(read):
    expected = {"Label": [0], "SepalLength": [5], "SepalWidth": [3]}
    assert read("sepal length (cm),sepal width (cm),target\n5,3,0\n", "iris") == expected
    assert read("target,sepal length (cm),sepal width (cm)\n0,5,3\n", "iris") == expected


def test_a_row_index_in_front_is_passed_over(read):
    assert read('"","X","Colour"\n"1",0.5,red\n') == {"X": [0.5], "Colour": ["red"]}


def test_polars_categories_and_views_are_read(read, tmp_path):
    for type in (polars.String, polars.Categorical, polars.Enum(CLEAN["Colour"])):
        polars.DataFrame(CLEAN).cast({"Colour": type}).write_ipc(tmp_path / "rows.csv")
        assert read(None) == CLEAN


def test_a_folder_of_parquet_parts_is_one_table(read, tmp_path):
    for row in (0, 1):
        (folder := tmp_path / f"out/Target={row + 1}").mkdir(parents=True)
        pyarrow.parquet.write_table(pa.table(CLEAN).drop_columns("Target")[row : row + 1], folder / "part-0")
    (tmp_path / "out/_SUCCESS").touch()
    assert read(None, name="out") == CLEAN
    pyarrow.parquet.write_table(pa.table({"X": [1.0]}), folder / "part-1")
    with pytest.raises(bridge.FormatError, match="different fields"):
        read(None, name="out")


def test_a_workbook_is_read_from_the_sheet_that_names_the_columns(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Rows")
    for row in [["Sales"], [], list(CLEAN), [0.5, 1, "red"], [], [-1250.25, "2", "a, b"]]:
        sheet.append([None, *row])
    book.save(tmp_path / "rows.xlsx")
    assert read(None, name="rows.xlsx") == CLEAN
    assert "only 'Rows' was read" in read.notes
    sheet["B4"] = "=1/2"
    book.save(tmp_path / "rows.xlsx")
    with pytest.raises(bridge.FormatError, match="formula in B4 has no result"):
        read(None, name="rows.xlsx")


def test_totals_and_codes_written_as_floats_are_noted(read):
    assert read("Colour,X\na,1\nTotal,1\n")["Colour"] == ["a", "Total"]
    assert "row 3 looks like a row of totals" in read.notes
    assert read("Colour,X\n1.0,1\n2.0,1\n")["Colour"] == ["1.0", "2.0"]
    assert "1.0 is not 1" in read.notes


def test_points_are_decimal_where_nothing_has_a_decimal_comma(read):
    assert read("X;Target;Colour\n3.750;2;a\n")["X"] == [3.75]
    assert "3.750 was read as a decimal point" in read.notes
    assert read('X,Target,Colour\n3.750,2,"1,2"\n') == {"X": [3.75], "Target": [2], "Colour": ["1,2"]}


def test_a_partition_keeps_its_text_and_a_part_may_hold_only_nulls(read, tmp_path):
    for key, targets in (("01", [None]), ("02", [2.0])):
        (folder := tmp_path / "parts" / f"Colour={key}").mkdir(parents=True)
        pyarrow.parquet.write_table(pa.table({"X": [0.5], "Target": targets}), folder / "part.parquet")
    found = read(None, name="parts")
    assert found["Colour"] == ["01", "02"] and math.isnan(found["Target"][0]) and found["Target"][1] == 2


def test_a_workbook_gives_the_text_that_excel_shows(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["X", "Colour"], [1, 501], [2, "a_x000D_b"], [3, "#REF!"]):
        book.active.append(row)
    book.active["B2"].number_format = "00000"
    book.save(tmp_path / "rows.xlsx")
    assert read(None, name="rows.xlsx")["Colour"] == ["00501", "a\rb", "#REF!"]
    assert "errors, first B4: #REF!" in read.notes
