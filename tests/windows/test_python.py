"""The Python package on Windows' Python, as far as conda-forge has Windows builds of what it needs."""

import re
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from wine import windows_path

pytestmark = pytest.mark.slow(suite="windows")
HERE = Path(__file__).parent
HEADER = '<ir_version: 10, opset_import: ["": 21]> g '


def passed(python, *arguments, **variables):
    output = python(
        "-m", "pytest", "-q", "-s", "--noconftest", "-p", "no:cacheprovider", *arguments, **variables
    )
    print(output)
    return int(re.search(r"(\d+) passed", output)[1])


def test_python_starts_dotnet_and_values_cross_both_ways(python, tmp_path):
    mixed = """(float[N] x, string[M] text) => (float[N] y, string[M] doubled)
        { y = Neg(x) doubled = StringConcat(text, text) }"""
    onnx.save(onnx.parser.parse_model(HEADER + mixed), tmp_path / "mixed.onnx")
    model = onnx.parser.parse_model(HEADER + "(float[4096] x) => (float[4096] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(4096, dtype=np.float32), "w"))
    (tmp_path / "external").mkdir()
    onnx.save(model, tmp_path / "external" / "model.onnx", save_as_external_data=True, location="w.bin")

    assert passed(python, HERE / "python_side.py", cwd=tmp_path, MODELS=windows_path(tmp_path)) > 40


def test_the_tests_of_files_and_workers_pass(python, tmp_path):
    assert passed(python, HERE.parent / "test_files.py", HERE.parent / "test_worker.py", cwd=tmp_path) > 10
