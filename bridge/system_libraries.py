"""The libraries that ONNX Runtime, LightGBM and XGBoost take from the system, and how to install them."""

import ctypes
import re
import sys

VISUAL_CPP = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll", "msvcp140_1.dll")
"""What ONNX Runtime imports on Windows."""
VISUAL_CPP_OPENMP = "vcomp140.dll"
"""What LightGBM imports in addition."""
INSTALL_VISUAL_CPP = (
    "Install the newest Microsoft Visual C++ Redistributable from https://aka.ms/vcredist, "
    "or run `conda install -c conda-forge vc14_runtime`."
)

# Windows names only the library that was asked for, in the words of .NET, of `import`, or of ctypes.
_WINDOWS_FAILURE = r"Unable to load DLL|DLL load failed|Could not find module|WinError (126|1114)\b"
_REMEDIES = {
    _WINDOWS_FAILURE: f"It needs the Visual C++ runtime, which may be missing or old. {INSTALL_VISUAL_CPP}",
    # XGBoost's message guesses at the library of every system, so only the loader's own words count.
    r"libgomp\.so\S*: cannot open": "It needs OpenMP. Install your system's package libgomp1 or libgomp.",
    r"Library not loaded: \S*libomp\.dylib": "It needs OpenMP. Run `brew install libomp`.",
}


def remedy(error: object) -> str:
    """What to install if `error` says that a native library did not load, and otherwise ""."""
    return next((text for words, text in _REMEDIES.items() if re.search(words, str(error))), "")


def missing_on_windows(*names: str) -> list[str]:
    """Load these libraries, from the system or from beside python.exe, and return those that failed."""
    missing: list[str] = []
    if sys.platform == "win32":
        for name in names:
            try:
                ctypes.CDLL(name)
            except OSError:
                missing.append(name)
    return missing
