"""How a session is set up, under the names that Python's onnxruntime uses."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

from bridge import ir
from bridge.dotnet.values import to_ort_value
from bridge.dotnet.wire import Operation, Request
from bridge.errors import InvalidTypeError, InvalidValueError, UnsupportedError

CPU = "CPUExecutionProvider"


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


_COUNTS = range(2**31)
_ALLOWED: dict[str, range | list[int]] = {
    "intra_op_num_threads": _COUNTS,
    "inter_op_num_threads": _COUNTS,
    "graph_optimization_level": [level.value for level in GraphOptimizationLevel],
    "log_severity_level": range(-1, 5),
    "log_verbosity_level": _COUNTS,
}
# onnxruntime's options that the C API, and so C#, has no way to set. These are their defaults.
_OUT_OF_REACH = {"enable_mem_reuse": 1, "execution_order": 0, "use_per_session_threads": 1}


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """As onnxruntime.SessionOptions. It pickles."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1
    """0 (verbose) to 4 (fatal); -1 leaves it to the runtime."""
    log_verbosity_level: int = 0
    logid: str = ""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    use_deterministic_compute: bool = False
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"  # before enable_profiling, which reads it
    enable_profiling: bool = False
    _config: dict[str, str] = field(default_factory=dict, init=False)
    _dims_by_name: dict[str, str] = field(default_factory=dict, init=False)
    _dims_by_denotation: dict[str, str] = field(default_factory=dict, init=False)
    _libraries: dict[str, str] = field(default_factory=dict, init=False)
    _initializers: dict[str, ir.Tensor] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        set_entry(self._config, key, value)

    def get_session_config_entry(self, key: str) -> str:
        return get_entry(self._config, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        set_entry(self._dims_by_name, name, str(whole_number(f"the size of {name!r}", size, range(2**63))))

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        size = whole_number(f"the size of {denotation!r}", size, range(2**63))
        set_entry(self._dims_by_denotation, denotation, str(size))

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """The library is loaded with each session."""
        self._libraries[os.fspath(path)] = ""

    def add_initializer(self, name: str, value: Any) -> None:
        """Have each session use this array or OrtValue, with no copy, in place of its model's initializer."""
        tensor = ir.to_data(value.numpy() if hasattr(value, "is_tensor") else value)
        if not isinstance(name, str) or not isinstance(tensor, ir.Tensor) or tensor.dtype.is_string():
            raise InvalidTypeError(
                f"a shared initializer is a name and a tensor of numbers, got {tensor.type}"
            )
        self._initializers[name] = tensor


def set_entry(entries: dict[str, str], key: str, value: str) -> None:
    if not (isinstance(key, str) and isinstance(value, str)):
        raise InvalidTypeError(f"an entry is two strings, got {key!r} and {value!r}")
    entries[key] = value


def get_entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidValueError(f"there is no config entry {key!r}")
    return entries[key]


def whole_number(what: str, given: Any, allowed: range | list[int]) -> int:
    if not hasattr(given, "__index__"):
        raise InvalidTypeError(f"{what} is a whole number, got {given!r}")
    if (value := int(given.__index__())) not in allowed:
        shown = f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else f"one of {allowed}"
        raise InvalidValueError(f"{what} is {shown}, got {value}")
    return value


def snapshot(given: Any) -> SessionOptions:
    """A checked copy of our options, or of what can be read back from onnxruntime's."""
    options = SessionOptions()
    if given is None:
        return options
    if not hasattr(given, "graph_optimization_level"):
        raise InvalidTypeError(f"sess_options is a SessionOptions, got {type(given).__name__}")
    for option in fields(options):
        name, what = option.name, f"sess_options.{option.name}"
        value = getattr(given, name, getattr(options, name))
        if value is option.default:
            continue
        if isinstance(option.default, str):
            if not isinstance(value, str | os.PathLike):
                raise InvalidTypeError(f"{what} is a string, got {value!r}")
            value = os.fspath(value)
        elif option.init:
            value = type(getattr(options, name))(whole_number(what, value, _ALLOWED.get(name, range(2))))
        setattr(options, name, copy.copy(value))
    for name, default in _OUT_OF_REACH.items():
        if int(getattr(given, name, default)) != default:
            raise UnsupportedError(f"sess_options.{name} cannot be set through ONNX Runtime's C# API")
    return options


def get_available_providers() -> list[str]:
    """The execution providers in the ONNX Runtime that .NET has loaded."""
    return Request(Operation.PROVIDERS).send().text().split()


def get_device() -> str:
    """The device that the ONNX Runtime in .NET was built for: "GPU" if it has CUDA, or else "CPU"."""
    return "GPU" if "CUDAExecutionProvider" in get_available_providers() else "CPU"


def disable_optimizers(options: SessionOptions, names: Iterable[str]) -> None:
    """Add to the graph optimizers that the options turn off."""
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else None
    if listed is None or not all(isinstance(name, str) for name in listed):
        raise InvalidTypeError(f"disabled_optimizers is a list of names, got {names!r}")
    key = "optimization.disable_specified_optimizers"
    options._config[key] = ";".join(filter(None, [options._config.get(key), *listed]))


def choose_providers(providers: Any, provider_options: Any, fallback: bool) -> dict[str, dict[str, str]]:
    """Each provider's options, in order, the CPU's among them.

    One that is not available is left out with a warning or, without `fallback`, is an error.
    """
    if providers is None or (providers == [CPU] and provider_options is None):
        return {CPU: {}}
    if isinstance(providers, str) or not isinstance(providers, Iterable):
        raise InvalidTypeError(f"providers is a list of names or (name, options) pairs, got {providers!r}")
    given = list(providers)
    if provider_options is not None:
        if len(provider_options) != len(given):
            raise InvalidValueError("provider_options needs one dict for each provider")
        given = list(zip(given, provider_options, strict=True))
    chosen, available = {}, get_available_providers()
    for provider in given:
        match (provider, {}) if isinstance(provider, str) else provider:
            case (str(name), Mapping() as settings) if name in available:
                chosen[name] = {str(key): str(value) for key, value in settings.items()}
            case (str(name), Mapping()):
                message = f"the provider {name!r} is not available, only {available}"
                if not fallback:
                    raise UnsupportedError(message)
                warnings.warn(message, stacklevel=3)
            case _:
                raise InvalidTypeError(f"a provider is a name or a (name, options) pair, got {provider!r}")
    return chosen | {CPU: chosen.get(CPU, {})}


def write_options(request: Request, options: SessionOptions, providers: dict[str, dict[str, str]]) -> None:
    """The request's handles must outlive the session."""
    values = {
        f.name: getattr(options, f.name)
        for f in fields(options)
        if f.init and getattr(options, f.name) != f.default
    }
    request.pairs(
        {name: value if isinstance(value, str) else str(int(value)) for name, value in values.items()}
    )
    for pairs in (options._config, options._dims_by_name, options._dims_by_denotation, options._libraries):
        request.pairs(pairs)
    request.words.append(len(options._initializers))
    for name, tensor in options._initializers.items():
        request.text(name)
        request.handle(to_ort_value(tensor)._open())
    added = {} if providers == {CPU: {}} else providers
    request.words.append(len(added))
    for name, settings in added.items():
        request.text(name)
        request.pairs(settings)
