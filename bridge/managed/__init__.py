"""Compiles a model to a program for one row, which the kernels of dotnet/OnnxBridge.Managed run."""

from bridge.managed import (  # noqa: F401  Importing these declares their rules.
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
    tokens,
)
from bridge.managed.lowering import Compiler

__all__ = ["Compiler"]
