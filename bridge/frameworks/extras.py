"""Imports the optional packages, tells their versions, and says how to install one that is missing."""

import re
from importlib import import_module
from typing import Any

from bridge.errors import SetupError
from bridge.system_libraries import remedy

EXTRAS = {
    "sklearn": "sklearn",
    "skl2onnx": "sklearn",
    "joblib": "sklearn",
    "pandas": "sklearn",
    "onnxmltools": "lightgbm",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
    "catboost": "catboost",
    "skops": "skops",
    "torch": "torch",
}


OLDEST_SKLEARN = "1.5"


def require(module: str) -> Any:
    try:
        return import_module(module)
    except Exception as error:  # LightGBM and XGBoost each report a failed load in their own way.
        package = module.partition(".")[0]
        if cure := remedy(error):
            raise SetupError(f"{package} cannot load its native library: {error}\n{cure}") from None
        if isinstance(error, ImportError):
            raise missing(package, error) from None
        raise


def release(package: str) -> tuple[int, ...]:
    """The major and minor version of an installed package."""
    return release_of(require(package).__version__)


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)[:2]))


def missing(package: str, error: ImportError) -> SetupError:
    command = f'pip install "onnx-dotnet-bridge[{EXTRAS[package]}]"'
    return SetupError(f"this model needs {package} ({error}): run `{command}`")
