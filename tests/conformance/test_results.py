from pathlib import Path

import pytest

from bridge.conformance import CaseFolder, CaseResult, Change, Report, Result, Status
from bridge.conformance.results import Baseline

PASS = Result(Status.PASS)
UNSUPPORTED = Result(Status.UNSUPPORTED)


@pytest.mark.parametrize(
    ("results", "suite", "allow_unsupported", "code"),
    [
        ([PASS], None, False, 0),
        ([PASS, UNSUPPORTED], None, False, 1),
        ([PASS, UNSUPPORTED], None, True, 0),
        ([PASS, UNSUPPORTED], "node", False, 0),
        ([UNSUPPORTED], "node", True, 1),
        ([PASS, Result(Status.MISMATCH)], "node", True, 1),
        ([PASS, Result(Status.ERROR)], "node", True, 1),
        ([PASS, Result(Status.CRASH)], "node", True, 1),
        ([PASS, Result(Status.TIMEOUT)], "node", True, 1),
        ([PASS, Result(Status.MISMATCH, known="random")], "node", False, 0),
        ([Result(Status.MISMATCH, known="random")], "node", False, 1),
        ([Result(Status.MISMATCH), Result(Status.ERROR, unreadable=True)], None, True, 2),
    ],
)
def test_exit_code(results, suite, allow_unsupported, code):
    rows = tuple(CaseResult(CaseFolder("c", Path("c"), suite), {"dotnet": result}) for result in results)
    assert Report(("dotnet",), {}, rows, allow_unsupported).exit_code == code


@pytest.mark.parametrize(("known", "change", "code"), [("random", Change.SAME, 0), (None, Change.WORSE, 1)])
def test_a_known_failure_that_changes_its_kind_is_worse(known, change, code):
    results = {"fine": PASS, "c": Result(Status.MISMATCH, known=known)}
    rows = tuple(
        CaseResult(CaseFolder(name, Path(name), "node"), {"dotnet": r}) for name, r in results.items()
    )
    before = {"fine": {"dotnet": PASS}, "c": {"dotnet": Result(Status.MISMATCH, known="random")}}
    report = Report(("dotnet",), {}, rows, baseline=Baseline("before.json", before))
    assert (report.change(rows[1], "dotnet"), report.exit_code) == (change, code)
