"""The C# package on Windows' .NET and ONNX Runtime."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from publish import ROOT, SOURCES
from wine import windows_path

from bridge import testdata
from bridge.conformance import onnx_suite

pytestmark = pytest.mark.slow(suite="windows")
# Wine 8 reports success for CreateSymbolicLink, and makes no link.
NEEDS_LINKS = "*.ALinkedModelFindsItsWeightsOnlyInItsRealFolder"
VERIFY = Path(__file__).with_name("verify_cases.py")


def differs(linux, windows):
    """Windows always has StringNormalizer's default locale, which a Linux system may lack."""
    return windows[0] != ("pass" if "construct locale" in linux[1] else linux[0])


def test_the_xunit_suite_passes(build, xunit):
    # The tests look for testdata/ above their own folder.
    folder = build(SOURCES / "OnnxBridge.Tests", SOURCES / "obj" / "windows")
    results = xunit(folder / "OnnxBridge.Tests.dll", "-nomethod", NEEDS_LINKS)
    print(f"xunit: {sum(failure is None for _, failure in results)} of {len(results)} passed")
    assert len(results) > 250
    assert [result for result in results if result[1]] == []


def test_each_case_of_onnxs_suite_and_ours_ends_as_on_linux(python, tmp_path):
    folders = {
        f"{kind}/{folder.name}": folder
        for kind in onnx_suite.kinds("all")
        for folder in onnx_suite.folders(kind, tmp_path)
    }
    folders |= {f"ours/{folder.name}": folder for folder in testdata.find_cases(ROOT / "testdata" / "cases")}
    outcomes = []
    for system, translate, run in (
        ("Linux", str, lambda *command: subprocess.run([sys.executable, *command], check=True)),
        ("Wine", windows_path, python),
    ):
        listed, report = tmp_path / f"{system}-list.json", tmp_path / f"{system}.json"
        listed.write_text(json.dumps({name: translate(folder) for name, folder in folders.items()}))
        run(VERIFY, listed, report)
        outcomes.append(json.loads(report.read_text()))
        counts = Counter(status for name, (status, _) in outcomes[-1].items() if not name.startswith("ours/"))
        print(f"ONNX's suite on {system}: {dict(counts)}")
    linux, windows = outcomes
    assert sum(status == "pass" for status, _ in windows.values()) > 1500
    assert {
        name: (linux[name], windows[name]) for name in folders if differs(linux[name], windows[name])
    } == {}
