"""Multiclass models made of binary ones, small probabilities, and trees that read categories."""

import numpy as np
import onnx
import onnxruntime
import pytest

from bridge import mlnet
from bridge.building.operations import forest


@pytest.fixture
def exported(trained, tmp_path):
    """Export a pipeline, and require that the file agrees on rows that the export never saw."""

    def run(name):
        model, file = trained / name / "model.zip", tmp_path / f"{name}.onnx"
        assert not mlnet.export(model, trained / name / "data.csv", file).exit_code
        assert mlnet.validate(model, trained / name / "heldout.csv", onnx=file).verdict == "agrees"
        return file

    return run


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("one_versus_all", "Score"),
        ("one_versus_all_ldsvm", "Score"),
        ("one_versus_all_sure_trees", "Score"),
        ("pairwise_coupling", "Score"),
        ("sdca_maximum_entropy", "Score"),
        ("sdca_logistic", "Probability"),
        ("platt", "Probability"),
    ],
)
def test_small_probabilities_keep_their_digits(trained, exported, name, column):
    rows = np.random.default_rng(0).normal(0, 5, (300, 4)).astype(np.float32)
    expected = mlnet.load(trained / name / "model.zip").transform({"Features": rows.tolist()}, [column])
    expected = np.array(expected[column].to_pylist())
    (found,) = onnxruntime.InferenceSession(exported(name)).run([f"{column}.output"], {"Features": rows})
    assert ((expected > 1e-12) & (expected < 1e-7)).any()
    np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "cause"), [("one_versus_all_sure_trees", "Sigmoid"), ("lightgbm_softmax", "softmax")]
)
def test_probes_find_the_extreme_scores_of_trees_and_name_their_cause(trained, name, cause):
    result = mlnet.validate(trained / name / "model.zip", trained / name / "data.csv", probe=True)
    assert result.verdict == "differs" and cause in result.cause and "NaN" not in result.cause


@pytest.mark.parametrize(
    "name",
    ["lightgbm_softmax", "one_versus_all_gam_raw", "pairwise_coupling_gam", "pairwise_coupling_categorical"],
)
def test_any_binary_model_can_be_a_part_of_a_multiclass_one(exported, name):
    onnx.checker.check_model(exported(name), full_check=True)


@pytest.mark.parametrize("worth_saving", [-np.inf, np.inf])
def test_trees_read_keys_and_not_one_hot_columns(exported, monkeypatch, worth_saving):
    monkeypatch.setattr(forest, "_WORTH_SAVING", worth_saving)
    nodes = onnx.load(exported("builder_regression_hashed_splits")).graph.node
    operators = {node.op_type for node in nodes}
    [read] = [own.ints for node in nodes for own in node.attribute if own.name == "nodes_featureids"]
    assert max(read) < 2**12  # A hashed column has 2**16 slots.
    assert "OneHotEncoder" not in operators
    assert ("ScatterElements" in operators) == (worth_saving < 0)
