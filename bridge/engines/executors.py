"""Runs calls on a concurrent.futures.Executor, whose workers may be on other machines."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from bridge.errors import BridgeError, InvalidValueError, SetupError

T = TypeVar("T")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


def in_order(executor: Executor, calls: Iterable[Callable[[], T]], ahead: int) -> Iterator[T]:
    """Yield the calls' results in order. At most `ahead` calls are pending, which bounds the memory."""
    running: deque[Future[T]] = deque()
    try:
        for call in calls:
            running.append(executor.submit(call))
            if len(running) >= ahead:
                yield _result(executor, running.popleft())
        while running:
            yield _result(executor, running.popleft())
    finally:
        for future in running:
            future.cancel()


def _result(executor: Executor, future: Future[T]) -> T:
    while not wait([future], 1).done:  # On Windows, Ctrl-C does not end a wait.
        if isinstance(executor, _Dask):
            executor.wait_for_a_worker()
    try:
        return future.result()
    except BridgeError:
        raise
    except Exception as error:  # Executors share no base for a lost worker. It must not pass for a verdict.
        raise SetupError(f"a worker failed: {type(error).__name__}: {error}") from error


class _Dask(Executor):
    """Dask's executor, made to fail once its last worker has gone. By itself it would wait for ever."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address, self._executor = client, address, client.get_executor(pure=False)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = self._executor.submit(fn, *args, **kwargs)
        return future

    def wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise SetupError(f"the Dask scheduler at {self._address} has no workers") from None


@contextmanager
def dask_executor(address: str | None) -> Iterator[Executor | None]:
    """The executor of the Dask cluster whose scheduler is at `address`, if one is given."""
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise SetupError('--scheduler needs Dask: run `pip install "onnx-dotnet-bridge[dask]"`') from None
    try:
        client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InvalidValueError(f"there is no Dask scheduler at {address}: {error}") from None
    with client:
        executor = _Dask(client, address)
        executor.wait_for_a_worker()
        yield executor
