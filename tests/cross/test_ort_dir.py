"""The .NET engines on the ONNX Runtime that a user's program ships."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from onnx import parser

from bridge import serde, testdata
from bridge.report.inspection import describe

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


@pytest.mark.parametrize(("version", "too_new"), [("1.20.1", True), ("1.24.4", False)])
def test_inspect_warns_of_versions_that_the_deployed_release_refuses(
    build_output, tmp_path, version, too_new
):
    text = '<ir_version: 11, opset_import: ["": 23, "ai.onnx.ml": 4, "mine": 7]> g (float x) => (float x) {}'
    serde.save(serde.from_proto(parser.parse_model(text)), tmp_path / "m.onnx")
    lines = describe(tmp_path / "m.onnx", ort_dir=build_output(version))
    runtime = f"is too new for ONNX Runtime {version} in {build_output(version)}, which loads up to"
    expected = [f"warning: IR version 11 {runtime} 10", f"warning: opset ai.onnx 23 {runtime} 21"]
    assert [line.rpartition(": ")[0] for line in lines if line.startswith("warning")] == expected * too_new
