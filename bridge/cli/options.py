"""The flags that commands share. A parameter of the flag's name gets the flag."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from bridge.errors import InvalidValueError
from bridge.files import check_writable

if TYPE_CHECKING:
    from bridge.report.sections import Sections

T = TypeVar("T")

Model = Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The model to run.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]PATH",
        help="A .npz, .npy, .pb or .txt file (repeat for more), or a data set or case folder. "
        "Without it, the inputs are random.",
    ),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=DIMS", help="The shape of a random input, or the size of a named dimension."),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the random inputs.")]
JsonFile = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write every result to this file.")
]
JunitFile = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write JUnit XML, for a CI server.")
]
HtmlFile = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write one self-contained web page.")
]
OrtDir = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        exists=True,
        file_okay=False,
        help="Run .NET on the ONNX Runtime in this build output folder.",
    ),
]
Rtol = Annotated[float, typer.Option(metavar="X", help="The relative tolerance for floats.")]
Atol = Annotated[float, typer.Option(metavar="X", help="The absolute tolerance for floats.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
]


def check_report_paths(*paths: Path | None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before the work, what would lose a report or one of `inputs` after it."""
    uses = {Path(os.path.realpath(path)): "an input" for path in inputs if path}
    for path in filter(None, paths):
        check_writable(path)
        target = Path(os.path.realpath(path))
        if path.exists() and not path.is_file():
            continue  # a device or a pipe
        if target in uses:
            raise InvalidValueError(f"{path}: writing it would overwrite {uses[target]}")
        uses[target] = "another output"


def report(
    result: T, show: Callable[[T], None], *files: tuple[Path | None, Callable[[T, Path], None]]
) -> None:
    """Write each report that has a path, then show the result. One that fails raises only after the rest."""
    with ExitStack() as pending:
        pending.callback(show, result)
        for path, write in reversed(files):
            if path is not None:
                pending.callback(write, result, path)


def report_sections(
    result: "Sections",
    document: Callable[[], dict[str, object]],
    json: Path | None,
    junit: Path | None,
    html: Path | None,
) -> None:
    from bridge.report import sections
    from bridge.report.json_report import write_document

    report(
        result,
        sections.print_sections,
        (json, lambda _, path: write_document(document(), path)),
        (junit, sections.write_sections_junit),
        (html, sections.write_sections_page),
    )
