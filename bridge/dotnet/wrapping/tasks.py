""".NET's tasks and asynchronous streams, for asyncio and for plain code."""

import asyncio
import concurrent.futures
import time
from collections.abc import AsyncIterator, Coroutine, Generator, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from bridge.dotnet.wrapping import registry
from bridge.errors import RunError

_SLICE = 0.05  # So long a wait does not notice Ctrl-C.
_STUCK = 2  # For so many seconds a wait may hold up a coroutine that .NET has called.


class Task(Coroutine[Any, Any, Any]):
    """A .NET task, which runs already. Await it, or call `result`. Cancelling reaches its token."""

    def __init__(self, running: Any) -> None:
        self._running, self._memory, self._is_cancelled = running, None, False

    def _keep(self, memory: Any) -> None:
        self._memory = self._memory or memory

    def done(self) -> bool:
        return bool(self._running.Wait(0))

    def cancel(self) -> bool:
        """Ask the task to stop. It gives False if the task has ended, or takes no token."""
        self._is_cancelled = not self.done() and self._running.Cancel()
        return self._is_cancelled

    def result(self, timeout: float | None = None) -> Any:
        """Wait, while other threads and the task's own calls into Python go on. Ctrl-C cancels the task."""
        end = float("inf") if timeout is None else time.monotonic() + timeout
        stuck = time.monotonic() + _STUCK if timeout is None and _holds_up_a_coroutine() else end
        try:
            while not self._running.Wait(int(1000 * max(0, min(_SLICE, end - time.monotonic())))):
                if time.monotonic() >= end:
                    raise TimeoutError(f"the task has not ended within {timeout:g} s")
                if time.monotonic() >= stuck and timeout is None:
                    raise RunError("result() blocks the loop of a coroutine that .NET waits for: use await")
        except KeyboardInterrupt:
            self.cancel()
            raise
        return self._running.Result()

    async def _wait(self) -> Any:
        if not self.done():
            ended = asyncio.Event()
            self._running.WhenDone(partial(_wake, asyncio.get_running_loop(), ended))
            try:
                await ended.wait()
            except asyncio.CancelledError:
                self.cancel()
                raise
        try:
            return self._running.Result()
        except concurrent.futures.CancelledError:
            if self._is_cancelled:
                raise asyncio.CancelledError from None
            raise

    def __await__(self) -> Generator[Any, None, Any]:
        return self._wait().__await__()

    # With these it is a coroutine, which `asyncio.run` and `create_task` ask for.

    def send(self, value: Any) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        if "_steps" not in vars(self):  # It was cancelled before its first step.
            self.cancel()
        return self._steps.throw(*error)

    def close(self) -> None:
        self._steps.close()

    @cached_property
    def _steps(self) -> Coroutine[Any, Any, Any]:
        return self._wait()


def _holds_up_a_coroutine() -> bool:
    loop = registry.running_loop()
    return loop is not None and any(
        task.get_loop() is loop and not task.done() and task is not asyncio.current_task()
        for task in registry.coroutines.copy()
    )


def _wake(loop: asyncio.AbstractEventLoop, ended: asyncio.Event) -> None:
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(ended.set)


class Stream:
    """An IAsyncEnumerable, for `async for` or `for`. Leaving the loop disposes of its enumerator."""

    def __init__(self, streaming: Any) -> None:
        self._streaming, self._memory = streaming, None

    def _keep(self, memory: Any) -> None:
        self._memory = self._memory or memory

    async def __aiter__(self) -> AsyncIterator[Any]:
        steps, is_cancelled = self._streaming.Open(), False
        try:
            while (step := await steps.Next())[0]:
                yield step[1]
        except asyncio.CancelledError:
            is_cancelled = True
            raise
        finally:
            closing = steps.Close()
            if not is_cancelled:  # A step that ignores its token must not hold up the cancellation.
                await closing

    def __iter__(self) -> Iterator[Any]:
        steps = self._streaming.Open()
        try:
            while (step := steps.Next().result())[0]:
                yield step[1]
        finally:
            steps.Close().result()
