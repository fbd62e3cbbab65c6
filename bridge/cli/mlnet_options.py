"""The flags that `validate` and `export` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bridge.cli import options
from bridge.errors import InvalidValueError

if TYPE_CHECKING:
    from bridge.mlnet import Validation

Model = Annotated[Path, typer.Argument(metavar="MODEL.zip", help="An ML.NET model that you trust.")]
BatchSize = Annotated[
    int, typer.Option(metavar="N", help="Rows in a batch. With 1, wrong batches do not fail the run.")
]
Fields = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="COLUMN=FIELD", help="Feed a column from a field, by name or number."),
]
Types = Annotated[
    list[str] | None,
    typer.Option("--type", metavar="COLUMN=TYPE", help="A column's type, for a model with no schema."),
]
Probe = Annotated[bool, typer.Option("--probe", help="Also try edge rows, such as unseen text and NaN.")]
Assemblies = Annotated[
    list[Path] | None, typer.Option(metavar="FILE.dll", help="Your library, as for CustomMapping.")
]
SaveCase = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Write a test case with ML.NET's answers.")
]


def pairs(flag: str, noun: str, given: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        name, _, value = text.partition("=")
        if not (name and value) or found.setdefault(name, value) != value:
            raise InvalidValueError(f"{flag} takes COLUMN={noun}, once for each column; got {text!r}")
    return found


def report(result: "Validation", json: Path | None, junit: Path | None, html: Path | None) -> None:
    from bridge.report import validation_files as files
    from bridge.report.validation_text import print_validation

    options.report(
        result,
        print_validation,
        (json, files.write_validation_json),
        (junit, files.write_validation_junit),
        (html, files.write_validation_page),
    )
