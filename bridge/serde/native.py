"""Calls into onnx's C++, which some models crash. They run in one worker, kept for as long as we live."""

import atexit
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bridge.errors import FormatError
from bridge.worker import Lost, Worker

T = TypeVar("T")

_TIMEOUT = 600


@dataclass(frozen=True)
class _Refusal:
    """onnx's error as a result, since an error that is raised costs the worker its process."""

    message: str


class _Shared:
    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.worker = Worker("the worker for onnx", _load_onnx)


def _load_onnx() -> None:
    """Do nothing: to find this function, the child imports this package, and with it onnx."""


_shared = _Shared()
atexit.register(lambda: _shared.worker.close())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Shared.__init__, _shared))  # The process is the parent's.


def call_onnx(function: Callable[..., T], *args: object, **kwargs: object) -> T:
    """Call `function` in the worker. Whatever it raises is a FormatError, and so is a crash or a hang."""
    with _shared.turn:
        (answer,) = _shared.worker.call_each([partial(_attempt, function, *args, **kwargs)], _TIMEOUT)
    if isinstance(answer, Lost):
        raise FormatError(f"onnx {'hung' if answer.timed_out else 'crashed'} on it: {answer.detail}")
    if isinstance(answer, _Refusal):
        raise FormatError(answer.message)
    return answer


def _attempt(function: Callable[..., T], *args: object, **kwargs: object) -> T | _Refusal:
    try:
        return function(*args, **kwargs)
    except Exception as error:  # C++ failures arrive as many unrelated classes, and the parser's hold bytes.
        cause = error.args[0] if error.args else None
        return _Refusal((cause.decode(errors="replace") if isinstance(cause, bytes) else str(error)).strip())
