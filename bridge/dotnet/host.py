"""Starts .NET in this process, once and on demand, and loads ONNX Runtime and our assemblies into it.

Running a model needs only the runtime. pythonnet takes as long again to load, so that waits until Python
asks for a .NET type.
"""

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
from bridge.dotnet.clr_imports import ClrImports
from bridge.errors import InvalidValueError, SetupError

__all__ = ["apply_telemetry_setting", "clr_type", "entry_points", "running", "start", "versions"]

_ASSEMBLIES = ("OnnxBridge.Protos.dll", "OnnxBridge.TestData.dll", "OnnxBridge.Interop.dll")
_LOADER, _RUNTIME_CONFIG = "OnnxBridge.Bundle.dll", "OnnxBridge.Bundle.runtimeconfig.json"
_MESSAGE_BYTES = 8192


@dataclass(frozen=True)
class Host:
    """What was started."""

    pid: int
    joined: bool  # whether someone else had chosen the runtime
    ort_dir: Path
    entry_points: int


_lock = threading.Lock()
_host: Host | None = None


def start(ort_dir: str | os.PathLike[str] | None = None) -> None:
    """Start .NET, or join the CoreCLR that pythonnet already runs. All that needs .NET calls this itself.

    `ort_dir` is the output folder of a .NET build, whose ONNX Runtime is then used in place of the bundled
    one. A process holds one ONNX Runtime, so pass it before any other use of .NET.

    Raises SetupError, with the remedy, if something is missing or broken, or in a forked child.
    """
    if not running(ort_dir).joined:
        with _lock:
            if _clr_imports.waiting:
                _load_pythonnet()


def running(ort_dir: str | os.PathLike[str] | None = None) -> Host:
    """`start` without pythonnet. It says what was started."""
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
    return _host


_clr_imports = ClrImports(start)


def clr_type(full_name: str) -> Any:
    """Start .NET, and give pythonnet's class for a type such as "Microsoft.ML.OnnxRuntime.OrtValue"."""
    start()
    return _import_type(full_name)


def entry_points() -> int:
    """Start .NET, and give the address of OnnxBridge.Interop's table of function pointers."""
    return running().entry_points


def versions() -> dict[str, str]:
    """Start .NET, and give the versions of dotnet, onnxruntime_managed, onnxruntime_native, pythonnet."""
    from importlib.metadata import version

    from bridge.dotnet.wire import Operation, Request

    reply = Request(Operation.VERSIONS).send()
    found = {name: reply.text() for name in ("dotnet", "onnxruntime_managed", "onnxruntime_native")}
    return found | {"pythonnet": version("pythonnet")}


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
    for name in (*_ASSEMBLIES, _LOADER, _RUNTIME_CONFIG, locate.MANAGED_ORT, locate.NATIVE_ORT):
        if not (locate.LIBRARY / name).is_file():
            raise SetupError(
                f"{locate.LIBRARY / name} is missing. Reinstall onnx-dotnet-bridge for this platform; "
                "in a checkout, run the command through ./dev."
            )
    telemetry = apply_telemetry_setting()
    joined = _join()
    loaded = _loaded_ort_dir() if joined else None  # a retry after a failed start also joins
    folder = loaded or wanted or locate.LIBRARY.resolve()
    _refuse_second_ort(folder, wanted)
    # .NET would not look beside python.exe, where conda keeps these, but it uses them once they are loaded.
    missing = system_libraries.missing_on_windows(*system_libraries.VISUAL_CPP)
    # ONNX Runtime goes first, or our assemblies would pull in the copy that lies beside them.
    paths = [str(folder / locate.MANAGED_ORT)] * (not loaded) + [str(locate.LIBRARY / n) for n in _ASSEMBLIES]
    # Windows' library does not read the variable, and one that was loaded before us has missed it.
    stop_telemetry = not telemetry and (sys.platform == "win32" or bool(loaded))
    try:
        load = _load_through_pythonnet if joined else _load_in_new_runtime
        return Host(
            os.getpid(), joined, folder, load(paths, str(locate.native_ort(folder) or ""), stop_telemetry)
        )
    except _LoadError as error:
        lines = [
            f"cannot load the ONNX Runtime in {folder}: {str(error).strip()}",
            f"Windows found no {', '.join(missing)}." if missing else "",
            system_libraries.remedy(str(error)),
            "The folder needs one release of Microsoft.ML.OnnxRuntime, 1.20.1 or later, for this platform.",
        ]
        raise SetupError("\n".join(filter(None, lines))) from None


class _LoadError(Exception):
    """.NET's message about an assembly or a native library."""


def _load_through_pythonnet(paths: list[str], native: str, stop_telemetry: bool) -> int:
    try:
        for path in paths:
            _import_type("System.Reflection.Assembly").LoadFrom(path)
        return int(_import_type("OnnxBridge.Interop.Hosting").Start(native, stop_telemetry))
    except _import_type("System.Exception") as error:
        raise _LoadError(error.GetBaseException().Message) from None


def _load_in_new_runtime(paths: list[str], native: str, stop_telemetry: bool) -> int:
    import clr_loader
    import pythonnet

    root = locate.dotnet_root()
    config, properties = locate.LIBRARY / _RUNTIME_CONFIG, icu.runtime_properties(root)
    try:
        runtime = clr_loader.get_coreclr(dotnet_root=root, runtime_config=config, properties=properties)
        load = runtime.get_assembly(locate.LIBRARY / _LOADER).get_function("OnnxBridge.Bundle.Loader.Load")
    except Exception as error:  # clr_loader raises several kinds, with no base in common
        raise _not_started(error, f" from {root}") from error
    pythonnet.set_runtime(runtime)
    buffer = bytearray("\0".join([native, str(stop_telemetry), *paths]).encode() + bytes(_MESSAGE_BYTES))
    failed, answer = load(buffer), buffer.rstrip(b"\0").decode()  # type: ignore[arg-type]  # any buffer serves
    if failed:
        raise _LoadError(answer)
    sys.meta_path.insert(0, _clr_imports)
    return int(answer)


def _load_pythonnet() -> None:
    import pythonnet

    try:
        pythonnet.load()
    except Exception as error:
        raise SetupError(f"pythonnet did not load: {error}. Reinstall it.") from error
    _clr_imports.waiting = False
    # Its exit hook spends seconds collecting garbage in a process that is about to end.
    atexit.unregister(pythonnet.unload)


def _join() -> bool:
    """Load pythonnet if someone else has chosen its runtime, and say whether they have."""
    try:
        import pythonnet
    except ImportError as error:
        raise SetupError(f"cannot import pythonnet: {error}. Run `pip install pythonnet`.") from error

    if "clr" not in sys.modules:
        if pythonnet.get_runtime_info() is None and os.environ.get("PYTHONNET_RUNTIME") != "coreclr":
            return False
        try:
            pythonnet.load()
        except Exception as error:
            raise _not_started(error, "") from error
    if _import_type("System.Environment").Version.Major < locate.OLDEST_DOTNET:
        name = _import_type("System.Runtime.InteropServices.RuntimeInformation").FrameworkDescription
        raise SetupError(
            f"pythonnet already runs {name}, and .NET {locate.OLDEST_DOTNET} or later is needed. "
            'Call bridge.dotnet.start() or pythonnet.load("coreclr") before `import clr`.'
        )
    return True


def _not_started(error: Exception, where: str) -> SetupError:
    return SetupError(f".NET did not start{where}: {error.__cause__ or error}\n{locate.INSTALL_DOTNET}")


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
