"""Calls any .NET type or object with Python values. OnnxBridge.Interop/Wrapping is the other side.

Each Python value is sent as it is, and the other side chooses the overload and converts to its types. A table
stays in Python until C# asks for the columns of its properties.
"""

from bridge.dotnet.wrapping.classes import wrap

__all__ = ["wrap"]
