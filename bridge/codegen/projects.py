"""Lays out the library and its test project: the sources, the model, the case and the NuGet packages."""

import shutil
from pathlib import Path

from bridge import testdata
from bridge.codegen import packages, sources
from bridge.codegen.folder import GeneratedFolder
from bridge.codegen.names import ClassName
from bridge.conformance.gaps import unchecked
from bridge.files import StrPath
from bridge.testdata.layout import MODEL, as_path

MAX_RESOURCE_BYTES = 100 * 2**20
"""A larger model is copied beside the application, since it would slow every build of the assembly."""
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

    def write(self, case: testdata.Case, content: bytes | None) -> list[str]:
        """Write all or nothing, and return notes. `content` is the model's file, if that is all of it."""
        with self._folder.draft() as draft:
            library, tests = draft / self.library.name, draft / self.tests.name
            library.mkdir()
            testdata.save_case(case, tests / "case")
            if content is None:
                for part in (tests / "case").glob(f"{MODEL}*"):
                    shutil.copyfile(part, library / part.name)
            else:
                (library / MODEL).write_bytes(content)
            (tests / "packages").mkdir()
            for package in self._packages:
                shutil.copyfile(package, tests / "packages" / package.name)
            (tests / "packages" / ".gitignore").write_bytes(_KEEP_PACKAGES)
            (tests / "case" / ".gitattributes").write_bytes(_KEEP_BYTES)
            has_data_file = len([*library.iterdir()]) > 1
            embedded = not has_data_file and (library / MODEL).stat().st_size <= MAX_RESOURCE_BYTES
            texts = sources(case.model, self._name, case.data_sets, embedded=embedded)
            for path, text in texts.items():
                Path(draft, path).parent.mkdir(exist_ok=True)
                Path(draft, path).write_bytes(text.encode())
            # `dotnet test` does not show what a passing test says of these.
            gaps = [f"warning: in the tests, {gap}" for gap in unchecked(case)]
            return [*gaps, *self._folder.install(draft)]
