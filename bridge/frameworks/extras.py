"""Imports the optional packages, and says how to install one that is missing."""

from importlib import import_module
from typing import Any

from bridge.errors import SetupError

EXTRAS = {
    "sklearn": "sklearn",
    "skl2onnx": "sklearn",
    "joblib": "sklearn",
    "pandas": "sklearn",
    "onnxmltools": "lightgbm",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
    "torch": "torch",
}


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise missing(module.partition(".")[0], error) from None


def missing(package: str, error: ImportError) -> SetupError:
    command = f'pip install "onnx-dotnet-bridge[{EXTRAS[package]}]"'
    return SetupError(f"this model needs {package} ({error}): run `{command}`")
