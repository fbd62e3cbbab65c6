"""What Windows' Python says where a part of the Visual C++ runtime is missing. Wine hides that part."""

import pytest

pytestmark = pytest.mark.slow(suite="windows")
DOCTOR = """
from bridge.dotnet.doctor import examine
for finding in examine():
    print("ok" if finding.ok else "FAILED", finding.subject, ascii(finding.detail))
"""
LIGHTGBM = """
from bridge import dotnet
from bridge.dotnet import host, locate
from bridge.dotnet.assemblies import load_mlnet
load_mlnet()
library = dotnet.load_assembly(locate.LIBRARY / "Microsoft.ML.LightGbm.dll")
calls = library.GetType("Microsoft.ML.Trainers.LightGbm.WrappedLightGbmInterface")
from System.Reflection import BindingFlags
call = calls.GetMethod("GetLastError", BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic)
try:
    host.clr_type("System.Runtime.InteropServices.Marshal").Prelink(call)
except Exception as error:
    print(type(error).__name__)
"""
REMEDY = "Visual C++ Redistributable"


@pytest.fixture
def without(python, wine):
    overrides = wine.environment["WINEDLLOVERRIDES"]
    return lambda library, script: python("-c", script, WINEDLLOVERRIDES=f"{overrides};{library}=")


def line(output, start):
    (found,) = (text for text in output.splitlines() if text.startswith(start))
    return found


def test_doctor_finds_the_whole_runtime_and_promises_no_more_of_telemetry_than_is_true(python):
    output = python("-c", DOCTOR)
    assert "ONNX Runtime and LightGBM" in line(output, "ok Visual C++")
    assert "except" in line(output, "ok Telemetry")


def test_doctor_and_the_load_error_name_what_onnx_runtime_lacks(without):
    output = without("msvcp140_1", DOCTOR)
    for subject in ("Visual C++", ".NET"):
        assert "found no msvcp140_1.dll" in line(output, f"FAILED {subject}")
        assert REMEDY in line(output, f"FAILED {subject}")


def test_lightgbm_alone_fails_without_openmp_and_names_the_remedy(without):
    output = without("vcomp140", DOCTOR + LIGHTGBM)
    assert "LightGBM also needs vcomp140.dll" in line(output, "ok Visual C++")
    assert line(output, "ok ONNX Runtime")
    assert any("lib_lightgbm.dll exists" in text and REMEDY in text for text in output.splitlines())
    assert line(output, "DllNotFoundException")
