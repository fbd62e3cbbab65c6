"""The variables of `conform.html`: the totals, a table of operators by engine, and each case."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from markupsafe import Markup

from bridge.conformance import CaseResult, Change, Report, Result, Status
from bridge.conformance.samples import Sample
from bridge.report.conformance_text import remark
from bridge.report.plots import error_plots
from bridge.text import printable

_MAX_DETAIL = 10_000
_MAX_PLOTTED_OUTPUTS = 4
_UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class _Finding:
    """A result that one or more engines share for a case."""

    engines: list[str]
    status: Status
    remark: str
    detail: str
    plots: list[tuple[Sample, Markup]]


@dataclass(frozen=True)
class _Row:
    name: str
    operators: list[str]
    statuses: list[Status]
    tags: list[set[str]]
    """For each engine, the choices of the page's "Show" list that find it."""
    findings: list[_Finding]
    unchecked: list[str]

    @property
    def fails(self) -> bool:
        return any("fails" in tags for tags in self.tags)


def page(report: Report) -> dict[str, object]:
    rows = [_row(report, row) for row in report.cases]
    rows.sort(
        key=lambda row: (not row.fails, -max(status.severity for status in row.statuses), not row.unchecked)
    )
    return {
        "report": report,
        "statuses": list(Status),
        "changes": Counter(report.change(row, engine) for row in report.cases for engine in report.engines),
        "kinds_of_change": list(Change),
        "matrix": _matrix(rows),
        "rows": rows,
    }


def _row(report: Report, row: CaseResult) -> _Row:
    tags = []
    shared: defaultdict[tuple[Result, str], list[str]] = defaultdict(list)
    for engine in report.engines:
        result, note = row.results[engine], remark(report, row, engine)
        passed = result.status is Status.PASS
        found = [result.status, report.change(row, engine), report.fails(row, engine) and "fails"]
        tags.append(
            {
                tag
                for tag in (*found, not passed and "not-pass", bool(result.unchecked) and "unchecked")
                if tag
            }
        )
        if not passed or report.change(row, engine) is Change.BETTER:
            shared[result, note].append(engine)
    findings = []
    for (result, note), engines in shared.items():
        samples = max((row.results[engine].samples for engine in engines), key=len)[:_MAX_PLOTTED_OUTPUTS]
        cut = len(result.detail) - _MAX_DETAIL
        detail = result.detail[:_MAX_DETAIL] + (f"\n... and {cut} more characters" if cut > 0 else "")
        plots = [(sample, error_plots(sample.points, "expected", "actual")) for sample in samples]
        findings.append(_Finding(engines, result.status, note, detail, plots))
    # An engine that crashed, or that is not Python's, names no operators: the others speak for it.
    operators = {printable(name) for result in row.results.values() for name in result.operators}
    statuses = [row.results[engine].status for engine in report.engines]
    gaps = dict.fromkeys(printable(gap) for result in row.results.values() for gap in result.unchecked)
    return _Row(
        printable(row.case.name), sorted(operators) or [_UNKNOWN], statuses, tags, findings, list(gaps)
    )


def _matrix(rows: list[_Row]) -> dict[str, list[Counter[Status]]]:
    """For each operator and engine, the statuses of the cases that use the operator."""
    users: defaultdict[str, list[list[Status]]] = defaultdict(list)
    for row in rows:
        for operator in row.operators:
            users[operator].append(row.statuses)
    return {
        operator: [Counter(column) for column in zip(*users[operator], strict=True)]
        for operator in sorted(users, key=str.casefold)
    }
