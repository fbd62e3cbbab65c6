"""Finds the converter for an estimator, in the module that is named as the estimator's own is."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sklearn.feature_extraction import DictVectorizer

from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.converters.step import Converter
from bridge.frameworks.records import FrameVectorizer
from bridge.frameworks.subclasses import is_registered
from bridge.frameworks.tracing.views import is_foreign

_ROOT = __name__.rpartition(".")[0]


def converter_for(estimator: Any) -> Converter | None:
    """A user's class gets none, whatever its name or base, since it may compute something else."""
    library, *inside = type(estimator).__module__.split(".")
    if inside[:2] == ["frameworks", "functions"] and library == "bridge":
        return _converters(type(estimator).__module__).get(type(estimator).__name__)
    if isinstance(estimator, FrameVectorizer) or type(estimator) is DictVectorizer:
        library = "records"
    elif library == "bridge":  # A bare booster is wrapped in an estimator of ours.
        library = library_of(estimator.booster) or ""
    if library == "sklearn":
        library += f".{inside[0]}"
    elif library not in ("lightgbm", "xgboost", "catboost", "category_encoders", "skl2onnx", "records"):
        return None
    return _converters(f"{_ROOT}.{library}").get(type(estimator).__name__)


def is_traced(estimator: Any) -> bool:
    """Whether it is of a class that no converter knows, so that its own code must be traced."""
    return not is_foreign(type(estimator).__module__) and not is_registered(type(estimator))


@cache
def _converters(name: str) -> dict[str, Converter]:
    if find_spec(name) is None:
        return {}
    module = import_module(name)
    found = {kind: own for own in vars(module).values() if isinstance(own, Converter) for kind in own.classes}
    for inner in pkgutil.iter_modules(getattr(module, "__path__", ())):
        found |= _converters(f"{name}.{inner.name}")
    return found
