import json

import numpy as np
import onnx
import pytest

ENDLESS = """<ir_version: 9, opset_import: ["": 19]>
g (float[1] x) => (float[1] y) <bool yes = {1}, int64 turns = {4611686018427387904}> {
    y = Loop(turns, yes, x) <body = b (int64 turn, bool go, float[1] a) => (bool again, float[1] b) {
        again = Identity(go)
        b = Neg(a)
    }>
}"""


@pytest.fixture
def endless(tmp_path):
    onnx.save(onnx.parser.parse_model(ENDLESS), tmp_path / "endless.onnx")
    return tmp_path / "endless.onnx"


def test_compare_reports_a_timeout_as_a_failed_run(command, endless, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1]))
    report = tmp_path / "report.json"
    code, _, _ = command(
        "compare", endless, "--inputs", tmp_path / "x.npy", "--timeout", 0.5, "--json", report
    )
    written = json.loads(report.read_text())
    assert (code, written["verdict"]) == (1, "run-failed")
    assert [engine["failure"] for engine in written["engines"].values()] == ["no answer within 0.5 s"] * 2


def test_record_writes_nothing_after_a_timeout(command, endless, tmp_path):
    code, _, err = command("record", endless, "-o", tmp_path / "case", "--timeout", 0.5)
    assert code == 1 and "no answer within 0.5 s" in err and not (tmp_path / "case").exists()
