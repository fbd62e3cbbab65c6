"""What a baseline or a known failure may excuse, and what it may not."""

import json
import shutil

import pytest

from bridge import InvalidValueError, conformance


@pytest.fixture
def run_against(tmp_path):
    """Runs the cases in `folders` on the python engine, against a baseline with one earlier result."""

    def run(folders, earlier, engine="python"):
        case = {"name": folders[0].name, "path": str(folders[0]), "results": {engine: earlier}}
        (tmp_path / "baseline.json").write_text(json.dumps({"format": 1, "cases": [case]}))
        with conformance.collect(folders) as cases:
            return conformance.run(cases, ["python"], jobs=1, baseline=tmp_path / "baseline.json")

    return run


@pytest.mark.parametrize(("was_unreadable", "code"), [(False, 2), (True, 0)])
def test_an_earlier_error_excuses_an_unreadable_case_only_if_it_was_unreadable_then(
    run_against, write_neg, was_unreadable, code
):
    damaged = write_neg("damaged")
    (damaged / "model.onnx").write_bytes(b"\xff")
    report = run_against([damaged, write_neg("fine")], {"status": "error", "unreadable": was_unreadable})
    assert report.exit_code == code


@pytest.mark.parametrize(("known", "code"), [("random", 1), (None, 0)])
def test_a_failure_that_the_baseline_lists_as_known_fails_once_it_is_not(run_against, write_neg, known, code):
    folders = [write_neg("wrong", expected=(0, 0)), write_neg("fine")]
    assert run_against(folders, {"status": "mismatch", "known": known}).exit_code == code


def test_a_baseline_of_other_engines_is_refused(run_against, write_neg):
    with pytest.raises(InvalidValueError, match="shares no engine with this run; it has dotnet"):
        run_against([write_neg("fine")], {"status": "pass"}, engine="dotnet")


def test_a_case_keeps_its_baseline_when_a_namesake_turns_up(run_against, write_neg):
    report = run_against(
        [write_neg("old/neg", expected=(0, 0)), write_neg("new/neg")], {"status": "mismatch"}
    )
    changes = {row.case.name: report.change(row, "python") for row in report.cases}
    assert (changes, report.exit_code) == ({"old/neg": "same", "new/neg": "new"}, 0)


def test_a_known_failure_never_excuses_an_unreadable_case(write_neg, tmp_path):
    # The error names the file, so this folder puts the words of the known failure into it.
    folder = tmp_path / "Batchwise recurrent operations" / "test_gru_batchwise"
    shutil.copytree(write_neg("neg"), folder)
    (folder / "model.onnx").write_bytes(b"\xff")
    report = conformance.run([conformance.CaseFolder(folder.name, folder, "node")], ["python"], jobs=1)
    result = report.cases[0].results["python"]
    assert folder.parent.name in result.detail
    assert (result.known, report.exit_code) == (None, 2)
