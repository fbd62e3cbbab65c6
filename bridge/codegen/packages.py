"""The NuGet packages that are shipped with this package, for generated tests to restore."""

from pathlib import Path

from bridge.dotnet import locate
from bridge.errors import SetupError

_NAMES = ("OnnxBridge.TestData", "OnnxBridge.Protos")


def files() -> list[Path]:
    """OnnxBridge.TestData's file, and then that of the package which it depends on."""
    found = [path for name in _NAMES for path in locate.LIBRARY.glob(f"{name}.*.nupkg")]
    if len(found) != len(_NAMES):
        raise SetupError(f"{locate.LIBRARY} lacks the NuGet packages. Reinstall onnx-dotnet-bridge.")
    return found


def version() -> str:
    """It ends in a hash of the sources, so that NuGet's cache cannot hold other code under it."""
    return files()[0].stem.removeprefix(f"{_NAMES[0]}.")
