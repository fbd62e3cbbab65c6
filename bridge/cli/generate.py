"""`onnx-bridge generate`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options
from bridge.text import printable


def generate(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The model to write a class for.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", help="The folder for the two projects.")
    ],
    name: Annotated[str, options.CLASS_NAME],
    runtime: options.Runtime = "onnxruntime",
    inputs: options.GivenInputs = None,
    outputs: options.GivenOutputs = None,
    map: options.FieldMap = None,
    encoding: options.Encoding = "utf-8",
    shape: options.Shapes = None,
    seed: options.Seed = 0,
    rtol: options.Rtol = 1e-3,
    atol: options.Atol = 1e-5,
    force: options.Force = False,
    timeout: options.Timeout = 600,
) -> None:
    """Write a typed C# library for an ONNX model, and a test project that checks it.

    Exits 0 if they were written, 1 if the model does not run or the written tests will fail, 2 on bad
    arguments or unreadable input, and 3 if a component is missing.

    \b
    Examples:
      onnx-bridge generate model.onnx -o src --name Shop.Churn --inputs rows.csv
      onnx-bridge generate model.onnx -o src --name Vision.Classifier --shape pixels=1,3,224,224
    """
    from bridge.codegen import generating

    result = generating.generate(
        model,
        output,
        name,
        runtime=runtime,
        inputs=inputs or (),
        outputs=outputs or (),
        map=options.pairs("--map", "FIELD", map),
        encoding=encoding,
        shapes=shape or (),
        seed=seed,
        rtol=rtol,
        atol=atol,
        force=force,
        timeout=timeout,
    )
    for note in result.notes:
        print(printable(note if note.startswith("warning") else f"note: {note}"))
    print(printable(options.wrote_csharp(output, name)))
    if result.failure:
        print(printable(f"the tests will fail: {result.failure}"))
    raise typer.Exit(result.exit_code)
