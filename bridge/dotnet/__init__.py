"""ONNX Runtime on .NET: OrtValues, protos and sessions. .NET starts at the first call that needs it."""

from bridge.dotnet.assemblies import load_assembly
from bridge.dotnet.host import start, versions
from bridge.dotnet.options import GraphOptimizationLevel, SessionOptions
from bridge.dotnet.protos import from_clr_proto, to_clr_proto
from bridge.dotnet.session import InferenceSession
from bridge.dotnet.values import OrtValue, from_ort_value, to_ort_value
from bridge.dotnet.wire import live_handles

__all__ = [
    "GraphOptimizationLevel",
    "InferenceSession",
    "OrtValue",
    "SessionOptions",
    "from_clr_proto",
    "from_ort_value",
    "live_handles",
    "load_assembly",
    "start",
    "to_clr_proto",
    "to_ort_value",
    "versions",
]
