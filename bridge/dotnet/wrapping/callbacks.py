"""Answers .NET's calls into Python, on whichever thread they come."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Any

from bridge.dotnet.protos import to_clr_proto
from bridge.dotnet.values import to_ort_value
from bridge.dotnet.wire import Handle, Operation, Request, address_of, callback
from bridge.dotnet.wrapping import registry
from bridge.dotnet.wrapping.arguments import write
from bridge.dotnet.wrapping.kinds import Step
from bridge.dotnet.wrapping.results import ask, tables
from bridge.errors import BridgeError

_PATIENCE = 0.02
_CROSSINGS = "bridge.dotnet.wrapping.members", "bridge.dotnet.wire"


@cache
def connect() -> Any:
    """The cache keeps the callback alive."""
    function = callback(_asked)
    ask(Step.CONNECT, int(address_of(function)))
    return function


class _Question:
    """It lets go of .NET's side with the answer, since an exception's frames may keep this for long."""

    def __init__(self, number: int) -> None:
        self.handle: Handle | None = Handle(number)

    def answer(self, result: Any, keeps: bool) -> None:
        write(request := self._request(has_failed=False), result, keeps)
        self._send(request)

    def fail(self, error: BaseException) -> None:
        request = self._request(has_failed=True)
        request.bytes(f"{type(error).__name__}: {error}".encode(errors="replace"))
        request.words.append(registry.register(error, is_owned=True).number)
        self._send(request)

    def _request(self, *, has_failed: bool) -> Request:
        return Request(Operation.WRAP, Step.ANSWER, self.handle.number if self.handle else 0, has_failed)

    def _send(self, request: Request) -> None:
        with suppress(SystemExit):  # The process is ending.
            request.send()
        self.handle = None


def _asked(number: int) -> None:
    question = _Question(number)
    try:
        what, subject, *arguments = ask(Step.ARGUMENTS, question.handle)
        entry = registry.entries.get(subject)
        result = _QUESTIONS[what](entry and entry.value, *arguments)
        if entry and what == "call" and inspect.isawaitable(result):
            _schedule(question, result, entry)
        else:
            question.answer(result, keeps=what == "call")
    except BaseException as error:
        question.fail(error)


def _schedule(question: _Question, awaitable: Awaitable[Any], entry: registry.Entry) -> None:
    """Run it on the loop on which its function was passed or, if that waits for .NET, on a new one."""
    claim, loop = threading.Lock(), entry.loop

    async def run() -> None:
        try:
            question.answer(await awaitable, keeps=True)
        except BaseException as error:
            question.fail(error)

    def on_the_loop() -> None:
        if claim.acquire(blocking=False):
            registry.coroutines.add(task := asyncio.ensure_future(run()))
            task.add_done_callback(registry.coroutines.discard)

    def watch() -> None:
        waits = 0
        while loop and loop.is_running() and not claim.locked() and waits < 2:
            threading.Event().wait(_PATIENCE)
            waits = waits + 1 if _is_in_dotnet(entry.thread) else 0
        if claim.acquire(blocking=False):
            asyncio.run(run())

    if loop and loop.is_running():
        with suppress(RuntimeError):  # It has just closed.
            loop.call_soon_threadsafe(on_the_loop)
    threading.Thread(target=watch, daemon=True).start()


def _is_in_dotnet(thread: int) -> bool:
    frame = sys._current_frames().get(thread)
    return frame is not None and frame.f_globals["__name__"] in _CROSSINGS


def _takes(function: Any, count: int) -> bool | None:
    """Whether it is a coroutine function, or None if it does not take so many arguments."""
    try:
        with suppress(ValueError):  # It has no signature.
            inspect.signature(function).bind(*range(count))
    except TypeError:
        return None
    return inspect.iscoroutinefunction(function)


def _as_onnx(value: Any, name: str) -> Any:
    """The .NET object, or why there is none."""
    try:
        if hasattr(value, "DESCRIPTOR"):
            from bridge import serde

            value = serde.from_proto(value)
        return to_ort_value(value).detach() if name == "OrtValue" else to_clr_proto(value)
    except BridgeError as error:
        return str(error)


def _release(_: None, numbers: Any) -> None:
    for number in numbers.tolist():
        registry.owned.pop(number, None)


_QUESTIONS: dict[str, Callable[..., Any]] = {
    "call": lambda function, *arguments: function(*arguments),
    "takes": _takes,
    "equals": lambda function, number: bool(function == registry.entries[number].value),
    "onnx": _as_onnx,
    "columns": lambda *given: tables().columns(*given),
    "arrow": lambda *given: tables().export_batch(*given),
    "release": _release,
}
