"""Spread cases over worker processes, and gather their results."""

import os
import platform
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

import onnx

from bridge import __version__
from bridge.conformance import known_failures
from bridge.conformance.cases import CaseFolder
from bridge.conformance.engines import ENGINES, Engine
from bridge.conformance.results import CaseResult, Report, Result, Status
from bridge.conformance.worker import Lost, Worker
from bridge.errors import InvalidValueError
from bridge.files import StrPath

_MAX_DEFAULT_JOBS = 8
_MAX_TIMEOUT = 7 * 24 * 3600

_Versions = dict[str, str]


def run(
    cases: Sequence[CaseFolder],
    engines: Sequence[str] = ("dotnet", "python"),
    *,
    jobs: int | None = None,
    timeout: float = 60,
    ort_dir: StrPath | None = None,
    allow_unsupported: bool = False,
    on_result: Callable[[CaseResult], object] = lambda _: None,
) -> Report:
    """Run every case on every engine, `jobs` cases at a time, with `timeout` seconds for each.

    A case that fails in any way is a result. An engine that cannot start raises. No worker process
    outlives the call. `on_result` is called from other threads, as cases end.
    """
    chosen = _choose(engines)
    if jobs is None:
        jobs = min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS)
    if jobs < 1:
        raise InvalidValueError(f"the number of jobs must be at least 1, got {jobs}")
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise InvalidValueError(f"the timeout must be above 0 and at most {_MAX_TIMEOUT} s, got {timeout:g}")
    if not cases:
        raise InvalidValueError("no cases to run")

    # Engines share no process, so that one cannot damage the memory of another.
    teams = [
        {
            name: Worker(f"the {name} engine", partial(engine.start, ort_dir))
            for name, engine in chosen.items()
        }
        for _ in range(min(jobs, len(cases)))
    ]
    workers = [worker for team in teams for worker in team.values()]
    idle: queue.SimpleQueue[dict[str, Worker[_Versions]]] = queue.SimpleQueue()
    for team in teams:
        idle.put(team)

    def check(case: CaseFolder) -> CaseResult:
        team = idle.get()
        try:
            results = {name: _check(case, name, team[name], timeout) for name in chosen}
        finally:
            idle.put(team)
        row = CaseResult(case, results)
        on_result(row)
        return row

    threads = ThreadPoolExecutor(len(teams))
    try:
        rows = _gather([threads.submit(check, case) for case in cases])
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.interrupt()
        threads.shutdown()
        for worker in workers:
            worker.close()

    versions = {"bridge": __version__, "python": platform.python_version(), "onnx": onnx.__version__}
    for worker in workers:
        versions |= worker.setup_result or {}
    return Report(tuple(chosen), versions, rows, allow_unsupported)


def _choose(names: Sequence[str]) -> dict[str, Engine]:
    unknown = [name for name in names if name not in ENGINES]
    if unknown or not names:
        problem = f"unknown engine {unknown[0]!r}" if unknown else "no engine given"
        raise InvalidValueError(f"{problem}; choose from {', '.join(ENGINES)}")
    return {name: ENGINES[name] for name in names}


def _check(case: CaseFolder, engine: str, worker: Worker[_Versions], timeout: float) -> Result:
    result = worker.call(partial(ENGINES[engine].check, case.path), timeout)
    if isinstance(result, Lost):
        result = Result(Status.TIMEOUT if result.timed_out else Status.CRASH, result.detail)
    return replace(result, known=known_failures.reason(case, result))


def _gather(futures: list[Future[CaseResult]]) -> tuple[CaseResult, ...]:
    """All results in order, or the first error as soon as there is one."""
    pending = set(futures)
    while pending:
        # Windows delivers Ctrl-C only between waits.
        done, pending = wait(pending, timeout=0.25, return_when=FIRST_EXCEPTION)
        for future in done:
            future.result()
    return tuple(future.result() for future in futures)
