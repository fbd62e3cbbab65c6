"""The NuGet packages of the generated projects. Those that only we have are shipped with this package."""

from pathlib import Path

from bridge import ir
from bridge.dotnet import locate
from bridge.engines.releases import ALWAYS_LOADED, IR_VERSION
from bridge.errors import SetupError
from bridge.validation.metadata import PROOF

_NAMES = ("OnnxBridge.TestData", "OnnxBridge.Protos")
_OLDEST_ONNX_RUNTIME, _BUNDLED_ONNX_RUNTIME = "1.20.1", "1.32.0"


def files() -> list[Path]:
    """OnnxBridge.TestData's file, and then that of the package which it depends on."""
    found = [path for name in _NAMES for path in locate.LIBRARY.glob(f"{name}.*.nupkg")]
    if len(found) != len(_NAMES):
        raise SetupError(f"{locate.LIBRARY} lacks the NuGet packages. Reinstall onnx-dotnet-bridge.")
    return found


def version() -> str:
    """It ends in a hash of the sources, so that NuGet's cache cannot hold other code under it."""
    return files()[0].stem.removeprefix(f"{_NAMES[0]}.")


def for_tests(managed: bool) -> dict[str, str]:
    """The test project's packages and their versions. It reads its case with ONNX Runtime in any event."""
    return {
        _NAMES[0]: version(),
        **({"Microsoft.ML.OnnxRuntime": _BUNDLED_ONNX_RUNTIME} if managed else {}),
        "Microsoft.NET.Test.Sdk": "18.12.0",
        "xunit": "2.9.3",
        "xunit.runner.visualstudio": "3.1.5",
    }


def oldest_onnx_runtime(model: ir.Model) -> str:
    """Our exports are made for the oldest release. Of another file, only the one that ran it is known to."""
    needed = {domain or "ai.onnx": opset for domain, opset in model.opset_imports.items()}
    needed[IR_VERSION] = model.ir_version
    loads = all(number <= ALWAYS_LOADED.get(what, 0) for what, number in needed.items())
    return _OLDEST_ONNX_RUNTIME if loads and PROOF in model.metadata_props else _BUNDLED_ONNX_RUNTIME
