"""An ONNX IR whose values cross into .NET ONNX Runtime.

Subpackages load on first use, so importing this package imports no onnx and starts no .NET.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bridge.errors import (
    BridgeError,
    FileAccessError,
    FormatError,
    InvalidTypeError,
    InvalidValueError,
    MissingFileError,
    RunError,
    SetupError,
    UnsupportedError,
)

__version__ = "0.1.0"

__all__ = [
    "BridgeError",
    "FileAccessError",
    "FormatError",
    "InvalidTypeError",
    "InvalidValueError",
    "MissingFileError",
    "RunError",
    "SetupError",
    "UnsupportedError",
    "__version__",
    "backend",
    "compare",
    "conformance",
    "diffing",
    "dotnet",
    "export",
    "frameworks",
    "generate",
    "ir",
    "load",
    "mlnet",
    "passes",
    "save",
    "serde",
    "testdata",
    "tracing",
    "validate",
    "validation",
]

if TYPE_CHECKING:
    from bridge import (
        backend,
        compare,
        conformance,
        diffing,
        dotnet,
        frameworks,
        ir,
        mlnet,
        passes,
        serde,
        testdata,
        tracing,
        validation,
    )
    from bridge.codegen.generating import generate
    from bridge.models import export, validate
    from bridge.serde import load, save
else:

    def __getattr__(name: str) -> object:
        if name in ("load", "save"):
            return getattr(import_module("bridge.serde"), name)
        if name in ("export", "validate"):
            return getattr(import_module("bridge.models"), name)
        if name == "generate":
            return import_module("bridge.codegen.generating").generate
        if name in __all__:
            return import_module(f"bridge.{name}")
        raise AttributeError(f"module 'bridge' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
