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
        typer.Option("--name", metavar="NAME", help="Which value of the other side a lone one is."),
    ] = None,
    rtol: Annotated[
        float | None, typer.Option(metavar="X", help="The relative tolerance: the cases' own, or 1e-3.")
    ] = None,
    atol: Annotated[
        float | None, typer.Option(metavar="X", help="The absolute tolerance: the cases' own, or 1e-7.")
    ] = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    ort_dir: Annotated[Path | None, typer.Option(hidden=True)] = None,  # so that one set of flags suits all
) -> None:
    """Compare what two programs fed a model and got from it, and name the likely cause of a difference.

    Exits 0 if they agree, 1 if they differ, and 2 on bad arguments or unreadable input.

    \b
    Examples:
      onnx-bridge diff python.npy csharp-case --html diff.html
      onnx-bridge diff python-case csharp-case
    """
    from bridge import diffing
    from bridge.report.diff_report import diff_document, diff_sections

    options.check_report_paths(json, junit, html, inputs=[a, b])
    result = diffing.diff(a, b, name=name, rtol=rtol, atol=atol)
    options.report_sections(diff_sections(result), lambda: diff_document(result), json, junit, html)
    raise typer.Exit(result.exit_code)
