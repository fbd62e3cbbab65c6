import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyarrow.csv
import pytest

import bridge
from bridge import conformance, ir, mlnet, testdata
from bridge.report.formats import publish
from bridge.report.validation_report import validation_content


@pytest.fixture
def check(trained):
    def validate(name, **keywords):
        return mlnet.validate(trained / name / "model.zip", trained / name / "data.csv", **keywords)

    return validate


def export(trained, name, outputs=()):
    return mlnet.load(trained / name / "model.zip").to_onnx(outputs)


def edit(model, op_type, name, change):
    node = next(node for node in model.graph if node.op_type == op_type)
    node.attributes[name] = ir.node("x", [], {name: change(node.attributes[name].value)}).attributes[name]
    return model


def test_tampered_exports_are_caught(trained, check):
    assert check("sdca_logistic", onnx=export(trained, "sdca_logistic")).verdict == "agrees"
    nudged = edit(
        export(trained, "sdca_logistic"), "LinearRegressor", "coefficients", lambda w: [w[0] * 1.01, *w[1:]]
    )
    swapped = export(trained, "sdca_logistic")
    score, probability = (swapped.graph.value(f"{name}.output") for name in ("Score", "Probability"))
    score.name, probability.name, score.name = "spare", score.name, probability.name
    for tampered in (nudged, swapped, export(trained, "lbfgs_logistic")):
        result = check("sdca_logistic", onnx=tampered)
        assert (result.verdict, result.stage, "A new export" in result.cause) == ("differs", None, True)
        assert result.data.most("mismatched", "Score") > 50
    assert check("sdca_logistic", onnx=export(trained, "with_schema")).verdict == "run-failed"


def test_a_column_that_the_graph_lacks_is_a_finding_unless_left_out(trained, check):
    only_score = export(trained, "sdca_logistic", ["Score"])
    result = check("sdca_logistic", onnx=only_score)
    assert (result.verdict, "PredictedLabel" in result.data.engines["dotnet"].missing) == ("differs", True)
    assert check("sdca_logistic", onnx=only_score, columns=["Score"]).verdict == "agrees"


def test_a_label_that_flips_within_tolerance_is_counted_apart(trained, check, tmp_path):
    folder = trained / "averaged_perceptron"
    scores = mlnet.load(folder / "model.zip").transform(pyarrow.csv.read_csv(folder / "data.csv"))["Score"]
    above = sorted(score for score in scores.to_pylist() if score > 0)

    def flipping(count, **options):
        middle = (above[count - 1] + above[count]) / 2
        moved = edit(export(trained, "averaged_perceptron"), "Binarizer", "threshold", lambda _: middle)
        result = check("averaged_perceptron", onnx=moved, probe=False, **options)
        return result.verdict, *(
            result.data.most(kind, "PredictedLabel") for kind in ("near_ties", "mismatched")
        )

    assert flipping(1, atol=above[5], save_case=tmp_path / "case") == ("agrees", 1, 0)
    assert len(testdata.load_case(tmp_path / "case").data_sets[-1].inputs["Flag"].numpy()) == 59
    assert flipping(1) == ("differs", 0, 1)
    assert flipping(5, atol=above[5]) == ("differs", 0, 5)


def test_a_tie_between_classes_is_not_excused_on_most_rows(trained, check):
    wrong = edit(
        export(trained, "sdca_maximum_entropy"), "LinearClassifier", "classlabels_ints", lambda c: c[::-1]
    )
    strict = check("sdca_maximum_entropy", onnx=wrong)
    assert (strict.verdict, "nearly tie" in strict.cause) == ("differs", False)
    loose = check("sdca_maximum_entropy", onnx=wrong, atol=1)
    assert (loose.verdict, "nearly tie" in loose.cause) == ("differs", True)


def test_batches_are_checked_even_with_one_row_and_pass_with_batch_size_1(trained, check):
    assert mlnet.validate(trained / "word_bags/model.zip", {"Text": ["a dog"]}).verdict == "agrees-row-by-row"
    assert check("word_bags", batch_size=1).exit_code == 0


def test_one_wrong_row_far_into_long_data_is_found(trained, monkeypatch):
    monkeypatch.setattr("bridge.validation.chunks.CHUNK_ITEMS", 3 * 4096)
    colours = np.full(20_000, "red", object)
    colours[17_001] = "unseen"
    result = mlnet.validate(trained / "key_to_value_unseen/model.zip", {"Colour": colours})
    tally = result.data.engines["python"]
    assert (result.rows, tally.mismatched["Out"], tally.examples[0].row) == (20_000, 1, 17_002)
    assert (result.stage.index, tally.single_rows) == (1, 20_000)


def test_nothing_to_compare_never_agrees(trained, tmp_path):
    (tmp_path / "rows.csv").write_text("X,Target,Colour\n")
    with pytest.raises(bridge.FormatError, match="has no rows"):
        mlnet.validate(trained / "with_schema/model.zip", tmp_path / "rows.csv")


def test_probe_rows_stand_apart_and_decide(trained, check):
    assert check("key_to_value", probe=False).verdict == "agrees"
    result = check("key_to_value")
    assert (result.verdict, result.rows, result.data.verdict) == ("differs", 60, "agrees")
    alone = mlnet.validate(trained / "with_schema/model.zip")
    assert (alone.verdict, alone.rows, alone.probes.rows > 10) == ("agrees", 0, True)
    assert "no data was given" in alone.notes[0]


def test_saved_cases_keep_the_verdict(check, tmp_path):
    expected = {
        "with_schema": "pass",
        "sdca_maximum_entropy": "pass",
        "kmeans": "mismatch",
        "word_tokens": "mismatch",
    }
    for name in expected:
        check(name, save_case=tmp_path / name)
    assert json.loads((tmp_path / "kmeans/data.json").read_text()) == {"rtol": 1e-4, "atol": 1e-5}
    with conformance.collect([tmp_path]) as cases:
        report = conformance.run(cases, ["csharp"], jobs=1)
    assert {row.case.name: row.results["csharp"].status for row in report.cases} == expected


def test_the_command_writes_its_reports_whatever_the_verdict(trained, tmp_path):
    command = [sys.executable, "-m", "bridge", "validate", "model.zip", "--data", "data.csv"]
    reports = [f"--{kind}={tmp_path / kind}" for kind in ("json", "junit", "html")]
    done = subprocess.run([*command, *reports], cwd=trained / "kmeans", capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1][:8]) == (1, "DIFFERS:")
    report = json.loads((tmp_path / "json").read_text())
    assert (report["format"], report["verdict"], report["rows"], report["stage"]["index"]) == (
        1,
        "differs",
        60,
        0,
    )
    assert {c["name"]: c["mismatched_rows"] for c in report["columns"]} == {
        "Features": 0,
        "PredictedLabel": 60,
        "Score": 0,
    }
    assert [report["engines"][engine]["verdict"] for engine in ("dotnet", "python")] == ["differs"] * 2
    assert ElementTree.parse(tmp_path / "junit").getroot().get("failures") == "5"
    done = subprocess.run([*command[:4], "data.csv"], cwd=trained / "kmeans", capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("error: data.csv: is no model. A model is an ML.NET .zip")


def test_the_page_marks_the_stage_plots_and_keeps_text_as_text(trained, browser, tmp_path):
    rows = {"Colour": ["<img src=x onerror=alert(1)>", "Teal", "red"]}
    result = mlnet.validate(trained / "normalize_text_in_place/model.zip", rows)
    publish(validation_content(result), html=tmp_path / "v.html")
    browser.get((tmp_path / "v.html").as_uri())
    assert [s.text for s in browser.find_elements("css selector", ".stages .bad")] == [
        "0 TextNormalizingTransformer (at fault)"
    ]
    assert browser.find_elements("css selector", "svg .dots.bad") and not browser.find_elements(
        "css selector", "img"
    )
    assert browser.page_errors() == []


def test_a_stage_is_blamed_for_a_file_only_if_a_new_export_has_its_fault(trained, check):
    assert check("kmeans", onnx=export(trained, "kmeans")).stage.index == 0
    for name, other, cause in [
        ("kmeans", "sdca_maximum_entropy", "its names do not match"),
        ("word_bags", "word_bags_default", "A new export"),
    ]:
        result = check(name, onnx=export(trained, other))
        assert (result.exit_code, result.stage, cause in result.cause) == (1, None, True)


def test_an_early_fault_is_named_before_a_later_and_worse_one(trained):
    rows = {"Features": [[-2, -1, 0.5, 0], [np.nan] * 4]}
    result = mlnet.validate(trained / "lpnorm_infinity/model.zip", rows)
    assert (result.verdict, result.stage.index) == ("run-failed", 1)
    assert "infinity norm" in result.cause and "Stage 2" in result.cause


def test_no_case_is_saved_that_would_pass_wrongly(trained, check, tmp_path):
    lacking = check("sdca_logistic", onnx=export(trained, "sdca_logistic", ["Score"]), save_case=tmp_path)
    unexported = check("isotonic", save_case=tmp_path)
    assert [r.notes[-1][:17] for r in (lacking, unexported)] == ["no case was saved"] * 2
    assert not any(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(bridge.BridgeError, match="neither empty nor a case"):
        mlnet.validate(trained / "kmeans/model.zip", "not even read.csv", save_case=tmp_path)


def test_columns_that_only_pass_through_prove_nothing(check):
    with pytest.raises(bridge.InvalidValueError, match="Features would check none"):
        check("kmeans", columns=["Features"])


def followed_by(model, output, *steps):
    """The model with nodes, each an operator with its other inputs and attributes, added after an output."""
    place = [value.name for value in model.graph.outputs].index(output)
    value = model.graph.outputs[place]
    value.name = "before"
    for op_type, others, attributes in steps:
        constants = [model.graph.add_initializer(ir.tensor(other)) for other in others]
        model.graph.append(node := ir.node(op_type, [value, *constants], attributes))
        value = node.outputs[0]
    value.name, model.graph.outputs[place] = output, value
    return model


def test_an_engine_that_crashes_never_agrees(trained, check):
    # Dividing the lowest int32 by -1 raises SIGFPE in ONNX Runtime.
    lowest = np.full((1, 1), np.iinfo(np.int32).min, np.int32)
    steps = [("Cast", [], {"to": 6}), ("Min", [lowest], {}), ("Div", [np.int32([[-1]])], {})]
    crashing = followed_by(export(trained, "sdca_logistic"), "Score.output", *steps)
    result = mlnet.validate(trained / "sdca_logistic/model.zip", {"Features": [[1, 2, 3, 4]]}, onnx=crashing)
    assert (result.verdict, result.exit_code) == ("run-failed", 1)
    assert all("the process" in tally.failure for tally in result.data.engines.values())


def test_an_output_of_another_dtype_differs_though_its_values_are_equal(trained, check):
    widened = followed_by(export(trained, "sdca_logistic"), "Score.output", ("Cast", [], {"to": 11}))
    result = check("sdca_logistic", onnx=widened)
    assert (result.verdict, result.data.most("mismatched", "Score")) == ("differs", 60)
    assert "float64" in result.data.engines["dotnet"].examples[0].answers["Score"][1]
