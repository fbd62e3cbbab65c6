"""What is read from ML.NET's members and errors, and which known defect is named as a cause."""

import json
import subprocess
import sys
import zipfile

import export_table
import numpy as np
import pytest

from bridge import mlnet
from bridge.errors import InvalidValueError
from bridge.mlnet.converters import catalog
from bridge.mlnet.runtime import Chain


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("normalize_overwriting", "ColumnPairs"),
        ("normalize_binning", "Offset"),
        ("normalize_binning", "UpperBounds"),
        ("isotonic", "_scoreColumnName"),
        ("lightgbm_categorical", "TrainedEnsemble"),
        ("pairwise_coupling", "Slope"),
    ],
)
def test_a_member_that_mlnet_lacks_fails_by_name(trained, tmp_path, monkeypatch, name, member):
    read = Chain.parameter
    monkeypatch.setattr(Chain, "parameter", lambda self, path: read(self, path.replace(member, f"{member}2")))
    result = mlnet.export(
        trained / name / "model.zip", trained / name / "data.csv", tmp_path / "m.onnx", all_outputs=True
    )
    assert result.verdict == "export-failed" and f"has no {member}2" in result.export_failure
    assert not (tmp_path / "m.onnx").exists()


def test_inputs_are_inferred_whatever_the_wording_of_the_error(trained, monkeypatch):
    describe = Chain.layout.func

    def in_german(chain):
        try:
            return describe(chain)
        except InvalidValueError as error:
            raise InvalidValueError(str(error).replace("not", "nicht").replace("olumn", "Spalte")) from None

    monkeypatch.setattr(Chain, "layout", property(in_german))
    scores = mlnet.load(trained / "no_schema" / "model.zip").transform({"X": [1.0], "Colour": ["red"]})
    expected = mlnet.load(trained / "with_schema" / "model.zip").transform({"X": [1.0], "Colour": ["red"]})
    assert scores["Features"] == expected["Features"]


def test_an_unknown_custom_mapping_asks_for_its_library(trained, tmp_path):
    with (
        zipfile.ZipFile(trained / "custom_mapping" / "model.zip") as old,
        zipfile.ZipFile(tmp_path / "m.zip", "w") as new,
    ):
        for entry in old.namelist():
            new.writestr(entry, old.read(entry).replace(*(w.encode("utf-16-le") for w in ("Doubl", "Tripl"))))
    # In another process, since a library stays loaded, and other tests need this one to be missing.
    command = "validate", tmp_path / "m.zip", "--assembly", export_table.LIBRARY
    done = subprocess.run([sys.executable, "-m", "bridge", *command], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Tripling" in done.stderr and "pass its library with --assembly" in done.stderr


def test_repairs_are_reported_without_docstrings(trained, tmp_path):
    command = "export", "model.zip", "--data", "data.csv", "-o", tmp_path / "m.onnx", "--json", tmp_path / "r"
    subprocess.run([sys.executable, "-OO", "-m", "bridge", *command], cwd=trained / "kmeans", check=True)
    first = json.loads((tmp_path / "r").read_text())["repairs"][0]
    assert (first["name"], first["detail"]) == ("cluster labels", "counts clusters from 1")


def test_no_workaround_points_to_a_file_that_the_wheel_lacks():
    assert [k for k in catalog.kinds() if "docs/" in k.workaround or ".md" in k.workaround] == []


@pytest.mark.parametrize(
    ("name", "remedy"), [("one_hot_binary", "`onnx-bridge export`"), ("custom_mapping", "with --from")]
)
def test_the_cause_of_an_omitted_stage_points_to_export_if_that_writes_it(trained, name, remedy):
    pipeline = mlnet.load(trained / name / "model.zip", assemblies=[export_table.LIBRARY])
    cause = mlnet.validate(pipeline, trained / name / "data.csv").cause
    assert "omits it" in cause and remedy in cause and "Use another" not in cause


@pytest.mark.parametrize(
    ("name", "rows", "seen"),
    [
        ("lpnorm_infinity", {"Features": [[-2, -1, 0.5, 0]]}, "infinity norm"),
        ("lpnorm_infinity", {"Features": [[1e9, 1, 1, 1]]}, "1e8"),
        ("lpnorm_zero_mean", {"Features": [[3, 3, 3, 3]]}, "all equal"),
        ("global_contrast_deviation", {"Features": [[1, 2, 3, 4]]}, "ignores the scale"),
        ("hash_text", {"Colour": [""]}, "empty text"),
        ("hash_text", {"Colour": [" dog "]}, "trailing spaces"),
        ("hash_text", {"Colour": ["日本"]}, "non-ASCII"),
        ("one_versus_all", {"Features": [[np.nan] * 4]}, "NaN"),
    ],
)
def test_the_cause_is_the_defect_that_the_rows_show(trained, name, rows, seen):
    cause = mlnet.validate(trained / name / "model.zip", rows).cause
    signs = ("infinity norm", "1e8", "all equal", "ignores the scale", "empty text", "trailing", "non-ASCII")
    assert seen in cause and sum(sign in cause for sign in signs) <= 1


def test_tiny_probabilities_are_not_blamed_on_nan(trained):
    pipeline = mlnet.load(trained / "one_versus_all" / "model.zip")
    chain = pipeline._source.chain
    chain = next(chain for index, chain in chain.by_step() if "OneVersusAll" in pipeline.stages[index].name)
    weights, biases, slopes, offsets = (
        np.array(chain.parameter(f"Model.SubModelParameters.*.{part}"))
        for part in ("SubModel.Weights", "SubModel.Bias", "Calibrator.Slope", "Calibrator.Offset")
    )
    # A row for which each class has a probability of about e^-12.
    odds = 12 + np.arange(len(biases)) / 3
    row = np.linalg.lstsq(weights, (odds - offsets) / slopes - biases, rcond=None)[0]
    result = mlnet.validate(pipeline, {"Features": [row.astype(np.float32).tolist()]})
    assert result.verdict == "differs" and "Sigmoid" in result.cause and "NaN" not in result.cause
