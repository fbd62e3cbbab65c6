"""The engines, and the one way to open a model on each. An engine imports its runtime when it starts."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from bridge import ir, serde, system_libraries
from bridge.errors import SetupError
from bridge.files import StrPath

Versions = dict[str, str]
"""The version of each component, by its name."""
OutputTypes = Mapping[str, ir.Type | None]
"""The declared type of each output of a model, by its name."""

LEVELS = ("ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL")
"""ONNX Runtime's levels of graph optimisation. The last is its default."""
MANAGED = "managed"
"""The engine that runs an export's program in plain C#. It takes no ONNX file, so it is not among ENGINES."""
_FATAL_ONLY = 4


class Session(Protocol):
    """A model that is open on an engine. It is freed with its last reference."""

    def run_data(self, names: list[str], inputs: dict[str, ir.Data], /) -> list[ir.Data]: ...


class OrtSession(Session, Protocol):
    """A session of ONNX Runtime, which also runs numpy arrays directly and knows the model's signature."""

    def run(self, names: list[str], inputs: Mapping[str, Any], /) -> list[Any]: ...
    def get_inputs(self) -> list[Any]: ...
    def get_overridable_initializers(self) -> list[Any]: ...
    def get_outputs(self) -> list[Any]: ...


@dataclass(frozen=True)
class Engine:
    """An engine is two functions that pickle, and that are called in its worker process.

    Attributes:
        start: Loads the runtime, from the user's build output folder if one is given.
        open: Opens a model file at a level of optimisation. `run_data` needs the types of its outputs.
            It is None for an engine that reads whole cases itself, whose outputs never reach Python.
    """

    start: Callable[[StrPath | None], Versions]
    open: Callable[[Path | bytes, OutputTypes, str], Session] | None


def _options(runtime: Any, level: str) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    return options


def _start_dotnet(ort_dir: StrPath | None) -> Versions:
    from bridge.dotnet import host

    host.running(ort_dir)
    return host.versions()


def _open_dotnet(file: Path | bytes, types: OutputTypes, level: str) -> OrtSession:
    from bridge import dotnet

    return dotnet.InferenceSession(file, _options(dotnet, level))


def _start_python(ort_dir: StrPath | None) -> Versions:
    if telemetry_off := os.environ.get("ORT_DISABLE_TELEMETRY") != "0":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        remedy = system_libraries.remedy(error) or "install it, or use --engines dotnet"
        raise SetupError(f"the python engine cannot import onnxruntime ({error}): {remedy}") from error
    if telemetry_off:  # Windows' library does not read the variable.
        onnxruntime.disable_telemetry_events()
    return {"onnxruntime_python": onnxruntime.__version__}


def _open_python(file: Path | bytes, types: OutputTypes, level: str) -> OrtSession:
    from bridge.engines.python_session import PythonSession

    return PythonSession(file, types, _options(import_module("onnxruntime"), level))


def _start_reference(ort_dir: StrPath | None) -> Versions:
    import_module("bridge.engines.reference_session")  # now, so that no case's time limit pays for it
    return {"onnx": import_module("onnx").__version__}


def _open_reference(file: Path | bytes, types: OutputTypes, level: str) -> Session:
    from bridge.engines.reference_session import ReferenceSession

    assert isinstance(file, Path)
    return ReferenceSession(file)


def _start_users(module: str, name: str, ort_dir: StrPath | None) -> Versions:
    return cast(Versions, import_module(module).start(name, ort_dir))


def _open_users(module: str, name: str, file: Path | bytes, types: OutputTypes, level: str) -> Session:
    return cast(Session, import_module(module).Session(name, file, types))


ENGINES = {
    "dotnet": Engine(_start_dotnet, _open_dotnet),
    "python": Engine(_start_python, _open_python),
    "csharp": Engine(_start_dotnet, None),
    "reference": Engine(_start_reference, _open_reference),
}
WITH_SESSIONS = tuple(name for name, engine in ENGINES.items() if engine.open)
"""The engines whose outputs reach Python."""


def is_library(name: str) -> bool:
    return name.lower().endswith(".dll")


def engine_named(name: str) -> Engine:
    """One of ours, or else the user's .NET library or Python backend."""
    if name in ENGINES:
        return ENGINES[name]
    module = "bridge.engines.library_session" if is_library(name) else "bridge.engines.backend_session"
    return Engine(partial(_start_users, module, name), partial(_open_users, module, name))


def output_types(model: ir.Model) -> OutputTypes:
    return {value.name or "": value.type for value in model.graph.outputs}


def whole_proto(path: Path) -> Any:
    """A model's ModelProto with its external data, as onnx itself reads it."""
    # onnx refuses external data behind a link, which is how a Hugging Face cache holds it.
    if path.is_symlink():
        return serde.to_proto(serde.load(path))
    return import_module("onnx").load(str(path), "protobuf")


def _open(engine: str, file: Path | bytes, types: OutputTypes, level: str) -> Session:
    opener = engine_named(engine).open
    assert opener is not None
    return opener(file, types, level)


@lru_cache(maxsize=2)
def kept_session(engine: str, content: bytes) -> OrtSession:
    """A session that stays open, since a worker gets the model with each chunk of rows."""
    if engine == MANAGED:
        return cast(OrtSession, import_module("bridge.dotnet.managed_session").ManagedSession(content))
    return cast(OrtSession, _open(engine, content, {}, LEVELS[-1]))


def run_model(
    engine: str, path: Path, feeds: list[dict[str, ir.Data]], level: str = LEVELS[-1]
) -> list[dict[str, ir.Data]]:
    """Run a model on each of `feeds`, and return all its outputs by name."""
    types = output_types(serde.load(path))
    names, session = list(types), _open(engine, path, types, level)
    return [dict(zip(names, session.run_data(names, feed), strict=True)) for feed in feeds]
