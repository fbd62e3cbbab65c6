"""Compiles a model to a program for one row, which the kernels of dotnet/OnnxBridge.Managed run."""

from bridge.managed import (  # noqa: F401  Rules.  # noqa: F401
    arithmetic,
    forests,
    indexing,
    ml_features,
    ml_models,
    ml_trees,
    networks,
    operations,
    reductions,
    shapes,
    strings,
)
from bridge.managed.lowering import Compiler

__all__ = ["Compiler"]
