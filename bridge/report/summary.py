"""The short account that ends a conformance run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from bridge.conformance import Change, Report, Result, Status
from bridge.report.terminal import STYLES, shortened
from bridge.report.verdict import counted, remark, verdict
from bridge.text import printable

_MAX_FAULTS = 20
_MAX_CAUSES = 20
_MAX_DETAIL_LINES = 6
_MAX_CHANGES = 10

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


def print_summary(report: Report) -> None:
    """Print the failures, the causes of all else that did not pass, totals, versions and the verdict."""
    sections = [list(section(report)) for section in (_faults, _causes, _changes, _totals, _verdict)]
    text = Text("\n\n").join(Text("\n").join(lines) for lines in sections if lines)
    Console(soft_wrap=True, highlight=False).print(text)


def _faults(report: Report) -> Iterator[Text]:
    """Each failure once, with all the engines that share it, the worst first."""
    engines: defaultdict[tuple[str, Result, str], list[str]] = defaultdict(list)
    failed = [(row, engine) for row in report.cases for engine in row.results if report.fails(row, engine)]
    for row, engine in sorted(failed, key=lambda pair: -pair[0].results[pair[1]].status.severity):
        engines[row.case.name, row.results[engine], remark(report, row, engine)].append(engine)
    for (name, result, note), names in list(engines.items())[:_MAX_FAULTS]:
        where = f" {name} on {', '.join(names)}{f' ({note})' if note else ''}"
        yield Text.assemble((result.status.upper(), "bold red"), printable(where))
        lines = result.detail.splitlines()
        for line in lines[:_MAX_DETAIL_LINES]:
            yield Text(f"  {shortened(line)}")
        if len(lines) > _MAX_DETAIL_LINES:
            yield Text("  ...")
    if len(engines) > _MAX_FAULTS:
        yield Text(f"... and {len(engines) - _MAX_FAULTS} more; --json FILE lists all")


def _causes(report: Report) -> Iterator[Text]:
    """Why cases that do not fail the run did not pass."""
    counts: defaultdict[tuple[Status, str], Counter[str]] = defaultdict(Counter)
    for row in report.cases:
        for engine, result in row.results.items():
            if result.status is not Status.PASS and not report.fails(row, engine):
                cause = "accepted by the baseline" if report.is_fault(row.case, result) else _cause(result)
                counts[result.status, cause][engine] += 1
    if not counts:
        return
    causes = sorted(counts, key=lambda key: (key[0].severity, -counts[key].total()))
    yield Text(_row("", report.engines, "cause"), "bold")
    for status, cause in causes[:_MAX_CAUSES]:
        yield Text(_row(status, [counts[status, cause][engine] for engine in report.engines], cause))
    if len(causes) > _MAX_CAUSES:
        yield Text(f"... and {len(causes) - _MAX_CAUSES} more causes; --json FILE lists all")


def _cause(result: Result) -> str:
    if result.known is not None:
        return f"known: {result.known}"
    for pattern, cause in _REFUSALS:
        if re.search(pattern, result.detail):
            return cause
    return shortened(result.detail.partition("\n")[0].rpartition(": ")[2], 100)


def _changes(report: Report) -> Iterator[Text]:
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
    for label, tone, lines in (("BETTER", "good", improved), ("MISSING", "warn", report.missing)):
        for line in lines[:_MAX_CHANGES]:
            yield Text.assemble((label, STYLES[tone]), f" {shortened(line)}")
        if len(lines) > _MAX_CHANGES:
            yield Text(f"... and {len(lines) - _MAX_CHANGES} more; --json FILE lists all")
    earlier = {engine for results in report.baseline.results.values() for engine in results}
    if idle := sorted(earlier.difference(report.engines)):
        yield Text(printable(f"engines of the baseline that did not run: {', '.join(idle)}"))


def _totals(report: Report) -> Iterator[Text]:
    counts = [report.counts(engine) for engine in report.engines]
    yield Text(_row("", report.engines), "bold")
    for status in Status:
        if status is Status.PASS or any(count[status] for count in counts):
            yield Text(_row(status, [count[status] for count in counts]))


def _verdict(report: Report) -> Iterator[Text]:
    yield Text(printable(", ".join(f"{name} {version}" for name, version in report.versions.items())))
    tone, text = verdict(report)
    yield Text(text, STYLES[tone])


def _row(label: str, cells: Iterable[object], note: str = "") -> str:
    return f"{label:<12}{''.join(f'{cell:>10}' for cell in cells)}  {note}".rstrip()
