"""`onnx-bridge validate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options
from bridge.errors import InvalidValueError


def validate(
    model: Annotated[Path, typer.Argument(metavar="MODEL.zip", help="An ML.NET model that you trust.")],
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="CSV, TSV, Parquet or Arrow. Without it, only probe rows are used."
        ),
    ] = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this export, in place of a new one.")
    ] = None,
    batch_size: Annotated[
        int, typer.Option(metavar="N", help="Rows in a batch. With 1, wrong batches do not fail the run.")
    ] = 1024,
    map_: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="COLUMN=FIELD", help="Feed a column from a field, by name or number."),
    ] = None,
    type_: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="COLUMN=TYPE", help="A column's type, for a model with no schema."),
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare only this output. May be repeated.")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also try edge rows, such as unseen text and NaN.")
    ] = False,
    assembly: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.dll", help="Your library, as for CustomMapping.")
    ] = None,
    rtol: Annotated[float, typer.Option(metavar="X", help="The relative tolerance for floats.")] = 1e-4,
    atol: Annotated[float, typer.Option(metavar="X", help="The absolute tolerance for floats.")] = 1e-5,
    save_case: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a test case with ML.NET's answers.")
    ] = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    ort_dir: options.OrtDir = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Check that an ML.NET model's ONNX export predicts what ML.NET predicts, and if not, find the stage.

    Exits 0 if it agrees, 1 if it does not or cannot be exported or run, 2 on bad arguments or unreadable
    input, and 3 if .NET or a component is missing.

    \b
    Examples:
      onnx-bridge validate model.zip --data rows.csv
      onnx-bridge validate model.zip --data rows.csv --onnx shipped.onnx --probe --html report.html
    """
    from bridge import mlnet
    from bridge.conformance.spreading import dask_executor
    from bridge.report import validation_files as files
    from bridge.report.terminal import progress
    from bridge.report.validation_text import print_validation

    options.check_report_paths(json, junit, html, inputs=[model, data, onnx])
    fields, types = _pairs("--map", "FIELD", map_), _pairs("--type", "TYPE", type_)
    pipeline = mlnet.load(model, assembly or (), types)
    with dask_executor(scheduler) as executor, progress(None, "rows") as advance:
        result = mlnet.validate(
            pipeline,
            data,
            onnx=onnx,
            batch_size=batch_size,
            map=fields,
            columns=column or None,
            probe=probe,
            rtol=rtol,
            atol=atol,
            save_case=save_case,
            ort_dir=ort_dir,
            executor=executor,
            on_rows=advance,
        )
    try:
        options.write_reports(
            (json, partial(files.write_validation_json, result)),
            (junit, partial(files.write_validation_junit, result)),
            (html, partial(files.write_validation_page, result)),
        )
    finally:
        print_validation(result)
    raise typer.Exit(result.exit_code)


def _pairs(flag: str, noun: str, given: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given or ():
        name, _, value = text.partition("=")
        if not (name and value) or pairs.setdefault(name, value) != value:
            raise InvalidValueError(f"{flag} takes COLUMN={noun}, once for each column; got {text!r}")
    return pairs
