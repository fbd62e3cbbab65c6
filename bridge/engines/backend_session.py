"""A user's Python backend, with onnx.backend's interface, as an engine."""

import copy
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import SkipTest

import numpy as np

from bridge import ir
from bridge.engines.sessions import whole_proto
from bridge.errors import BridgeError, InvalidValueError, RunError, SetupError, UnsupportedError
from bridge.files import StrPath


def start(name: str, ort_dir: StrPath | None) -> dict[str, str]:
    _load(name)
    package = sys.modules[name.partition(":")[0].partition(".")[0]]
    return {name: str(package.__version__)} if hasattr(package, "__version__") else {}


@cache
def _load(name: str) -> tuple[Any, str]:
    """The backend, and the device to run it on."""
    module, _, attribute = name.partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        backend: Any = import_module(module)
        for part in filter(None, attribute.split(".")):
            if not hasattr(backend, part):
                raise InvalidValueError(f"unknown engine {name!r}: {module} has no {attribute!r}")
            backend = getattr(backend, part)
        if not (hasattr(backend, "prepare") or hasattr(backend, "run_model")):
            raise InvalidValueError(
                f"{name!r} is no engine: it has neither of onnx.backend's `prepare` and `run_model`. "
                "Name the module or class that has them, as in package.module:Backend"
            )
        supports = getattr(backend, "supports_device", lambda _: True)
        return backend, "CUDA" if not supports("CPU") and supports("CUDA") else "CPU"
    except BridgeError:
        raise
    except Exception as error:  # The user's module may raise anything as it is imported.
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InvalidValueError(f"unknown engine {name!r}: there is no module {error.name}") from None
        raise SetupError(f"the {name} engine did not start: {_text(error)}") from None


class Session:
    """A prepared model. It is called as onnx's own test runner calls it."""

    def __init__(self, name: str, path: Path, types: Mapping[str, ir.Type | None]) -> None:
        backend, device = _load(name)
        with _backend_errors():
            model = whole_proto(path)
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        constants |= {sparse.values.name for sparse in graph.sparse_initializer}
        self._inputs = [value.name for value in graph.input if value.name not in constants]
        self._outputs = [value.name for value in graph.output]
        self._types = types
        with _backend_errors():
            if hasattr(backend, "is_compatible") and not backend.is_compatible(model):
                raise UnsupportedError("the backend's is_compatible declines the model")
            prepared = backend.prepare(model, device) if hasattr(backend, "prepare") else None
            self._run = (
                (lambda fed: backend.run_model(model, fed, device)) if prepared is None else prepared.run
            )

    def run_data(self, names: list[str], inputs: dict[str, ir.Data]) -> list[ir.Data]:
        feeds = {name: _to_feed(data) for name, data in inputs.items()}
        # A list cannot say which initializers it overrides.
        fed = [feeds[name] for name in self._inputs] if feeds.keys() == set(self._inputs) else feeds
        with _backend_errors():
            results = self._run(fed)
        if not isinstance(results, Mapping):
            listed = results if isinstance(results, list | tuple) else [results]
            if len(listed) != len(self._outputs):
                raise RunError(f"the backend gave {len(listed)} outputs, for a model of {len(self._outputs)}")
            results = dict(zip(self._outputs, listed, strict=True))
        return [self._output(name, results) for name in names]

    def _output(self, name: str, results: Mapping[str, Any]) -> ir.Data:
        if name not in results:
            raise RunError(f"the backend gave no output {name!r}")
        try:
            return _from_result(results[name], self._types[name])
        except Exception as error:  # An array of another library converts itself, and may raise anything.
            raise RunError(f"output {name!r}: {error}") from None


def _from_result(result: Any, declared: ir.Type | None) -> ir.Data:
    """The result in the dtypes that the backend gave it, since a cast to the declared ones hides a fault."""
    if np.ma.is_masked(result):
        raise InvalidValueError("a tensor cannot have masked elements")
    match declared, result:
        case ir.OptionalType(elem_type=inner), _ if result is not None:
            result = _from_result(result, inner)
        case ir.SequenceType(elem_type=inner), list() | tuple():
            result = [_from_result(element, inner) for element in result]
        case ir.MapType(key_type=key), Mapping() if _holds_numpy_numbers(result):
            result = ir.Map(ir.tensor(list(result), key), ir.tensor(np.array([*result.values()])))
        case _ if hasattr(result, "__array__"):
            result = np.asarray(result)
    return ir.to_data(result, None if isinstance(declared, ir.TensorType) else declared)


def _holds_numpy_numbers(items: Mapping[Any, Any]) -> bool:
    """Python's own numbers have no dtype to judge, and are how onnxruntime gives a map's values."""
    return bool(items) and all(isinstance(value, np.number) for value in items.values())


def _to_feed(data: ir.Data) -> object:
    if isinstance(data, ir.SparseTensor):
        raise UnsupportedError("onnx.backend's interface has no form for a sparse tensor")
    try:
        return copy.deepcopy(ir.to_python(data))  # A backend may write to its inputs.
    except InvalidValueError:
        raise UnsupportedError("onnx.backend's interface takes only strings that are UTF-8") from None


@contextmanager
def _backend_errors() -> Iterator[None]:
    try:
        yield
    except (NotImplementedError, SkipTest) as error:  # BackendIsNotSupposedToImplementIt is a SkipTest.
        raise UnsupportedError(str(error) or type(error).__name__) from None
    except Exception as error:
        raise RunError(_text(error)) from None


def _text(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error}\n  at {frame.filename}, line {frame.lineno}"
