import json

import export_table
import numpy as np
import onnx
import onnxruntime
import pyarrow.csv
import pytest

import bridge
from bridge import mlnet
from bridge.cli import main


@pytest.fixture
def command(trained, tmp_path, capsys):
    """Runs a command on a fixture, and gives its exit code, its text, and the file if there is one."""
    written = tmp_path / "m.onnx"

    def run(name, *flags, verb="export"):
        given = [trained / name / "model.zip", "--data", trained / name / "data.csv"]
        with pytest.raises(SystemExit) as stop:
            main([verb, *map(str, [*given, "-o" if verb == "export" else "--onnx", written, *flags])])
        return stop.value.code, "".join(capsys.readouterr()), onnx.load(written) if written.exists() else None

    return run


def names(values):
    return {value.name for value in values}


def test_the_command_exports_the_predictions_and_needs_no_label(command):
    code, text, model = command("with_schema")
    assert (code, names(model.graph.input), names(model.graph.output)) == (
        0,
        {"X", "Colour"},
        {"Score.output"},
    )
    assert "left out Colour, Features" in text and "--all-outputs" in text
    used = {name for node in model.graph.node for name in node.input} | names(model.graph.output)
    assert all(used.intersection(node.output) for node in model.graph.node)
    assert command("with_schema", verb="validate")[0] == 0
    assert "Features.output" in names(command("with_schema", "--all-outputs")[2].graph.output)


def test_the_function_exports_the_predictions_unless_asked_for_every_column(trained, tmp_path):
    given = trained / "with_schema/model.zip", trained / "with_schema/data.csv", tmp_path / "m.onnx"
    mlnet.export(*given)
    assert names(onnx.load(tmp_path / "m.onnx").graph.output) == {"Score.output"}
    mlnet.export(*given, all_outputs=True)
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert "Target" in names(graph.input) and {"Features.output", "Target.output"} < names(graph.output)


def test_metadata_cannot_excuse_a_missing_prediction(command, tmp_path):
    assert command("sdca_logistic", "--outputs", "Score")[0] == 0
    code, text, _ = command("sdca_logistic", verb="validate")
    assert code == 1 and "PredictedLabel: missing from the graph" in text
    assert command("sdca_logistic", "--column", "Score", verb="validate")[0] == 0


def test_feature_contributions_are_left_out_unless_they_are_asked_for(command):
    code, text, model = command("contributions", "--all-outputs")
    assert code == 0 and "left out FeatureContributions, which no prediction needs" in text
    assert "Score.output" in names(model.graph.output)
    assert command("contributions", "--outputs", "FeatureContributions")[0] == 1


def test_plain_names_are_given_where_no_input_has_them(command):
    code, _, model = command("with_schema", "--plain-names", "--outputs", "Score,Colour")
    assert (code, names(model.graph.output)) == (0, {"Score", "Colour.output"})
    assert command("with_schema", verb="validate")[0] == 0


@pytest.mark.parametrize(
    ("name", "opset"),
    [
        ("sdca_logistic", 9),
        ("fasttree_binary", 9),
        *(("word_bags", opset) for opset in (18, 21)),
        ("kmeans", 13),
    ],
)
def test_the_opset_is_the_one_asked_for(command, name, opset):
    code, _, model = command(name, "--opset", opset)
    assert (code, {entry.domain: entry.version for entry in model.opset_import}[""]) == (0, opset)
    onnx.checker.check_model(model, full_check=True)


def test_a_stage_that_needs_a_higher_opset_is_named(command):
    code, text, model = command("normalize_text", "--opset", 12)
    assert (code, model) == (1, None) and "TextNormalizingTransformer needs opset 20" in text
    assert command("normalize_text", "--opset", 3)[0] == 2


def test_metadata_holds_the_classes_in_the_order_of_the_scores(command, trained, tmp_path):
    model = command("lightgbm_multiclass")[2]
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert (metadata["onnx_bridge.proof"]["data"], metadata["onnx_bridge.proof"]["rows"]) == ("data.csv", 60)
    table = pyarrow.csv.read_csv(trained / "lightgbm_multiclass/data.csv")
    features = np.stack([table[f"Features.{slot}"] for slot in range(4)], axis=1).astype(np.float32)
    (scores,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        ["Score.output"], {"Features": features}
    )
    guessed = np.array(metadata["onnx_bridge.classes"])[scores.argmax(1)]
    assert np.mean(guessed == table["Kind"].to_numpy()) > 0.5


def test_the_stages_after_custom_code_are_exported(command):
    assembly = "--assembly", export_table.LIBRARY
    code, text, _ = command("custom_then_trainer", *assembly)
    assert code == 1 and "--from" in text
    code, text, model = command("custom_then_trainer", *assembly, "--from", "Concat")
    assert (code, names(model.graph.input)) == (0, {"Twice"})
    assert "the caller must first do the work of stage 0 (CustomMapping" in text
    assert command("custom_then_trainer", *assembly, "--from", 1, verb="validate")[0] == 0


def test_an_unknown_stage_is_refused_with_the_list_of_stages(trained, tmp_path):
    with pytest.raises(bridge.BridgeError, match=r"no stage is called 'Nothing'.* 0 ValueToKey"):
        mlnet.export(trained / "with_schema/model.zip", None, tmp_path / "m.onnx", from_stage="Nothing")
