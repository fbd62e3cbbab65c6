"""Compiles a model to a program for one row, which the kernels of dotnet/OnnxBridge.Managed run.

A value is a constant, some cells of a frame, or a list whose length varies. A program without lists also runs
on blocks of rows in step. Small trees are scored with tables of leaf masks, and large ones are walked eight
at a time.
"""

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
