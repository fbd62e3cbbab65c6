"""`onnx-bridge doctor`."""

import typer

from bridge.cli import options


def doctor(ort_dir: options.OrtDir = None) -> None:
    """Check that .NET, ONNX Runtime and ML.NET are installed and work, and say how to fix what does not.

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
