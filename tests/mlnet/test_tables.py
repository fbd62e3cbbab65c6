import math

import pyarrow as pa
import pyarrow.parquet
import pytest

import bridge
from bridge import mlnet
from bridge.tables.reading import ROW, open_table

CLEAN = {"X": [0.5, -1250.25], "Target": [1.0, 2.0], "Colour": ["red", "a, b"]}


@pytest.fixture
def read(trained, tmp_path):
    def read_as(content, model="with_schema", **fields):
        path = tmp_path / "rows.csv"
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        rows = open_table(path, schema := mlnet.load(trained / model / "model.zip")._source.inputs, fields)
        table = pa.Table.from_batches(rows.batches(schema.columns)).drop_columns(ROW)
        return table.select(sorted(rows.given)).to_pydict()

    return read_as


@pytest.mark.parametrize(
    "content",
    [
        'X,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n',
        '0.5,1,red\n-1250.25,2,"a, b"',
        "\ufeffx;TAR_GET;Col our\r\n0,5;1;red\r\n-1250,25;2;a, b\r\n",
        "0,5;1;red\n-1250,25;2;a, b\n",
        "#X\tTarget\tColour\n0.5\t1\tred\n−1250.25\t+2\ta, b\n",
        'Colour,id,Target,X\nred,7,1,0.5\n"a, b",8,2,-1250.25\n',
        'size,price,shade\n 0.5 ,1,red\n-1.25025e3,2,"a, b"\n',
        'Sales, by shade\n\nX,Target,Colour\n\n0.5,1,red\n,,\n  \n-1250.25,2,"a, b"\n\n',
        "Sales;;\n;;\nsize;price;shade\n0.5;1;red\n-1250.25;2;a, b\n",
        '2024\nX,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n',
        'Exported,by,Anna\nX,Target,Colour\n0.5,1,red\n-1250.25,2,"a, b"\n',
        'X,Target,Colour\n0.5,1,red,\n-1250.25,2,"a, b",\n',
        'X,Target,Colour,,\n0.5,1,red\n-1250.25,2,"a, b"\n',
        '0.5,1,red,\n-1250.25,2,"a, b",\n',
        ',X,Target,Colour\n0,0.5,1,red\n1,-1250.25,2,"a, b"\n',
        "X; Target; Colour\n0.5; 1; red\n-1250.25; 2; a, b\n",
        "sep=|\nX|Target|Colour\n0.5|1|red\n-1250.25|2|a, b\n",
    ],
)
def test_files_as_people_save_them_read_alike(read, content):
    assert read(content) == CLEAN


@pytest.mark.parametrize("writer", [pyarrow.parquet.ParquetWriter, pa.ipc.new_file, pa.ipc.new_stream])
def test_parquet_and_arrow_read_alike(read, tmp_path, writer):
    with writer(str(tmp_path / "rows.csv"), pa.table(CLEAN).schema) as file:
        file.write_table(pa.table(CLEAN))
    assert read(None) == CLEAN


def test_an_empty_number_is_missing_and_its_row_is_kept(read):
    found = read("0.5,,\n,N/A,red\n")
    assert (found["X"][0], found["Colour"]) == (0.5, ["", "red"])
    assert all(map(math.isnan, [found["X"][1], *found["Target"]]))


def test_a_label_may_be_lacking_and_a_map_overrides(read):
    wanted = {"X": [0.5], "Colour": ["red"]}
    assert read("Colour,X\nred,0.5\n") == read("0.5,red\n") == wanted
    assert read("a,X,b,c\nred,9,0.5,1\n", X="b", colour="1") == wanted


@pytest.mark.parametrize(
    "header", ["", "Flag,f,e,a,t\n", "Features.0,Features.1,Features.2,Features.3,Flag\n"]
)
def test_a_vector_takes_consecutive_fields_and_bools_have_many_spellings(read, header):
    rows = "TRUE,1,2,3,4\n0,5,6,7,8\n" if header.startswith("Flag") else "1,2,3,4,TRUE\n5,6,7,8,0\n"
    fields = {"Features": "f"} if header.startswith("Flag") else {}
    expected = {"Features": [[1, 2, 3, 4], [5, 6, 7, 8]], "Flag": [True, False]}
    assert read(header + rows, "sdca_logistic", **fields) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\nX,Target,Colour\n1,2,a\n  \n\nabout 3,2,a\n",
            "row 7, column 'X': 'about 3' is no float32",
        ),
        ("oops,2,a\n1,2,b\n", "row 1, column 'X' .field 1.: 'oops'"),
        ("X,Target,Colour\n1,2,a\n1,2\n1,2,a\n", "Row #3: Expected 3 columns, got 2"),
        ('X,Target,Colour\n"1,250",2,a\n', "decimal comma or a thousands mark"),
        ("X;Target;Colour\n1.250,5;2;a\n", "no thousands marks"),
        ("Colour,Target,size\na,1,2\n", r"no field for the column\(s\) X"),
        ("X,x_,Colour,X\n1,2,a,3\n", "both fit"),
        ("X,Target,Colour\n1,2,é\n".encode("latin-1"), "not UTF-8"),
        ("X,Target,Colour\n".encode("utf-16"), "not UTF-8"),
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
            read(content, "hash_int8")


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
    assert read(content, "word_tokens") == {"Text": texts}


def test_a_first_row_with_a_bad_number_is_no_header(read):
    with pytest.raises(bridge.FormatError, match=r"row 1.*'1 000' is no float32$"):
        read("1 000\n2\n", "hash_single")
    assert read("Weights\nSingle\n2\n", "hash_single") == {"Single": [2]}


def test_blank_rows_are_counted(trained, tmp_path):
    (tmp_path / "rows.csv").write_text("X,Target,Colour\n1,2,a\n,,\n\n1,2,b\n\n")
    result = mlnet.validate(trained / "with_schema/model.zip", tmp_path / "rows.csv")
    assert (result.rows, result.notes) == (2, ("2 blank row(s) were passed over",))


def test_numbered_fields_go_by_their_numbers_and_feed_one_column(read):
    content = "Features.3,Flag,Features.1,Features.0,Features.2\n4,true,2,1,3\n"
    assert read(content, "sdca_logistic") == {"Features": [[1, 2, 3, 4]], "Flag": [True]}
    with pytest.raises(bridge.BridgeError, match="'Flag' would feed both Features and Flag"):
        read("Features,a,b,Flag\n1,2,3,1\n", "sdca_logistic")
