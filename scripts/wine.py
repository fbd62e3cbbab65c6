"""Runs the Windows builds of Python and .NET on Linux, under Wine. `./dev test windows` stands on this."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from environments import conda_environment

_APT = ["apt-get", "install", "--yes", "--no-install-recommends", "wine", "wine64"]
# Wine has its own versions of these, which lack functions that numpy and ONNX Runtime call.
_MICROSOFT_LIBRARIES = (
    "ucrtbase",
    "msvcp140",
    "msvcp140_1",
    "vcruntime140",
    "vcruntime140_1",
    "vcomp140",
)
# No offer to download a browser engine, no entries in the desktop's menu, and no debugger that waits.
_DISABLED = "mshtml,winemenubuilder.exe,winedbg.exe"


def windows_path(path: Path) -> str:
    """Wine shows the whole file system as drive Z."""
    return str(PureWindowsPath("Z:", path.resolve()))


class Wine:
    """A Wine prefix, and the programs of environment-windows.yml."""

    def __init__(self, prefix: Path, programs: Path) -> None:
        self.python, self.dotnet = programs / "python.exe", programs / "dotnet" / "dotnet.exe"
        # conda on Linux puts pure Python packages where Linux has them.
        self.site_packages = next(programs.glob("lib/python*/site-packages"))
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(prefix.parent),
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all,err+virtual",
            "WINEDLLOVERRIDES": f"{_DISABLED}=;{','.join(_MICROSOFT_LIBRARIES)}=n,b",
            "WINEPATH": ";".join(map(windows_path, (programs, programs / "Library" / "bin"))),
        }

    def run(self, *command: str | Path, cwd: Path | None = None, check: bool = True, **variables: str) -> str:
        """Return what a Windows program prints. Each argument that is a Path is translated."""
        arguments = [windows_path(part) if isinstance(part, Path) else part for part in command]
        # Wine gives a program a console only if it has a terminal, and xunit's runner needs one.
        terminal, keyboard = os.openpty()
        try:
            done = subprocess.run(
                ["wine", *arguments],
                cwd=cwd,
                env=self.environment | variables,
                stdin=keyboard,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=900,
            )
        finally:
            os.close(keyboard)
            os.close(terminal)
        if check and done.returncode:
            raise RuntimeError(f"{' '.join(arguments)} ended with {done.returncode}:\n{done.stdout}")
        return done.stdout


@contextmanager
def started() -> Iterator[Wine]:
    """Install what is missing, and make a prefix that lasts as long as the context."""
    _install_wine()
    programs = conda_environment("windows", "--platform", "win-64")
    with tempfile.TemporaryDirectory(prefix="wine-") as home:
        prefix = Path(home, "prefix")
        prefix.mkdir()
        wine = Wine(prefix, programs)
        quietly = subprocess.DEVNULL
        try:
            # Wine's services start here. Started by a later program, they would hold its pipes open.
            for command in (["wineserver", "--persistent"], ["wine", "winecfg", "-v", "win10"]):
                booting = wine.environment | {"WINEDLLOVERRIDES": f"mscoree,{_DISABLED}="}
                subprocess.run(
                    command, env=booting, stdin=quietly, stdout=quietly, stderr=quietly, check=True
                )
            for name in _MICROSOFT_LIBRARIES:
                installed = prefix / "drive_c" / "windows" / "system32" / f"{name}.dll"
                installed.unlink(missing_ok=True)
                shutil.copyfile(programs / installed.name, installed)
            yield wine
        finally:
            for option in ("--kill", "--wait"):
                subprocess.run(["wineserver", option], env=wine.environment)


def _install_wine() -> None:
    if shutil.which("wine"):
        return
    if sys.platform != "linux" or not shutil.which("apt-get") or os.geteuid() != 0:
        raise RuntimeError(f"These tests need Wine on x64 Linux. On Debian, run `sudo {' '.join(_APT)}`.")
    for command in (["apt-get", "update"], _APT):
        subprocess.run(command, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, check=True)
