"""The short account that ends a conformance run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from bridge.conformance import Report, Result, Status
from bridge.report.terminal import printable

_MAX_FAULTS = 20
_MAX_CAUSES = 20
_MAX_DETAIL_LINES = 6
_MAX_LINE = 600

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
    sections = [list(section(report)) for section in (_faults, _causes, _totals, _verdict)]
    text = Text("\n\n").join(Text("\n").join(lines) for lines in sections if lines)
    Console(soft_wrap=True, highlight=False).print(text)


def _faults(report: Report) -> Iterator[Text]:
    """Each failure once, with all the engines that share it, the worst first."""
    engines: defaultdict[tuple[str, Result], list[str]] = defaultdict(list)
    for fault in sorted(report.faults, key=lambda fault: -fault.result.status.severity):
        engines[fault.case.name, fault.result].append(fault.engine)
    for (name, result), names in list(engines.items())[:_MAX_FAULTS]:
        yield Text.assemble((result.status.upper(), "bold red"), f" {printable(name)} on {', '.join(names)}")
        lines = result.detail.splitlines()
        for line in lines[:_MAX_DETAIL_LINES]:
            yield Text(f"  {_shorten(printable(line), _MAX_LINE)}")
        if len(lines) > _MAX_DETAIL_LINES:
            yield Text("  ...")
    if len(engines) > _MAX_FAULTS:
        yield Text(f"... and {len(engines) - _MAX_FAULTS} more; --json FILE lists all")


def _causes(report: Report) -> Iterator[Text]:
    """Why cases that do not fail the run did not pass."""
    counts: defaultdict[tuple[Status, str], Counter[str]] = defaultdict(Counter)
    for row in report.cases:
        for engine, result in row.results.items():
            if result.status is not Status.PASS and not report.is_fault(row.case, result):
                counts[result.status, _cause(result)][engine] += 1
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
    return _shorten(printable(result.detail.partition("\n")[0].rpartition(": ")[2]), 100)


def _totals(report: Report) -> Iterator[Text]:
    counts = [report.counts(engine) for engine in report.engines]
    yield Text(_row("", report.engines), "bold")
    for status in Status:
        if status is Status.PASS or any(count[status] for count in counts):
            yield Text(_row(status, [count[status] for count in counts]))


def _verdict(report: Report) -> Iterator[Text]:
    yield Text(printable(", ".join(f"{name} {version}" for name, version in report.versions.items())))
    cases = f"{len(report.cases)} case{'' if len(report.cases) == 1 else 's'}"
    faults = report.faults
    if faults:
        failed = len({fault.case for fault in faults})
        hint = "; --allow-unsupported accepts what an engine declines"
        only_declined = all(fault.result.status is Status.UNSUPPORTED for fault in faults)
        yield Text(f"FAILED: {failed} of {cases}{hint if only_declined else ''}", "bold red")
    elif report.exit_code:
        yield Text(f"FAILED: nothing passed in {cases}", "bold red")
    elif all(report.counts(engine)[Status.PASS] == len(report.cases) for engine in report.engines):
        yield Text(f"OK: {cases} passed", "bold green")
    else:
        idle = [engine for engine in report.engines if not report.counts(engine)[Status.PASS]]
        caveat = f", but nothing passed on {' or '.join(idle)}" if idle else ""
        yield Text(f"OK: no new failure in {cases}{caveat}", "bold yellow" if idle else "bold green")


def _row(label: str, cells: Iterable[object], note: str = "") -> str:
    return f"{label:<12}{''.join(f'{cell:>10}' for cell in cells)}  {note}".rstrip()


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
