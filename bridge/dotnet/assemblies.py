"""Loads .NET libraries on demand: ML.NET, and the user's own."""

import os
import warnings
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from bridge.dotnet import icu, locate
from bridge.dotnet.host import clr_type, is_invariant
from bridge.dotnet.wire import Operation, Request
from bridge.errors import FormatError, InvalidValueError, RunError, SetupError
from bridge.files import StrPath, accessing

_loaded: dict[Path, int] = {}


@cache
def load_mlnet() -> str:
    """Load ML.NET's assemblies on the first call, and return its version."""
    # Load all of them now, so that a user's library cannot bring in parts of another release.
    ours = [path for path in locate.LIBRARY.glob("Microsoft.ML.*.dll") if path.name != locate.MANAGED_ORT]
    request = Request(Operation.LOAD_MLNET)
    request.bytes("\0".join(map(str, [*ours, locate.LIBRARY / "OnnxBridge.MLNet.dll"])).encode())
    try:
        return request.send().text()
    except InvalidValueError as error:
        raise SetupError(f"cannot load ML.NET: {error} Reinstall onnx-dotnet-bridge.") from None


def load_assembly(path: StrPath) -> Any:
    """Load a .NET library, whose namespaces can then be imported, and give its Assembly.

    The libraries of one folder have their own dependencies, which are found beside them, in NuGet's cache or
    in an installed shared framework. They share the ONNX Runtime and the OnnxBridge assemblies that are
    loaded already, so OrtValues and protos pass both ways.

    Raises SetupError if a shared framework is missing. Warns if .NET runs without ICU, or if the library
    passes OrtValue the tensors of another System.Numerics.Tensors than ONNX Runtime uses.
    """
    return _load(path, for_mlnet=False)


def load_components(path: StrPath) -> str:
    """Load a library of ML.NET components on our ML.NET, whichever it was built with, and give its file."""
    _load(path, for_mlnet=True)
    return str(_file(path))


def _file(path: StrPath) -> Path:
    """One name for each folder, however it is reached."""
    file = Path(os.path.abspath(path))
    try:
        file = Path(os.path.realpath(file.parent), file.name)
        str(file).encode()
    except UnicodeEncodeError:  # pythonnet would abort the process
        raise InvalidValueError(f"{str(file)!a} is not valid Unicode: rename it") from None
    return file


def _load(path: StrPath, for_mlnet: bool) -> Any:
    file = _file(path)
    with accessing(path):
        checksum = zlib.crc32(file.read_bytes())
    if _loaded.get(file, checksum) != checksum:
        raise InvalidValueError(
            f"{file}: has changed since it was loaded, and .NET keeps the old code: restart Python"
        )
    # pythonnet's exceptions do not pickle, so a worker process would report that in place of their message.
    clr_type("System.Exception").__reduce__ = lambda error: (RunError, (error.ToString(),))
    libraries = clr_type("OnnxBridge.Interop.UserAssemblies")
    try:
        assembly = libraries.Load(str(file), for_mlnet)
    except clr_type("System.PlatformNotSupportedException") as error:
        raise SetupError(f"{os.fspath(path)}: cannot be loaded: {error.Message}") from None
    except clr_type("System.Exception") as error:
        raise FormatError(f"{os.fspath(path)}: cannot be loaded: {error.Message.strip()}") from None
    if file not in _loaded and is_invariant() and not icu.is_turned_off():
        warnings.warn(f"{file.name}: {icu.MISSING}", RuntimeWarning, stacklevel=3)
    if file not in _loaded and (conflict := libraries.Warning(assembly)):
        warnings.warn(conflict, RuntimeWarning, stacklevel=3)
    _loaded[file] = checksum
    return assembly
