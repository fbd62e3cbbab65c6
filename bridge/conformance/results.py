"""The result of each case on each engine, and the verdict on a whole run."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from bridge.conformance.cases import CaseFolder
from bridge.conformance.samples import Sample


class Status(StrEnum):
    """From best to worst."""

    PASS = "pass"
    UNSUPPORTED = "unsupported"
    MISMATCH = "mismatch"
    ERROR = "error"
    TIMEOUT = "timeout"
    CRASH = "crash"

    @property
    def severity(self) -> int:
        return list(Status).index(self)


@dataclass(frozen=True)
class Result:
    """One case on one engine."""

    status: Status
    detail: str = ""
    unreadable: bool = False
    """Whether the case's files could not be read, so that the engine never ran it."""
    known: str | None = None
    """The reason, if this exact failure is listed in known_failures.toml."""
    operators: tuple[str, ...] = field(default=(), compare=False)
    """The operators of the case's model. Empty if no worker has read the model in Python."""
    dtypes: tuple[tuple[str, ...], ...] = field(default=(), compare=False)
    """The dtypes of the case's inputs, and those of its outputs. Empty if the case was not read."""
    samples: tuple[Sample, ...] = field(default=(), compare=False)
    """For a mismatch, some elements of each output whose numbers differ."""
    unchecked: tuple[str, ...] = ()
    """For a pass, a sentence on each output that has no expected value or too wide a tolerance."""


@dataclass(frozen=True)
class CaseResult:
    """One case, with its result by engine."""

    case: CaseFolder
    results: dict[str, Result]


@dataclass(frozen=True)
class Fault:
    """A result that fails the run."""

    case: CaseFolder
    engine: str
    result: Result


class Change(StrEnum):
    """How a result compares with the baseline."""

    WORSE = "worse"
    BETTER = "better"
    NEW = "new"
    SAME = "same"


@dataclass(frozen=True)
class Baseline:
    """An earlier run's results, by case name and engine."""

    source: str
    results: dict[str, dict[str, Result]]


@dataclass(frozen=True)
class Report:
    """A whole run. `versions` is keyed by component."""

    engines: tuple[str, ...]
    versions: dict[str, str]
    cases: tuple[CaseResult, ...]
    allow_unsupported: bool = False
    baseline: Baseline | None = None

    def counts(self, engine: str) -> Counter[Status]:
        return Counter(row.results[engine].status for row in self.cases)

    def is_fault(self, case: CaseFolder, result: Result) -> bool:
        """Whether `result` would fail a run that has no baseline."""
        if result.status is Status.UNSUPPORTED:
            return not (self.allow_unsupported or case.suite)
        return result.status is not Status.PASS and result.known is None

    def before(self, row: CaseResult, engine: str) -> Result | None:
        return self.baseline.results.get(row.case.name, {}).get(engine) if self.baseline else None

    def change(self, row: CaseResult, engine: str) -> Change | None:
        """Compare one result with the baseline. Return None if there is no baseline."""
        before, now = self.before(row, engine), row.results[engine]
        if before is None:
            return Change.NEW if self.baseline else None
        if before.status is Status.PASS:
            return Change.SAME if now.status is Status.PASS else Change.WORSE
        if now.unreadable:
            return Change.SAME if before.unreadable else Change.WORSE
        if now.status.severity < before.status.severity:
            return Change.BETTER
        # A listed failure that no longer fits its entry is another failure, even of the same status.
        other = now.status is not before.status or before.known is not None
        return Change.WORSE if other and self.is_fault(row.case, now) else Change.SAME

    def fails(self, row: CaseResult, engine: str) -> bool:
        """Whether this result fails the run. A case that is not in the baseline is judged on its own."""
        change = self.change(row, engine)
        if change in (None, Change.NEW):
            return self.is_fault(row.case, row.results[engine])
        return change is Change.WORSE

    @property
    def missing(self) -> list[str]:
        """The baseline's cases that this run lacks."""
        ran = {row.case.name for row in self.cases}
        return [name for name in self.baseline.results if name not in ran] if self.baseline else []

    @property
    def faults(self) -> list[Fault]:
        return [
            Fault(row.case, engine, result)
            for row in self.cases
            for engine, result in row.results.items()
            if self.fails(row, engine)
        ]

    @property
    def exit_code(self) -> int:
        """0 if all is well, 1 if an engine is at fault or nothing passed, 2 if a case is unreadable."""
        if faults := self.faults:
            return 2 if any(fault.result.unreadable for fault in faults) else 1
        return 0 if any(self.counts(engine)[Status.PASS] for engine in self.engines) else 1
