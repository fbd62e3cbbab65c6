"""Finds the first faulty stage of a pipeline, by exporting and checking ever longer prefixes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bridge.errors import BridgeError
from bridge.tables.columns import Column
from bridge.validation.comparison import Comparison
from bridge.validation.results import Verdict
from bridge.validation.source import Export, Source, Stage

_NOT_THE_EXPORT = (
    "A new export of this model does not go wrong in this way, so the file was changed, or is of another "
    "model or columns."
)


@dataclass(frozen=True)
class StageFault:
    """What was seen when the pipeline was cut after `stage` and exported.

    Attributes:
        repaired: Whether that was the repaired export, rather than the stock one.
        dropped: Whether the exporter left this stage out of the graph.
        detail: The errors of the exporter or the engines.
        rows: A batch of some rows that differ. It is empty if the graph was never run.
    """

    stage: Stage
    verdict: Verdict
    repaired: bool
    dropped: bool
    detail: str
    rows: Any


@dataclass(frozen=True)
class Diagnosis:
    stage: Stage | None = None
    cause: str = ""
    repairable: bool = False


def diagnose(comparison: Comparison, rows: Any, verdict: Verdict, repaired: bool | None) -> Diagnosis:
    """Say why an export is wrong, and whether a repaired one would be right.

    `rows` begin with some that differ. `repaired` says which export was compared; None is a user's file.
    """
    source = comparison.source
    if repaired is None:
        repaired = next(
            (kind for kind in (True, False) if _new_export_fails_alike(comparison, rows, kind)), None
        )
    if repaired is None:
        return Diagnosis(None, _NOT_THE_EXPORT)
    faults, sentences = _find_faults(comparison, rows, verdict, repaired), []
    for fault in faults:
        if fault is not faults[0]:
            sentences.append(f"Stage {fault.stage.index}, {fault.stage.name}, then ends in {fault.verdict}.")
        sentences.append(source.first(fault.stage.index + 1).explain(fault))
    repairable = False
    if not repaired and not (better := _export(source, comparison.outputs, True)).failure:
        repairable = comparison.of(better.content).run(rows).findings.verdict is Verdict.AGREES
    return Diagnosis(faults[0].stage if faults else None, " ".join(filter(None, sentences)), repairable)


def _export(source: Source, outputs: Sequence[Column], repaired: bool) -> Export:
    if not repaired:
        return source.stock_export(outputs)
    try:
        return source.repaired_export(outputs)
    except BridgeError as error:  # A repair that fails must not cost `validate` its verdict.
        return Export(b"", str(error))


def _new_export_fails_alike(comparison: Comparison, rows: Any, repaired: bool) -> bool:
    """Whether a new export goes wrong on `rows` wherever the user's file does."""
    export = _export(comparison.source, comparison.outputs, repaired)
    if export.failure:
        return False
    users, new = (one.run(rows).findings for one in (comparison, comparison.of(export.content)))
    return users.verdict is new.verdict and all(
        users.most(count, column.name) <= new.most(count, column.name)
        for column in comparison.outputs
        for count in ("mismatched", "mismatched_in_batches")
    )


def _find_faults(comparison: Comparison, rows: Any, verdict: Verdict, repaired: bool) -> list[StageFault]:
    """Find the first faulty stage. If it fails less seriously than `verdict`, also find the one that does."""
    first, lesser, dropped_before = None, None, False
    source, stages = comparison.source, comparison.source.signature.stages
    if len(stages) > 1 and source.first(1) is source:  # It cannot be cut, so no stage can be told apart.
        return []
    for stage in stages:
        found = _check_prefix(comparison, rows, stage, repaired)
        # Every longer prefix drops the same stage again.
        found, dropped_before = replace(found, dropped=found.dropped and not dropped_before), found.dropped
        if found.verdict.severity >= verdict.severity or (
            found.dropped and verdict is not Verdict.RUN_FAILED
        ):
            return [first, found] if first else [found]
        if found.dropped or found.verdict.severity >= Verdict.DIFFERS.severity:
            first = first or found
        elif found.verdict is not Verdict.AGREES:  # Wrong batches do not explain wrong single rows.
            lesser = lesser or found
    return [fault for fault in (first or lesser,) if fault]


def _check_prefix(whole: Comparison, rows: Any, stage: Stage, repaired: bool) -> StageFault:
    prefix = whole.source.first(stage.index + 1)
    # A column that comes from inputs that no compared output reads cannot be the cause.
    reads = frozenset().union(*map(whole.source.signature.inputs_of, whole.outputs))
    outputs = prefix.signature.determined_by(reads)
    export = _export(prefix, outputs, repaired)
    fault = StageFault(stage, Verdict.AGREES, repaired, export.drops_a_stage, export.failure, rows[:0])
    if export.failure or not outputs:
        return replace(fault, verdict=Verdict.EXPORT_FAILED) if export.failure else fault
    outcome = Comparison(prefix, export.content, outputs, whole.settings).run(rows)
    details = (tally.failure or tally.batch_failure for tally in outcome.findings.engines.values())
    return replace(fault, verdict=outcome.findings.verdict, detail=" ".join(details), rows=outcome.suspects)
