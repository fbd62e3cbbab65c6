"""`onnx-bridge export`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import mlnet_options as shared
from bridge.cli import options
from bridge.text import printable


def export(
    model: shared.Model,
    data: Annotated[
        Path, typer.Option(metavar="FILE", help="Rows to prove it on: CSV, TSV, Parquet or Arrow.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", dir_okay=False, help="The ONNX file to write.")
    ],
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Give only these columns, and take only the inputs that they need."
        ),
    ] = None,
    batch_size: shared.BatchSize = 1024,
    map_: shared.Fields = None,
    type_: shared.Types = None,
    probe: shared.Probe = False,
    assembly: shared.Assemblies = None,
    rtol: options.Rtol = 1e-4,
    atol: options.Atol = 1e-5,
    save_case: shared.SaveCase = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    ort_dir: options.OrtDir = None,
) -> None:
    """Write an ONNX file that predicts what an ML.NET model predicts: export, repair, and prove it on data.

    Exits 0 if the file was written, 1 if it would not agree, 2 on bad arguments or unreadable input, and 3 if
    .NET or a component is missing.

    \b
    Examples:
      onnx-bridge export model.zip --data rows.csv -o model.onnx
      onnx-bridge export model.zip --data rows.csv --outputs Score,PredictedLabel --probe -o model.onnx
    """
    from bridge import mlnet
    from bridge.report.terminal import progress

    options.check_report_paths(output, json, junit, html, inputs=[model, data])
    fields, types = shared.pairs("--map", "FIELD", map_), shared.pairs("--type", "TYPE", type_)
    pipeline = mlnet.load(model, assembly or (), types)
    known = {column.name for column in pipeline.output_schema}
    names = [
        name.strip() for given in outputs or () for name in ([given] if given in known else given.split(","))
    ]
    with progress(None, "rows") as advance:
        result = mlnet.export(
            pipeline,
            data,
            output,
            outputs=[name if name in known else name.removesuffix(".output") for name in names] or None,
            batch_size=batch_size,
            map=fields,
            probe=probe,
            rtol=rtol,
            atol=atol,
            save_case=save_case,
            ort_dir=ort_dir,
            on_rows=advance,
        )
    shared.report(result, json, junit, html)
    print(printable(f"{output} was not written" if result.exit_code else f"wrote {output}"))
    if not result.exit_code and outputs is None:
        print(
            "it gives every column: --outputs NAMES gives only those, and drops the inputs they do not need"
        )
    raise typer.Exit(result.exit_code)
