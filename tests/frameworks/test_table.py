"""docs/python-exports.md and the README's example say what a new run gives."""

import subprocess
import sys
from types import SimpleNamespace

import onnx
import pytest
import python_table
from publish import ROOT
from python_models import public
from python_models.example import customers

import bridge
from bridge.engines.pool import engines_kept

SLOW = pytest.mark.slow(suite="python-exports")
EXAMPLES = [example for _, example in python_table.examples()]


@pytest.fixture(scope="module")
def without_locales():
    with pytest.MonkeyPatch.context() as patch, engines_kept():
        for name, value in python_table.NO_LOCALES.items():
            patch.setenv(name, value)
        yield


def rows_of_the_page():
    lines = python_table.PAGE.read_text("utf-8").splitlines()
    return [line for line in lines if line.startswith("| ") and not line.startswith("| Pipeline")]


@SLOW
def test_the_page_has_every_pipeline_and_95_percent_of_our_own_are_exported_right():
    cells = [row.removeprefix("| ").split(" | ") for row in rows_of_the_page()]
    assert [row[0] for row in cells] == [example.name for example in EXAMPLES]
    stock, ours = (sum(row[at] == "agrees" for row in cells) for at in (2, 3))
    gathered = {example.name for example in public.all_of()}
    own = [row for row in cells if row[0] not in gathered]
    assert sum(row[3] == "agrees" for row in own) >= 0.95 * len(own) >= 0.95 * 60
    assert [row[0] for row in cells if row[3] == "**crashed**"] == []
    assert sum(row[4] == "agrees" for row in cells) >= 0.9 * len(cells)
    assert {row[4] for row in cells} <= {"agrees", "none", "**refused**"}
    summary = f"{stock} of {len(cells)} stock exports are right, and {ours} of ours"
    assert summary in python_table.PAGE.read_text("utf-8")


@SLOW
@pytest.mark.usefixtures("without_locales")
@pytest.mark.parametrize("place", range(len(EXAMPLES)), ids=lambda place: EXAMPLES[place].name)
def test_a_row_is_what_a_new_run_gives_and_holds_on_onnx_runtime_1_20(place, tmp_path, build_output):
    example, written = EXAMPLES[place], tmp_path / "model.onnx"
    stock, ours = python_table.judge(example, written)
    assert written.exists() == python_table.is_right(ours)  # A file that was written holds on unseen rows.
    if written.exists():
        onnx.checker.check_model(written, full_check=True)
        model, _, held_out = python_table.train(example)
        old = bridge.validate(model, held_out, onnx=written, ort_dir=build_output("1.20.1"))
        assert (old.verdict, "1.20.1" in str(old.versions)) == ("agrees", True)
    assert python_table.row(example, stock, ours) == rows_of_the_page()[place]


def test_an_export_that_raises_gives_a_row_and_a_reason(tmp_path):
    example = python_table.Example("no model", customers, lambda: SimpleNamespace(fit=lambda *_: 42))
    stock, ours = python_table.judge(example, tmp_path / "model.onnx")
    assert python_table.row(example, stock, ours) == "| no model | customers | none | **refused** | none |  |"
    assert "int" in python_table.reasons(ours)[0]


@pytest.mark.parametrize("script", ["examples/sklearn/run.py", "examples/sklearn/faulty.py"])
def test_the_readme_shows_what_the_example_prints(script, tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / script], capture_output=True, encoding="utf-8", cwd=tmp_path
    )
    shown = (ROOT / "README.md").read_text("utf-8").partition(f"{script}\n")[2].partition("```")[0]
    assert (done.returncode, len(shown.splitlines()) > 1) == (0, True), done.stderr
    assert [line for line in shown.splitlines() if line not in [*done.stdout.splitlines(), "  ..."]] == []
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
