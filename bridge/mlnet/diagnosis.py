"""Why an export is at fault, and whether a repaired one would do."""

from dataclasses import dataclass, replace
from typing import Any

from bridge.mlnet.blame import Exporter, find_stages, is_exporters_fault, own_export
from bridge.mlnet.causes import LIMITS, OWN_FAULTS, explain
from bridge.mlnet.needs import Needs
from bridge.mlnet.repairs import repaired_export
from bridge.mlnet.results import Verdict
from bridge.mlnet.schema import Stage
from bridge.mlnet.trial import Settings, Trial

_NOT_THE_EXPORT = (
    "A new export of this model does not go wrong in this way, so the file was changed, or is of another "
    "model or columns."
)


@dataclass(frozen=True)
class Diagnosis:
    stage: Stage | None = None
    cause: str = ""
    repairable: bool = False


def diagnose(
    needs: Needs, settings: Settings, trial: Trial, rows: Any, verdict: Verdict, exporter: Exporter | None
) -> Diagnosis:
    """`rows` begin with some at fault. `exporter` made the trial's graph, and is None for a user's file."""
    if exporter is None and not is_exporters_fault(needs, trial, rows):
        return Diagnosis(None, _NOT_THE_EXPORT)
    exporter = exporter or own_export
    blames = find_stages(needs, settings, rows, verdict, trial.task.outputs, exporter)
    stage = blames[0].stage if blames else None
    if exporter is not own_export:
        return Diagnosis(stage, explain(blames, LIMITS))
    repaired = repaired_export(needs, trial.task.outputs)
    retrial = replace(trial, task=replace(trial.task, content=repaired.content))
    agrees = not repaired.failure and retrial.run(rows).findings.verdict is Verdict.AGREES
    return Diagnosis(stage, explain(blames, OWN_FAULTS), agrees)
