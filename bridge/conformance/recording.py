"""Write case folders: from a model and its inputs, or from cases that exist."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from bridge import serde, testdata
from bridge.compare import Tolerance
from bridge.conformance.cases import CaseFolder
from bridge.engines import pool
from bridge.engines.sessions import WITH_SESSIONS, run_model
from bridge.errors import FileAccessError, InvalidValueError, RunError
from bridge.file_names import clash
from bridge.files import StrPath, accessing, patiently, spare_name, tidy_on_sigterm
from bridge.folders import discard_folder
from bridge.testdata.given import Given, GivenValues, check_given, is_given, raw_files
from bridge.testdata.seeded import seeded_inputs
from bridge.worker import Lost

_DEFAULT = Tolerance()


def record(
    model_path: StrPath,
    folder: StrPath,
    inputs: Given = (),
    *,
    outputs: Given = (),
    raw: Sequence[StrPath] | StrPath = (),
    map: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
    shapes: Sequence[str] = (),
    seed: int = 0,
    engine: str = "python",
    tolerance: Tolerance = _DEFAULT,
    ort_dir: StrPath | None = None,
    timeout: float = pool.MAX_TIMEOUT,
    on_note: Callable[[str], object] = lambda _: None,
) -> testdata.Case:
    """Run the model on `engine` in a worker process, save inputs and outputs as a case, and return it.

    `inputs` are files of values (see `read_inputs`), a table's path or a DataFrame. Without them, they are
    made up from `shapes` and `seed` (see `seeded_inputs`). `outputs` gives the expected values in the same
    ways, and the model is then not run. `map` and `encoding` apply to a table's file, and `on_note` is told
    of each guess or conversion. `raw` names the files, or folders of files, that the inputs were made from.
    """
    if engine not in WITH_SESSIONS:
        raise InvalidValueError(
            f"cannot record with the engine {engine!r}; choose from {', '.join(WITH_SESSIONS)}"
        )
    check_given(inputs, outputs, shapes)
    if is_given(raw) and not is_given(inputs):
        raise InvalidValueError("raw files need the inputs that were made from them: give --inputs too")
    pool.check_timeout(timeout)
    model = serde.load(model_path)
    given = GivenValues(model, map or {}, encoding)
    feeds = given.inputs(inputs) if is_given(inputs) else [seeded_inputs(model, shapes, seed)]
    expected = given.outputs(outputs, feeds) if is_given(outputs) else None
    files = raw_files(raw, inputs, len(feeds))
    given.check_map()
    for note in given.notes:
        on_note(note)
    if expected is None:
        with pool.engines_kept():
            answer, _ = pool.call(
                engine, ort_dir, partial(run_model, engine, Path(model_path), feeds), timeout
            )
        if isinstance(answer, Lost):
            raise RunError(f"{os.fspath(model_path)}: on the {engine} engine {answer.detail}")
        expected = answer
    data_sets = [
        testdata.bind(model, feed, results, f"test_data_set_{number}", raw=files[number])
        for number, (feed, results) in enumerate(zip(feeds, expected, strict=True))
    ]
    case = testdata.Case(Path(os.path.abspath(folder)).name, model, None, data_sets, tolerance)
    testdata.save_case(case, folder)
    return case


def save_cases(cases: Sequence[CaseFolder], folder: StrPath) -> None:
    """Copy cases byte for byte into a new or empty folder. ONNX's own go into a subfolder per suite."""
    target = Path(os.path.realpath(folder))
    draft = spare_name(target.parent)
    places = [_place(case) for case in cases]
    if fault := clash(place.as_posix() for place in places):
        raise InvalidValueError(f"cannot save these cases together, since {fault}: rename one")
    with accessing(folder), tidy_on_sigterm():
        if target.exists() and any(target.iterdir()):
            raise FileAccessError(f"{os.fspath(folder)}: is not empty: delete it, or save to another folder")
        if holder := next((case for case in cases if case.path.resolve() in target.parents), None):
            raise InvalidValueError(f"{os.fspath(folder)}: lies inside the case {holder.name!r}")
        try:
            for case, place in zip(cases, places, strict=True):
                shutil.copytree(case.path, draft / place, dirs_exist_ok=True)
            if target.exists():
                target.rmdir()
            patiently(draft.rename, target)
        finally:
            discard_folder(draft)


def _place(case: CaseFolder) -> Path:
    """A case's name starts at the root, or at a drive, if nothing shorter tells it from another's."""
    name = Path(case.suite, case.path.name) if case.suite else Path(case.name)
    return Path(re.sub(r"\W", "", name.drive), name.relative_to(name.anchor))
