import shlex
from dataclasses import replace

import pyarrow as pa
import pytest

import bridge
from bridge.tables.columns import Known, Schema, parse_column
from bridge.tables.reading import open_table
from bridge.tables.resemblance import resemblance

WORDS = ["the", "film", "was", "good", "bad", "very", "long"]


def schema(label=None, known=None, **types):
    columns = tuple(parse_column(name, type) for name, type in types.items())
    return Schema(columns, frozenset(types) - {label}, known=known or {})


def numbers(*names, **more):
    return schema(**more, **dict.fromkeys(names, "float32"))


@pytest.fixture
def read(tmp_path):
    def read_as(content, model, **fields):
        (path := tmp_path / "rows.csv").write_text(content)
        rows = open_table(path, model, fields)
        read_as.notes = " ".join(rows.notes)
        return pa.Table.from_batches(rows.batches(model.columns)).select(sorted(rows.given)).to_pydict()

    return read_as


def flags(error):
    return dict(flag.split("=") for flag in shlex.split(str(error).split("suggest: ")[1])[1::2])


def test_abbreviations_match_among_extra_fields_and_are_printed(read):
    model = replace(numbers("Count", "Month", "Temperature", "FeltTemperature", label="Count"), ordered=False)
    found = read("instant,atemp,mnth,temp,casual,cnt\n1,2,3,4,5,6\n", model)
    assert found == {"Count": [6], "Month": [3], "Temperature": [4], "FeltTemperature": [2]}
    assert "Month = field 'mnth'" in read.notes


@pytest.mark.parametrize(
    ("field", "column"), [("trip_cost", "TripTime"), ("V2", "V21"), ("age", "Average"), ("id", "Width")]
)
def test_names_that_only_share_some_letters_are_unrelated(field, column):
    assert resemblance(field, column) == 0


def test_text_is_not_read_from_the_label_whose_name_it_resembles(read):
    model = schema(
        "Label", {"SentimentText": Known(words=tuple(WORDS[:4]))}, SentimentText="text", Label="bool"
    )
    assert read("Sentiment,Review\n1,good film\n0,the film\n", model) == {
        "SentimentText": ["good film", "the film"]
    }


def test_a_lone_similar_name_is_a_header(read):
    assert read("SentimentText\ngood film\n", schema(Text="text")) == {"Text": ["good film"]}


def test_two_similar_names_are_refused_with_flags_that_work(read):
    content, model = "start_time,end_time,Size\n1,2,3\n", numbers("Size", "Time")
    with pytest.raises(bridge.InvalidValueError, match="no reading is certain") as error:
        read(content, model)
    assert read(content, model, **flags(error.value)) == {"Size": [3], "Time": [1]}


def test_no_flag_is_suggested_for_a_column_that_the_file_lacks(read):
    model = schema(known={"Town": Known(values=("Oslo",))}, Size="float32", Town="text")
    with pytest.raises(bridge.InvalidValueError, match=r"no field for the column\(s\) Town.*COLUMN=FIELD$"):
        read("id,Size,price\n1,2,3\n", model)


def test_numbered_fields_of_another_name_are_a_vector(read):
    model = schema("Name", Features="float32[3]", Name="text")
    assert read("C3,Name,C1,age,C2\n3,a,1,9,2\n", model) == {"Features": [[1, 2, 3]], "Name": ["a"]}


RANGES = {"Age": Known(ranges=((18, 70),)), "Pay": Known(ranges=((2e4, 5e4),))}


def test_the_order_is_used_only_if_the_values_allow_no_other(read):
    model = numbers("Age", "Pay", "Label", label="Label", known=RANGES)
    assert read("40,30000,-900\n", model) == {"Age": [40], "Pay": [30000], "Label": [-900]}
    for content, age, pay in [("30000,40,-900", "2", "1"), ("40,30000,50", "1", "2"), ("40,30000", "1", "2")]:
        with pytest.raises(bridge.InvalidValueError, match="no reading is certain") as error:
            read(content, model)
        assert (flags(error.value)["Age"], flags(error.value)["Pay"]) == (age, pay)


MATRIX = replace(schema(X="float32[3]"), named=False)
ROWS = [f"{n % 3}.5,{n % 5}.5,{n % 7}.5" for n in range(12)]


def numbered(header, rows=ROWS):
    return "\n".join([header, *(f"{n * 5 % 12},{row}" for n, row in enumerate(rows))])


@pytest.mark.parametrize("header", ["y,0,1,2", ",0,1,2", "Unnamed: 0,a,b,c", "label,a,b,c", "price,f0,f1,f2"])
def test_a_matrix_is_read_beside_a_field_whose_name_shows_it_to_be_no_feature(read, header):
    assert read(numbered(header), MATRIX)["X"] == [[*map(float, row.split(","))] for row in ROWS]


@pytest.mark.parametrize("header", ["", ",0,1", "y,0,1", "id,a,b", ",a,b", "target,a,b"])
def test_an_index_or_a_target_does_not_stand_in_for_a_feature_of_a_matrix(read, header):
    with pytest.raises(bridge.InvalidValueError, match="looks like a row index"):
        read(numbered(header, [row[4:] for row in ROWS]), MATRIX)


def test_a_first_row_that_may_be_a_header_or_data_is_refused(read):
    with pytest.raises(bridge.FormatError, match=r"row 1 \(0, 1, 2\) may be a header or data"):
        read("0,1,2\n0,2,2\n1,1,0\n", MATRIX)
    assert read("0,1,2\n7,8,9\n", MATRIX) == {"X": [[7, 8, 9]]}
    assert read("2021,2022,2023\n0.5,1.5,2.5\n", MATRIX) == {"X": [[0.5, 1.5, 2.5]]}


@pytest.mark.parametrize("known", [Known(values=("good", "bad")), Known(words=tuple(WORDS))])
def test_unknown_values_give_a_warning_however_they_were_matched(read, known):
    content, model = "Text,other\ngut,good\nschlecht,bad\n", schema(known={"Text": known}, Text="text")
    for fields, warns in [({}, True), ({"Text": "1"}, True), ({"Text": "other"}, False)]:
        read(content, model, **fields)
        assert ("almost none of the values of Text" in read.notes) == warns


def test_thousands_of_fields_are_matched(read):
    names, row = [f"Gene{n}" for n in range(2000)], ",".join(map(str, range(2000)))
    found = read(f"{','.join(f'gene_{n}_level' for n in reversed(range(2000)))}\n{row}\n", numbers(*names))
    assert found == {name: [1999 - n] for n, name in enumerate(names)}
