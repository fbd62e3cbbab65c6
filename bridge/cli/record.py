"""`onnx-bridge record`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli import options


def record(
    model: options.Model,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FOLDER", help="The case folder to write.")
    ],
    inputs: options.GivenInputs = None,
    outputs: options.GivenOutputs = None,
    raw: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="A picture, text or other file that the inputs were made from, or a folder of them, "
            "to store beside the inputs (repeat for more).",
        ),
    ] = None,
    map: options.FieldMap = None,
    encoding: options.Encoding = "utf-8",
    shape: options.Shapes = None,
    seed: options.Seed = 0,
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="The engine to record: python, dotnet or reference.")
    ] = "python",
    rtol: Annotated[float, typer.Option(metavar="X", help="The case's relative tolerance.")] = 1e-3,
    atol: Annotated[float, typer.Option(metavar="X", help="The case's absolute tolerance.")] = 1e-7,
    ort_dir: options.OrtDir = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The time allowed (default: no limit)."),
    ] = None,
) -> None:
    """Run a model once, and write its inputs and outputs as a case folder.

    \b
    Examples:
      onnx-bridge record model.onnx --inputs batch.npz -o cases/batch
      onnx-bridge record model.onnx --inputs rows.csv --outputs expected.npz -o cases/rows
      onnx-bridge record model.onnx --shape pixels=2,3,224,224 --seed 1 -o cases/random
    """
    from bridge import conformance
    from bridge.compare import Tolerance
    from bridge.engines.pool import MAX_TIMEOUT
    from bridge.text import printable

    verb = "replaced the case in" if any(output.glob("*.onnx")) else "wrote"
    case = conformance.record(
        model,
        output,
        inputs or (),
        outputs=outputs or (),
        raw=raw or (),
        map=options.pairs("--map", "FIELD", map),
        encoding=encoding,
        shapes=shape or (),
        seed=seed,
        engine=engine.lower(),
        tolerance=Tolerance(rtol, atol),
        ort_dir=ort_dir,
        timeout=MAX_TIMEOUT if timeout is None else timeout,
        on_note=lambda note: print(printable(note if note.startswith("warning") else f"note: {note}")),
    )
    for data_set in case.data_sets:
        for role, values in (("input", data_set.inputs), ("output", data_set.outputs)):
            for name, data in values.items():
                print(printable(f"{data_set.name}: {role} {name!r}: {data.type}"))
        for name in data_set.raw:
            print(printable(f"{data_set.name}: raw file {name!r}"))
    whose = f"the outputs of the {engine.lower()} engine"
    if outputs:
        whose = "your expected outputs. The model was not run: check it with `onnx-bridge conform`"
    print(printable(f"{verb} {output}, with {whose}"))
