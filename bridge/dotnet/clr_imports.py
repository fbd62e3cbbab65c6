"""Loads pythonnet when the program first imports a .NET namespace. Running a model does not need it."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

# pythonnet's own module, and the first names of the namespaces that .NET and the bridge bring.
_NAMES = ("clr", "Google", "Microsoft", "OnnxBridge", "Python", "System")


class ClrImports:
    """A finder and loader for `sys.meta_path`. `load_pythonnet` must take it out of there."""

    def __init__(self, load_pythonnet: Callable[[], object]) -> None:
        self._load_pythonnet = load_pythonnet

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _NAMES else None  # type: ignore[arg-type]  # importlib.abc is slow to import

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """An import gives whatever this leaves in `sys.modules`."""
        del sys.modules[module.__name__]
        self._load_pythonnet()
        importlib.import_module(module.__name__)
