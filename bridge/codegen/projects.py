"""Lays out the library and its test project: the sources, the model, the case and the NuGet packages."""

import shutil
from dataclasses import replace
from pathlib import Path

from bridge import ir, testdata
from bridge.codegen import packages, sources
from bridge.codegen.folder import GeneratedFolder
from bridge.codegen.names import ClassName
from bridge.codegen.rendering import MODEL_FILES
from bridge.conformance.gaps import unchecked
from bridge.files import StrPath
from bridge.testdata.layout import MODEL, as_path

MAX_RESOURCE_BYTES = 16 * 2**20
"""A larger model is copied beside the application, since an embedded one lies in memory more than once."""
_KEEP_PACKAGES = b"# The tests need these files, which the usual rules for .NET would ignore.\n!*\n"
_KEEP_BYTES = b"# A tensor of strings can look like text, whose line endings Git would change.\n* -text\n"


class Projects:
    """The two projects for one class. Making one checks the name and the folder, and writes nothing."""

    def __init__(self, folder: StrPath, name: str, force: bool) -> None:
        stem = ClassName.parse(name).stem
        self.library, self.tests = as_path(folder) / stem, as_path(folder) / f"{stem}.Tests"
        self._name, self._packages = name, packages.files()
        self._folder = GeneratedFolder(as_path(folder), (self.library.name, self.tests.name), force)
        self._folder.check()

    def write(
        self,
        case: testdata.Case,
        content: bytes | None,
        program: bytes = b"",
        onnx_runtime: str | None = None,
    ) -> list[str]:
        """Write all or nothing, and return notes.

        Args:
            content: The model's file, if that is all of it.
            program: Its file for the managed runtime, if the library is to run that.
            onnx_runtime: The user's own release of ONNX Runtime, if the model was proven on one.
        """
        with self._folder.draft() as draft:
            library, tests = draft / self.library.name, draft / self.tests.name
            library.mkdir()
            if own := program or content:
                (library / MODEL_FILES[bool(program)]).write_bytes(own)
            else:
                testdata.save_case(case, draft / "whole.case")
                for part in (draft / "whole.case").glob(f"{MODEL}*"):
                    part.rename(library / part.name)
                shutil.rmtree(draft / "whole.case")
            sizes = [path.stat().st_size for path in library.iterdir()]
            is_large = max(sum(sizes), len(content or b"")) > MAX_RESOURCE_BYTES
            testdata.save_case(_without_graph(case) if is_large else case, tests / "case")
            (tests / "packages").mkdir()
            for package in self._packages:
                shutil.copyfile(package, tests / "packages" / package.name)
            (tests / "packages" / ".gitignore").write_bytes(_KEEP_PACKAGES)
            (tests / "case" / ".gitattributes").write_bytes(_KEEP_BYTES)
            texts = sources(
                case.model,
                self._name,
                case.data_sets,
                embedded=len(sizes) == 1 and sizes[0] <= MAX_RESOURCE_BYTES,
                managed=bool(program),
                onnx_runtime=onnx_runtime,
            )
            for path, text in texts.items():
                Path(draft, path).parent.mkdir(exist_ok=True)
                Path(draft, path).write_bytes(text.encode())
            # `dotnet test` does not show what a passing test says of these.
            gaps = [f"warning: in the tests, {gap}" for gap in unchecked(case)]
            return [*gaps, *self._folder.install(draft)]


def _without_graph(case: testdata.Case) -> testdata.Case:
    """The tests run the library's model, and read only the names and types of its values from the case's."""
    graph, fed = case.model.graph, {name for data_set in case.data_sets for name in data_set.inputs}

    def copied(value: ir.Value) -> ir.Value:
        return ir.val(value.name, type=value.type, const_value=value.const_value)

    inputs = [copied(value) for value in graph.inputs if value.const_value is None or value.name in fed]
    outputs = [ir.val(value.name, type=value.type) for value in graph.outputs]
    defaults = [value for value in inputs if value.const_value is not None]
    bare = ir.Graph(inputs, outputs, nodes=[], initializers=defaults, name="signature")
    model = ir.Model(bare, opset_imports=dict(case.model.opset_imports), ir_version=case.model.ir_version)
    return replace(case, model=model)
