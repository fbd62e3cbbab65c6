"""Writes a typed C# library for a model, and the tests that prove it."""

from bridge.codegen.names import ClassName
from bridge.codegen.rendering import sources

__all__ = ["ClassName", "sources"]
