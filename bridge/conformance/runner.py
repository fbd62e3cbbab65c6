"""Spread cases over worker processes, and gather their results."""

import gc
import os
import platform
import queue
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import onnx

from bridge import __version__
from bridge.conformance import known_failures
from bridge.conformance.baseline import read_baseline
from bridge.conformance.cases import CaseFolder
from bridge.conformance.checks import check_shared, described, read_and_check
from bridge.conformance.parcels import Parcel
from bridge.conformance.results import CaseResult, Report, Result, Status
from bridge.engines import naming
from bridge.engines.executors import in_order
from bridge.engines.pool import borrowed, check_timeout, engines_kept
from bridge.engines.sessions import ENGINES, Engine, Versions, engine_named
from bridge.errors import InvalidValueError
from bridge.files import StrPath
from bridge.worker import Lost, Worker

_MAX_DEFAULT_JOBS = 8
_BATCH_SIZE = 96
_BATCHES_PER_JOB = 8
_PARCELS_PER_CALL = 8
_CALLS_AHEAD = 32
_RECOMPILE_AFTER_MS = 10_000


class _Settings(NamedTuple):
    engines: tuple[str, ...]
    timeout: float
    ort_dir: StrPath | None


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
    executor: Executor | None = None,
    on_result: Callable[[CaseResult], object] = lambda _: None,
) -> Report:
    """Run every case on every engine, `jobs` cases at a time, with `timeout` seconds for each.

    An engine is one of ours, `package.module:Backend` or the path of a .NET library.

    A case that fails in any way is a result. An engine that cannot start raises. No worker process
    outlives the call. `on_result` is called from other threads, as cases end.

    With `baseline`, an earlier run's JSON report, only what got worse is a fault. Pass the `keyword` that
    selected `cases`, so that the baseline's other cases are not reported as missing.

    With `executor`, its workers get the cases, with their files, and keep their engines' processes running.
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

    settings = _Settings(tuple(chosen), timeout, ort_dir)
    if executor is None:
        rows, found = _run_locally(cases, settings, jobs, on_result)
    else:
        rows, found = _run_on(executor, cases, settings, on_result)
    versions = {"bridge": __version__, "python": platform.python_version(), "onnx": onnx.__version__} | found
    by_case = {row.case: row for row in rows}
    return Report(tuple(chosen), versions, tuple(by_case[case] for case in cases), allow_unsupported, earlier)


def _run_locally(
    cases: Sequence[CaseFolder], settings: _Settings, jobs: int, on_result: Callable[[CaseResult], object]
) -> tuple[list[CaseResult], Versions]:
    # Each job has a team of one worker per engine, so that no engine can damage the memory of another.
    jobs = min(jobs, len(cases))
    starts = {
        name: partial(_start, engine_named(name), name in ENGINES, settings.ort_dir)
        for name in settings.engines
    }
    teams = [
        {name: Worker(f"the {name} engine", start) for name, start in starts.items()} for _ in range(jobs)
    ]
    workers = [worker for team in teams for worker in team.values()]
    idle: queue.SimpleQueue[dict[str, Worker[Versions]]] = queue.SimpleQueue()
    for team in teams:
        idle.put(team)

    def check(batch: Sequence[CaseFolder]) -> list[CaseResult]:
        team = idle.get()
        try:
            results = check_cases(batch, team, settings.timeout)
        finally:
            idle.put(team)
        rows = [CaseResult(case, row) for case, row in zip(batch, results, strict=True)]
        for row in rows:
            on_result(row)
        return rows

    threads = ThreadPoolExecutor(jobs)
    try:
        rows = _gather([threads.submit(check, batch) for batch in _batches(cases, jobs)])
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.interrupt()
        threads.shutdown()
        for worker in workers:
            worker.close()

    return rows, {part: text for worker in workers for part, text in (worker.setup_result or {}).items()}


def _start(engine: Engine, is_ours: bool, ort_dir: StrPath | None) -> Versions:
    """Start an engine in a worker that serves one run of many short cases."""
    if is_ours:
        # Our C# is precompiled and only passes values on, so to compile it again costs more than it saves.
        os.environ.setdefault("DOTNET_TC_CallCountingDelayMs", f"{_RECOMPILE_AFTER_MS:x}")
    versions = engine.start(ort_dir)
    gc.freeze()
    return versions


def _batches(cases: Sequence[CaseFolder], jobs: int) -> list[Sequence[CaseFolder]]:
    """Batches save switches between processes. The last ones are smaller, so that the jobs end together."""
    count = min(len(cases), max(jobs * _BATCHES_PER_JOB, len(cases) // _BATCH_SIZE))
    # A stride separates neighbours, which are often equally slow.
    batches = [cases[first::count] for first in range(count)]
    quarters = [batch[first::4] for batch in batches[-jobs:] for first in range(4)]
    return [*batches[:-jobs], *filter(None, quarters)]


def _run_on(
    executor: Executor,
    cases: Sequence[CaseFolder],
    settings: _Settings,
    on_result: Callable[[CaseResult], object],
) -> tuple[list[CaseResult], Versions]:
    size = min(_PARCELS_PER_CALL, -(-len(cases) // _CALLS_AHEAD))
    calls = (
        partial(_check_parcels, [*map(Parcel.of, cases[start : start + size])], settings)
        for start in range(0, len(cases), size)
    )
    rows, versions = [], Versions()
    with engines_kept():
        for batch, found in in_order(executor, calls, _CALLS_AHEAD):
            versions |= found
            for row in batch:
                rows.append(row)
                on_result(row)
    return rows, versions


def _check_parcels(parcels: list[Parcel], settings: _Settings) -> tuple[list[CaseResult], Versions]:
    rows, versions = [CaseResult(parcel.case, {}) for parcel in parcels], Versions()
    with ExitStack() as stack:
        copies = [replace(parcel.case, path=stack.enter_context(parcel.opened())) for parcel in parcels]
        team = {name: stack.enter_context(borrowed(name, settings.ort_dir)) for name in settings.engines}
        for row, copy, results in zip(rows, copies, check_cases(copies, team, settings.timeout), strict=True):
            for name, result in results.items():
                detail = result.detail.replace(str(copy.path), str(row.case.path))
                row.results[name] = replace(result, detail=detail)
        for worker in team.values():
            versions |= worker.setup_result or {}
    return rows, versions


def choose_engines(names: Sequence[str]) -> list[str]:
    if not names:
        raise InvalidValueError(f"no engine given; {naming.choices()}")
    for name in names:
        naming.check(name)
    return list(dict.fromkeys(names))


def start_users_engines(team: Mapping[str, Worker[Versions]]) -> None:
    """Only loading a user's engine shows that it is none, and that error should not wait for any case."""
    for name, worker in team.items():
        if name not in ENGINES:
            worker.start()


def check_cases(
    batch: Sequence[CaseFolder], team: Mapping[str, Worker[Versions]], timeout: float
) -> list[dict[str, Result]]:
    """Each case's results by engine. The first worker to read a case passes it on to the others."""
    start_users_engines(team)
    rows: list[dict[str, Result]] = [{} for _ in batch]
    shared: list[bytes | None] = [None] * len(batch)
    # Ours read first, so that what they get has not been in the memory of a runtime under development.
    order = sorted(team, key=lambda name: name not in ENGINES)
    for name in order:
        engine = engine_named(name)
        calls: list[Callable[[], tuple[Result, bytes | None]]] = [
            partial(check_shared, engine, content)
            if content and engine.open
            else partial(read_and_check, engine, case.path, name != order[-1])
            for case, content in zip(batch, shared, strict=True)
        ]
        for index, answer in enumerate(team[name].call_each(calls, timeout)):
            result, content = (answer, None) if isinstance(answer, Lost) else answer
            rows[index][name] = _result(batch[index], name, result)
            shared[index] = shared[index] or content
    # A runtime's maintainer needs to see on which operators it crashes, even if no other engine ran.
    if (last := order[-1]) not in ENGINES:
        for case, row in zip(batch, rows, strict=True):
            if all(result.status in (Status.CRASH, Status.TIMEOUT) for result in row.values()):
                (known,) = team[last].call_each([partial(described, row[last], case.path)], timeout)
                row[last] = row[last] if isinstance(known, Lost) else known
    return [{name: row[name] for name in team} for row in rows]


def _result(case: CaseFolder, engine: str, answer: Result | Lost) -> Result:
    if isinstance(answer, Lost):
        return Result(Status.TIMEOUT if answer.timed_out else Status.CRASH, answer.detail)
    if answer.status is Status.PASS:
        return answer
    return replace(answer, known=known_failures.reason(case, answer, engine))


def _gather(futures: list[Future[list[CaseResult]]]) -> list[CaseResult]:
    """Wait for all results, but raise the first error as soon as there is one."""
    pending = set(futures)
    while pending:
        # Windows delivers Ctrl-C only between waits.
        done, pending = wait(pending, timeout=0.25, return_when=FIRST_EXCEPTION)
        for future in done:
            future.result()
    return [row for future in futures for row in future.result()]
