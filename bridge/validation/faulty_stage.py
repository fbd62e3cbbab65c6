"""Finds the first faulty stage of a pipeline, by exporting and checking ever longer prefixes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from bridge.errors import BridgeError, RunError
from bridge.tables.columns import Column
from bridge.validation import users_exports
from bridge.validation.comparison import Comparison
from bridge.validation.feeds import graph_inputs
from bridge.validation.results import Verdict
from bridge.validation.source import Export, Source, Stage

_MOST_ITEMS = 1 << 23


@dataclass(frozen=True)
class StageFault:
    """What was seen when the pipeline was cut after `stage` and exported.

    Attributes:
        repaired: Whether that was the repaired export, rather than the stock one.
        dropped: Whether the exporter left this stage out of the graph.
        detail: The errors of the exporter or the engines.
        rows: A batch of some rows that differ. It is empty if the graph was never run.
        shows_at: The later stage whose answer is wrong, if this stage's own is within tolerance.
    """

    stage: Stage
    verdict: Verdict
    repaired: bool
    dropped: bool
    detail: str
    rows: Any
    shows_at: Stage | None = None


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
    if repaired is None and verdict is Verdict.RUN_FAILED and (cause := _unmatched_names(comparison)):
        return Diagnosis(None, cause)
    if repaired is None:
        cause = "" if verdict is Verdict.DIFFERS else users_exports.fixed_batch_size(comparison.content)
        if cause or not source.signature.stages:
            return Diagnosis(None, cause or users_exports.traced_batch_size(comparison, rows))
    if repaired is None:
        repaired = next(
            (kind for kind in (True, False) if _new_export_fails_alike(comparison, rows, kind)), None
        )
    if repaired is None:
        return Diagnosis(None, users_exports.unlike_a_new_export(comparison, rows))
    faults, sentences = _find_faults(comparison, rows, verdict, repaired), []
    if faults and not repaired and faults[0].verdict is Verdict.DIFFERS:
        faults[:1] = _traced_to_rounding(comparison, rows, faults[0])
    for fault in faults:
        if fault is not faults[0]:
            sentences.append(f"Stage {fault.stage.index}, {fault.stage.name}, then ends in {fault.verdict}.")
        if later := fault.shows_at:
            sentences.append(
                f"Its error is within tolerance, but changes the answer of stage {later.index}, {later.name}."
            )
        sentences.append(source.first(fault.stage.index + 1).explain(fault))
    repairable = False
    if not repaired and not (better := _export(source, comparison.outputs, True)).failure:
        repairable = comparison.of(better.content).run(rows).findings.verdict is Verdict.AGREES
    return Diagnosis(faults[0].stage if faults else None, " ".join(filter(None, sentences)), repairable)


def _unmatched_names(comparison: Comparison) -> str:
    """Say why the graph's inputs or outputs cannot be matched to the columns, or return ""."""
    candidate = comparison.task.candidate
    try:
        candidate.bind(graph_inputs(candidate.content))
        candidate.names_among([each.name for each in onnx.load_from_string(candidate.content).graph.output])
    except RunError as error:
        return f"The file was not run, because its names do not match the model's columns: {error}."
    except DecodeError:  # The engines have said so.
        pass
    return ""


def _export(source: Source, outputs: Sequence[Column], repaired: bool) -> Export:
    try:
        return source.repaired_export(outputs) if repaired else source.stock_export(outputs)
    except BridgeError as error:  # A converter that fails or is absent must not cost `validate` its verdict.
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


def _traced_to_rounding(whole: Comparison, rows: Any, fault: StageFault) -> list[StageFault]:
    """Blame an earlier stage whose error is within tolerance, yet changes the answer of the faulty one.

    A scaler's last bit does so to a tree. The faulty stage is kept too if it is wrong on exact input.
    """
    prefix, outputs = _prefix(whole, fault.stage)
    rows = _few_enough(rows, outputs)

    def verdict(export: Export | None) -> Verdict | None:
        if export is None or export.failure:
            return None
        return whole.of_part(prefix, export.content, outputs).run(rows).findings.verdict

    def differs_alone(stage: Stage) -> bool:
        return verdict(prefix.isolated_export(stage, outputs)) is Verdict.DIFFERS

    earlier = next(filter(differs_alone, whole.source.signature.stages[: fault.stage.index]), None)
    if earlier is None or verdict(_export(prefix, outputs, True)) is not Verdict.AGREES:
        return [fault]
    blamed = replace(fault, stage=earlier, shows_at=fault.stage)
    return [blamed, fault] if differs_alone(fault.stage) else [blamed]


def _prefix(whole: Comparison, stage: Stage) -> tuple[Source, tuple[Column, ...]]:
    """The pipeline up to `stage`, and those of its outputs that are worth checking."""
    prefix = whole.source.first(stage.index + 1)
    # A column that comes from inputs that no compared output reads cannot be the cause.
    reads = frozenset().union(*map(whole.source.signature.inputs_of, whole.outputs))
    return prefix, prefix.signature.determined_by(reads)


def _few_enough(rows: Any, outputs: Sequence[Column]) -> Any:
    """An early stage, such as a text vectorizer, may give far wider rows than the whole pipeline does."""
    return rows[: max(2, _MOST_ITEMS // max(1, sum(column.size for column in outputs)))]


def _check_prefix(whole: Comparison, rows: Any, stage: Stage, repaired: bool) -> StageFault:
    prefix, outputs = _prefix(whole, stage)
    export = _export(prefix, outputs, repaired)
    fault = StageFault(stage, Verdict.AGREES, repaired, export.drops_a_stage, export.failure, rows[:0])
    if export.failure or not outputs:
        return replace(fault, verdict=Verdict.EXPORT_FAILED) if export.failure else fault
    outcome = whole.of_part(prefix, export.content, outputs).run(_few_enough(rows, outputs))
    details = (tally.failure or tally.batch_failure for tally in outcome.findings.engines.values())
    return replace(fault, verdict=outcome.findings.verdict, detail=" ".join(details), rows=outcome.suspects)
