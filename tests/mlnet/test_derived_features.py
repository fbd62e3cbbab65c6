"""Stages that ML.NET cannot export at all. The table of exports runs every one of their pipelines."""

import numpy as np
import onnxruntime
import pytest

from bridge import mlnet


@pytest.fixture
def export(trained, tmp_path):
    def run(name):
        folder = trained / name
        return mlnet.export(
            folder / "model.zip", folder / "data.csv", tmp_path / "m.onnx", probe=True, all_outputs=True
        )

    return run


@pytest.mark.parametrize(
    "name", ["ffm_one_hot", "tree_features_pretrained", "kernel_map_wide", "expression_arithmetic"]
)
def test_the_export_agrees_on_edge_rows_and_on_rows_that_it_never_saw(export, trained, tmp_path, name):
    assert export(name).verdict == "agrees"
    given = trained / name / "model.zip", trained / name / "heldout.csv"
    assert mlnet.validate(*given, onnx=tmp_path / "m.onnx").verdict == "agrees"


@pytest.mark.parametrize(("name", "warns"), [("ffm", True), ("ffm_fields", False)])
def test_latent_dimensions_that_mlnet_ignores_are_ignored_with_a_warning(export, name, warns):
    result = export(name)
    assert result.verdict == "agrees"
    assert ["On .NET it uses 16," in caveat for caveat in result.export.caveats] == [True] * warns


def test_a_division_by_zero_on_the_side_not_taken_is_harmless(export, tmp_path):
    assert export("expression_integers").verdict == "agrees"
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    feed = {"Int32": np.array([[0], [3]], np.int32), "Int64": np.zeros((2, 1), np.int64)}
    assert session.run(["Out2.output"], feed)[0].ravel().tolist() == [0, np.float32(2_000_000_000 // 3)]


def test_an_expression_is_refused_with_the_function_that_has_no_translation(export, tmp_path):
    result = export("expression_text")
    assert result.verdict == "export-failed" and "len()" in result.export_failure
    assert not (tmp_path / "m.onnx").exists()


def test_concatenated_columns_take_an_empty_batch(export, tmp_path):
    assert export("kernel_map_wide").verdict == "agrees"
    feed = {name: np.zeros((0, 4), np.float32) for name in ("Features", "Counts")}
    assert onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["Out.output"], feed)[0].shape == (0, 20)


def test_a_factorization_machine_has_a_threshold_at_which_labels_may_tie(trained):
    """A row of unseen categories scores 0 but for rounding, so its label may fall on either side."""
    rule = mlnet.load(trained / "ffm_one_hot/model.zip")._source.signature.label_rule
    assert (rule.score, rule.threshold) == ("Score", 0)
