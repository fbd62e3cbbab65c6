"""Imports the optional packages, and says how to install one that is missing."""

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
    "torch": "torch",
}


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


def missing(package: str, error: ImportError) -> SetupError:
    command = f'pip install "onnx-dotnet-bridge[{EXTRAS[package]}]"'
    return SetupError(f"this model needs {package} ({error}): run `{command}`")
