"""Compares one export with its Source on a chunk of rows, on every engine."""

import pickle
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from bridge.compare import Tolerance
from bridge.engines import pool
from bridge.engines.sessions import MANAGED, Versions
from bridge.errors import RunError
from bridge.files import StrPath
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column
from bridge.tables.reading import ROW
from bridge.validation import row_checks
from bridge.validation.onnx_scorer import Candidate
from bridge.validation.refusals import Scored, score_accepted
from bridge.validation.results import ENGINES, Findings
from bridge.validation.source import Source
from bridge.validation.spread import Spread
from bridge.validation.warning_filters import filters_kept
from bridge.worker import Lost

T = TypeVar("T")

DEFAULT_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Settings:
    """What stays the same throughout one validation. `given` and `fields` are those of the data's Table."""

    given: frozenset[str]
    tolerance: Tolerance
    batch_size: int
    ort_dir: StrPath | None
    timeout: float
    fields: Mapping[str, Sequence[str]]
    follows_spread: bool
    extremes: bool


@dataclass(frozen=True)
class Outcome:
    """What one chunk of rows showed. `suspects` is a batch of some of the rows that differ.

    `blank` names the float outputs in which the Source gave only NaN, or numbers that any constant would
    match. `compared` are the indices of the rows that were compared, or None if all were.
    """

    findings: Findings
    suspects: Any
    versions: Versions
    blank: frozenset[str] = frozenset()
    compared: Array | None = None


@dataclass(frozen=True)
class Comparison:
    """An export, and the Source whose `outputs` it must match. It pickles, so any process can run it.

    Attributes:
        program: The export's file for the managed runtime, which is then a third engine.
        spreads: Those of the float outputs, over rows that were scored beforehand. A chunk's own add to them.
        made_up: Whether the rows are probe rows.
    """

    source: Source
    content: bytes
    outputs: tuple[Column, ...]
    settings: Settings
    program: bytes = b""
    spreads: Mapping[str, Spread] = field(default_factory=dict)
    made_up: bool = False

    def knowing(self, answers: Any, but: Collection[str] = ()) -> "Comparison":
        """The same comparison, with spreads that hold this batch of the Source's answers too.

        The spreads of the outputs `but` stay as they are.
        """
        if answers is None or not self.settings.follows_spread:
            return self
        targets, spreads = self.source.signature.targets, dict(self.spreads)
        for column in (c for c in self.outputs if c.dtype.is_floating_point() and c.name not in but):
            known = self.spreads.get(column.name) or Spread.of(column, column.name not in targets)
            spreads[column.name] = known.widened(Flat.of(answers.column(column.name)).items)
        return replace(self, spreads=spreads)

    @filters_kept()
    def scored(self, batch: Any) -> Scored:
        """The Source's answers. A made-up row for which it predicts NaN is none that it takes."""
        scored, signature = score_accepted(self.source, batch, self.outputs), self.source.signature
        if scored.answers is not None and scored.answers.num_rows != len(scored.kept):
            counts = f"{scored.answers.num_rows} rows of scores for {len(scored.kept)} rows of input"
            raise RunError(f"{signature.framework} gave {counts}")
        predictions = signature.predictions | signature.targets
        predictions |= {signature.label_rule.score} if signature.label_rule else set()
        columns = [
            c for c in self.outputs if c.name in predictions and c.dtype.is_floating_point() and c.size
        ]
        if not self.made_up or self.settings.extremes or scored.answers is None or not columns:
            return scored
        tables = [Flat.of(scored.answers.column(c.name)).items.reshape(-1, c.size) for c in columns]
        taken = np.flatnonzero(~np.isnan(np.hstack(tables)).any(axis=1))
        return replace(scored, kept=scored.kept[taken], answers=scored.answers.take(taken))

    @property
    def engines(self) -> tuple[str, ...]:
        return (*ENGINES, MANAGED) if self.program else ENGINES

    @property
    def task(self) -> row_checks.Task:
        signature, settings = self.source.signature, self.settings
        left_to_default = signature.inputs.optional - settings.given
        inputs = signature.fed or tuple(c for c in signature.inputs.columns if c.name not in left_to_default)
        rule = signature.label_rule
        classes = {rule.score: rule.classes} if rule else {}
        candidate = Candidate(
            self.content,
            inputs,
            self.outputs,
            signature.onnx_names,
            classes,
            signature.exact_columns,
            signature.vector_rows,
            settings.fields,
            self.program,
        )
        # Batches are tried even for a user who runs none, so that the verdict says what the graph can do.
        size = DEFAULT_BATCH_SIZE if settings.batch_size == 1 else settings.batch_size
        return row_checks.Task(candidate, rule, settings.tolerance, size, self.spreads, self.made_up)

    def of(self, content: bytes) -> "Comparison":
        """The same comparison, for another export."""
        return replace(self, content=content, program=b"")

    def of_part(self, source: Source, content: bytes, outputs: tuple[Column, ...]) -> "Comparison":
        """The same comparison, for the first stages of the Source."""
        spreads = self.spreads if source.signature.stages == self.source.signature.stages else {}
        return replace(self, source=source, content=content, outputs=outputs, spreads=spreads, program=b"")

    def fed(self, batch: Any) -> Any:
        """The rows as the export takes them."""
        if not self.source.signature.fed:
            return batch
        made = self.source.onnx_inputs(batch)
        return pa.record_batch([batch.column(ROW), *made.columns], [ROW, *made.schema.names])

    def run(
        self, batch: Any, alone: Array | None = None, turn: AbstractContextManager[object] | None = None
    ) -> Outcome:
        """Score `batch` with the Source and with the export. `alone` limits the rows that also run alone.

        `turn` is held while the engines work. Calls that overlap there each need their own processes.
        """
        scored = self.scored(batch)
        refused = batch.num_rows - len(scored.kept)
        # The model's refusal of a row that we made up is nothing that a user needs to know.
        findings = Findings(len(scored.kept), {}, *((0, "") if self.made_up else (refused, scored.refusal)))
        if not findings.rows:
            return Outcome(findings, batch[:0], {}, frozenset(c.name for c in self.outputs), scored.kept)
        if refused:
            batch = batch.take(scored.kept)
            alone = None if alone is None else np.union1d(np.flatnonzero(np.isin(scored.kept, alone)), [0])
        expected = scored.answers
        task, suspects, versions = self.knowing(expected).task, set[int](), Versions()
        work = partial(row_checks.check, task, self.fed(batch), expected, alone)
        with turn or nullcontext():
            answers = self.on_engines(work)
        for engine, (answer, found) in zip(self.engines, answers, strict=True):
            if isinstance(answer, Lost):
                tally = row_checks.failed(task, batch.num_rows, answer.detail)
                answer = replace(tally, timed_out=answer.timed_out), []
            findings.engines[engine] = answer[0]
            suspects.update(answer[1])
            versions |= found
        blank = frozenset(c.name for c in self.outputs if self._is_blank(c, expected))
        differing = batch.take(sorted(suspects)) if suspects else batch[:0]
        return Outcome(findings, differing, versions, blank, scored.kept if refused else None)

    def _is_blank(self, column: Column, expected: Any) -> bool:
        if column.name not in self.source.signature.computed or not column.dtype.is_floating_point():
            return False
        values, tolerance = Flat.of(expected.column(column.name)).items, self.settings.tolerance
        values = values[~np.isnan(values)]
        if self.settings.follows_spread:
            return not values.size
        if not (abs(values) > tolerance.atol).any():
            return True
        low, high = float(values.min()), float(values.max())
        return 0 < high - low <= tolerance.atol + tolerance.rtol * min(abs(low), abs(high))

    def on_engines(self, work: "partial[T]") -> Sequence[tuple[T | Lost, Versions]]:
        """Call `work(engine)` in each engine's worker process, at the same time."""
        pickled = pickle.dumps(work)

        def call(engine: str) -> tuple[T | Lost, Versions]:
            own = partial(pool.without_pandas, pickled, engine)
            return pool.call(engine, self.settings.ort_dir, own, self.settings.timeout)

        with ThreadPoolExecutor(len(self.engines)) as threads:
            return list(threads.map(call, self.engines))
