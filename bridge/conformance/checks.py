"""Checks one case folder on one engine. This runs in the engine's worker process."""

from dataclasses import replace
from pathlib import Path

from bridge import compare, testdata
from bridge.conformance.gaps import unchecked
from bridge.conformance.results import Result, Status
from bridge.conformance.samples import sample
from bridge.engines.sessions import LEVELS, Engine, Session
from bridge.errors import BridgeError, UnsupportedError


def check_case(engine: Engine, folder: Path) -> Result:
    """Run every data set of a case, and return the worst result. Of equally bad ones, that is the first."""
    if engine.open is None:
        return _check_in_csharp(folder)
    try:
        case = testdata.load_case(folder)
    except BridgeError as error:
        return Result(Status.ERROR, str(error), unreadable=True)
    except Exception as error:
        return _failure(error)
    try:
        assert case.model_path is not None
        result = _check_data_sets(engine.open(case.model_path, case.model, LEVELS[-1]), case)
    except Exception as error:
        result = _failure(error)
    nodes = case.model.graph.all_nodes()
    operators = {".".join(filter(None, (node.domain, node.op_type))) for node in nodes}
    return replace(result, operators=tuple(sorted(operators)))


def _check_data_sets(session: Session, case: testdata.Case) -> Result:
    results = [_check_data_set(session, case, data_set) for data_set in case.data_sets]
    worst = max(results, key=lambda result: result.status.severity)
    if worst.status is Status.PASS:
        return replace(worst, unchecked=tuple(unchecked(case)))
    if len(results) == 1:
        return worst
    return replace(worst, detail=f"{case.data_sets[results.index(worst)].name}: {worst.detail}")


def _check_data_set(session: Session, case: testdata.Case, data_set: testdata.DataSet) -> Result:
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
