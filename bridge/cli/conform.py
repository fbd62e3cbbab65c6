"""`onnx-bridge conform`."""

from pathlib import Path
from typing import Annotated

import typer


def conform(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Case folders, or folders to search for them."),
    ] = None,
    onnx_suite: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="Run the installed onnx's cases: node, simple, pytorch-converted, pytorch-operator, "
            "real or all.",
        ),
    ] = None,
    engines: Annotated[
        str, typer.Option(metavar="NAMES", help="The engines to run on, separated by commas.")
    ] = "dotnet,python",
    keyword: Annotated[
        str, typer.Option("-k", metavar="SUBSTRING", help="Run only the cases with this in their name.")
    ] = "",
    jobs: Annotated[
        int | None,
        typer.Option("-j", "--jobs", metavar="N", help="Cases at a time. By default one per core, up to 8."),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time allowed for one case on one engine.")
    ] = 60,
    allow_unsupported: Annotated[
        bool, typer.Option("--allow-unsupported", help="Do not fail on cases that an engine declines.")
    ] = False,
    json: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write every result to this file.")
    ] = None,
    ort_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Run .NET on the ONNX Runtime in this build output folder.",
        ),
    ] = None,
) -> None:
    """Run case folders on each engine, against their expected outputs.

    Exits 0 if all agrees, 1 if a case fails or none passes, 2 on bad arguments or an unreadable case,
    and 3 if .NET or a dependency is missing.

    \b
    Examples:
      onnx-bridge conform --onnx-suite node
      onnx-bridge conform my-cases --engines dotnet --json results.json
    """
    from bridge import conformance
    from bridge.report.json_report import write_json
    from bridge.report.summary import print_summary
    from bridge.report.terminal import progress

    with (
        conformance.collect(paths or (), suite=onnx_suite, keyword=keyword) as cases,
        progress(len(cases), "cases") as advance,
    ):
        outcome = conformance.run(
            cases,
            engines.lower().replace(",", " ").split(),
            jobs=jobs,
            timeout=timeout,
            ort_dir=ort_dir,
            allow_unsupported=allow_unsupported,
            on_result=lambda _: advance(),
        )
    try:
        if json is not None:
            write_json(outcome, json)
    finally:
        print_summary(outcome)
    raise typer.Exit(outcome.exit_code)
