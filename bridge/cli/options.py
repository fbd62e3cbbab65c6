"""The flags that several commands share. A parameter with one of these types becomes a flag of its name."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bridge.errors import InvalidValueError
from bridge.files import check_writable

if TYPE_CHECKING:
    from bridge.report.formats import Content

Model = Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The model to run.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]PATH",
        help="A .npz, .npy, .pb or .txt file (repeat for more), or a data set or case folder. "
        "Without it, the inputs are random.",
    ),
]
GivenInputs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]PATH",
        help="A table such as a CSV or Parquet file, a .npz, .npy, .pb or .txt file (repeat for more), "
        "or a data set or case folder. Without it, the inputs are random.",
    ),
]
GivenOutputs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]PATH",
        help="Your own expected outputs, in the same forms as the inputs.",
    ),
]
FieldMap = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FIELD", help="Read an input or output from this field of the table."),
]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="The encoding of a text table, such as utf-16 or cp1252.")
]
Shapes = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=DIMS", help="The shape of a random input, or the size of a named dimension."),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the random inputs.")]
OrtDir = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        exists=True,
        file_okay=False,
        help="Use the ONNX Runtime in this .NET build output folder.",
    ),
]
Rtol = Annotated[float, typer.Option(metavar="X", help="The relative tolerance for floats.")]
Atol = Annotated[float, typer.Option(metavar="X", help="The absolute tolerance for floats.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", help="The time allowed for one call to an engine's process.")
]
CLASS_NAME = typer.Option("--name", metavar="NAME", help="The C# namespace and class, such as Shop.Churn.")
Runtime = Annotated[
    str,
    typer.Option(
        metavar="onnxruntime|managed",
        help="What runs the model in C#. `managed` is plain C#, with no native library.",
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Overwrite generated files even if you have changed them.")
]


def wrote_csharp(folder: Path, name: str) -> str:
    library = folder / name.rpartition(".")[2]
    return f"wrote the library {library} and its tests: run `dotnet test` in {library}.Tests"


def pairs(flag: str, noun: str, given: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        name, _, value = text.partition("=")
        if not (name and value) or found.setdefault(name, value) != value:
            raise InvalidValueError(f"{flag} takes COLUMN={noun}, once for each column; got {text!r}")
    return found


def _report_file(help: str) -> Any:
    return typer.Option(metavar="FILE", dir_okay=False, help=help)


@dataclass(frozen=True)
class Reports:
    """The report files that every checking command can write."""

    json: Annotated[Path | None, _report_file("Write every result to this JSON file.")] = None
    junit: Annotated[Path | None, _report_file("Write JUnit XML, for a CI server.")] = None
    html: Annotated[Path | None, _report_file("Write one self-contained web page.")] = None

    def check(self, inputs: Iterable[Path | None] = (), output: Path | None = None) -> None:
        """Before the work starts, refuse a path that is not writable or that would overwrite another."""
        uses = {Path(os.path.realpath(path)): "an input" for path in inputs if path}
        for path in filter(None, (output, self.json, self.junit, self.html)):
            check_writable(path)
            target = Path(os.path.realpath(path))
            if path.exists() and not path.is_file():
                continue  # a device or a pipe
            if target in uses:
                raise InvalidValueError(f"{path}: writing it would overwrite {uses[target]}")
            uses[target] = "another output"

    def publish(self, content: "Content") -> None:
        from bridge.report.formats import publish

        publish(content, self.json, self.junit, self.html)


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses as parameters. Typer sees each of their fields as a flag."""
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
        flags += inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    run.__signature__ = signature  # type: ignore[attr-defined]
    return run
