import os
import subprocess
import sys

import numpy as np
import onnx
import pytest


@pytest.fixture
def run(tmp_path):
    for name, body, y in [("good", "Neg", -1), ("wrong", "Neg", 7), ("declined", "my.Op", 0)]:
        data = tmp_path / "cases" / name / "test_data_set_0"
        data.mkdir(parents=True)
        head = '<ir_version: 8, opset_import: ["": 17, "my": 1]> g (float[1] x) => (float[1] y)'
        onnx.save(onnx.parser.parse_model(f"{head} {{ y = {body}(x) }}"), data.parent / "model.onnx")
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([1]), "x"), data / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([y]), "y"), data / "output_0.pb")
    (tmp_path / "empty").mkdir()
    (tmp_path / "pytest.ini").write_text("[pytest]\nonnx_cases = cases\nonnx_engines = dotnet\n")

    def run(*args):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-p", "onnx-bridge", *args],
            cwd=tmp_path,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    return run


def test_each_case_is_a_test_with_a_diff(run):
    code, out = run()
    assert code == 1 and "2 failed, 1 passed" in out, out
    assert "mismatch on dotnet: output 'y'" in out and "unsupported on dotnet" in out


def test_keywords_and_allowed_refusals_work_under_xdist(run):
    code, out = run("-p", "xdist", "-n1", "-k", "not wrong", "--onnx-allow-unsupported")
    assert code == 0 and "1 passed, 1 skipped" in out, out


@pytest.mark.parametrize(
    ("option", "cause"), [("--onnx-cases=empty", "empty"), ("--onnx-ort-dir=gone", "no such build output")]
)
def test_bad_options_are_errors(run, option, cause):
    code, out = run(option)
    assert code == 2 and cause in out, out


def test_a_run_without_cases_imports_nothing_heavy(run, tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import sys\ndef test(): assert not {'numpy', 'onnx', 'clr', 'bridge.conformance'} & set(sys.modules)"
    )
    code, out = run("test_a.py")
    assert code == 0 and "1 passed" in out, out


def test_a_pass_warns_of_what_it_did_not_check(run, tmp_path):
    (tmp_path / "cases" / "wrong" / "data.json").write_text('{"atol": 1000}')
    code, out = run("-k", "wrong", "--onnx-engines=python")
    assert code == 0 and "UncheckedOutputWarning: wrong passed on python, but output 'y' has a" in out, out
