"""Finds the cases of a run, and gives each a unique name."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bridge import testdata
from bridge.conformance import onnx_suite
from bridge.errors import InvalidValueError
from bridge.files import StrPath


@dataclass(frozen=True)
class CaseFolder:
    """A case that has not been read yet. `name` is unique within its run."""

    name: str
    path: Path
    suite: str | None = None
    """The part of ONNX's suite that it is from, such as "node", or None for a user's case."""


@contextmanager
def collect(
    paths: Iterable[StrPath] = (), *, suite: str | None = None, keyword: str = ""
) -> Iterator[list[CaseFolder]]:
    """Find the cases under `paths` and in ONNX's `suite` whose names contain `keyword`, in any letter case.

    Cases that onnx does not ship as folders are written out, and last until the block ends.
    Finding none is an error.
    """
    found = [(Path(os.path.abspath(case)), None) for path in paths for case in _cases_under(path)]
    if not found and suite is None:
        raise InvalidValueError("no cases given: name a case folder, or use --onnx-suite node")
    with tempfile.TemporaryDirectory(prefix="onnx-bridge-", ignore_cleanup_errors=True) as scratch:
        suites: dict[Path, str | None] = dict(found)
        for kind in onnx_suite.kinds(suite) if suite is not None else ():
            suites |= dict.fromkeys(onnx_suite.folders(kind, Path(scratch)), kind)
        if not suites:
            raise InvalidValueError(f"the installed onnx has no '{suite}' cases that need no download")
        cases = [
            CaseFolder(name, path, suites[path])
            for path, name in _unique_names(suites).items()
            if keyword.casefold() in name.casefold()
        ]
        if not cases:
            raise InvalidValueError(f"no case has {keyword!r} in its name, among the {len(suites)} found")
        yield cases


def _cases_under(path: StrPath) -> list[Path]:
    if cases := testdata.find_cases(path):
        return cases
    raise InvalidValueError(
        f"{os.fspath(path)}: no case found; a case is a folder with model.onnx and test_data_set_0"
    )


def _unique_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Name each case after its folder, with as many parent folders as it takes to make the name unique."""
    names = {path: path.name for path in paths}
    for depth in range(2, max(len(path.parts) for path in names) + 1):
        uses = Counter(names.values())
        names |= {path: Path(*path.parts[-depth:]).as_posix() for path in names if uses[names[path]] > 1}
    return names
