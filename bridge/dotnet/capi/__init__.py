"""The import path under which programs written for onnxruntime look for its exception classes."""

from bridge.dotnet.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
