"""`onnx-bridge compare`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options


def compare(
    model: options.Model,
    inputs: options.Inputs = None,
    shape: options.Shapes = None,
    seed: options.Seed = 0,
    engines: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Two of dotnet, python, reference, package.module:Backend and MyRuntime.dll "
            "(default: dotnet,python).",
        ),
    ] = None,
    ort_dir: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Run .NET on the ONNX Runtime in this build output folder. Without --engines, it is "
            "compared with the shipped one, or with that of a second --ort-dir.",
        ),
    ] = None,
    rtol: options.Rtol = 1e-3,
    atol: options.Atol = 1e-7,
    save_case: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the smallest case that shows the difference.")
    ] = None,
    timeout: options.Timeout = 600,
    *,
    reports: options.Reports,
) -> None:
    """Run one model on two engines or ONNX Runtime versions, and find the first node that differs.

    Exits 0 if they agree, 1 if they differ or one fails, 2 on bad arguments or unreadable input, and 3 if
    .NET or a dependency is missing.

    \b
    Examples:
      onnx-bridge compare model.onnx --shape N=8
      onnx-bridge compare model.onnx --inputs batch.npz --engines dotnet,reference --save-case bug
      onnx-bridge compare model.onnx --ort-dir MyApp/bin/Release/net8.0
    """
    from bridge import tracing
    from bridge.engines import naming
    from bridge.report.comparison_report import comparison_content
    from bridge.testdata.inputs import possible_paths

    reports.check([model, *possible_paths(inputs or ())])
    result = tracing.compare(
        model,
        inputs or (),
        engines=None if engines is None else naming.split(engines),
        ort_dirs=ort_dir or (),
        shapes=shape or (),
        seed=seed,
        rtol=rtol,
        atol=atol,
        save_case=save_case,
        timeout=timeout,
    )
    reports.publish(comparison_content(result))
    raise typer.Exit(result.exit_code)
