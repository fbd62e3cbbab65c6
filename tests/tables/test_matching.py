import random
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
    content = "Sentiment,Review\n1,good film\n0,bad film\n"
    found = read(content, schema("Label", SentimentText="text", Label="bool"))
    assert found == {"SentimentText": ["good film", "bad film"], "Label": [True, False]}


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


def test_ranges_that_speak_against_the_order_give_a_refusal(read):
    model = numbers(
        "Age", "Pay", known={"Age": Known(ranges=((18, 70),)), "Pay": Known(ranges=((2e4, 5e4),))}
    )
    with pytest.raises(bridge.InvalidValueError, match="field 2 suits Age better") as error:
        read("30000,40\n", model)
    assert flags(error.value) == {"Age": "2", "Pay": "1"}
    assert read("40,900000\n", model) == {"Age": [40], "Pay": [900000]}
    assert "almost none of the values of Pay" in read.notes


def test_the_label_is_not_read_in_place_of_a_feature_that_a_file_with_no_header_lacks(read):
    known = {"Seats": Known(ranges=((1, 6),)), "Miles": Known(ranges=((1, 30),))}
    model = schema("Fare", known, Seats="float32", Miles="float32", Paid="text", Fare="float32")
    with pytest.raises(
        bridge.InvalidValueError, match="field 3 suits Miles, but may as well be Fare"
    ) as error:
        read("2.5,card,20\n4.5,cash,28\n", model)
    assert flags(error.value) == {"Seats": "1", "Miles": "3", "Paid": "2"}


def test_a_first_field_that_counts_rows_is_not_taken_for_a_feature(read):
    rows, model = [f"{n},{n % 3},{n % 5}" for n in range(20)], numbers("A", "B", "Label", label="Label")
    assert read("".join(f"{row},1\n" for row in rows), model)["A"] == [n % 3 for n in range(20)]
    with pytest.raises(bridge.InvalidValueError, match="row index") as error:
        read("\n".join(rows), model)
    assert flags(error.value) == {"A": "2", "B": "3"}


def test_a_label_at_the_other_end_is_found_by_its_classes(read):
    known = {"Label": Known(values=(0, 1, 2))}
    found = read("5.5,3.5,2\n", numbers("Label", "A", "B", label="Label", known=known))
    assert found == {"Label": [2], "A": [5.5], "B": [3.5]}
    with pytest.raises(bridge.InvalidValueError, match="other end") as error:
        read("0,7,0\n1,8,0\n2,9,3\n", schema("Label", known, Pixels="float32[2]", Label="float32"))
    assert flags(error.value) == {"Pixels": "2", "Label": "1"}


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


def draw_table(rng):
    """A model that can tell its columns apart, and for each column its name in a file and its values."""
    towns, sizes = ("Oslo", "Lima", "Pune"), ("S", "M", "L")
    kinds = [
        ("Town", "town_name", "text", Known(values=towns), lambda: rng.choice(towns)),
        ("Size", "sz", "text", Known(values=sizes), lambda: rng.choice(sizes)),
        ("Text", "ReviewText", "text", Known(words=tuple(WORDS)), lambda: " ".join(rng.sample(WORDS, 4))),
        ("Month", "mnth", "float32", Known(ranges=((101, 112),)), lambda: rng.randint(101, 112)),
        ("Year", "yr", "float32", Known(ranges=((1990, 2020),)), lambda: rng.randint(1990, 2020)),
        ("Amount", "amt", "float32", Known(ranges=((5e4, 6e4),)), lambda: rng.randint(50000, 60000)),
    ]
    kinds = rng.sample(kinds, rng.randint(2, 6))
    label = ("Label", "target", "float32", Known(), lambda: rng.randint(-900, -800))
    kinds.insert(rng.choice([0, len(kinds)]), label)
    model = schema("Label", {kind[0]: kind[3] for kind in kinds}, **{kind[0]: kind[2] for kind in kinds})
    return model, {name: (field, [draw() for _ in range(12)]) for name, field, _, _, draw in kinds}


@pytest.mark.parametrize("seed", range(200))
def test_a_rearranged_file_is_read_rightly_or_refused_with_the_right_flags(read, seed):
    rng = random.Random(seed)
    model, columns = draw_table(rng)
    fields = [field for name, field in columns.items() if name != "Label" or rng.random() < 0.5]
    if has_extra := rng.random() < 0.3:
        fields.append(("day", [f"2024-01-{day}" for day in range(10, 22)]))
    if is_shuffled := rng.random() < 0.5:
        rng.shuffle(fields)
    if has_index := rng.random() < 0.3:
        fields.insert(0, ("id", range(12)))
    has_numbers = any(isinstance(values[0], int) for _, values in fields)  # or a header looks like data
    header = rng.choice(["similar", "unrelated" if has_numbers else None, None])
    rows = [[name if header == "similar" else "qwxzkjvbh"[n] * 3 for n, (name, _) in enumerate(fields)]]
    rows = [*rows[: bool(header)], *zip(*(values for _, values in fields), strict=True)]
    content = "".join(",".join(map(str, row)) + "\n" for row in rows)
    try:
        found = read(content, model)
    except bridge.InvalidValueError as error:
        assert header != "similar" and (is_shuffled or has_extra or has_index)
        found = read(content, model, **flags(error))
    assert {name: found[name] for name in model.required} == {n: columns[n][1] for n in model.required}
