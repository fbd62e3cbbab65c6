"""Compares one export with its Source on a chunk of rows, on every engine."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from bridge.compare import Tolerance
from bridge.engines import pool
from bridge.engines.sessions import Versions
from bridge.errors import RunError
from bridge.files import StrPath
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column
from bridge.tables.reading import ROW
from bridge.validation import row_checks
from bridge.validation.onnx_scorer import Candidate
from bridge.validation.refusals import score_accepted
from bridge.validation.results import ENGINES, Findings
from bridge.validation.source import Source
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


@dataclass(frozen=True)
class Outcome:
    """What one chunk of rows showed. `suspects` is a batch of some of the rows that differ.

    `blank` names the float outputs in which the Source gave only NaN, or numbers too close to 0 or to
    each other to compare.
    """

    findings: Findings
    suspects: Any
    versions: Versions
    blank: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Comparison:
    """An export, and the Source whose `outputs` it must match. It pickles, so any process can run it."""

    source: Source
    content: bytes
    outputs: tuple[Column, ...]
    settings: Settings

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
            signature.fixed_layout,
            settings.fields,
        )
        # Batches are tried even for a user who runs none, so that the verdict says what the graph can do.
        size = DEFAULT_BATCH_SIZE if settings.batch_size == 1 else settings.batch_size
        return row_checks.Task(candidate, rule, settings.tolerance, size)

    def of(self, content: bytes) -> "Comparison":
        """The same comparison, for another export."""
        return replace(self, content=content)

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
        task, scored = self.task, score_accepted(self.source, batch, self.outputs)
        findings = Findings(len(scored.kept), {}, batch.num_rows - len(scored.kept), scored.refusal)
        if not findings.rows:
            return Outcome(findings, batch[:0], {}, frozenset(column.name for column in self.outputs))
        if findings.refused:
            batch = batch.take(scored.kept)
            alone = None if alone is None else np.union1d(np.flatnonzero(np.isin(scored.kept, alone)), [0])
        expected = scored.answers
        if expected.num_rows != batch.num_rows:
            counts = f"{expected.num_rows} rows of scores for {batch.num_rows} rows of input"
            raise RunError(f"{self.source.signature.framework} gave {counts}")
        suspects, versions = set[int](), Versions()
        work = partial(row_checks.check, task, self.fed(batch), expected, alone)
        with turn or nullcontext():
            answers = self.on_engines(work)
        for engine, (answer, found) in zip(ENGINES, answers, strict=True):
            if isinstance(answer, Lost):
                tally = row_checks.failed(task, batch.num_rows, answer.detail)
                answer = replace(tally, timed_out=answer.timed_out), []
            findings.engines[engine] = answer[0]
            suspects.update(answer[1])
            versions |= found
        blank = frozenset(c.name for c in self.outputs if self._is_blank(c, expected))
        return Outcome(findings, batch.take(sorted(suspects)) if suspects else batch[:0], versions, blank)

    def _is_blank(self, column: Column, expected: Any) -> bool:
        if column.name not in self.source.signature.computed or not column.dtype.is_floating_point():
            return False
        values, tolerance = Flat.of(expected.column(column.name)).items, self.settings.tolerance
        values = values[~np.isnan(values)]
        if not (abs(values) > tolerance.atol).any():
            return True
        low, high = float(values.min()), float(values.max())
        return 0 < high - low <= tolerance.atol + tolerance.rtol * min(abs(low), abs(high))

    def on_engines(self, work: "partial[T]") -> Sequence[tuple[T | Lost, Versions]]:
        """Call `work(engine)` in each engine's worker process, at the same time."""

        def call(engine: str) -> tuple[T | Lost, Versions]:
            return pool.call(engine, self.settings.ort_dir, partial(work, engine), self.settings.timeout)

        with ThreadPoolExecutor(len(ENGINES)) as threads:
            return list(threads.map(call, ENGINES))
