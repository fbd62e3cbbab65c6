"""The threads of `run_async`. They are daemons: a ThreadPoolExecutor's would hold up the exit for a run."""

import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any

Outputs = list[Any]
_Job = tuple[Future[Outputs], Callable[[], Outputs], Callable[[Outputs, str], object]]


def submit(run: Callable[[], Outputs], then: Callable[[Outputs, str], object]) -> Future[Outputs]:
    """`then` gets the outputs and "", or else no outputs and the error, before the future is done."""
    _jobs().put((future := Future[Outputs](), run, then))
    return future


@cache
def _jobs() -> SimpleQueue[_Job]:
    jobs: SimpleQueue[_Job] = SimpleQueue()

    def serve() -> None:
        while True:
            _do(*jobs.get())

    for _ in range((os.cpu_count() or 1) + 1):
        threading.Thread(target=serve, name="onnx-bridge run", daemon=True).start()
    return jobs


def _do(future: Future[Outputs], run: Callable[[], Outputs], then: Callable[[Outputs, str], object]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    outputs, failure = [], None
    try:
        outputs = run()
    except Exception as error:
        failure = error
    try:
        then(outputs, str(failure or ""))
    except Exception as error:
        traceback.print_exc()  # Code written for onnxruntime never looks at the future.
        failure = failure or error
    if failure:
        future.set_exception(failure)
    else:
        future.set_result(outputs)
