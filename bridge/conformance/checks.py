"""Checks one case folder on one engine. This runs in the engine's worker process."""

import pickle
from dataclasses import replace
from pathlib import Path

from bridge import compare, testdata
from bridge.conformance.prepared import PreparedCase
from bridge.conformance.results import Result, Status
from bridge.conformance.samples import sample
from bridge.engines.sessions import LEVELS, Engine, Session
from bridge.errors import BridgeError, UnsupportedError


def check_case(engine: Engine, folder: Path) -> Result:
    """Run every data set of a case, and return the worst result. Of equally bad ones, that is the first."""
    return read_and_check(engine, folder, share=False)[0]


def read_and_check(engine: Engine, folder: Path, share: bool) -> tuple[Result, bytes | None]:
    """`check_case`. With `share`, it also gives the case for `check_shared`, unless that is large."""
    if engine.open is None:
        return _check_in_csharp(folder), None
    try:
        case = PreparedCase.read(folder)
        shared = case.pickled() if share else None  # before the engine can write to the values
    except BridgeError as error:
        return Result(Status.ERROR, str(error), unreadable=True), None
    except Exception as error:
        return _failure(error), None
    return _check(engine, case), shared


def check_shared(engine: Engine, shared: bytes) -> tuple[Result, None]:
    """`read_and_check` for a case that another engine's worker has read."""
    return _check(engine, pickle.loads(shared)), None


def described(result: Result, folder: Path) -> Result:
    """Add the case's operators and dtypes to the result of a worker that was lost."""
    try:
        case = PreparedCase.read(folder)
    except BridgeError:
        return result
    return replace(result, operators=case.operators, dtypes=case.dtypes)


def _check(engine: Engine, case: PreparedCase) -> Result:
    assert engine.open is not None
    try:
        result = _check_data_sets(engine.open(case.model_path, case.output_types, LEVELS[-1]), case)
    except Exception as error:
        result = _failure(error)
    return replace(result, operators=case.operators, dtypes=case.dtypes)


def _check_data_sets(session: Session, case: PreparedCase) -> Result:
    results = [_check_data_set(session, case, data_set) for data_set in case.data_sets]
    worst = max(results, key=lambda result: result.status.severity)
    if worst.status is Status.PASS:
        return replace(worst, unchecked=case.unchecked)
    if len(results) == 1:
        return worst
    return replace(worst, detail=f"{case.data_sets[results.index(worst)].name}: {worst.detail}")


def _check_data_set(session: Session, case: PreparedCase, data_set: testdata.DataSet) -> Result:
    try:
        outputs = session.run_data(list(data_set.outputs), data_set.inputs)
    except BridgeError as error:
        return _failure(error)
    found = [
        (f"output {name!r}: {difference}", sample(name, actual, expected, difference))
        for (name, expected), actual in zip(data_set.outputs.items(), outputs, strict=True)
        if (difference := compare.difference(actual, expected, case.tolerance)) is not None
    ]
    if not found:
        return Result(Status.PASS)
    lines, samples = zip(*found, strict=True)
    return Result(Status.MISMATCH, "\n".join(lines), samples=tuple(filter(None, samples)))


def _check_in_csharp(folder: Path) -> Result:
    from bridge.dotnet import cases

    gaps: list[str] = []
    try:
        differences = cases.verify(folder, gaps.append)
    except cases.UnreadableCaseError as error:
        return Result(Status.ERROR, str(error), unreadable=True)
    except BridgeError as error:
        return _failure(error)
    if differences is None:
        return Result(Status.PASS, unchecked=tuple(gaps))
    return Result(Status.MISMATCH, differences)


def _failure(error: Exception) -> Result:
    status = Status.UNSUPPORTED if isinstance(error, UnsupportedError) else Status.ERROR
    kind = "" if isinstance(error, BridgeError) else f"{type(error).__name__}: "
    return Result(status, f"{kind}{error}".strip())
