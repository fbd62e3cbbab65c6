"""Makes our errors instances of the classes that a program written for onnxruntime catches."""

import re
import sys
from functools import cache

from bridge.dotnet.capi import onnxruntime_pybind11_state as classes
from bridge.errors import BridgeError, runtime_error

# The C# API has other names for these statuses, or only their numbers.
_RENAMED = {
    "ShapeInferenceNotRegistered": "EPFail",
    "RequirementNotRegistered": "ModelLoadCanceled",
    "13": "ModelRequiresCompilation",
    "14": "NotFound",
}


def status_error(message: str) -> BridgeError:
    """Our error for the message of an OnnxRuntimeException, which starts with its status."""
    found = re.match(r"\[ErrorCode:(\w+)\]", message)
    status = _RENAMED.get(found[1], found[1]) if found else "Fail"
    return with_status(type(runtime_error(message)), status if hasattr(classes, status) else "Fail", message)


def with_status(kind: type[BridgeError], status: str, *args: object) -> BridgeError:
    """A `kind` of error that is also of the class named `status`: ours, and onnxruntime's if loaded."""
    theirs = getattr(sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state"), status, None)
    return _combined(kind, status, theirs)(*args)  # type: ignore[arg-type]  # a class is hashable


@cache
def _combined(kind: type[BridgeError], status: str, theirs: type | None) -> type[BridgeError]:
    def reduce(error: BridgeError) -> tuple[object, ...]:
        return with_status, (kind, status, *error.args), vars(error)

    bases = (kind, getattr(classes, status), *([theirs] if theirs else []))
    return type(kind.__name__, bases, {"__module__": kind.__module__, "__reduce__": reduce})
