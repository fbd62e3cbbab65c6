"""The flags that every checking command takes. A parameter of the flag's name gets the flag."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from bridge.errors import InvalidValueError
from bridge.files import check_writable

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


def write_reports(*reports: tuple[Path | None, Callable[[Path], None]]) -> None:
    """Write each report that has a path. One that fails raises only after the others are written."""
    with ExitStack() as pending:
        for path, write in reversed(reports):
            if path is not None:
                pending.callback(write, path)
