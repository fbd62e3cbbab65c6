"""Fills in the templates of the library and of its test project."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import PurePath

import jinja2

from bridge import ir
from bridge.codegen import empty_sequences, managed_class, optional_outputs, packages, refusals
from bridge.codegen.api import describe
from bridge.codegen.members import FREE, Member, empty_name
from bridge.codegen.names import ClassName, literal, pascal_case, xml_text
from bridge.testdata import DataSet
from bridge.validation.input_rules import INPUTS, Refusal
from bridge.validation.metadata import PROOF, SHA256

MODEL_FILES = {False: "model.onnx", True: "model.managed"}
"""The model's file in the library, by whether the library is for the managed runtime."""


def sources(
    model: ir.Model,
    name: str,
    data_sets: Sequence[DataSet] = (),
    *,
    embedded: bool = True,
    managed: bool = False,
    onnx_runtime: str | None = None,
) -> dict[str, str]:
    """The text files of the library and of its test project, by their relative paths.

    Args:
        name: The class, such as Shop.Churn.
        data_sets: Those that the tests will hold.
        embedded: Whether the model goes into the assembly. If not, it is copied beside the application,
            with its external data.
        managed: Whether the library runs a program for the managed runtime, and not ONNX Runtime.
        onnx_runtime: The user's own release of ONNX Runtime, if the model was proven on one.
    """
    class_name, api = ClassName.parse(name), describe(model, data_sets)
    stem = class_name.stem
    if managed:
        managed_class.check(api, class_name)
    optionals = [output for output in api.outputs if output.optional]
    common = {
        "api": api,
        "name": class_name,
        "embedded": embedded,
        "managed": managed,
        "model_file": MODEL_FILES[managed],
        "resource": f"{class_name}{PurePath(MODEL_FILES[managed]).suffix}",
        "test_packages": packages.for_tests(managed),
        "onnx_runtime_version": onnx_runtime or packages.oldest_onnx_runtime(model),
        "FREE": FREE,
        "keys": {"inputs": INPUTS, "proof": PROOF, "sha256": SHA256},
        "refusals": {refusal.value: pascal_case(refusal) for refusal in Refusal},
        "examples": refusals.examples(api.inputs),
        "nullable_places": refusals.nullable_places(api.inputs),
        "optionals": optionals,
        "appendix": optional_outputs.appendix(optionals),
        "fetched": [
            *map(optional_outputs.value_name, api.outputs),
            *map(optional_outputs.flag_name, optionals),
        ],
    }
    library = {
        f"{stem}.csproj": "Library.csproj",
        f"{stem}.cs": "Model.cs",
        f"{stem}.Input.cs": "Input.cs",
        f"{stem}.Output.cs": "Output.cs",
        f"{stem}.IModel.cs": "Interface.cs",
        f"{stem}.ModelInfo.cs": "Info.cs",
    }
    internal = ["MetadataJson", "ModelFile", "Polyfills"]
    internal += ["ModelProgram", "RowCells"] if managed else ["Feed", "ModelSession", "OrtValues"]
    internal += ["InputRule", "RowChecks", "ValueRule"] if api.is_table else []
    internal += ["Timestamps"] if any(member.clock for member in api.inputs) else []
    internal += ["NamedDimensions"] if api.shared_dimensions else []
    library |= {f"Internal/{each}.cs": f"{each}.cs" for each in internal}
    # The tests convert values with a copy of their own, so that a change to the library cannot hide itself.
    tests = {
        f"{stem}.Tests.csproj": "Tests.csproj",
        f"{stem}Tests.cs": "Tests.cs",
        "OrtValues.cs": "OrtValues.cs",
    }
    test_namespace = f"{class_name.namespace or stem + 'Model'}.Tests"
    kernels = managed_class.kernel_sources() if managed else {}
    texts = {f"{stem}/Kernels/{file}": text for file, text in kernels.items()}
    for folder, files, namespace, written in (
        (stem, library, class_name.namespace, api.inputs),
        (f"{stem}.Tests", tests, test_namespace, api.outputs),
    ):
        if empties := _empty_sequences(written):
            files[f"{'Internal/' * (files is library)}EmptySequences.cs"] = "EmptySequences.cs"
        for path, template in files.items():
            texts[f"{folder}/{path}"] = (
                _environment()
                .get_template(f"{template}.jinja")
                .render(common, namespace=namespace, empties=empties, in_tests=files is tests)
            )
    return texts


def _empty_sequences(members: Iterable[Member]) -> dict[str, str]:
    types = [member.type for member in members if isinstance(member.type, ir.SequenceType)]
    return {empty_name(type.elem_type): empty_sequences.model_text(type) for type in types}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"literal": literal, "xml": xml_text, "remarks": refusals.remarks}
    environment.filters |= managed_class.FILTERS
    return environment
