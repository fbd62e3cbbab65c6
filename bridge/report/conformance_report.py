"""The reports of `conform`, with their JSON and JUnit content."""

from functools import partial

from bridge.conformance import CaseResult, Report, Status
from bridge.report.conformance_page import page
from bridge.report.conformance_text import headline, lines, remark
from bridge.report.formats import Content
from bridge.report.junit import Check, Outcome, Suites


def conformance_content(report: Report) -> Content:
    return Content(
        "conform",
        headline(report),
        report.versions,
        partial(lines, report),
        partial(_document, report),
        partial(_suites, report),
        "conform",
        partial(page, report),
    )


def _document(report: Report) -> dict[str, object]:
    earlier = report.baseline
    return {
        "exit_code": report.exit_code,
        "totals": {
            engine: {status: report.counts(engine)[status] for status in Status} for engine in report.engines
        },
        **({"baseline": {"file": earlier.source, "missing": report.missing}} if earlier else {}),
        "cases": [
            {
                "name": row.case.name,
                **({"suite": row.case.suite} if row.case.suite else {"path": str(row.case.path)}),
                "results": {engine: _result(report, row, engine) for engine in row.results},
            }
            for row in report.cases
        ],
    }


def _result(report: Report, row: CaseResult, engine: str) -> dict[str, object]:
    result, before = row.results[engine], report.before(row, engine)
    optional = {
        "known": result.known,
        "unreadable": result.unreadable,
        "unchecked": list(result.unchecked),
        "change": report.change(row, engine),
        "was": before and before.status,
    }
    return {"status": result.status, "detail": result.detail, **{k: v for k, v in optional.items() if v}}


def _suites(report: Report) -> Suites:
    """One suite for each engine. A test fails exactly when its result fails the run."""
    suites = {engine: [_check(report, row, engine) for row in report.cases] for engine in report.engines}
    if report.exit_code and not report.faults:
        suites["run"] = [Check("something passes", "failure", detail=headline(report).text)]
    return suites


def _check(report: Report, row: CaseResult, engine: str) -> Check:
    result = row.results[engine]
    outcome: Outcome = "passed" if result.status is Status.PASS else "skipped"
    if report.fails(row, engine):
        outcome = "failure" if result.status in (Status.MISMATCH, Status.UNSUPPORTED) else "error"
    note = remark(report, row, engine)
    kind = result.status + (f" ({note})" if note else "")
    gaps = "\n".join(f"unchecked: {gap}" for gap in result.unchecked)
    return Check(row.case.name, outcome, kind, result.detail, gaps)
