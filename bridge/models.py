"""Validates or exports a trained model of any framework."""

import os
from collections.abc import Mapping
from typing import Any, Unpack

from bridge import frameworks, validation
from bridge.errors import InvalidValueError, RunError
from bridge.files import StrPath
from bridge.frameworks import pickles
from bridge.testdata import Case
from bridge.validation import Source, Validation, Verdict
from bridge.validation.choice import UsersExport
from bridge.validation.keywords import ExportKeywords, ValidateKeywords, spelled_out
from bridge.validation.metadata import PROOF
from bridge.validation.run import OnProven
from bridge.validation.source import Compiler


@spelled_out
def validate(
    model: Any,
    data: Any = None,
    onnx: UsersExport | None = None,
    *,
    types: Mapping[str, str] | None = None,
    **options: Unpack[ValidateKeywords],
) -> Validation:
    """Check that a model's ONNX export predicts what the model predicts on `data`, a file or a table.

    `model` is a model's file, a fitted object or, with `onnx`, a callable, a PyTorch module or the text
    `package.module:function`. A file can run code as it loads, so you must trust it. `types` states the types
    of columns, as in `{"age": "float32"}`.
    """
    return validation.validate(source_of(model, onnx, types), data, onnx=onnx, **options)


@spelled_out
def export(
    model: Any,
    data: Any,
    output: StrPath,
    *,
    csharp: StrPath | None = None,
    name: str | None = None,
    runtime: str = "onnxruntime",
    force: bool = False,
    types: Mapping[str, str] | None = None,
    **options: Unpack[ExportKeywords],
) -> Validation:
    """Export and repair a model, and write it to `output` only if it agrees with the model on `data`.

    `model` may also be a function of a DataFrame, or the text `package.module:function`.
    With `csharp`, a folder, and `name`, such as "Shop.Churn", a C# library and its tests are written too.
    `force` lets that overwrite files which you have changed. With the `runtime` "managed", the library is
    plain C# that needs no ONNX Runtime. Without `csharp`, that runtime's file is written to
    `<output>.managed`, for an existing class to load. `types` is as in `validate`.
    """
    on_proven, compiler = csharp_writer(csharp, name, force, options.get("ort_dir")), compiler_for(runtime)
    source = source_of(model, options.get("onnx"), types)
    return validation.export(source, data, output, on_proven=on_proven, compiler=compiler, **options)


def compiler_for(runtime: str) -> Compiler | None:
    from bridge import managed
    from bridge.codegen import managed_class

    return managed.Compiler() if managed_class.is_wanted(runtime) else None


def csharp_writer(
    folder: StrPath | None, name: str | None, force: bool, ort_dir: StrPath | None
) -> OnProven | None:
    """Check the arguments now, and return what writes the C# projects once the export is proven."""
    if folder is None and name is None and not force:
        return None
    if folder is None or name is None:
        raise InvalidValueError("writing C# needs both --csharp FOLDER and --name NAME, such as Shop.Churn")
    from bridge.codegen.projects import Projects

    projects = Projects(folder, name, force)

    def write(result: Validation, case: Case) -> list[str]:
        # The class learns from the metadata to run rows one by one, and a user's own export has none.
        if result.verdict is not Verdict.AGREES and PROOF not in case.model.metadata_props:
            raise RunError(
                "nothing was written: the export is right only one row at a time, "
                "and the C# class would run it on batches too"
            )
        own_release = result.versions.get("onnxruntime_native") if ort_dir else None
        return projects.write(case, result.export.content, result.export.program, own_release)

    return write


def is_mlnet(path: StrPath) -> bool:
    """A damaged file counts too, by its name, so that the error is ML.NET's."""
    names = pickles.members(path)
    is_named_so = os.fspath(path).lower().endswith((".zip", ".mlnet", ".mbconfig"))
    return "Model.key" in names or (is_named_so and not pickles.is_pythons(names))


def source_of(model: Any, onnx: UsersExport | None = None, types: Mapping[str, str] | None = None) -> Source:
    """`onnx`, the user's own export, declares the inputs of a callable."""
    is_pipeline = type(model).__module__ == "bridge.mlnet.pipeline"  # ML.NET's layer is imported only for it.
    if is_pipeline or (isinstance(model, str | os.PathLike) and is_mlnet(model)):
        from bridge.mlnet import pipeline

        if types and is_pipeline:
            raise InvalidValueError("the pipeline is loaded already: give `types` to mlnet.load")
        return pipeline.source_of(pipeline.load(model, types=types) if types else model)
    return frameworks.load(model, onnx, types)
