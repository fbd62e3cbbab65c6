import json
from pathlib import Path

from bridge.conformance import CaseFolder, CaseResult, Report, Result, Status
from bridge.report.conformance_report import conformance_content
from bridge.report.formats import publish

PASS = Result(Status.PASS)
RANDOM = Result(Status.MISMATCH, "1 of 2 elements differ", known="random operator")
NO_KERNEL = Result(Status.UNSUPPORTED, "NOT_IMPLEMENTED : Could not find an implementation for Abs(13) node")


def report_of(rows, suite="node"):
    cases = tuple(
        CaseResult(CaseFolder(name, Path("folder"), suite), {"dotnet": dotnet, "python": python})
        for name, (dotnet, python) in rows.items()
    )
    return Report(("dotnet", "python"), {"onnx": "1.22.0", ".NET": "10.0.1"}, cases)


def summary(capsys, *arguments):
    publish(conformance_content(report_of(*arguments)))
    return capsys.readouterr().out


def test_the_summary_shows_new_failures_then_causes_totals_and_versions(capsys):
    wrong = Result(Status.MISMATCH, "output 'y': shape differs")
    rows = {
        "fine": (PASS, PASS),
        "wrong": (wrong, wrong),
        "dies": (Result(Status.CRASH, "the process was killed by SIGSEGV"), NO_KERNEL),
        "dice": (RANDOM, NO_KERNEL),
    }
    assert summary(capsys, rows).splitlines() == [
        "CRASH dies on dotnet",
        "  the process was killed by SIGSEGV",
        "MISMATCH wrong on dotnet, python",
        "  output 'y': shape differs",
        "",
        "                dotnet    python  cause",
        "unsupported          0         2  no kernel for this operator, opset and type",
        "mismatch             1         0  known: random operator",
        "",
        "                dotnet    python",
        "pass                 1         1",
        "unsupported          0         2",
        "mismatch             2         1",
        "crash                1         0",
        "",
        "onnx 1.22.0, .NET 10.0.1",
        "FAILED: 2 of 4 cases",
    ]


def test_the_last_line_gives_the_verdict(capsys):
    assert summary(capsys, {"a": (PASS, PASS)}).endswith("\nOK: 1 case passed\n")
    assert summary(capsys, {"a": (PASS, RANDOM)}).endswith(" 1 case, but nothing passed on python\n")
    assert summary(capsys, {"a": (PASS, RANDOM), "b": (PASS, PASS)}).endswith(": no new failure in 2 cases\n")
    assert summary(capsys, {"a": (RANDOM, NO_KERNEL)}).endswith("\nFAILED: nothing passed in 1 case\n")
    assert "--allow-unsupported" in summary(capsys, {"a": (PASS, NO_KERNEL)}, None).splitlines()[-1]


def test_the_summary_stays_short(capsys):
    long = Result(Status.ERROR, ("x" * 10_000 + "\n") * 100)
    text = summary(capsys, {f"case{index}": (long, PASS) for index in range(500)})
    assert "... and 480 more" in text
    assert len(text.splitlines()) < 200 and max(map(len, text.splitlines())) < 700


def test_names_and_details_stay_text(capsys):
    text = summary(capsys, {"[red]é:smile:\x1b[2J\n\udcff": (Result(Status.ERROR, "[/b]\x07\u202e"), PASS)})
    assert text.splitlines()[:2] == [r"ERROR [red]é:smile:\x1b[2J\n\udcff on dotnet", r"  [/b]\x07\u202e"]


def test_json_keeps_the_true_status_of_a_known_failure(tmp_path):
    publish(
        conformance_content(report_of({"dice\udcff": (RANDOM, PASS)})), json=tmp_path / "new" / "report.json"
    )
    zeros = dict.fromkeys(["pass", "mismatch", "unsupported", "error", "crash", "timeout"], 0)
    assert json.loads((tmp_path / "new" / "report.json").read_bytes()) == {
        "format": 1,
        "versions": {"onnx": "1.22.0", ".NET": "10.0.1"},
        "exit_code": 0,
        "totals": {"dotnet": zeros | {"mismatch": 1}, "python": zeros | {"pass": 1}},
        "cases": [
            {
                "name": "dice\udcff",
                "suite": "node",
                "results": {
                    "dotnet": {"status": "mismatch", "detail": RANDOM.detail, "known": "random operator"},
                    "python": {"status": "pass", "detail": ""},
                },
            }
        ],
    }
