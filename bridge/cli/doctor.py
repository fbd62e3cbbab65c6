"""`onnx-bridge doctor`."""

from pathlib import Path
from typing import Annotated

import typer


def doctor(
    ort_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Try the ONNX Runtime in this build output folder.",
        ),
    ] = None,
) -> None:
    """Show what was found of .NET, ONNX Runtime and ML.NET, and what to do about what was not.

    Exits 0 if all works, and 3 if something is missing or broken.

    \b
    Example:
      onnx-bridge doctor --ort-dir MyApp/bin/Release/net8.0
    """
    from bridge.dotnet.doctor import examine
    from bridge.text import printable

    healthy = True
    for finding in examine(ort_dir):
        healthy &= finding.ok
        label = f"{'ok' if finding.ok else 'FAILED':<8}{finding.subject:<15}"
        lines = map(printable, finding.detail.splitlines())
        print(label + f"\n{' ' * len(label)}".join(lines), flush=True)
    raise typer.Exit(0 if healthy else 3)
