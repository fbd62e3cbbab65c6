"""The first stage at fault: ever longer prefixes of the chain are exported, and held against ML.NET."""

from dataclasses import dataclass, replace
from typing import Any

from bridge.mlnet.needs import Needs
from bridge.mlnet.results import Verdict
from bridge.mlnet.schema import Stage
from bridge.mlnet.trial import Settings


@dataclass(frozen=True)
class Blame:
    stage: Stage
    verdict: Verdict
    dropped: bool
    """Whether ML.NET left the stage out of the graph."""
    detail: str


def find_stage(needs: Needs, settings: Settings, rows: Any, verdict: Verdict) -> Blame | None:
    """The first stage whose prefix shows a fault that can explain `verdict`; None if every prefix agrees."""
    lesser, dropped_before = None, False
    for stage in needs.chain.model.stages:
        found = _try(replace(needs, chain=replace(needs.chain, count=stage.index + 1)), settings, rows, stage)
        # Every longer prefix repeats the warning.
        found, dropped_before = replace(found, dropped=found.dropped and not dropped_before), found.dropped
        # A stage that is wrong only in batches does not explain wrong single rows, nor wrong values a
        # failure.
        if found.verdict.severity >= verdict.severity or (
            found.dropped and verdict is not Verdict.RUN_FAILED
        ):
            return found
        if found.verdict is not Verdict.AGREES:
            lesser = lesser or found
    return lesser


def _try(needs: Needs, settings: Settings, rows: Any, stage: Stage) -> Blame:
    export = needs.chain.export()
    dropped = any("walkback" in warning for warning in export.warnings)
    if export.failure:
        return Blame(stage, Verdict.EXPORT_FAILED, dropped, export.failure)
    trial = settings.trial(needs, export.content)
    if not trial.task.outputs:
        return Blame(stage, Verdict.AGREES, dropped, "")
    findings = trial.run(rows).findings
    details = (tally.failure or tally.batch_failure for tally in findings.engines.values())
    return Blame(stage, findings.verdict, dropped, " ".join(details))
