"""Makes a Source of a model file, a fitted object or a callable."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bridge import ir
from bridge.errors import BridgeError, FormatError, InvalidTypeError, InvalidValueError
from bridge.frameworks import pickles, references
from bridge.frameworks.boosters.files import as_estimator, read_booster
from bridge.frameworks.callables import CallableSource
from bridge.frameworks.calling import torch_module
from bridge.frameworks.extras import require
from bridge.frameworks.functions import TRACED
from bridge.frameworks.mlflow_folders import saved_model
from bridge.frameworks.skeletons import skeleton
from bridge.text import first_line
from bridge.validation import Source
from bridge.validation.choice import UsersExport, users_model

if TYPE_CHECKING:
    from bridge.frameworks.estimators import EstimatorSource


def load(model: Any, onnx: UsersExport | None = None, types: Mapping[str, str] | None = None) -> Source:
    """Return the Source for a file, an object or `module:function`. A file runs code, so you must trust it.

    With `onnx`, the user's own export of a callable, that file declares the inputs. Otherwise a function
    gets the data's columns. `types` states the types of some columns, such as float32.
    """
    name, remark = "the model", ""
    files: tuple[str, ...] = ()
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        if references.is_reference(name):
            model, files = references.imported(name)
        elif saved := saved_model(name):
            with references.importing_from(saved.code):
                (model, remark), files = _read(saved.file), (saved.manifest, saved.file)
        else:
            (model, remark), files = _read(name), (name,)
    if isinstance(model, type):
        raise InvalidTypeError(f"{name} is the class {model.__name__}: give a trained instance of it")
    is_function = callable(model) and not hasattr(model, "get_params")
    if is_function and (graph := _users_own(model, name, onnx)):
        return replace(CallableSource.of(model, graph).with_types(types or {}), files=files)
    try:
        source = _function(model) if is_function else _estimator(as_estimator(model), name)
        return replace(source, inputs=source.inputs.with_types(types or {}), files=files, remark=remark)
    except BridgeError:
        raise
    except (AttributeError, KeyError, TypeError) as error:
        if not remark:
            raise
        problem = f"cannot be used, since {remark}: install that version, or train again"
        raise FormatError(f"{name}: {problem} ({first_line(error)})") from None


def _read(path: str) -> tuple[Any, str]:
    """The model in a file, and a remark if another version saved it."""
    if (booster := read_booster(path)) is not None:
        return booster, ""
    model, remark = pickles.unpickled(path)
    if draft := skeleton(model, pickles.loading_code(path)):
        raise InvalidTypeError(
            f"{path} holds a {type(model).__name__} of parts, and only your code says how they work "
            "together. Save this draft as serve.py, correct it to do what your training code did, and give "
            f"serve:predict as the model.\n\n{draft}"
        )
    return model, remark


def _users_own(function: Any, name: str, onnx: UsersExport | None) -> ir.Model | None:
    """The file to check, unless `export` has made it from a function, or is to make one."""
    if onnx is None and torch_module(function) is not None:
        raise InvalidValueError(
            f"{name} is a PyTorch module, which only you can export: give your file to `validate` with --onnx"
        )
    graph = None if onnx is None else users_model(onnx)
    return None if graph is None or TRACED in graph.metadata_props else graph


def _function(function: Any) -> "EstimatorSource":
    for package in ("sklearn", "pandas"):
        require(package)
    from bridge.frameworks.functions.source import FunctionSource

    return FunctionSource.of_function(function)


def _estimator(model: Any, name: str) -> "EstimatorSource":
    predicts = any(callable(getattr(model, method, None)) for method in ("predict", "transform"))
    is_table = hasattr(model, "columns") or hasattr(model, "to_frame")  # pandas has a `transform` too.
    if not (hasattr(model, "fit") and hasattr(model, "get_params")) and (is_table or not predicts):
        raise InvalidTypeError(f"{name} holds no model, but {_described(model)}")
    for package in ("sklearn", "pandas"):
        require(package)
    from bridge.frameworks.estimators import EstimatorSource

    return EstimatorSource.of(model, name)


def _described(thing: Any) -> str:
    kind = f"an object of type {type(thing).__name__}"
    if isinstance(thing, Mapping):
        parts = [*thing.values(), *(p for v in thing.values() if isinstance(v, Mapping) for p in v.values())]
        if any(hasattr(part, "requires_grad") for part in parts):
            return "only weights: load them into your PyTorch module, and name that as package.module:object"
    if skeleton(thing, ("", "")):
        return f"a {type(thing).__name__} of parts: give a function that takes a DataFrame and calls them"
    return f"{kind}. {pickles.KINDS}"
