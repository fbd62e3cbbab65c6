"""A conformance run as JUnit XML: a suite for each engine, red exactly where the run fails."""

from bridge.conformance import CaseResult, Report, Status
from bridge.files import StrPath
from bridge.report.junit import Check, Outcome, write_junit
from bridge.report.verdict import remark, verdict


def write_conformance_junit(report: Report, path: StrPath) -> None:
    suites = {engine: [_check(report, row, engine) for row in report.cases] for engine in report.engines}
    if report.exit_code and not report.faults:
        suites["run"] = [Check("something passes", "failure", detail=verdict(report).text)]
    write_junit(path, "conform", suites, report.versions)


def _check(report: Report, row: CaseResult, engine: str) -> Check:
    result = row.results[engine]
    outcome: Outcome = "passed" if result.status is Status.PASS else "skipped"
    if report.fails(row, engine):
        outcome = "failure" if result.status in (Status.MISMATCH, Status.UNSUPPORTED) else "error"
    note = remark(report, row, engine)
    return Check(row.case.name, outcome, result.status + (f" ({note})" if note else ""), result.detail)
