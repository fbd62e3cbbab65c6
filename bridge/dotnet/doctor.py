"""Tries each thing that the package stands on, and says what it found or how to mend it."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bridge import system_libraries
from bridge.dotnet import host, icu, locate
from bridge.dotnet.assemblies import load_mlnet
from bridge.errors import SetupError

__all__ = ["Finding", "examine"]

_PACKAGES = ("numpy", "ml_dtypes", "onnx", "onnxruntime", "pythonnet")
_TELEMETRY_OFF = (
    "off, except for what ONNX Runtime may send as it starts" if sys.platform == "win32" else "off"
) + "; ORT_DISABLE_TELEMETRY=0 turns it on"
_MODEL = '<ir_version: 8, opset_import: ["": 17]> negate (float[2] x) => (float[2] y) { y = Neg(x) }'


@dataclass(frozen=True)
class Finding:
    """One line of the report. Where `ok` is false, `detail` has the cause and the remedy."""

    subject: str
    ok: bool
    detail: str


def examine(ort_dir: Path | None = None) -> Iterator[Finding]:
    """Yield findings as they are made, and leave out those that depend on one that failed. Starts .NET."""
    yield Finding("Python", True, f"{platform.python_version()} in {sys.prefix}")
    if sys.platform == "win32":
        yield _try("Visual C++", _visual_cpp)
    # Before Python's onnxruntime loads, since that reads the same setting.
    telemetry = host.apply_telemetry_setting()
    packages = [_try(name, partial(_package, name)) for name in _PACKAGES]
    yield from packages
    yield _try("Dependencies", _floors)
    runtime = _try(".NET", partial(_runtime, ort_dir))
    yield runtime
    if not runtime.ok:
        return
    yield _try("Cultures", _cultures)
    yield _try("ONNX Runtime", _onnx_runtime)
    yield Finding("Telemetry", True, "on" if telemetry else _TELEMETRY_OFF)
    if all(package.ok for package in packages):
        yield _try("Run on .NET", partial(_run, "bridge.dotnet"))
        yield _try("Run on Python", partial(_run, "onnxruntime"))
        yield _try("ML.NET", _mlnet)


def _try(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, check())
    except Exception as error:  # a broken installation can raise anything, and each is a finding
        return Finding(subject, False, str(error))


def _visual_cpp() -> str:
    install, openmp = system_libraries.INSTALL_VISUAL_CPP, system_libraries.VISUAL_CPP_OPENMP
    if missing := system_libraries.missing_on_windows(*system_libraries.VISUAL_CPP):
        raise SetupError(f"found no {', '.join(missing)}, which ONNX Runtime needs. {install}")
    if system_libraries.missing_on_windows(openmp):
        return f"enough for ONNX Runtime, but LightGBM also needs {openmp}. {install}"
    return "found the libraries that ONNX Runtime and LightGBM need"


def _package(name: str) -> str:
    from importlib.metadata import version

    try:
        module = import_module(name)
    except Exception as error:
        remedy = system_libraries.remedy(error) or f"Run `pip install --force-reinstall {name}`."
        raise SetupError(f"cannot import it: {error}. {remedy}") from error
    return getattr(module, "__version__", None) or version(name)


def _floors() -> str:
    """Hold what is installed against the oldest releases that the package's metadata allows."""
    from importlib.metadata import PackageNotFoundError, requires, version

    faults = {}
    for requirement in requires("onnx-dotnet-bridge") or ():
        if not (found := re.match(r"([\w.-]+)[^;]*>=\s*([\d.]+)", requirement)):
            continue
        name, floor = found.groups()
        try:
            installed = version(name)
        except PackageNotFoundError:  # an extra, or installed under another name, as onnxruntime-gpu is
            continue
        if _release(installed) < _release(floor):
            faults[name] = (
                f'{name} is {installed}, and {floor} or later is needed. Run `pip install "{name}>={floor}"`.'
            )
    if faults:
        raise SetupError("\n".join(faults.values()))
    return "none is older than this package needs"


def _release(version: str) -> list[int]:
    """The leading numbers of a version, without the final zeros, so that 2 and 2.0.0 are equal."""
    numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].split(".") if part]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return numbers


def _cultures() -> str:
    if host.is_invariant():
        return f"none, because {icu.SWITCH} is set" if icu.is_turned_off() else icu.MISSING
    current = host.clr_type("System.Globalization.CultureInfo").CurrentCulture.Name
    return f"available; the current culture is {current or 'the invariant one'}"


def _runtime(ort_dir: Path | None) -> str:
    host.start(ort_dir)
    folder = host.clr_type("System.Runtime.InteropServices.RuntimeEnvironment").GetRuntimeDirectory()
    joined = ", chosen through pythonnet" if host.running().joined else ""
    return f"{host.clr_type('System.Environment').Version} in {os.path.normpath(folder)}{joined}"


def _onnx_runtime() -> str:
    found = host.versions()
    return (
        f"managed {found['onnxruntime_managed']}, native {found['onnxruntime_native']} "
        f"in {host.running().ort_dir}"
    )


def _mlnet() -> str:
    if find_spec("pyarrow") is None:
        return 'not usable without pyarrow: run `pip install "onnx-dotnet-bridge[mlnet]"` if you need it'
    return f"{load_mlnet()} in {locate.LIBRARY}"


def _run(module: str) -> str:
    import numpy as np
    import onnx.parser

    engine: Any = import_module(module)
    if module == "onnxruntime" and not host.apply_telemetry_setting():
        engine.disable_telemetry_events()
    model = onnx.parser.parse_model(_MODEL).SerializeToString()
    session = engine.InferenceSession(model, providers=["CPUExecutionProvider"])
    (result,) = session.run(None, {"x": np.array([1, -2], np.float32)})
    if result.tolist() != [-1, 2]:
        raise SetupError(f"Neg of [1, -2] gave {result.tolist()}. Reinstall the package that holds {module}.")
    return f"{module} ran a model in this process"
