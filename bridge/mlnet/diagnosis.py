"""Why an export is at fault, and whether a repaired one would do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bridge.errors import BridgeError
from bridge.mlnet.blame import Exporter, find_stages, is_exporters_fault, own_export
from bridge.mlnet.causes import LIMITS, OWN_FAULTS, explain
from bridge.mlnet.needs import Needs
from bridge.mlnet.repairs import repaired_export
from bridge.mlnet.results import Verdict
from bridge.mlnet.runtime import Export
from bridge.mlnet.schema import Column, Stage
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
    if exporter is None:
        likely = (_repaired_if_possible, own_export)
        exporter = next((each for each in likely if is_exporters_fault(needs, trial, rows, each)), None)
    if exporter is None:
        return Diagnosis(None, _NOT_THE_EXPORT)
    blames = find_stages(needs, settings, rows, verdict, trial.task.outputs, exporter)
    stage = blames[0].stage if blames else None
    if exporter is not own_export:
        return Diagnosis(stage, explain(blames, LIMITS))
    repaired = _repaired_if_possible(needs, trial.task.outputs)
    retrial = replace(trial, task=replace(trial.task, content=repaired.content))
    agrees = not repaired.failure and retrial.run(rows).findings.verdict is Verdict.AGREES
    return Diagnosis(stage, explain(blames, OWN_FAULTS), agrees)


def _repaired_if_possible(needs: Needs, outputs: Sequence[Column]) -> Export:
    """A repair that fails must not cost `validate` its verdict."""
    try:
        return repaired_export(needs, outputs)
    except BridgeError as error:
        return Export(b"", str(error), ())
