"""The engines, as a worker process sees them. Each imports its runtime only once it starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bridge import compare, ir, serde, testdata
from bridge.conformance.results import Result, Status
from bridge.conformance.samples import sample
from bridge.errors import BridgeError, SetupError, UnsupportedError
from bridge.files import StrPath

Run = Callable[[list[str], dict[str, ir.Data]], list[ir.Data]]
"""Computes the named outputs from the given inputs."""

_FATAL_ONLY = 4
_OPTIMIZED = "ORT_ENABLE_ALL"


@dataclass(frozen=True)
class Engine:
    """Two functions that pickle: `start(ort_dir)` gives versions by component, `check(folder)` a result."""

    start: Callable[[StrPath | None], dict[str, str]]
    check: Callable[[Path], Result]


def check(open_session: Callable[[testdata.Case], AbstractContextManager[Run]], folder: Path) -> Result:
    """Run every data set of a case. The result is that of the first of the worst."""
    try:
        case = testdata.load_case(folder)
    except BridgeError as error:
        return Result(Status.ERROR, str(error), unreadable=True)
    except Exception as error:
        return _failure(error)
    nodes = case.model.graph.all_nodes()
    operators = {".".join(filter(None, (node.domain, node.op_type))) for node in nodes}
    return replace(_check_case(open_session, case), operators=tuple(sorted(operators)))


def _check_case(
    open_session: Callable[[testdata.Case], AbstractContextManager[Run]], case: testdata.Case
) -> Result:
    try:
        with open_session(case) as run:
            results = [_check_data_set(run, case, data_set) for data_set in case.data_sets]
    except Exception as error:
        return _failure(error)
    worst = max(results, key=lambda result: result.status.severity)
    if worst.status is Status.PASS or len(results) == 1:
        return worst
    return replace(worst, detail=f"{case.data_sets[results.index(worst)].name}: {worst.detail}")


def _check_data_set(run: Run, case: testdata.Case, data_set: testdata.DataSet) -> Result:
    try:
        outputs = run(list(data_set.outputs), data_set.inputs)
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


def _failure(error: Exception) -> Result:
    status = Status.UNSUPPORTED if isinstance(error, UnsupportedError) else Status.ERROR
    kind = "" if isinstance(error, BridgeError) else f"{type(error).__name__}: "
    return Result(status, f"{kind}{error}".strip())


def _start_dotnet(ort_dir: StrPath | None) -> dict[str, str]:
    from bridge import dotnet

    dotnet.start(ort_dir=ort_dir)
    return dotnet.versions()


@contextmanager
def _open_dotnet(case: testdata.Case, level: str = _OPTIMIZED) -> Iterator[Run]:
    from bridge import dotnet

    options = dotnet.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.graph_optimization_level = dotnet.GraphOptimizationLevel[level]
    with dotnet.InferenceSession(case.model_path, options) as session:
        yield session.run_data


def _check_csharp(folder: Path) -> Result:
    from bridge.dotnet import cases

    try:
        differences = cases.verify(folder)
    except cases.UnreadableCaseError as error:
        return Result(Status.ERROR, str(error), unreadable=True)
    except BridgeError as error:
        return _failure(error)
    return Result(Status.PASS) if differences is None else Result(Status.MISMATCH, differences)


def _start_python(ort_dir: StrPath | None) -> dict[str, str]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(
            f"the python engine cannot import onnxruntime ({error}): install it, or use --engines dotnet"
        ) from error
    return {"onnxruntime_python": onnxruntime.__version__}


@contextmanager
def _open_python(case: testdata.Case, level: str = _OPTIMIZED) -> Iterator[Run]:
    import onnxruntime

    from bridge.conformance.python_session import PythonSession

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    yield PythonSession(case, options).run_data


def _start_reference(ort_dir: StrPath | None) -> dict[str, str]:
    import onnx

    import bridge.conformance.reference_session  # noqa: F401  (so that no case's time limit pays for it)

    return {"onnx": onnx.__version__}


@contextmanager
def _open_reference(case: testdata.Case, level: str = _OPTIMIZED) -> Iterator[Run]:
    from bridge.conformance.reference_session import ReferenceSession

    yield ReferenceSession(case).run_data


SESSIONS: dict[str, Callable[[testdata.Case, str], AbstractContextManager[Run]]] = {
    "dotnet": _open_dotnet,
    "python": _open_python,
    "reference": _open_reference,
}
"""The engines whose outputs reach Python."""

ENGINES = {
    "dotnet": Engine(_start_dotnet, partial(check, _open_dotnet)),
    "python": Engine(_start_python, partial(check, _open_python)),
    "csharp": Engine(_start_dotnet, _check_csharp),
    "reference": Engine(_start_reference, partial(check, _open_reference)),
}


def outputs(
    engine: str, path: Path, feeds: list[dict[str, ir.Data]], level: str = _OPTIMIZED
) -> list[dict[str, ir.Data]]:
    """All of a model's outputs for each feed, at this level of graph optimisation."""
    model = serde.load(path)
    names = list(dict.fromkeys(value.name or "" for value in model.graph.outputs))
    with SESSIONS[engine](testdata.Case(path.stem, model, path), level) as run:
        return [dict(zip(names, run(names, feed), strict=True)) for feed in feeds]
