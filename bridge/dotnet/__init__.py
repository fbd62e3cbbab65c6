"""ONNX Runtime on .NET: OrtValues, protos and sessions. .NET starts at the first call that needs it."""

from bridge.dotnet.arrays import to_clr_array, to_numpy
from bridge.dotnet.assemblies import load_assembly
from bridge.dotnet.binding import IOBinding
from bridge.dotnet.host import start, versions
from bridge.dotnet.options import (
    ExecutionMode,
    GraphOptimizationLevel,
    SessionOptions,
    get_available_providers,
)
from bridge.dotnet.protos import from_clr_proto, to_clr_proto
from bridge.dotnet.session import InferenceSession
from bridge.dotnet.stopping import RunOptions
from bridge.dotnet.values import OrtValue, from_ort_value, to_ort_value
from bridge.dotnet.wire import live_handles

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "from_clr_proto",
    "from_ort_value",
    "get_available_providers",
    "live_handles",
    "load_assembly",
    "start",
    "to_clr_array",
    "to_clr_proto",
    "to_numpy",
    "to_ort_value",
    "versions",
]
