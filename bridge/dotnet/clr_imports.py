"""Loads pythonnet when the program first imports a .NET namespace. Running a model does not need it."""

import importlib
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

# pythonnet's own module, and the first names of the namespaces that .NET and the bridge bring.
_NAMES = ("clr", "Google", "Microsoft", "OnnxBridge", "Python", "System")


class ClrImports:
    """A finder and loader for `sys.meta_path`. `load_pythonnet` must clear `waiting`.

    It then stays in the list, or an import that is under way on another thread would skip the next finder.
    """

    def __init__(self, load_pythonnet: Callable[[], object]) -> None:
        self._load_pythonnet = load_pythonnet
        self.waiting = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not self.waiting or name not in _NAMES:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is slow to import

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        """The real module. Another thread might find an empty stand-in in `sys.modules`, and keep it."""
        self._load_pythonnet()
        module = importlib.import_module(spec.name)
        spec.loader_state = getattr(module, "__spec__", None)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """Give the module its own spec back, which the import has replaced with ours."""
        if (spec := module.__spec__) and isinstance(spec.loader, ClrImports):
            module.__spec__ = spec.loader_state
