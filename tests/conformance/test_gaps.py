"""A pass says what it did not check, in the same words in Python and in C#."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import numpy_helper

from bridge import testdata
from bridge.conformance import CaseFolder, CaseResult, Report, Status
from bridge.conformance.checks import check_case
from bridge.engines.sessions import ENGINES
from bridge.report.conformance_report import conformance_content

TWO = "(float[2] x) => (float[2] y, float[2] z) { y = Neg(x) z = Abs(x) }"
X = np.float32([1, -2])
Y, Z = numpy_helper.from_array(-X, "y"), numpy_helper.from_array(abs(X), "z")
every_engine = pytest.mark.parametrize("engine", ENGINES)


def gaps(engine, folder):
    result = check_case(ENGINES[engine], folder)
    assert result.status is Status.PASS, result.detail
    return result.unchecked


@every_engine
def test_an_output_without_an_expected_value_is_named(write_case, engine):
    assert gaps(engine, write_case("whole", TWO, ([X], [Y, Z]))) == ()
    assert gaps(engine, write_case("never", TWO, ([X], [Y]))) == ("output 'z' has no expected value",)
    assert gaps(engine, write_case("once", TWO, ([X], [Y, Z]), ([X], [Y]))) == (
        "output 'z' has no expected value in test_data_set_1",
    )


@pytest.mark.parametrize("engine", ["python", "csharp"])
@pytest.mark.parametrize(
    ("x", "settings", "shown"),
    [
        ([1, -2], {"atol": 1e30}, "rtol 0.001, atol 1e+30"),
        ([1, np.nan], {"rtol": 1}, "rtol 1, atol 1e-07"),
        ([0, 0], {"atol": 5}, "rtol 0.001, atol 5"),
        ([0, 0], {}, None),
        ([1, -2], {"atol": 1.5}, None),
        ([np.inf, np.nan], {"atol": 1e30}, None),
    ],
)
def test_a_tolerance_that_tests_nothing_is_named(write_case, engine, x, settings, shown):
    x = np.float32(x)
    folder = write_case("wide", "(float[2] x) => (float[2] y) { y = Neg(x) }", ([x], [-x]))
    (folder / "data.json").write_text(json.dumps(settings))
    said = f"output 'y' has a tolerance ({shown}) as large as all its expected values"
    assert gaps(engine, folder) == ((said,) if shown else ())


@pytest.mark.parametrize("engine", ["python", "csharp"])
def test_raw_files_and_unrelated_ones_pass(write_neg, engine):
    folder = write_neg("neg")
    inside = ("raw/output_0.txt", "raw/cat.png", "cat.png", "notes.txt")
    for name in ("inputs.npz", "docs/output.txt", *(f"test_data_set_0/{name}" for name in inside)):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    assert gaps(engine, folder) == ()


def test_a_case_with_only_misnamed_data_sets_is_found(write_neg):
    folder = write_neg("neg")
    (folder / "model.onnx").rename(folder / "neg.onnx")
    (folder / "test_data_set_0").rename(folder / "test_dataset_0")
    assert testdata.find_cases(folder.parent) == [folder]


def test_every_report_shows_the_gap(write_case):
    folder = write_case("half", TWO, ([X], [Y]))
    row = CaseResult(CaseFolder("half", folder), {"python": check_case(ENGINES["python"], folder)})
    content = conformance_content(Report(("python",), {}, (row,)))
    gap = "output 'z' has no expected value"
    assert content.headline.text == "OK: 1 case passed, but 1 case left an output unchecked"
    assert f"UNCHECKED half: {gap}" in map(str, content.lines())
    assert json.loads(content.as_json())["cases"][0]["results"]["python"]["unchecked"] == [gap]
    assert ElementTree.fromstring(content.as_junit()).findtext(".//system-out") == f"unchecked: {gap}"
    assert b"has no expected value" in content.as_html()
