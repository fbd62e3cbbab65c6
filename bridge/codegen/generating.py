"""Writes the C# projects for any ONNX file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge import serde, testdata
from bridge.codegen import managed_class
from bridge.codegen.accepted_feeds import made_acceptable, without_refused_rows
from bridge.codegen.answers import Answers, first_row, made_up_feeds
from bridge.codegen.api import describe
from bridge.codegen.names import ClassName
from bridge.codegen.program_proof import proven_program
from bridge.codegen.projects import Projects
from bridge.compare import Tolerance
from bridge.engines import pool
from bridge.files import StrPath, accessing
from bridge.serde.drafts import Draft
from bridge.testdata.given import Given, GivenValues, Run, check_given, is_given


@dataclass(frozen=True)
class Generated:
    """What `generate` wrote.

    Attributes:
        library, tests: The folders of the two projects.
        notes: Where the tests' inputs and answers come from, and which files were overwritten.
        failure: Why the tests will fail, or "".
    """

    library: Path
    tests: Path
    notes: tuple[str, ...]
    failure: str

    @property
    def exit_code(self) -> int:
        return 1 if self.failure else 0


def generate(
    model_path: StrPath,
    folder: StrPath,
    name: str,
    *,
    runtime: str = "onnxruntime",
    inputs: Given = (),
    outputs: Given = (),
    map: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
    shapes: Sequence[str] = (),
    seed: int = 0,
    rtol: float = 1e-3,
    atol: float = 1e-5,
    force: bool = False,
    timeout: float = pool.DEFAULT_TIMEOUT,
) -> Generated:
    """Write a C# library for a model, and its test project, into `folder`. `name` is such as "Shop.Churn".

    The tests hold `inputs`, or else values made up from `shapes` and `seed`. They expect `outputs`, or else
    what Python's ONNX Runtime computes. These arguments are as for `bridge.conformance.record`. Unless
    `force` is true, nothing is written if that would overwrite a file that you have changed or added.

    With the `runtime` "managed", the library is plain C# that needs no ONNX Runtime. It is written only if it
    agrees with ONNX Runtime on the tests' inputs, and on further rows that are made up from `seed`.
    """
    is_managed = managed_class.is_wanted(runtime)
    check_given(inputs, outputs, shapes)
    pool.check_timeout(timeout)
    tolerance, projects = Tolerance(rtol, atol), Projects(folder, name, force)
    model, path = serde.load(model_path), Path(model_path)
    api = describe(model)  # A model that C# cannot take is refused before it is run.
    with accessing(path):
        content = None if Draft(model).has_external_data else path.read_bytes()
    given = GivenValues(model, map or {}, encoding)
    if is_given(inputs):
        feeds, spare = given.inputs(inputs), list[Run]()
    else:
        made_up = made_up_feeds(model, shapes, seed)
        feeds, spare = ([made_acceptable(feed, api.inputs) for feed in part] for part in made_up)
    expected = given.outputs(outputs, feeds) if is_given(outputs) else [None] * len(feeds)
    given.check_map()
    runs, left_out = without_refused_rows([*zip(feeds, expected, strict=True)], api.inputs)
    if api.is_table and is_given(inputs) and not is_given(outputs):
        spare = first_row(runs[0][0])
    answers = Answers(
        path, tolerance, timeout, made_up=not is_given(inputs), on_dotnet=is_given(outputs) or not is_managed
    )
    with pool.engines_kept():
        for feed, known in runs:
            answers.add(feed, known)
        for feed in spare:
            answers.add_if_agreed(feed)
        data_sets = [testdata.bind(model, *run) for run in answers.runs]
        case = testdata.Case("case", model, None, data_sets, tolerance)
        notes, program = [*given.notes, *left_out, *answers.notes()], b""
        if is_managed:
            managed_class.check(api := describe(model, data_sets), ClassName.parse(name))
            program, rows = proven_program(path, case, api, seed, timeout)
            notes.append(f"the managed runtime agrees with ONNX Runtime on {rows:,} rows")
    notes += projects.write(case, content, program)
    return Generated(projects.library, projects.tests, tuple(notes), answers.failure)
