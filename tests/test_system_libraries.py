"""The messages are those of the loaders of each system."""

import pytest

from bridge.system_libraries import remedy


@pytest.mark.parametrize(
    ("message", "cure"),
    [
        ("Unable to load DLL 'onnxruntime.dll' or one of its dependencies: (0x8007007E)", "Visual C++"),
        ("DLL load failed while importing onnxruntime_pybind11_state", "Visual C++"),
        ("Could not find module 'lib_lightgbm.dll' (or one of its dependencies).", "Visual C++"),
        ("[WinError 1114] A dynamic link library (DLL) initialization routine failed", "Visual C++"),
        ("libgomp.so.1: cannot open shared object file: No such file or directory", "libgomp1"),
        ("dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib", "brew install"),
    ],
)
def test_a_failed_load_names_what_to_install(message, cure):
    assert cure in remedy(OSError(message))


def test_another_error_has_no_remedy():
    assert remedy(ImportError("No module named 'lightgbm'")) == ""
