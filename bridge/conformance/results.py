"""What became of each case on each engine, and the verdict on a whole run."""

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
    """The case's files are at fault, so the engine was never asked."""
    known: str | None = None
    """The reason, if this very failure is listed as ONNX Runtime's."""
    operators: tuple[str, ...] = field(default=(), compare=False)
    """Those of the case's model, if the engine got to tell."""
    samples: tuple[Sample, ...] = field(default=(), compare=False)
    """For a mismatch, some elements of each output whose numbers differ."""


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


@dataclass(frozen=True)
class Report:
    """A whole run. `versions` is keyed by component."""

    engines: tuple[str, ...]
    versions: dict[str, str]
    cases: tuple[CaseResult, ...]
    allow_unsupported: bool = False

    def counts(self, engine: str) -> Counter[Status]:
        return Counter(row.results[engine].status for row in self.cases)

    def is_fault(self, case: CaseFolder, result: Result) -> bool:
        if result.status is Status.UNSUPPORTED:
            return not (self.allow_unsupported or case.suite)
        return result.status is not Status.PASS and result.known is None

    @property
    def faults(self) -> list[Fault]:
        return [
            Fault(row.case, engine, result)
            for row in self.cases
            for engine, result in row.results.items()
            if self.is_fault(row.case, result)
        ]

    @property
    def exit_code(self) -> int:
        """0 if all is well, 1 if an engine is at fault or nothing passed, 2 if a case is unreadable."""
        if faults := self.faults:
            return 2 if any(fault.result.unreadable for fault in faults) else 1
        return 0 if any(self.counts(engine)[Status.PASS] for engine in self.engines) else 1
