"""One export against ML.NET, on one part of the data. It pickles, so any process can do the work."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from bridge.compare import Tolerance
from bridge.conformance import pool
from bridge.conformance.worker import Lost
from bridge.files import StrPath
from bridge.mlnet import checking
from bridge.mlnet.needs import Needs
from bridge.mlnet.results import ENGINES, Findings
from bridge.mlnet.runtime import Chain
from bridge.mlnet.schema import Column
from bridge.mlnet.ties import Ties

DEFAULT_BATCH_SIZE = 1024
ALL_ROWS = 2**62


@dataclass(frozen=True)
class Outcome:
    findings: Findings
    suspects: Any
    """A batch of some rows at fault."""
    versions: dict[str, str]


@dataclass(frozen=True)
class Trial:
    chain: Chain
    task: checking.Task
    ort_dir: StrPath | None

    def run(self, batch: Any, singles: int = ALL_ROWS) -> Outcome:
        expected = self.chain.transform(batch, self.task.outputs)

        def on(engine: str) -> Any:
            work = partial(checking.check, engine, self.task, batch, expected, singles)
            return pool.call(engine, self.ort_dir, work)

        findings, suspects, versions = Findings(batch.num_rows), set[int](), dict[str, str]()
        with ThreadPoolExecutor(len(ENGINES)) as threads:
            for engine, (answer, found) in zip(ENGINES, threads.map(on, ENGINES), strict=True):
                if isinstance(answer, Lost):
                    answer = checking.failed(self.task, batch.num_rows, answer.detail), []
                findings.engines[engine] = answer[0]
                suspects.update(answer[1])
                versions |= found
        return Outcome(findings, batch.take(sorted(suspects)) if suspects else batch[:0], versions)


@dataclass(frozen=True)
class Settings:
    given: Collection[str]
    tolerance: Tolerance
    batch_size: int
    ort_dir: StrPath | None

    def trial(self, needs: Needs, content: bytes, outputs: tuple[Column, ...]) -> Trial:
        chain, _ = needs.scoring(self.given)
        inputs = tuple(column for column in chain.inputs if column.dtype)
        # Batches are tried even for a user who runs none, so that the verdict says what the graph can do.
        size = DEFAULT_BATCH_SIZE if self.batch_size == 1 else self.batch_size
        task = checking.Task(content, inputs, outputs, Ties.of(chain), self.tolerance, size)
        return Trial(chain, task, self.ort_dir)
