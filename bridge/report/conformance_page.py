"""The variables of `conform.html`: the totals, tables of operators and dtypes by engine, and each case."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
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
    dtypes: tuple[tuple[str, ...], ...]
    statuses: list[Status]
    tags: list[set[str]]
    """For each engine, the choices of the page's "Show" list that find it."""
    findings: list[_Finding]
    unchecked: list[str]

    @property
    def signature(self) -> str:
        """Such as "float32, int64 → float32". It is one list if the inputs and outputs have the same."""
        return " → ".join(dict.fromkeys(", ".join(side) for side in self.dtypes if side)) or _UNKNOWN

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
        "matrix": _tally(rows, lambda row: row.operators),
        "dtypes": _tally(rows, lambda row: {dtype for side in row.dtypes for dtype in side} or [_UNKNOWN]),
        "signatures": _signatures(rows),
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
    dtypes = max(result.dtypes for result in row.results.values())
    name = printable(row.case.name)
    return _Row(name, sorted(operators) or [_UNKNOWN], dtypes, statuses, tags, findings, list(gaps))


def _signatures(rows: list[_Row]) -> dict[str, dict[str, list[Counter[Status]]]]:
    """For each operator, its cases by their dtypes. One with other operators may fail for their sake."""
    signatures = {}
    for operator, users in _grouped(rows, lambda row: row.operators).items():
        own = [row for row in users if len(row.operators) == 1]
        signatures[operator] = _tally(own or users, lambda row: [row.signature])
    return signatures


def _tally(rows: list[_Row], keys: Callable[[_Row], Iterable[str]]) -> dict[str, list[Counter[Status]]]:
    """For each key and engine, the statuses of the cases that have the key."""
    return {
        key: [Counter(column) for column in zip(*(row.statuses for row in group), strict=True)]
        for key, group in _grouped(rows, keys).items()
    }


def _grouped(rows: list[_Row], keys: Callable[[_Row], Iterable[str]]) -> dict[str, list[_Row]]:
    groups: defaultdict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        for key in keys(row):
            groups[key].append(row)
    return {key: groups[key] for key in sorted(groups, key=str.casefold)}
