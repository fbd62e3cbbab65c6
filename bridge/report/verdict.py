"""The words that all reports of a conformance run share."""

from typing import Literal, NamedTuple

from bridge.conformance import CaseResult, Change, Report, Status


class Verdict(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    text: str


def verdict(report: Report) -> Verdict:
    cases = counted(len(report.cases), "case")
    if faults := report.faults:
        failed = f"FAILED: {len({fault.case for fault in faults})} of {cases}"
        if report.baseline:
            return Verdict("bad", f"{failed} got worse, or are new and fail")
        hint = "; --allow-unsupported accepts what an engine declines"
        only_declined = all(fault.result.status is Status.UNSUPPORTED for fault in faults)
        return Verdict("bad", failed + (hint if only_declined else ""))
    if report.exit_code:
        return Verdict("bad", f"FAILED: nothing passed in {cases}")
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
    return Verdict("warn", f"{text}, but {' and '.join(caveats)}") if caveats else Verdict("good", text)


def remark(report: Report, row: CaseResult, engine: str) -> str:
    """What the status alone does not say: how it stands to the baseline, and whether it is known."""
    result, before, change = row.results[engine], report.before(row, engine), report.change(row, engine)
    notes = [] if result.known is None else [f"known: {result.known}"]
    if change is Change.NEW:
        notes.append("not in the baseline")
    elif before and before.status is result.status and change is Change.SAME:
        notes += [] if result.status is Status.PASS else ["as in the baseline"]
    elif before:
        notes.append(f"was {'a known ' if before.known else ''}{before.status}")
    return "; ".join(notes)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
