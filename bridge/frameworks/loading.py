"""Makes a Source of a model file or of a fitted object."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.errors import FormatError, InvalidTypeError
from bridge.files import StrPath, accessing
from bridge.frameworks.extras import EXTRAS, missing, require
from bridge.validation import Source

if TYPE_CHECKING:
    from bridge.frameworks.estimators import EstimatorSource


def load(model: Any) -> Source:
    """Return the Source for a file or an object. A pickle runs code as it loads, so you must trust it."""
    if isinstance(model, str | os.PathLike):
        return replace(_estimator(_unpickled(model), os.fspath(model)), files=(os.fspath(model),))
    return _estimator(model, "the model")


def _estimator(model: Any, name: str) -> "EstimatorSource":
    if not hasattr(model, "fit"):
        raise InvalidTypeError(f"{name} is a {type(model).__name__}, which is no fitted estimator")
    for package in ("sklearn", "pandas", "skl2onnx"):
        require(package)
    from bridge.frameworks.estimators import EstimatorSource

    return EstimatorSource.of(model, name)


def _unpickled(path: StrPath) -> Any:
    joblib = require("joblib")
    with accessing(path), Path(path).open("rb") as file:
        try:
            return joblib.load(file)
        except Exception as error:  # A pickle can raise anything.
            if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
                raise missing(error.name, error) from None
            reason = f"{type(error).__name__}: {error!s:.200}"
            raise FormatError(f"{os.fspath(path)}: is no model that can be loaded here ({reason})") from None
