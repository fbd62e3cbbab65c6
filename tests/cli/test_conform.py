import json
import shutil
import subprocess
import sys

import onnxruntime
import pytest
import typer

from bridge import dotnet
from bridge.cli import app
from bridge.conformance import collect


@pytest.fixture(scope="module")
def relu():
    with collect(suite="simple", keyword="single_relu") as (case,):
        yield case.path


def test_a_passing_run_reports_on_stdout_and_shows_progress_on_stderr(relu, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "bridge", "conform", relu, "--json", "out.json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "0/1 cases\n1/1 cases\n")
    assert done.stdout.endswith("OK: 1 case passed\n")
    report = json.loads((tmp_path / "out.json").read_text())
    passed = {"status": "pass", "detail": ""}
    assert report["cases"] == [
        {"name": relu.name, "path": str(relu), "results": {"dotnet": passed, "python": passed}}
    ]
    for version in (onnxruntime.__version__, *dotnet.versions().values()):
        assert version in done.stdout and version in report["versions"].values()


def test_an_unreadable_case_exits_2_and_the_others_still_run(command, relu, tmp_path):
    shutil.copytree(relu, tmp_path / "good")
    garbage = shutil.copytree(relu, tmp_path / "bad") / "test_data_set_0" / "input_0.pb"
    garbage.write_bytes(b"\xff" * 20)
    code, out, _ = command("conform", tmp_path, "--engines", "Python, ", "-j1", "--json", tmp_path / "r.json")
    assert code == 2 and str(garbage) in out
    cases = json.loads((tmp_path / "r.json").read_text())["cases"]
    assert [case["results"]["python"]["status"] for case in cases] == ["error", "pass"]


def test_an_unsupported_case_exits_1_unless_it_is_allowed(command, relu):
    with collect(suite="simple", keyword="gradient_of_add_and_mul") as (declined,):
        arguments = "conform", relu, declined.path, "--engines", "python", "-j1"
        assert command(*arguments)[0] == 1
        assert command(*arguments, "--allow-unsupported")[0] == 0


def test_a_report_that_cannot_be_written_is_refused_before_the_run(command, relu, tmp_path):
    (tmp_path / "file").touch()
    code, out, err = command("conform", relu, "--engines", "python", "--json", tmp_path / "file" / "r.json")
    assert (code, out) == (2, "") and "r.json" in err and "cases" not in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no cases given"),
        (["no\x1bwhere"], r"no\x1bwhere"),
        (["--onnx-suite", "nodes"], "unknown ONNX suite 'nodes'"),
        (["--onnx-suite", "simple", "--engines", "java"], "unknown engine 'java'"),
        (["--onnx-suite", "simple", "--ort-dir", "nowhere"], "nowhere"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_arguments_exit_2(command, arguments, message):
    code, out, err = command("conform", *arguments)
    assert (code, out) == (2, "") and message in err


def test_a_broken_dependency_exits_3(command, relu, tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('no such library')")
    monkeypatch.syspath_prepend(tmp_path)
    code, out, err = command("conform", relu, "--engines", "python")
    assert (code, out) == (3, "") and "cannot import onnxruntime (no such library)" in err


def test_ort_dir_reaches_dotnet(command, relu, tmp_path):
    code, out, err = command("conform", relu, "--engines", "dotnet", "--ort-dir", tmp_path)
    assert (code, out) == (3, "") and str(tmp_path) in err


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_each_help_has_an_example(command, name):
    code, out, _ = command(name, "--help")
    assert code == 0 and f"onnx-bridge {name}" in out.partition("Example")[2]


def test_the_command_line_loads_nothing_heavy():
    program = (
        "import sys, bridge.cli; print(*{'numpy', 'onnx', 'onnxruntime', 'pythonnet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"
