"""`onnx-bridge record`."""

from pathlib import Path
from typing import Annotated

import typer


def record(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The model to run.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="The case to write.")],
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="An .npz file or a data set folder; or, once for each input, a .npy, .pb or .txt file. "
            "Without it, inputs are random.",
        ),
    ] = None,
    shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SIZES",
            help="A random input's shape (x=1,3,8) or a named dimension's size (N=4). Others are 1.",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For random inputs. By default 0.")] = None,
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="What computes the outputs: dotnet, python or reference.")
    ] = "dotnet",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier case.")] = False,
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
    """Run a model, and write its inputs and outputs as a case folder.

    Exits 0 if the case is written, 1 if the run fails, 2 on bad arguments or unreadable input,
    and 3 if .NET or a dependency is missing.

    \b
    Examples:
      onnx-bridge record model.onnx --inputs batch.npz -o cases/batch
      onnx-bridge record model.onnx --shape N=4 --seed 1 --engine python -o cases/random
    """
    from bridge import conformance, testdata
    from bridge.report.terminal import printable

    lines = conformance.record(
        model,
        output,
        inputs or (),
        shapes=testdata.parse_shapes(shape or ()),
        seed=seed,
        engine=engine.lower(),
        ort_dir=ort_dir,
        overwrite=overwrite,
    )
    for line in (*lines, f"wrote {output}, with the outputs of the {engine.lower()} engine"):
        print(printable(line))
