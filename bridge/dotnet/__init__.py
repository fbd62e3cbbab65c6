"""ONNX Runtime on .NET: OrtValues, protos and sessions. .NET starts at the first call that needs it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bridge.dotnet import capi
from bridge.dotnet.arrays import to_clr_array, to_numpy
from bridge.dotnet.assemblies import load_assembly
from bridge.dotnet.binding import IOBinding
from bridge.dotnet.host import start, versions
from bridge.dotnet.options import (
    ExecutionMode,
    GraphOptimizationLevel,
    SessionOptions,
    get_available_providers,
    get_device,
)
from bridge.dotnet.protos import from_clr_proto, to_clr_proto
from bridge.dotnet.session import InferenceSession
from bridge.dotnet.stopping import RunOptions
from bridge.dotnet.values import OrtValue, from_ort_value, to_ort_value
from bridge.dotnet.wire import live_handles

if TYPE_CHECKING:
    from bridge.dotnet.wrapping import wrap

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "from_clr_proto",
    "from_ort_value",
    "get_available_providers",
    "get_device",
    "live_handles",
    "load_assembly",
    "start",
    "to_clr_array",
    "to_clr_proto",
    "to_numpy",
    "to_ort_value",
    "versions",
    "wrap",
]


def __getattr__(name: str) -> Any:
    """`__version__` is the release of ONNX Runtime that .NET has loaded, so reading it starts .NET."""
    if name == "__version__":
        return versions()["onnxruntime_native"]
    if name == "wrap":  # Its imports would slow the start of every program that only runs a session.
        return import_module("bridge.dotnet.wrapping").wrap
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
