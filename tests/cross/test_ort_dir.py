"""The .NET engines on the ONNX Runtime that a user's program ships."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from onnx import parser

from bridge import serde, testdata

OUR_CASES = Path(__file__).parents[2] / "testdata" / "cases"
ENGINES = ("dotnet", "csharp")


@pytest.mark.parametrize(("version", "on_opset_23"), [("1.20.1", "unsupported"), ("1.24.4", "pass")])
def test_conform_tells_what_works_on_the_deployed_release(build_output, tmp_path, version, on_opset_23):
    text = '<ir_version: 10, opset_import: ["": 23]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
    model = serde.from_proto(parser.parse_model(text))
    data_sets = [testdata.bind(model, [[1, -2]], [[-1, 2]])]
    testdata.save_case(testdata.Case("newer", model, data_sets=data_sets), tmp_path / "newer")

    command = [sys.executable, "-m", "bridge", "conform", OUR_CASES, tmp_path / "newer", "-j", "1"]
    command += ["--engines", ",".join(ENGINES), "--ort-dir", build_output(version)]
    done = subprocess.run([*command, "--json", tmp_path / "report.json"], capture_output=True, text=True)

    assert done.returncode == (on_opset_23 != "pass"), done.stdout + done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["versions"]["onnxruntime_managed"] == report["versions"]["onnxruntime_native"] == version
    expected = {folder.name: "pass" for folder in testdata.find_cases(OUR_CASES)} | {"newer": on_opset_23}
    for engine in ENGINES:
        assert {case["name"]: case["results"][engine]["status"] for case in report["cases"]} == expected
