"""The one reader of the frameworks' private members, which any of their releases may rename or remove."""

import sys
from importlib import import_module
from typing import Any

from bridge.errors import SetupError

_REQUIRED = object()
_LIBRARIES = {"sklearn": "scikit-learn", "lightgbm": "LightGBM", "xgboost": "XGBoost", "skl2onnx": "skl2onnx"}


def private(owner: Any, path: str, default: Any = _REQUIRED) -> Any:
    """The member at the dotted `path` of an object, or of the module that `owner` names.

    Raises SetupError if there is none. Give a `default` only for a member that some fitted models lack.
    """
    try:
        found = import_module(owner) if isinstance(owner, str) else owner
        for name in path.split("."):
            found = getattr(found, name)
    except (AttributeError, ImportError):
        if default is _REQUIRED:
            raise _missing(owner, path) from None
        return default
    return found


def _missing(owner: Any, path: str) -> SetupError:
    is_module = isinstance(owner, str)
    modules = [owner] if is_module else [kind.__module__ for kind in type(owner).__mro__]
    packages = [module.partition(".")[0] for module in modules]
    package = next((name for name in packages if name in _LIBRARIES), packages[0])
    library = _LIBRARIES.get(package, package)
    version = getattr(sys.modules.get(package), "__version__", "of this version")
    return SetupError(
        f"{owner if is_module else type(owner).__name__} has no {path} in {library} {version}, and "
        f"onnx-dotnet-bridge needs that private member. If another version of {library} saved the model, "
        "install that version. Otherwise, upgrade onnx-dotnet-bridge"
    )
