"""`onnx-bridge conform`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options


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
        str,
        typer.Option(
            metavar="NAMES",
            help="The engines to run on, separated by commas. "
            "Your own is package.module:Backend or MyRuntime.dll.",
        ),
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
        bool,
        typer.Option("--allow-unsupported", help="Accept cases that an engine does not support."),
    ] = False,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fail only on what got worse since this earlier --json report."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="First write the cases to this new folder, as files."),
    ] = None,
    *,
    reports: options.Reports,
    ort_dir: options.OrtDir = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run case folders on each engine, against their expected outputs.

    Exits 0 if all cases pass, 1 if a case fails or none passes, 2 on bad arguments or an unreadable case,
    and 3 if .NET or a dependency is missing.

    \b
    Examples:
      onnx-bridge conform --onnx-suite node
      onnx-bridge conform my-cases --engines dotnet --json results.json
      onnx-bridge conform my-cases --baseline results.json --junit junit.xml --html report.html
    """
    from bridge import conformance
    from bridge.engines import naming
    from bridge.engines.executors import dask_executor
    from bridge.report.conformance_report import conformance_content
    from bridge.report.terminal import progress

    reports.check()
    replace(reports, json=None).check([baseline])  # --json may overwrite it, as the next baseline.
    with (
        conformance.collect(paths or (), suite=onnx_suite, keyword=keyword) as cases,
        dask_executor(scheduler) as executor,
        progress(len(cases), "cases") as advance,
    ):
        if save is not None:
            conformance.save_cases(cases, save)
        outcome = conformance.run(
            cases,
            naming.split(engines),
            jobs=jobs,
            timeout=timeout,
            ort_dir=ort_dir,
            executor=executor,
            allow_unsupported=allow_unsupported,
            baseline=baseline,
            keyword=keyword,
            on_result=lambda _: advance(1),
        )
    reports.publish(conformance_content(outcome))
    raise typer.Exit(outcome.exit_code)
