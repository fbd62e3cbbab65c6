"""A new case, whose expected outputs are what an engine gives."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from bridge import serde, testdata
from bridge.conformance.engines import ENGINES, _open_dotnet, _open_python, _open_reference
from bridge.conformance.worker import Lost, Worker
from bridge.errors import FileAccessError, InvalidValueError, RunError
from bridge.files import StrPath
from bridge.testdata.layout import read_layout
from bridge.testdata.seeded import Shapes

_SESSIONS = {"dotnet": _open_dotnet, "python": _open_python, "reference": _open_reference}
_SECONDS = 24 * 3600


def record(
    model: StrPath,
    folder: StrPath,
    inputs: Sequence[StrPath] = (),
    *,
    shapes: Shapes | None = None,
    seed: int | None = None,
    engine: str = "dotnet",
    ort_dir: StrPath | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Run `model` in a worker process on the files `inputs`, or else on seeded values, and save the case.

    Returns a line for each value written. An earlier case in `folder` is refused unless `overwrite`.
    """
    if engine not in _SESSIONS:
        raise InvalidValueError(
            f"cannot record with the engine {engine!r}; choose from {', '.join(_SESSIONS)}"
        )
    if inputs and (shapes or seed is not None):
        raise InvalidValueError("--shape and --seed are for random inputs: leave them out, or --inputs")
    target = Path(folder)
    if not overwrite and target.is_dir() and read_layout(target).data_sets:
        raise FileAccessError(f"{target}: already holds a case: pass --overwrite, or choose another folder")
    job = partial(_record, Path(model), target, list(inputs), shapes, seed or 0, engine)
    with closing(Worker(f"the {engine} engine", partial(ENGINES[engine].start, ort_dir))) as worker:
        (answer,) = worker.call_each([job], _SECONDS)
    if isinstance(answer, Lost):
        raise RunError(f"the {engine} engine did not survive {model}: {answer.detail}")
    return answer


def _record(
    path: Path, folder: Path, files: list[StrPath], shapes: Shapes | None, seed: int, engine: str
) -> list[str]:
    model = serde.load(path)
    inputs = testdata.load_inputs(model, files) if files else testdata.random_inputs(model, shapes, seed)
    names = list(dict.fromkeys(value.name or "" for value in model.graph.outputs))
    case = testdata.Case(folder.name, model, path)
    with _SESSIONS[engine](case) as run:
        outputs = dict(zip(names, run(names, inputs), strict=True))
    testdata.save_case(replace(case, data_sets=[testdata.bind(model, inputs, outputs)]), folder)
    sides = ("input ", inputs), ("output", outputs)
    return [f"{role} {name}: {data.type}" for role, values in sides for name, data in values.items()]
