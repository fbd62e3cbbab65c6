"""`onnx-bridge validate` and `onnx-bridge export`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bridge.cli import options
from bridge.errors import InvalidValueError
from bridge.text import printable

if TYPE_CHECKING:
    from bridge.validation import Source

_WITHIN_SPREAD = "within a thousandth of the spread."

Model = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL",
        help="A model that you trust: a file of ML.NET or of Python, or module:function.",
    ),
]
Data = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="CSV, xlsx, Parquet, Arrow or npz. Without it, rows are made up."),
]


@dataclass(frozen=True)
class SharedFlags:
    """The flags of both commands. A new field is passed on as the validation keyword of the same name."""

    batch_size: Annotated[
        int, typer.Option(metavar="N", help="Rows in a batch. With 1, wrong batches do not fail the run.")
    ] = 1024
    all_rows: Annotated[
        bool, typer.Option("--all-rows", help="Run every row alone, even beyond the first 100,000.")
    ] = False
    map: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=FIELD", help="Feed a column from a field, by name or number."),
    ] = None
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="The encoding of a text file, such as utf-16 or cp1252.")
    ] = "utf-8"
    type: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=TYPE", help="A column's type, where the model stores none."),
    ] = None
    probe: Annotated[
        bool | None,
        typer.Option(
            "--probe/--no-probe",
            help="Add far extremes to the rows that are made from the model, or check only your own.",
            show_default=False,
        ),
    ] = None
    from_stage: Annotated[
        str | None,
        typer.Option("--from", metavar="STAGE", help="Start the export at this stage, by number or name."),
    ] = None
    assembly: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.dll", help="A library of yours that the model needs.")
    ] = None
    rtol: Annotated[
        float | None, typer.Option(metavar="X", help=f"The relative tolerance: 1e-4, {_WITHIN_SPREAD}")
    ] = None
    atol: Annotated[
        float | None, typer.Option(metavar="X", help=f"The absolute tolerance: 1e-5, {_WITHIN_SPREAD}")
    ] = None
    save_case: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a test case with the model's own answers.")
    ] = None
    ort_dir: options.OrtDir = None
    timeout: options.Timeout = 600

    def load(self, model: Path, onnx: Path | None = None) -> tuple["Source", dict[str, Any]]:
        """Return the model, and the keywords for validating it."""
        from bridge import models

        keywords = vars(self) | {"map": options.pairs("--map", "FIELD", self.map)}
        assemblies, types = keywords.pop("assembly"), options.pairs("--type", "TYPE", keywords.pop("type"))
        if not models.is_mlnet(model):
            if assemblies:
                raise InvalidValueError("--assembly applies only to ML.NET models")
            return models.source_of(model, onnx, types), keywords
        from bridge import mlnet

        return models.source_of(mlnet.load(model, assemblies or (), types)), keywords


@contextmanager
def _own_modules() -> Iterator[None]:
    """A model may import the user's modules from the current folder, as it loads and as it scores."""
    before = sys.path[:]
    sys.path.append(os.getcwd())
    try:
        yield
    finally:
        sys.path[:] = before


@_own_modules()
def validate(
    model: Model,
    data: Data = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this export, in place of a new one.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare only this output. May be repeated.")
    ] = None,
    *,
    flags: SharedFlags,
    reports: options.Reports,
    scheduler: options.Scheduler = None,
) -> None:
    """Check that a model's ONNX export predicts what the model itself predicts, and if not, find the stage.

    Exits 0 if it agrees, 1 if it does not or cannot be exported or run, 2 on bad arguments or unreadable
    input, and 3 if .NET or a component is missing.

    \b
    Examples:
      onnx-bridge validate model.zip --data rows.csv
      onnx-bridge validate model.zip --data rows.csv --onnx shipped.onnx --probe --html report.html
      onnx-bridge validate scoring:predict --data rows.npz --onnx model.onnx
    """
    from bridge import validation
    from bridge.engines.executors import dask_executor
    from bridge.report.terminal import progress
    from bridge.report.validation_report import validation_content

    reports.check([model, data, onnx])
    source, keywords = flags.load(model, onnx)
    reports.check(map(Path, source.files))
    with dask_executor(scheduler) as executor, progress(None, "rows") as advance:
        result = validation.validate(
            source, data, onnx=onnx, columns=column or None, executor=executor, on_rows=advance, **keywords
        )
    reports.publish(validation_content(result))
    raise typer.Exit(result.exit_code)


@_own_modules()
def export(
    model: Model,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", dir_okay=False, help="The ONNX file to write.")
    ],
    data: Data = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Export only these columns, and the inputs that they need."),
    ] = None,
    all_outputs: Annotated[
        bool, typer.Option("--all-outputs", help="Export every column, and not only the predictions.")
    ] = False,
    opset: Annotated[
        int | None, typer.Option(metavar="N", help="The opset: 9 or more, if the stages allow it.")
    ] = None,
    plain_names: Annotated[
        bool, typer.Option("--plain-names", help="Name the outputs Score and so on, and not Score.output.")
    ] = False,
    csharp: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write a C# library and its tests here.")
    ] = None,
    name: Annotated[str | None, options.CLASS_NAME] = None,
    runtime: options.Runtime = "onnxruntime",
    force: options.Force = False,
    *,
    flags: SharedFlags,
    reports: options.Reports,
) -> None:
    """Export a trained model to ONNX, repair known defects, and write the file only if it agrees on the data.

    Exits 0 if the file was written, 1 if it would not agree, 2 on bad arguments or unreadable input, and 3 if
    .NET or a component is missing.

    \b
    Examples:
      onnx-bridge export model.zip --data rows.csv -o model.onnx
      onnx-bridge export model.zip --data rows.csv --outputs Score,PredictedLabel --probe -o model.onnx
      onnx-bridge export model.joblib --data rows.csv -o model.onnx --csharp src --name Shop.Churn
    """
    from bridge import models, validation
    from bridge.report.terminal import progress
    from bridge.report.validation_report import validation_content

    reports.check([model, data], output)
    on_proven, compiler = (
        models.csharp_writer(csharp, name, force, flags.ort_dir),
        models.compiler_for(runtime),
    )
    source, keywords = flags.load(model)
    reports.check(map(Path, source.files), output)
    known = {column.name for column in source.signature.outputs}
    names = [
        name.strip() for given in outputs or () for name in ([given] if given in known else given.split(","))
    ]
    names = [name if name in known else name.removesuffix(".output") for name in names]
    keywords |= {
        "all_outputs": all_outputs,
        "opset": opset,
        "plain_names": plain_names,
        "on_proven": on_proven,
        "compiler": compiler,
    }
    with progress(None, "rows") as advance:
        result = validation.export(source, data, output, outputs=names or None, on_rows=advance, **keywords)
    reports.publish(validation_content(result))
    print(printable(f"{output} was not written" if result.exit_code else f"wrote {output}"))
    if csharp and name:
        print(printable("no C# was written" if result.exit_code else options.wrote_csharp(csharp, name)))
    raise typer.Exit(result.exit_code)
