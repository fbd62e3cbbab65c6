"""Work on a concurrent.futures.Executor, whose workers may be on other machines."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

from bridge.errors import BridgeError, InvalidValueError, SetupError

T = TypeVar("T")

_CONNECT_SECONDS = 10


def in_order(executor: Executor, calls: Iterable[Callable[[], T]], ahead: int) -> Iterator[T]:
    """Each call's result. At most `ahead` calls are out at a time, which bounds the memory."""
    running: deque[Future[T]] = deque()
    try:
        for call in calls:
            running.append(executor.submit(call))
            if len(running) >= ahead:
                yield _result(running.popleft())
        while running:
            yield _result(running.popleft())
    finally:
        for future in running:
            future.cancel()


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    except BridgeError:
        raise
    except Exception as error:  # Executors share no base for a lost worker. It must not pass for a verdict.
        raise SetupError(f"a worker failed: {type(error).__name__}: {error}") from error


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
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError:
            raise SetupError(f"the Dask scheduler at {address} has no workers") from None
        yield client.get_executor(pure=False)
