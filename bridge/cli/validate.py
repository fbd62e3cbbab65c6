"""`onnx-bridge validate`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import mlnet_options as shared
from bridge.cli import options


def validate(
    model: shared.Model,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="CSV, TSV, Parquet or Arrow. Without it, only probe rows are used."
        ),
    ] = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this export, in place of a new one.")
    ] = None,
    batch_size: shared.BatchSize = 1024,
    map_: shared.Fields = None,
    type_: shared.Types = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare only this output. May be repeated.")
    ] = None,
    probe: shared.Probe = False,
    assembly: shared.Assemblies = None,
    rtol: options.Rtol = 1e-4,
    atol: options.Atol = 1e-5,
    save_case: shared.SaveCase = None,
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
    from bridge.engines.executors import dask_executor
    from bridge.report.terminal import progress

    options.check_report_paths(json, junit, html, inputs=[model, data, onnx])
    fields, types = shared.pairs("--map", "FIELD", map_), shared.pairs("--type", "TYPE", type_)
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
    shared.report(result, json, junit, html)
    raise typer.Exit(result.exit_code)
