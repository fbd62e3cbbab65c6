"""Starts .NET in this process, once and on demand, and loads ONNX Runtime and our assemblies into it."""

import atexit
import importlib
import os
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge import system_libraries
from bridge.dotnet import icu, locate
from bridge.errors import InvalidValueError, SetupError

__all__ = ["apply_telemetry_setting", "clr_type", "entry_points", "running", "start", "versions"]

_ASSEMBLIES = ("OnnxBridge.Protos.dll", "OnnxBridge.TestData.dll", "OnnxBridge.Interop.dll")
_RUNTIME_CONFIG = "OnnxBridge.Bundle.runtimeconfig.json"


@dataclass(frozen=True)
class Host:
    """What was started."""

    pid: int
    joined: bool  # whether someone else had chosen the runtime
    ort_dir: Path


_lock = threading.Lock()
_host: Host | None = None


def start(ort_dir: str | os.PathLike[str] | None = None) -> None:
    """Start .NET, or join the CoreCLR that pythonnet already runs. All that needs .NET calls this itself.

    `ort_dir` is the output folder of a .NET build, whose ONNX Runtime is then used in place of the bundled
    one. A process holds one ONNX Runtime, so pass it before any other use of .NET.

    Raises SetupError, with the remedy, if something is missing or broken, or in a forked child.
    """
    global _host
    wanted = None if ort_dir is None else _checked_ort_dir(ort_dir)
    if _host is None:
        with _lock:
            if _host is None:
                _host = _start(wanted)
    if _host.pid != os.getpid():
        raise SetupError(
            ".NET was started before this process was forked, and does not survive a fork. "
            'Start workers with multiprocessing.get_context("spawn").'
        )
    _refuse_second_ort(_host.ort_dir, wanted)


def running() -> Host:
    """Start .NET, and say what was started."""
    start()
    assert _host is not None
    return _host


def clr_type(full_name: str) -> Any:
    """Start .NET, and give pythonnet's class for a type such as "Microsoft.ML.OnnxRuntime.OrtValue"."""
    start()
    return _import_type(full_name)


def entry_points() -> int:
    """Start .NET, and give the address of OnnxBridge.Interop's table of function pointers."""
    return int(clr_type("OnnxBridge.Interop.Exports").Table())


def versions() -> dict[str, str]:
    """Start .NET, and give the versions of dotnet, onnxruntime_managed, onnxruntime_native, pythonnet."""
    from importlib.metadata import version

    hosting = clr_type("OnnxBridge.Interop.Hosting")
    return {
        "dotnet": str(clr_type("System.Environment").Version),
        "onnxruntime_managed": hosting.ManagedVersion(),
        "onnxruntime_native": hosting.NativeVersion(),
        "pythonnet": version("pythonnet"),
    }


def is_invariant() -> bool:
    """Start .NET, and say whether it runs in globalization-invariant mode, which has no cultures."""
    # Every culture sorts "a" before "B". The invariant mode compares code points.
    return bool(
        clr_type("System.Globalization.CultureInfo").InvariantCulture.CompareInfo.Compare("a", "B") > 0
    )


def apply_telemetry_setting() -> bool:
    """Set ORT_DISABLE_TELEMETRY to 1 unless it is 0. Returns whether the user wants telemetry."""
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "0":
        return True
    # Linux's and macOS' libraries read this as they start, before their API's switch can be reached.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return False


def _start(wanted: Path | None) -> Host:
    for name in (*_ASSEMBLIES, _RUNTIME_CONFIG, locate.MANAGED_ORT, locate.NATIVE_ORT):
        if not (locate.LIBRARY / name).is_file():
            raise SetupError(
                f"{locate.LIBRARY / name} is missing. Reinstall onnx-dotnet-bridge for this platform; "
                "in a checkout, run the command through ./dev."
            )
    telemetry = apply_telemetry_setting()
    joined = _load_runtime()
    loaded = _loaded_ort_dir() if joined else None  # a retry after a failed start also joins
    folder = loaded or wanted or locate.LIBRARY.resolve()
    _refuse_second_ort(folder, wanted)
    # .NET would not look beside python.exe, where conda keeps these, but it uses them once they are loaded.
    missing = system_libraries.missing_on_windows(*system_libraries.VISUAL_CPP)
    try:
        assembly = _import_type("System.Reflection.Assembly")
        # ONNX Runtime goes first, or our assemblies would pull in the copy that lies beside them.
        if loaded is None:
            assembly.LoadFrom(str(folder / locate.MANAGED_ORT))
        for name in _ASSEMBLIES:
            assembly.LoadFrom(str(locate.LIBRARY / name))
        hosting = _import_type("OnnxBridge.Interop.Hosting")
        if native := locate.native_ort(folder):  # else the program that we joined has its own way to it
            hosting.UseNativeLibrary(str(native))
        # Windows' library does not read the variable, and one that was loaded before us has missed it.
        if not telemetry and (sys.platform == "win32" or loaded):
            hosting.DisableTelemetryEvents()
    except _import_type("System.Exception") as error:
        cause = error.GetBaseException().Message.strip()
        lines = [
            f"cannot load the ONNX Runtime in {folder}: {cause}",
            f"Windows found no {', '.join(missing)}." if missing else "",
            system_libraries.remedy(cause),
            "The folder needs one release of Microsoft.ML.OnnxRuntime, 1.20.1 or later, for this platform.",
        ]
        raise SetupError("\n".join(filter(None, lines))) from None
    return Host(os.getpid(), joined, folder)


def _load_runtime() -> bool:
    """Have pythonnet run on CoreCLR. Returns whether someone else had chosen the runtime."""
    try:
        import pythonnet
    except ImportError as error:
        raise SetupError(f"cannot import pythonnet: {error}. Run `pip install pythonnet`.") from error

    joined = (
        "clr" in sys.modules
        or pythonnet.get_runtime_info() is not None
        or os.environ.get("PYTHONNET_RUNTIME") == "coreclr"
    )
    parameters = {} if joined else _runtime_parameters()
    try:
        if not joined:
            pythonnet.load("coreclr", **parameters)
            # Its exit hook spends seconds collecting garbage in a process that is about to end.
            atexit.unregister(pythonnet.unload)
        elif "clr" not in sys.modules:
            pythonnet.load()
    except Exception as error:  # clr_loader raises several kinds, with no base in common
        where = f" from {parameters['dotnet_root']}" if parameters else ""
        cause = error.__cause__ or error
        raise SetupError(f".NET did not start{where}: {cause}\n{locate.INSTALL_DOTNET}") from error

    if _import_type("System.Environment").Version.Major < locate.OLDEST_DOTNET:
        name = _import_type("System.Runtime.InteropServices.RuntimeInformation").FrameworkDescription
        raise SetupError(
            f"pythonnet already runs {name}, and .NET {locate.OLDEST_DOTNET} or later is needed. "
            'Call bridge.dotnet.start() or pythonnet.load("coreclr") before `import clr`.'
        )
    return joined


def _runtime_parameters() -> dict[str, Any]:
    root = locate.dotnet_root()
    return {
        "dotnet_root": root,
        "runtime_config": locate.LIBRARY / _RUNTIME_CONFIG,
        "properties": icu.runtime_properties(root),
    }


def _checked_ort_dir(ort_dir: str | os.PathLike[str]) -> Path:
    folder = Path(ort_dir).resolve()
    try:
        str(folder).encode()
    except UnicodeEncodeError:  # pythonnet would abort the process
        raise InvalidValueError(f"ort_dir {str(folder)!r} is not valid Unicode. Rename it.") from None
    if not folder.is_dir():
        fault = "is not a folder"
    elif not (folder / locate.MANAGED_ORT).is_file():
        fault = f"has no {locate.MANAGED_ORT}"
    elif locate.native_ort(folder) is None:
        fault = f"has no {locate.NATIVE_ORT}, at its top or under runtimes/"
    else:
        return folder
    raise SetupError(
        f"ort_dir {folder} {fault}. Give the output folder, such as bin/Release/net8.0, "
        "of a program that references Microsoft.ML.OnnxRuntime."
    )


def _loaded_ort_dir() -> Path | None:
    for assembly in _import_type("System.AppDomain").CurrentDomain.GetAssemblies():
        if assembly.FullName.startswith("Microsoft.ML.OnnxRuntime,"):
            return Path(assembly.Location).resolve().parent
    return None


def _refuse_second_ort(loaded: Path, wanted: Path | None) -> None:
    if wanted is not None and wanted != loaded:
        raise SetupError(
            f"cannot use the ONNX Runtime in {wanted}: this process has already loaded the one in {loaded}. "
            "Call bridge.dotnet.start(ort_dir=...) before any other use of .NET."
        )


def _import_type(full_name: str) -> Any:
    namespace, _, name = full_name.rpartition(".")
    return getattr(importlib.import_module(namespace), name)
