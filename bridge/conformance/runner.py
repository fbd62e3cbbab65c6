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
from bridge.conformance.baseline import read_baseline
from bridge.conformance.cases import CaseFolder
from bridge.conformance.engines import ENGINES, Engine
from bridge.conformance.results import CaseResult, Report, Result, Status
from bridge.conformance.worker import Lost, Worker
from bridge.errors import InvalidValueError
from bridge.files import StrPath

_MAX_DEFAULT_JOBS = 8
_BATCH_SIZE = 32
_BATCHES_PER_JOB = 16
MAX_TIMEOUT = 7 * 24 * 3600

_Versions = dict[str, str]


def run(
    cases: Sequence[CaseFolder],
    engines: Sequence[str] = ("dotnet", "python"),
    *,
    jobs: int | None = None,
    timeout: float = 60,
    ort_dir: StrPath | None = None,
    allow_unsupported: bool = False,
    baseline: StrPath | None = None,
    keyword: str = "",
    on_result: Callable[[CaseResult], object] = lambda _: None,
) -> Report:
    """Run every case on every engine, `jobs` cases at a time, with `timeout` seconds for each.

    A case that fails in any way is a result. An engine that cannot start raises. No worker process
    outlives the call. `on_result` is called from other threads, as cases end.

    With `baseline`, an earlier run's JSON report, only what got worse is a fault. `keyword` is the one that
    chose `cases`: the baseline's other cases are not missed.
    """
    chosen = choose_engines(engines)
    if jobs is None:
        jobs = min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS)
    if jobs < 1:
        raise InvalidValueError(f"the number of jobs must be at least 1, got {jobs}")
    check_timeout(timeout)
    if not cases:
        raise InvalidValueError("no cases to run")
    earlier = None if baseline is None else read_baseline(baseline, cases, list(chosen), keyword)

    # Engines share no process, so that one cannot damage the memory of another.
    teams = [{name: engine_worker(name, ort_dir) for name in chosen} for _ in range(min(jobs, len(cases)))]
    workers = [worker for team in teams for worker in team.values()]
    idle: queue.SimpleQueue[dict[str, Worker[_Versions]]] = queue.SimpleQueue()
    for team in teams:
        idle.put(team)

    def check(batch: Sequence[CaseFolder]) -> list[CaseResult]:
        team = idle.get()
        try:
            results = {name: check_cases(batch, name, team[name], timeout) for name in chosen}
        finally:
            idle.put(team)
        rows = [CaseResult(case, {name: results[name][i] for name in chosen}) for i, case in enumerate(batch)]
        for row in rows:
            on_result(row)
        return rows

    # Batches spare the switches between processes. Striding spreads neighbours, which are often slow alike.
    count = min(len(cases), max(len(teams) * _BATCHES_PER_JOB, len(cases) // _BATCH_SIZE))
    threads = ThreadPoolExecutor(len(teams))
    try:
        rows = _gather([threads.submit(check, cases[first::count]) for first in range(count)])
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
    return Report(tuple(chosen), versions, tuple(rows[case] for case in cases), allow_unsupported, earlier)


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= MAX_TIMEOUT:
        raise InvalidValueError(f"the timeout must be above 0 and at most {MAX_TIMEOUT} s, got {timeout:g}")


def engine_worker(name: str, ort_dir: StrPath | None) -> Worker[_Versions]:
    """A process for one engine, which starts at its first call."""
    return Worker(f"the {name} engine", partial(ENGINES[name].start, ort_dir))


def choose_engines(names: Sequence[str]) -> dict[str, Engine]:
    unknown = [name for name in names if name not in ENGINES]
    if unknown or not names:
        problem = f"unknown engine {unknown[0]!r}" if unknown else "no engine given"
        raise InvalidValueError(f"{problem}; choose from {', '.join(ENGINES)}")
    return {name: ENGINES[name] for name in names}


def check_cases(
    batch: Sequence[CaseFolder], engine: str, worker: Worker[_Versions], timeout: float
) -> list[Result]:
    answers = worker.call_each([partial(ENGINES[engine].check, case.path) for case in batch], timeout)
    return [_result(case, engine, answer) for case, answer in zip(batch, answers, strict=True)]


def _result(case: CaseFolder, engine: str, answer: Result | Lost) -> Result:
    if isinstance(answer, Lost):
        return Result(Status.TIMEOUT if answer.timed_out else Status.CRASH, answer.detail)
    return replace(answer, known=known_failures.reason(case, answer, engine))


def _gather(futures: list[Future[list[CaseResult]]]) -> dict[CaseFolder, CaseResult]:
    """All results, or the first error as soon as there is one."""
    pending = set(futures)
    while pending:
        # Windows delivers Ctrl-C only between waits.
        done, pending = wait(pending, timeout=0.25, return_when=FIRST_EXCEPTION)
        for future in done:
            future.result()
    return {row.case: row for future in futures for row in future.result()}
