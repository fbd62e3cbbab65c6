import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bridge import compare, ir
from bridge.conformance import CaseFolder, CaseResult, Report, Result, Status
from bridge.conformance.baseline import read_baseline
from bridge.conformance.samples import sample
from bridge.report.conformance_report import conformance_content
from bridge.report.formats import publish

HOSTILE = "</pre><script>document.title='owned'</script><img src=x onerror=alert(1)>&amp;"
# A report as the first release wrote it, which every later one must read.
FORMAT_1 = """{"format": 1, "versions": {}, "cases": [
    {"name": "a", "results": {"dotnet": {"status": "pass", "detail": ""}}},
    {"name": "b", "results": {"dotnet": {"status": "mismatch", "detail": "1 of 2 elements differ"}}}]}"""


def report_of(results, baseline=None):
    rows = tuple(CaseResult(CaseFolder(name, Path(name)), {"dotnet": r}) for name, r in results.items())
    earlier = baseline and read_baseline(baseline, [row.case for row in rows], ["dotnet"])
    return Report(("dotnet",), {"onnx": "1"}, rows, baseline=earlier)


@pytest.fixture
def mixed():
    got, wanted = ir.tensor([1.0, 2.5, 3.0]), ir.tensor([1.0, 2.0, 3.0])
    samples = (sample("y", got, wanted, compare.difference(got, wanted)),)
    return report_of(
        {
            "fine": Result(Status.PASS, operators=("Abs",)),
            "wrong": Result(Status.MISMATCH, "1 of 3 differ", operators=("Abs", "Neg"), samples=samples),
            HOSTILE: Result(Status.CRASH, HOSTILE + "\x1b\0", operators=(HOSTILE,)),
        }
    )


@pytest.fixture
def page(browser, mixed, tmp_path):
    publish(conformance_content(mixed), html=tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    return browser


def shown(page):
    return [name.text for name in page.find_elements("css selector", "#cases .name") if name.is_displayed()]


def test_the_page_shows_totals_and_plots_and_keeps_users_text_as_text(page):
    assert "1 of 3 pass" in page.find_element("id", "totals").text
    assert shown(page) == [HOSTILE, "wrong", "fine"]
    assert page.find_element("css selector", "#cases pre").text == HOSTILE + r"\x1b\x00"
    assert len(page.find_elements("css selector", "figure svg")) == 2
    assert "owned" not in page.title and not page.find_elements("css selector", "img")
    assert page.execute_script("return performance.getEntriesByType('resource')") == []
    assert page.page_errors() == []


def test_the_filter_and_the_matrix_narrow_the_cases(page):
    page.find_element("id", "text").send_keys("3 DIFFER")
    assert shown(page) == ["wrong"]
    page.find_element("css selector", "button[type=reset]").click()
    cell = page.find_element("css selector", "tr[data-operator=Abs] td button")
    assert cell.text == "1/2"
    cell.click()
    assert shown(page) == ["wrong", "fine"]


def test_junit_is_red_where_the_run_fails_and_keeps_text(mixed, tmp_path):
    publish(conformance_content(mixed), junit=tmp_path / "junit.xml")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    found = {test.get("name"): [child.tag for child in test] for test in root.iter("testcase")}
    assert found == {"fine": [], "wrong": ["failure"], HOSTILE: ["error"]}
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]


@pytest.mark.parametrize(
    ("now", "code", "changes"),
    [
        ({"a": "pass", "b": "mismatch"}, 0, ["same", "same"]),
        ({"a": "pass", "b": "pass"}, 0, ["same", "better"]),
        ({"a": "unsupported", "b": "pass"}, 1, ["worse", "better"]),
        ({"a": "pass", "b": "crash"}, 1, ["same", "worse"]),
        ({"a": "pass", "c": "mismatch"}, 1, ["same", "new"]),
        ({"a": "pass", "c": "pass"}, 0, ["same", "new"]),
    ],
)
def test_only_what_got_worse_than_the_baseline_fails(tmp_path, now, code, changes):
    (path := tmp_path / "baseline.json").write_text(FORMAT_1)
    report = report_of({name: Result(Status(status)) for name, status in now.items()}, path)
    publish(conformance_content(report), json=path)
    written = json.loads(path.read_text())
    assert written["exit_code"] == code
    assert [case["results"]["dotnet"]["change"] for case in written["cases"]] == changes
    assert written["baseline"]["missing"] == ([] if "b" in now else ["b"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMAT_1, "shares no case"),
        (FORMAT_1[:40], "not a report"),
        ('{"format": 2}', "its format is 2"),
        (FORMAT_1.replace('"pass"', '"fine"'), "expected a 'status'"),
    ],
)
def test_a_baseline_that_says_nothing_of_the_run_is_refused(tmp_path, content, message):
    (tmp_path / "baseline.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        report_of({"other": Result(Status.PASS)}, tmp_path / "baseline.json")
