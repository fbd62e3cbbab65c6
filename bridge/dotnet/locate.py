"""Where .NET and ONNX Runtime are on disk. Nothing here loads either."""

import os
import platform
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from bridge.errors import SetupError

LIBRARY = Path(__file__).parent / "lib"
MANAGED_ORT = "Microsoft.ML.OnnxRuntime.dll"
NATIVE_ORT = {"win32": "onnxruntime.dll", "darwin": "libonnxruntime.dylib"}.get(
    sys.platform, "libonnxruntime.so"
)
OLDEST_DOTNET = 8
INSTALL_DOTNET = (
    f"Install the .NET runtime, {OLDEST_DOTNET} or later, from https://dotnet.microsoft.com/download or with "
    "`conda install -c conda-forge dotnet-runtime`, or set DOTNET_ROOT to the folder that holds it."
)
_HOMEBREW_PREFIXES = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")


def dotnet_root() -> Path:
    """The installation to start: DOTNET_ROOT if that is set, or else the first with a recent runtime."""
    chosen = os.environ.get("DOTNET_ROOT")
    roots = [Path(chosen)] if chosen else map(_for_this_processor, _usual_roots())
    seen = []
    for root in roots:
        versions = [path.name for path in root.glob("shared/Microsoft.NETCore.App/*")]
        if any(_major(version) >= OLDEST_DOTNET for version in versions):
            return root
        seen.append(f"{root} (has only {', '.join(sorted(versions))})" if versions else str(root))
    where = f"DOTNET_ROOT, which is {seen[0]}" if chosen else ", ".join(seen)
    raise SetupError(f"found no .NET {OLDEST_DOTNET} or later in {where}. {INSTALL_DOTNET}")


def native_ort(folder: Path) -> Path | None:
    """The native library in a build's output, whether that was built for this platform or for all."""
    system = {"win32": "win", "darwin": "osx"}.get(sys.platform, "linux")
    paths = [folder / NATIVE_ORT, folder / "runtimes" / f"{system}-{_processor()}" / "native" / NATIVE_ORT]
    return next((path for path in paths if path.is_file()), None)


def _processor() -> str:
    """This Python's, which Windows on Arm may emulate. There `platform.machine` names the real one."""
    machine = sysconfig.get_platform() if sys.platform == "win32" else platform.machine()
    return "arm64" if machine.lower().endswith(("arm64", "aarch64")) else "x64"


def _for_this_processor(root: Path) -> Path:
    """On an Arm machine, Microsoft's installers put the x64 runtime in a subfolder."""
    return root / "x64" if _processor() == "x64" and os.path.isdir(root / "x64") else root


def _usual_roots() -> Iterator[Path]:
    # conda-forge's .NET is on the PATH only after activation. A venv may be made from a conda Python.
    for prefix in dict.fromkeys([sys.prefix, sys.base_prefix]):
        yield Path(prefix, "dotnet" if sys.platform == "win32" else "lib/dotnet")
    if command := shutil.which("dotnet"):
        folder = Path(command).resolve().parent
        yield folder
        if folder.name == "bin":  # Homebrew's command is a script, which runs the one in libexec.
            yield folder.with_name("libexec")
    if sys.platform == "win32":
        yield Path(os.environ.get("PROGRAMFILES", "C:/Program Files"), "dotnet")
    else:
        yield from map(Path, ["/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet"])
        yield Path("/usr/local/share/dotnet")
        # Homebrew puts no formula with a version in its name, such as dotnet@8, on the PATH.
        for prefix in filter(None, [os.environ.get("HOMEBREW_PREFIX"), *_HOMEBREW_PREFIXES]):
            yield from sorted(Path(prefix).glob("opt/dotnet*/libexec"))
    yield Path(os.path.expanduser("~/.dotnet"))


def _major(version: str) -> int:
    digits = re.match(r"[0-9]+", version)
    return int(digits[0]) if digits else 0
