"""The first stage at fault: ever longer prefixes of the chain are exported, and held against ML.NET."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bridge.mlnet.needs import Needs
from bridge.mlnet.results import Verdict
from bridge.mlnet.runtime import Export
from bridge.mlnet.schema import Column, Stage
from bridge.mlnet.trial import Settings, Trial

Exporter = Callable[[Needs, Sequence[Column]], Export]


def own_export(needs: Needs, outputs: Sequence[Column]) -> Export:
    """ML.NET's, as its users get it: of all columns."""
    return needs.chain.export()


@dataclass(frozen=True)
class Blame:
    stage: Stage
    verdict: Verdict
    dropped: bool
    """Whether ML.NET left the stage out of the graph."""
    detail: str


def find_stages(
    needs: Needs,
    settings: Settings,
    rows: Any,
    verdict: Verdict,
    outputs: Sequence[Column],
    exporter: Exporter,
) -> list[Blame]:
    """The first stage at fault and, if its fault is less than `verdict`, the first whose fault is not."""
    reads = frozenset().union(*(needs.scoring(settings.given)[0].layout.reads[c.name] for c in outputs))
    first, lesser, dropped_before = None, None, False
    for stage in needs.chain.model.stages:
        prefix = replace(needs, chain=replace(needs.chain, count=stage.index + 1))
        found = _try(prefix, settings, rows, stage, reads, exporter)
        # Every longer prefix repeats the warning.
        found, dropped_before = replace(found, dropped=found.dropped and not dropped_before), found.dropped
        if found.verdict.severity >= verdict.severity or (
            found.dropped and verdict is not Verdict.RUN_FAILED
        ):
            return [first, found] if first else [found]
        if found.dropped or found.verdict.severity >= Verdict.DIFFERS.severity:
            first = first or found
        elif found.verdict is not Verdict.AGREES:  # Wrong batches do not explain wrong single rows.
            lesser = lesser or found
    return [blame for blame in (first or lesser,) if blame]


def is_exporters_fault(needs: Needs, trial: Trial, rows: Any, exporter: Exporter) -> bool:
    """Whether a new export goes wrong on `rows` wherever the file of `trial` does."""
    export = exporter(needs, trial.task.outputs)
    if export.failure:
        return False
    new = replace(trial, task=replace(trial.task, content=export.content))
    theirs, ours = (one.run(rows).findings for one in (trial, new))
    return theirs.verdict is ours.verdict and all(
        theirs.most(count, column.name) <= ours.most(count, column.name)
        for column in trial.task.outputs
        for count in ("mismatched", "mismatched_in_batches")
    )


def _try(
    needs: Needs, settings: Settings, rows: Any, stage: Stage, reads: frozenset[str], exporter: Exporter
) -> Blame:
    """Columns that come from other inputs than `reads` cannot be the cause."""
    chain, determined = needs.scoring(settings.given)
    outputs = tuple(column for column in determined if chain.layout.reads[column.name] <= reads)
    export = exporter(needs, outputs)
    dropped = any("walkback" in warning for warning in export.warnings)
    if export.failure:
        return Blame(stage, Verdict.EXPORT_FAILED, dropped, export.failure)
    if not outputs:
        return Blame(stage, Verdict.AGREES, dropped, "")
    findings = settings.trial(needs, export.content, outputs).run(rows).findings
    details = (tally.failure or tally.batch_failure for tally in findings.engines.values())
    return Blame(stage, findings.verdict, dropped, " ".join(details))
