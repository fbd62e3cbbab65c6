"""`onnx-bridge inspect`."""

from pathlib import Path
from typing import Annotated

import typer


def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A model, a .pb file or a case folder.")],
    full: Annotated[bool, typer.Option("--full", help="Print long values whole.")] = False,
) -> None:
    """Show a model's signature with its C# types, or the values in a .pb file or a case folder.

    For a model, warns of what the stock C# API cannot feed or read. Needs no .NET.

    \b
    Examples:
      onnx-bridge inspect model.onnx
      onnx-bridge inspect my-case/test_data_set_0/input_0.pb
    """
    from bridge.report.inspection import describe
    from bridge.text import printable

    for line in describe(path, full):
        print(printable(line))
