import json
import re
from pathlib import Path

import export_table
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.csv
import pytest

from bridge import mlnet
from bridge.cli import main
from bridge.mlnet import converters
from bridge.mlnet.converters import catalog
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.runtime import Chain

ASSEMBLY = "--assembly", export_table.LIBRARY
# For each repair, a pipeline that needs it.
NEEDS = {
    "extracted_pixels": "pictures_interleaved",
    "embedded_network": "network_on_numbers",
    "overwritten_sources": "normalize_overwriting",
    "double_keys": "value_to_key_double",
    "missing_flags": "indicate_missing_double",
    "text_normalization": "normalize_text",
    "word_tokens": "word_tokens",
    "stop_words": "default_stop_words",
    "character_tokens": "character_tokens",
    "ngrams": "ngrams_default",
    "word_embedding": "word_embedding",
    "missing_key": "key_to_value_unseen",
    "small_integer_keys": "value_to_key_int8",
    "text_mapping": "map_value_text_to_text",
    "one_hot_shape": "one_hot_into_linear",
    "binary_keys": "one_hot_binary",
    "numbers_as_text": "convert_single_to_string",
    "text_hashes": "one_hot_hash_city",
    "number_hashes": "hash_old_numbers",
    "missing_hashes": "hash_single",
    "hashed_ngrams": "hashed_word_bags_skip",
    "norms": "lpnorm_infinity",
    "normalizers": "normalize_binning",
    "missing_doubles": "replace_missing_double",
    "concatenation": "concatenate_int",
    "selected_slots": "select_by_count",
    "kernel_map": "kernel_map",
    "expression": "expression_conditions",
    "tree_features": "tree_features_categorical",
    "factorization_machine": "ffm_fields",
    "categorical_splits": "lightgbm_categorical",
    "cluster_labels": "kmeans",
    "nan_scores": "sdca_logistic",
    "nan_features": "naive_bayes",
    "nan_probabilities": "naive_calibrator",
    "isotonic": "isotonic",
    "prior": "prior",
    "additive_model": "gam_regression",
    "local_deep_svm": "ldsvm",
    "one_versus_all": "one_versus_all_gam",
    "small_probabilities": "log_of_probability",
    "pairwise_coupling": "pairwise_coupling",
    "pca_anomalies": "randomized_pca",
}
RIGHT_ON_ORDINARY_ROWS_ONLY = {"hashed_ngrams"}


@pytest.fixture
def export(trained, tmp_path):
    def run(name, data=None, **options):
        data = trained / name / "data.csv" if data is None else data
        options = {"all_outputs": True} | options
        return mlnet.export(trained / name / "model.zip", data, tmp_path / "m.onnx", **options)

    return run


@pytest.fixture
def command(trained, capsys):
    def run(verb, name, *arguments):
        with pytest.raises(SystemExit) as stop:
            main(
                [
                    verb,
                    *map(
                        str, [trained / name / "model.zip", "--data", trained / name / "data.csv", *arguments]
                    ),
                ]
            )
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_each_repair_has_a_pipeline_that_needs_it():
    code = "".join(path.read_text("utf-8") for path in Path(converters.__file__).parent.rglob("*.py"))
    named = re.findall(r'(?<!Repair\()"([a-z ]+)",\s+"[a-z]+s ', code)  # A name, and what the repair does.
    assert {name.replace(" ", "_") for name in named} - {"declared_shapes"} == NEEDS.keys()


@pytest.mark.parametrize("name", NEEDS)
def test_each_repair_is_listed_where_mlnets_own_export_is_wrong(export, trained, name):
    probe, folder = name not in RIGHT_ON_ORDINARY_ROWS_ONLY, trained / NEEDS[name]
    result = export(NEEDS[name], probe=probe, all_outputs=True)
    assert result.verdict == "agrees"
    assert next(r.stage for r in result.repairs if r.name == name.replace("_", " ")) in result.stages
    stock = mlnet.validate(folder / "model.zip", folder / "data.csv", probe=probe)
    assert (stock.exit_code, stock.stage is None) == (1, False)


@pytest.mark.parametrize(
    "name",
    [
        "one_hot_into_linear",
        "replace_missing_mean",
        "normalize_min_max",
        "convert_bool_to_single",
        "text_trees",
        "text_classes",
    ],
)
def test_common_stages_are_written_without_mlnets_exporter(export, monkeypatch, name):
    monkeypatch.delattr(Chain, "export")
    assert export(name, all_outputs=True).verdict == "agrees"


@pytest.mark.parametrize("name", ["pca", "one_hot_key", "key_to_counts"])
def test_a_stage_that_has_no_converter_gets_mlnets_own_export(export, monkeypatch, name):
    monkeypatch.setattr(catalog, "kinds", lambda: [Converter])
    assert export(name, all_outputs=True).verdict == "agrees"


def test_the_empty_text_is_no_category(export):
    """Three categories are held in an array with room for four."""
    assert export("key_to_value", {"Kind": ["", "low", "other"]}, all_outputs=True).verdict == "agrees"


@pytest.mark.parametrize(
    "name",
    [
        "sdca_regression",
        "fasttree_binary",
        "lightgbm_multiclass",
        "normalize_min_max",
        "replace_missing_mean",
        "hash_int32",
    ],
)
def test_no_stage_is_repaired_where_mlnet_is_right(export, name):
    result = export(name, probe=True)
    assert (result.verdict, [repair for repair in result.repairs if repair.stage]) == ("agrees", [])


@pytest.mark.parametrize("name", ["featurize_text_default", "default_stop_words", "word_bags_default"])
def test_awkward_text_agrees(export, name):
    pieces = [
        "the",
        "THE",
        "dog",
        "İı",
        "ẞß",
        "Σς",
        "e\u0301",
        "É",
        "ǅ",
        "日本",
        "🙂",
        "1,5",
        "\t",
        "\n",
        " ",
        "  ",
        "#",
        "\\",
        "\x02",
    ]
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(pieces, random.integers(0, 30))) for _ in range(150)]
    assert export(name, pa.table({"Text": [*texts, "dog " * 300]})).verdict == "agrees"


def test_the_file_runs_on_stock_onnxruntime_without_the_label(command, trained, tmp_path):
    code, text = command(
        "export", "word_bags", "--outputs", "Score,PredictedLabel", "-o", tmp_path / "m.onnx"
    )
    assert code == 0 and "repaired word tokens, at stage 0" in text and "leaves out Flag" in text
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert [value.name for value in session.get_inputs()] == ["Text"]
    assert sorted(value.name for value in session.get_outputs()) == ["PredictedLabel.output", "Score.output"]
    table = pyarrow.csv.read_csv(trained / "word_bags" / "data.csv")
    (scores,) = session.run(["Score.output"], {"Text": np.array(table["Text"].to_pylist(), object)[:, None]})
    expected = mlnet.load(trained / "word_bags" / "model.zip").transform(table)["Score"]
    np.testing.assert_allclose(scores[:, 0], expected, rtol=1e-4, atol=1e-5)


def test_what_cannot_match_names_its_stage_and_way_round_and_writes_no_model(command, tmp_path):
    files = "-o", tmp_path / "m.onnx", "--json", tmp_path / "r.json"
    code, text = command("export", "custom_mapping", *ASSEMBLY, *files)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (code, report["verdict"], report["stage"]["index"]) == (1, "export-failed", 0)
    assert "CustomMapping" in report["stage"]["name"]
    assert "with --from" in text and not (tmp_path / "m.onnx").exists()


def test_bad_arguments_lose_nothing(command, trained, tmp_path):
    assert command("export", "kmeans", "-o", trained / "kmeans" / "model.zip")[0] == 2
    code, text = command("export", "kmeans", "--outputs", "Nothing", "-o", tmp_path / "m.onnx")
    assert code == 2 and "PredictedLabel" in text and not (tmp_path / "m.onnx").exists()


def test_validate_points_to_export_only_where_that_would_agree(command, tmp_path):
    assert "`onnx-bridge export` repairs this" in command("validate", "kmeans")[1]
    code, text = command("validate", "custom_mapping", *ASSEMBLY)
    assert code == 1 and "`onnx-bridge export` repairs this" not in text
    assert command("export", "kmeans", "-o", tmp_path / "m.onnx")[0] == 0
    assert command("validate", "kmeans", "--onnx", tmp_path / "m.onnx")[0] == 0


def test_a_vast_score_falls_in_the_naive_calibrators_last_bin(export):
    rows = pa.table({"Features": [[size, 0.0, 0.0, 0.0] for size in (1e30, -1e30, np.inf, -np.inf)]})
    assert export("naive_calibrator", rows).verdict == "agrees"
