"""Calls any .NET type or object with Python values. OnnxBridge.Interop/Wrapping is the other side."""

from bridge.dotnet.wrapping.classes import wrap

__all__ = ["wrap"]
