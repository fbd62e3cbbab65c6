import os
import subprocess
import sys

import onnxruntime

from bridge.dotnet import host
from bridge.dotnet.doctor import examine


def doctor(*arguments, **variables):
    command = [sys.executable, "-m", "bridge", "doctor", *arguments]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in result.stderr
    lines = [line for line in result.stdout.splitlines() if not line.startswith(" ")]
    return result.returncode, {line[8:23].strip(): (line[:8].strip(), line[23:]) for line in lines}


def test_reports_both_runtimes_and_runs_a_model_on_each():
    code, report = doctor(ORT_DISABLE_TELEMETRY="")
    versions = host.versions()
    assert code == 0
    assert {status for status, _ in report.values()} == {"ok"}
    assert report[".NET"][1].startswith(f"{versions['dotnet']} in ")
    assert f"native {versions['onnxruntime_native']}" in report["ONNX Runtime"][1]
    assert report["onnxruntime"][1] == onnxruntime.__version__
    assert report["Telemetry"][1].startswith("off")
    assert {"Run on .NET", "Run on Python"} <= set(report)


def test_lists_all_that_is_missing_with_remedies_and_exits_3(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise OSError('half \\x1b[2J installed')")
    code, report = doctor(DOTNET_ROOT=str(tmp_path), PYTHONPATH=str(tmp_path))
    assert code == 3
    assert [subject for subject, (status, _) in report.items() if status != "ok"] == ["onnxruntime", ".NET"]
    assert r"half \x1b[2J installed. Run `pip install" in report["onnxruntime"][1]
    assert f"DOTNET_ROOT, which is {tmp_path}. Install the .NET runtime" in report[".NET"][1]


def test_says_what_an_ort_dir_lacks(tmp_path):
    code, report = doctor("--ort-dir", str(tmp_path))
    assert code == 3
    assert "has no Microsoft.ML.OnnxRuntime.dll" in report[".NET"][1]


def test_reports_each_dependency_below_its_floor(tmp_path, monkeypatch):
    for name, version in {"onnx": "1.9.0", "pyarrow": "18.1.0.dev3", "numpy": "2.0.0"}.items():
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    finding = next(finding for finding in examine() if finding.subject == "Dependencies")
    assert not finding.ok
    assert [line.split(",")[0] for line in finding.detail.splitlines()] == [
        "onnx is 1.9.0",
        "pyarrow is 18.1.0.dev3",
    ]
