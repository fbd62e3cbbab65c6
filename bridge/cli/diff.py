"""`onnx-bridge diff`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options

_SIDE = "A .npy, .npz or .pb file, or a case or data set folder."


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help=_SIDE)],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same, from the other program.")],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The value to compare with a file that holds only one."),
    ] = None,
    rtol: Annotated[
        float | None, typer.Option(metavar="X", help="The relative tolerance: the cases' own, or 1e-3.")
    ] = None,
    atol: Annotated[
        float | None, typer.Option(metavar="X", help="The absolute tolerance: the cases' own, or 1e-7.")
    ] = None,
    *,
    reports: options.Reports,
    ort_dir: Annotated[Path | None, typer.Option(hidden=True)] = None,  # accepted and ignored
) -> None:
    """Compare what two programs fed a model and got from it, and name the likely cause of a difference.

    Exits 0 if they agree, 1 if they differ, and 2 on bad arguments or unreadable input.

    \b
    Examples:
      onnx-bridge diff python.npy csharp-case --html diff.html
      onnx-bridge diff python-case csharp-case
    """
    from bridge import diffing
    from bridge.report.diff_report import diff_content

    reports.check([a, b])
    result = diffing.diff(a, b, name=name, rtol=rtol, atol=atol)
    reports.publish(diff_content(result))
    raise typer.Exit(result.exit_code)
