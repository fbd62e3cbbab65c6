"""The result of `conform` in words, for the terminal and for the other reports."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from bridge.conformance import CaseResult, Change, Report, Result, Status
from bridge.report.terminal import STYLES, Headline, Line, counted, listed_versions, shortened
from bridge.text import printable

_MAX_FAULTS = 20
_MAX_CAUSES = 20
_MAX_DETAIL_LINES = 6
_MAX_CHANGES = 10
_MAX_GAPS = 10

# ONNX Runtime's refusals name the node, file and source line. What they have in common is the cause.
_REFUSALS = (
    (
        r"Could not find an implementation for|Failed to find kernel",
        "no kernel for this operator, opset and type",
    ),
    (r"is not a registered function/op|No Op registered for", "unknown operator"),
    (r"Current official support for domain", "opset too new"),
    (r"Unsupported model IR version", "IR version too new"),
)


def headline(report: Report) -> Headline:
    cases = counted(len(report.cases), "case")
    if faults := report.faults:
        failed = f"FAILED: {len({fault.case for fault in faults})} of {cases}"
        if report.baseline:
            return Headline("bad", f"{failed} got worse, or are new and fail")
        hint = "; --allow-unsupported accepts what an engine declines"
        only_declined = all(fault.result.status is Status.UNSUPPORTED for fault in faults)
        return Headline("bad", failed + (hint if only_declined else ""))
    if report.exit_code:
        return Headline("bad", f"FAILED: nothing passed in {cases}")
    passes = {engine: report.counts(engine)[Status.PASS] for engine in report.engines}
    if report.baseline:
        text = f"OK: nothing got worse in {cases}"
    elif set(passes.values()) == {len(report.cases)}:
        text = f"OK: {cases} passed"
    else:
        text = f"OK: no new failure in {cases}"
    caveats = []
    if idle := [engine for engine, count in passes.items() if not count]:
        caveats.append(f"nothing passed on {' or '.join(idle)}")
    if missing := report.missing:
        caveats.append(f"{counted(len(missing), 'case')} of the baseline did not run")
    if partial := sum(any(result.unchecked for result in row.results.values()) for row in report.cases):
        caveats.append(f"{counted(partial, 'case')} left an output unchecked")
    return Headline("warn", f"{text}, but {' and '.join(caveats)}") if caveats else Headline("good", text)


def remark(report: Report, row: CaseResult, engine: str) -> str:
    """Say whether the failure is a known one, and how the result compares with the baseline."""
    result, before, change = row.results[engine], report.before(row, engine), report.change(row, engine)
    notes = [] if result.known is None else [f"known: {result.known}"]
    if change is Change.NEW:
        notes.append("not in the baseline")
    elif before and before.status is result.status and change is Change.SAME:
        notes += [] if result.status is Status.PASS else ["as in the baseline"]
    elif before:
        notes.append(f"was {'a known ' if before.known else ''}{before.status}")
    return "; ".join(notes)


def lines(report: Report) -> Iterator[Line]:
    """List the failures, the causes of all else that did not pass, the totals and the versions."""
    for section in (_faults, _gaps, _causes, _changes, _totals):
        if found := list(section(report)):
            yield from (*found, "")
    yield listed_versions(report.versions)


def _faults(report: Report) -> Iterator[Line]:
    """Each failure once, with all the engines that share it, the worst first."""
    engines: defaultdict[tuple[str, Result, str], list[str]] = defaultdict(list)
    failed = [(row, engine) for row in report.cases for engine in row.results if report.fails(row, engine)]
    for row, engine in sorted(failed, key=lambda pair: -pair[0].results[pair[1]].status.severity):
        engines[row.case.name, row.results[engine], remark(report, row, engine)].append(engine)
    for (name, result, note), names in list(engines.items())[:_MAX_FAULTS]:
        where = f" {name} on {', '.join(names)}{f' ({note})' if note else ''}"
        yield Text.assemble((result.status.upper(), "bold red"), printable(where))
        detail = result.detail.splitlines()
        for line in detail[:_MAX_DETAIL_LINES]:
            yield Text(f"  {shortened(line)}")
        if len(detail) > _MAX_DETAIL_LINES:
            yield "  ..."
    if len(engines) > _MAX_FAULTS:
        yield Text(f"... and {len(engines) - _MAX_FAULTS} more; --json FILE lists all")


def _gaps(report: Report) -> Iterator[Line]:
    """What the passes did not check, once for all engines."""
    gaps = dict.fromkeys(
        f"{row.case.name}: {gap}"
        for row in report.cases
        for result in row.results.values()
        for gap in result.unchecked
    )
    for line in list(gaps)[:_MAX_GAPS]:
        yield Text.assemble(("UNCHECKED", STYLES["warn"]), f" {shortened(line)}")
    if len(gaps) > _MAX_GAPS:
        yield Text(f"... and {len(gaps) - _MAX_GAPS} more; --json FILE lists all")


def _causes(report: Report) -> Iterator[Line]:
    """Count, by cause, the results that did not pass but do not fail the run."""
    counts: defaultdict[tuple[Status, str], Counter[str]] = defaultdict(Counter)
    for row in report.cases:
        for engine, result in row.results.items():
            if result.status is not Status.PASS and not report.fails(row, engine):
                cause = "accepted by the baseline" if report.is_fault(row.case, result) else _cause(result)
                counts[result.status, cause][engine] += 1
    if not counts:
        return
    causes = sorted(counts, key=lambda key: (key[0].severity, -counts[key].total()))
    yield Text(_row(report.engines, "", report.engines, "cause"), "bold")
    for status, cause in causes[:_MAX_CAUSES]:
        yield Text(
            _row(report.engines, status, [counts[status, cause][engine] for engine in report.engines], cause)
        )
    if len(causes) > _MAX_CAUSES:
        yield Text(f"... and {len(causes) - _MAX_CAUSES} more causes; --json FILE lists all")


def _cause(result: Result) -> str:
    if result.known is not None:
        return f"known: {result.known}"
    for pattern, cause in _REFUSALS:
        if re.search(pattern, result.detail):
            return cause
    return shortened(result.detail.partition("\n")[0].rpartition(": ")[2], 100)


def _changes(report: Report) -> Iterator[Line]:
    """What got better since the baseline, and what could not be compared with it."""
    if report.baseline is None:
        return
    changes: Counter[Change | None] = Counter()
    better: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row in report.cases:
        for engine, result in row.results.items():
            changes[change := report.change(row, engine)] += 1
            if change is Change.BETTER:
                better[row.case.name, f"{result.status} ({remark(report, row, engine)})"].append(engine)
    totals = ", ".join(f"{changes[change]} {change}" for change in Change)
    yield Text(printable(f"{counted(changes.total(), 'result')} against {report.baseline.source}: {totals}"))
    improved = [f"{name} on {', '.join(engines)}: {how}" for (name, how), engines in better.items()]
    for label, tone, cases in (("BETTER", "good", improved), ("MISSING", "warn", report.missing)):
        for line in cases[:_MAX_CHANGES]:
            yield Text.assemble((label, STYLES[tone]), f" {shortened(line)}")
        if len(cases) > _MAX_CHANGES:
            yield Text(f"... and {len(cases) - _MAX_CHANGES} more; --json FILE lists all")
    earlier = {engine for results in report.baseline.results.values() for engine in results}
    if idle := sorted(earlier.difference(report.engines)):
        yield f"engines of the baseline that did not run: {', '.join(idle)}"


def _totals(report: Report) -> Iterator[Line]:
    counts = [report.counts(engine) for engine in report.engines]
    yield Text(_row(report.engines, "", report.engines), "bold")
    for status in Status:
        if status is Status.PASS or any(count[status] for count in counts):
            yield Text(_row(report.engines, status, [count[status] for count in counts]))


def _row(engines: Sequence[str], label: str, cells: Iterable[object], tail: str = "") -> str:
    widths = (max(10, len(engine) + 1) for engine in engines)
    columns = "".join(f"{cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
    return printable(f"{label:<12}{columns}  {tail}".rstrip())
