"""docs/python-exports.md and the README's example say what a new run gives."""

import subprocess
import sys

import onnx
import pytest
import python_table
from publish import ROOT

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
def test_the_page_has_every_pipeline_and_95_percent_of_our_exports_are_right():
    cells = [row.removeprefix("| ").split(" | ") for row in rows_of_the_page()]
    assert [row[0] for row in cells] == [example.name for example in EXAMPLES]
    stock, ours = (sum(row[at] == "agrees" for row in cells) for at in (2, 3))
    assert ours >= 0.95 * len(cells) >= 0.95 * 60
    summary = f"{stock} of {len(cells)} stock exports are right, and {ours} of ours"
    assert summary in python_table.PAGE.read_text("utf-8")


@SLOW
@pytest.mark.usefixtures("without_locales")
@pytest.mark.parametrize("place", range(len(EXAMPLES)), ids=lambda place: EXAMPLES[place].name)
def test_a_row_is_what_a_new_run_gives_and_holds_on_onnx_runtime_1_20(place, tmp_path, build_output):
    example, written = EXAMPLES[place], tmp_path / "model.onnx"
    stock, ours = python_table.judge(example, written)
    if not ours.exit_code:
        onnx.checker.check_model(written, full_check=True)
        model, _, held_out = python_table.train(example)
        old = bridge.validate(model, held_out, onnx=written, ort_dir=build_output("1.20.1"))
        assert (old.verdict, "1.20.1" in str(old.versions)) == ("agrees", True)
    assert python_table.row(example, stock, ours) == rows_of_the_page()[place]


def test_the_readme_shows_what_the_example_prints(tmp_path):
    script = "examples/sklearn/run.py"
    done = subprocess.run(
        [sys.executable, ROOT / script], capture_output=True, encoding="utf-8", cwd=tmp_path
    )
    shown = (ROOT / "README.md").read_text("utf-8").partition(f"{script}\n")[2].partition("```")[0]
    assert (done.returncode, len(shown.splitlines()) > 5) == (0, True), done.stderr
    assert [line for line in shown.splitlines() if line not in [*done.stdout.splitlines(), "  ..."]] == []
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
