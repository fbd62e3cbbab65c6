import json
import subprocess
import sys
from pathlib import Path

import export_table
import numpy as np
import onnx
import pyarrow.csv
import pytest

from bridge import mlnet

ROOT = Path(__file__).parents[2]


@pytest.mark.slow(suite="exports")
def test_the_table_of_exports_is_what_real_pipelines_give(trained):
    # In the page's order: ML.NET's export of stop words depends on the lists that the process has loaded.
    index = json.loads((trained / "index.json").read_text())
    rows = [line for line in export_table.PAGE.read_text().splitlines() if line.startswith("| ")]
    rows = [row for row in rows if not row.startswith("| Pipeline")]
    found = [export_table.row(e["api"], *export_table.cells_of(trained / e["name"])) for e in index]
    assert found == rows
    assert all(row.split(" | ")[1:4] == ["agrees"] * 3 or not row.endswith("|  |") for row in found)
    managed = {entry["name"]: row.split(" | ")[4] for entry, row in zip(index, found, strict=True)}
    refused = [name for name, cell in managed.items() if cell != "agrees"]
    assert len(refused) <= 0.1 * len(found) and {managed[name] for name in refused} <= {"**refused**"}
    assert [name for name in refused if name.startswith("builder_")] == []
    for entry, row in zip(index, found, strict=True):
        written = trained / entry["name"] / "model.onnx"
        assert written.exists() == (row.split(" | ")[3] == "agrees")
        if written.exists():
            onnx.checker.check_model(written, full_check=True)


@pytest.mark.parametrize(
    ("name", "verdict", "index", "stage"),
    [
        ("kmeans", "differs", 0, "KMeans"),
        ("normalize_text_in_place", "differs", 0, "TextNormalizing"),
        ("lpnorm_infinity", "differs", 1, "LpNormNormalizingTransformer"),
        ("word_bags", "agrees-row-by-row", 0, "WordTokenizing"),
        ("key_to_value_unseen", "differs", 1, "KeyToValue"),
        ("fasttree_categorical", "differs", 4, "FastTree"),
        ("stop_words", "run-failed", 1, "StopWords"),
        ("normalize_binning", "export-failed", 0, "Normalizing"),
        ("featurize_text_default", "export-failed", 0, "TextFeaturizing"),
        ("date_column", "export-failed", 0, "ColumnCopying"),
    ],
)
def test_known_faults_are_laid_to_their_stage(trained, name, verdict, index, stage):
    result = mlnet.validate(trained / name / "model.zip", trained / name / "data.csv")
    assert (result.verdict, result.stage.index, result.rows, result.exit_code) == (verdict, index, 60, 1)
    assert stage in result.stage.name
    assert ("walkback" in " ".join(result.warnings)) == (
        name in ("normalize_text_in_place", "featurize_text_default")
    )


@pytest.mark.parametrize(
    "kind",
    ["bool", "single", "double", "text", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))],
)
def test_an_optional_column_that_is_absent_is_not_fed(trained, kind):
    pipeline = mlnet.load(trained / f"optional_{kind}" / "model.zip")
    table = pyarrow.csv.read_csv(trained / f"optional_{kind}" / "data.csv").select(["X"])
    (column,) = [column for column in pipeline.schema if column.name != "X"]
    default = pipeline.to_onnx().graph.initializers[column.name].const_value
    assert default.dtype == column.dtype and not np.ravel(default.numpy())[0]
    assert not any(pipeline.transform(table)[column.name].to_pylist())
    result = mlnet.validate(pipeline, table, batch_size=1)
    # The default has one row, whatever the batch.
    assert (result.verdict, result.exit_code) == ("agrees-row-by-row", 0)
    assert column in result.columns


def test_the_readme_shows_what_the_example_prints():
    done = subprocess.run([sys.executable, ROOT / "examples/validate/run.py"], capture_output=True, text=True)
    shown = (ROOT / "README.md").read_text().partition("examples/validate/run.py\n")[2].partition("```")[0]
    assert (done.returncode, len(shown.splitlines()) > 5) == (1, True)
    assert [line for line in shown.splitlines() if line not in [*done.stdout.splitlines(), "  ..."]] == []
