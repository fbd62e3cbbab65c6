"""An ML.NET model as a Source for validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bridge.dotnet.assemblies import load_mlnet
from bridge.mlnet import known_defects
from bridge.mlnet.inputs import input_schema, with_text_inputs
from bridge.mlnet.repairs import repaired_export
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import Table
from bridge.validation import Export, LabelRule, Signature, Source
from bridge.validation.faulty_stage import StageFault


@dataclass(frozen=True)
class MLNetSource(Source):
    """`absent` names the optional inputs that the data lacks, for which ML.NET uses its defaults."""

    chain: Chain
    inputs: Schema
    absent: frozenset[str] = frozenset()

    @classmethod
    def of(cls, chain: Chain) -> "MLNetSource":
        return cls(chain, input_schema(chain))

    @cached_property
    def _scoring(self) -> Chain:
        present = tuple(column for column in self.chain.inputs if column.name not in self.absent)
        return replace(self.chain, inputs=present) if self.absent else self.chain

    @cached_property
    def signature(self) -> Signature:
        layout = self._scoring.layout
        return Signature(
            "ML.NET",
            self.inputs,
            layout.outputs,
            frozenset(column.name for made in layout.made for column in made),
            self.chain.model.stages[: self.chain.count],
            layout.reads,
            {column.name: (onnx_name(column.name),) for column in layout.outputs},
            _label_rule(self._scoring),
            {"mlnet": load_mlnet()},
        )

    def score(self, batch: Any, outputs: Sequence[Column]) -> Any:
        return self._scoring.transform(batch, outputs)

    def stock_export(self, outputs: Sequence[Column]) -> Export:
        """ML.NET's users get an export of all columns, so that is what is checked."""
        return self.chain.export()

    def repaired_export(self, outputs: Sequence[Column]) -> Export:
        return repaired_export(self.chain, self.inputs, outputs)

    def for_table(self, table: Table) -> "MLNetSource":
        chain = self.chain if self.chain.model.schema else with_text_inputs(self.chain, table)
        inputs = replace(self.inputs, columns=tuple(column for column in chain.inputs if column.dtype))
        return MLNetSource(chain, inputs, inputs.optional - table.given)

    def first(self, count: int) -> "MLNetSource":
        return replace(self, chain=replace(self.chain, count=count))

    def explain(self, fault: StageFault) -> str:
        return known_defects.explain(self._scoring, fault)


def _label_rule(chain: Chain) -> LabelRule | None:
    """The labels are the scalar columns that the last predictor, or a stage after it, makes."""
    layout = chain.layout
    makers = [index for index, made in enumerate(layout.made) if any(c.name == "Score" for c in made)]
    if not makers:
        return None
    after = [column for made in layout.made[makers[-1] :] for column in made]
    return LabelRule(
        layout.thresholded or "Score",
        frozenset(c.name for c in after if not c.shape and c.name not in ("Score", "Probability")),
        layout.threshold if layout.thresholded else None,
        layout.classes,
        lowest_wins=chain.model.stages[makers[-1]].name.startswith("Clustering"),
    )
