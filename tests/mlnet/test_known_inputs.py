"""What a model knows of its inputs, the rows that are made from that, and models with no schema."""

import json
import pickle

import numpy as np
import onnx
import pyarrow.csv
import pytest

from bridge import mlnet
from bridge.cli import main

COLOURS = {"red", "green", "blue", "Teal", "grey", "pink", "gold", "Plum"}


def inputs(trained, name):
    return mlnet.load(trained / name / "model.zip")._source.inputs


def test_categories_and_words_are_known_in_the_inputs_own_type_and_after_pickling(trained):
    known = pickle.loads(pickle.dumps(inputs(trained, "bare_overwritten_columns"))).known
    assert set(known["Pair"].values) >= COLOURS
    assert sorted(known["Flag"].values) == [False, True]
    assert {type(value) for value in known["Int16"].values} == {int}
    assert "Colour" not in known  # A hash keeps no categories.
    words = inputs(trained, "bare_kept_columns").known["Text"].words
    assert {"Cat", "dog", "fish"} <= set(words)


def test_a_normalizers_range_is_traced_back_to_each_slot(trained):
    ranges = inputs(trained, "bare_kept_columns").known["Counts"].ranges
    rows = pyarrow.csv.read_csv(trained / "bare_kept_columns/heldout.csv")
    largest = [max(rows[f"Counts.{slot}"].to_pylist()) for slot in range(4)]
    assert [span[1] if span else 0 for span in ranges] == pytest.approx(largest, rel=0.25)


def test_probes_reach_every_leaf_behind_one_hot_columns_and_gaps(trained, tmp_path):
    coverage = mlnet.export(
        trained / "bare_trees/model.zip", None, tmp_path / "m.onnx", all_outputs=True
    ).coverage
    assert coverage.reached == coverage.leaves > 10


def test_probes_find_a_wrong_comparison_at_the_thresholds(trained, tmp_path):
    model, data = trained / "fasttree_regression/model.zip", trained / "fasttree_regression/data.csv"
    assert mlnet.export(model, data, tmp_path / "m.onnx", probe=True, all_outputs=True).verdict == "agrees"
    proto = onnx.load(tmp_path / "m.onnx")
    (modes,) = (a for node in proto.graph.node for a in node.attribute if a.name == "nodes_modes")
    modes.strings[:] = [mode.replace(b"LEQ", b"LT") for mode in modes.strings]
    onnx.save(proto, tmp_path / "m.onnx")
    result = mlnet.validate(model, data, onnx=tmp_path / "m.onnx", probe=True)
    assert (result.data.verdict, result.probes.verdict) == ("agrees", "differs")


def test_an_export_with_no_data_says_what_it_was_proven_on(trained, tmp_path, capsys):
    folder, written, report = trained / "bare_trees", tmp_path / "m.onnx", tmp_path / "r.json"
    with pytest.raises(SystemExit) as stop:
        main(["export", str(folder / "model.zip"), "-o", str(written), "--json", str(report)])
    text, found = capsys.readouterr().out, json.loads(report.read_text())
    assert (stop.value.code, found["made_up"], found["rows"], found["probe"]["rows"] > 300) == (
        0,
        True,
        0,
        True,
    )
    assert "made up from the model's own categories" in text
    assert "on made-up rows only" in text
    assert mlnet.validate(folder / "model.zip", folder / "heldout.csv", onnx=written).verdict == "agrees"


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [
        ("bare_kept_columns", "Target", "Counts=float32[4] Flag=bool Int32=int32 Text=text X=float32"),
        (
            "bare_overwritten_columns",
            "Target",
            "Pair=text[2] Gaps=float32[4] Flag=bool Int16=int16 Colour=text",
        ),
        ("bare_overwritten_features", "Kind", "Features=float32[4] X=float32 Kind=text"),
        ("bare_transforms", "", "Features=float32[4] Double=float64"),
    ],
)
def test_the_stages_give_types_widths_and_order_and_no_label_is_needed(
    trained, tmp_path, name, label, expected
):
    assert " ".join(f"{c.name}={c.type}" for c in inputs(trained, name).columns) == expected
    rows = pyarrow.csv.read_csv(trained / name / "data.csv")
    data = rows.drop_columns([label] if label else [])
    result = mlnet.export(trained / name / "model.zip", data, tmp_path / "m.onnx", all_outputs=True)
    assert result.verdict == "agrees"
    assert any("has no saved schema" in note for note in result.notes)


def test_a_key_input_gets_its_count_from_the_stages(trained):
    (key,) = inputs(trained, "bare_keys").columns
    assert (key.name, key.type) == ("Key", f"key<uint32,{len(COLOURS)}>")


def test_the_data_decides_a_type_that_no_stage_records(trained):
    pipeline = mlnet.load(trained / "bare_overwritten_columns/model.zip")
    rows = pyarrow.csv.read_csv(trained / "bare_overwritten_columns/data.csv")
    rows = rows.drop_columns(["Colour"]).append_column("Colour", [np.arange(60.0)])
    note = next(note for note in mlnet.validate(pipeline, rows).notes if "no saved schema" in note)
    assert "Colour (float32). They do not record the type of Colour" in note
