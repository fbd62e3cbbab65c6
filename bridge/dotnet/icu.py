"""Decides whether .NET can start with the ICU library. It would abort the process if it found none."""

import ctypes
import os
import re
import sys
from pathlib import Path

from bridge.errors import SetupError

SWITCH = "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"
_INSTALL = "Install ICU (libicu, or `conda install -c conda-forge icu`)"
MISSING = (
    ".NET runs without the ICU library, so casing, sorting and normalizing text can give other results "
    f"than in your application. {_INSTALL}, or set {SWITCH}=1 if your application runs without it too."
)


def is_turned_off() -> bool:
    """Whether the user has asked for the invariant mode."""
    return os.environ.get(SWITCH, "").lower() in ("1", "true")


def runtime_properties(dotnet_root: Path) -> dict[str, str]:
    """The properties with which .NET starts safely. Raises SetupError if the user demands a missing ICU."""
    if is_turned_off() or _can_load(dotnet_root):
        return {}
    if os.environ.get(SWITCH, "").lower() in ("0", "false"):  # which would override the properties
        raise SetupError(
            f"{SWITCH}={os.environ[SWITCH]} asks for the ICU library, which cannot be loaded. "
            f"{_INSTALL}, or unset the variable."
        )
    return {"System.Globalization.Invariant": "true", "System.Globalization.PredefinedCulturesOnly": "false"}


def _can_load(dotnet_root: Path) -> bool:
    try:
        if release := os.environ.get("DOTNET_SYSTEM_GLOBALIZATION_APPLOCALICU"):
            for name in _app_local_names(release):
                ctypes.CDLL(name)
            return True
        if sys.platform == "win32":  # where .NET falls back on the system's own cultures
            return True
        # The runtime's own search reports a failure by its result. Only its managed caller aborts.
        newest = max(dotnet_root.glob("shared/Microsoft.NETCore.App/*"), key=_version)
        extension = "dylib" if sys.platform == "darwin" else "so"
        shim = ctypes.CDLL(str(newest / f"libSystem.Globalization.Native.{extension}"))
        return bool(shim.GlobalizationNative_LoadICU())
    except (OSError, AttributeError):
        return False


def _app_local_names(release: str) -> list[str]:
    """The libraries that .NET loads for a release given as VERSION or SUFFIX:VERSION."""
    suffix, _, version = release.rpartition(":")
    if sys.platform == "win32":
        return [f"icu{part}{suffix}{version}.dll" for part in ("uc", "in")]
    ending = f"{version}.dylib" if sys.platform == "darwin" else f"so.{version}"
    return [f"libicu{part}{suffix}.{ending}" for part in ("data", "uc", "i18n")]


def _version(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", folder.name)[:3]]
