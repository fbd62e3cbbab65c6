"""`onnx-bridge inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options


def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A model, a .pb file or a case folder.")],
    full: Annotated[bool, typer.Option("--full", help="Print long values whole.")] = False,
    ort_dir: options.OrtDir = None,
) -> None:
    """Show a model's signature with its C# types, or the values in a .pb file or a case folder.

    For a model, warns of what will hurt in C#: types that the stock API cannot feed or read, ZipMap, a fixed
    batch size, the need for a locale, and an opset or IR version that is too new for the ONNX Runtime in use.

    \b
    Examples:
      onnx-bridge inspect model.onnx
      onnx-bridge inspect model.onnx --ort-dir MyApp/bin/Release/net8.0
      onnx-bridge inspect my-case/test_data_set_0/input_0.pb
    """
    from bridge.report.inspection import describe
    from bridge.text import printable

    for line in describe(path, full, ort_dir):
        print(printable(line))
