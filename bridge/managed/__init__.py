"""Compiles a model to a program for one row, which the kernels of dotnet/OnnxBridge.Managed run."""

from bridge.managed import arithmetic, forests, indexing, operations, reductions, shapes  # noqa: F401  Rules.
from bridge.managed.lowering import Compiler

__all__ = ["Compiler"]
