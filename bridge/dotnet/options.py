"""How a session is set up, under the names that Python's onnxruntime uses."""

from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

from bridge.dotnet.wire import Request
from bridge.errors import InvalidTypeError, InvalidValueError


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


_THREADS = range(2**31)
_ALLOWED: dict[str, range | list[int]] = {
    "intra_op_num_threads": _THREADS,
    "inter_op_num_threads": _THREADS,
    "graph_optimization_level": [level.value for level in GraphOptimizationLevel],
    "log_severity_level": range(-1, 5),
    "enable_cpu_mem_arena": range(2),
    "enable_mem_pattern": range(2),
}


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    log_severity_level: int = -1
    """0 (verbose) to 4 (fatal); -1 leaves it to the runtime."""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    _config: dict[str, str] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if not (isinstance(key, str) and isinstance(value, str)):
            raise InvalidTypeError(f"a config entry is two strings, got {key!r} and {value!r}")
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._config:
            raise InvalidValueError(f"there is no config entry {key!r}")
        return self._config[key]


def write_options(request: Request, options: Any) -> None:
    """`options` is ours, None, or onnxruntime's, whose config entries cannot be read back."""
    changed = {}
    for option in fields(SessionOptions) if options is not None else ():
        if option.init:
            try:
                value = int(getattr(options, option.name).__index__())
            except AttributeError:
                raise InvalidTypeError(f"sess_options needs a whole number for {option.name}") from None
            if value not in (allowed := _ALLOWED[option.name]):
                shown = (
                    f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else f"one of {allowed}"
                )
                raise InvalidValueError(f"sess_options.{option.name} is {shown}, got {value}")
            if value != option.default:
                changed[option.name] = str(value)
    request.pairs(changed)
    request.pairs(options._config if isinstance(options, SessionOptions) else {})
