"""An ML.NET model as a Source for validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bridge.building import opsets
from bridge.dotnet.assemblies import load_mlnet
from bridge.errors import RunError
from bridge.mlnet import causes, picture_files
from bridge.mlnet.converters.assembly import repaired_export
from bridge.mlnet.converters.transforms.pixels import Picture, pictures_of
from bridge.mlnet.forests import forests_of
from bridge.mlnet.inputs import describe_inferred, fitted_to, input_schema
from bridge.mlnet.knowledge import Knowledge
from bridge.mlnet.runtime import Chain, onnx_name
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import Table
from bridge.validation import Export, LabelRule, Signature, Source
from bridge.validation.faulty_stage import StageFault
from bridge.validation.source import find_stage
from bridge.validation.trees import Forest


@dataclass(frozen=True)
class MLNetSource(Source):
    """An ML.NET pipeline, bound to its inputs.

    Attributes:
        absent: The optional inputs that the data lacks, for which ML.NET uses its defaults.
        start: The first stage of the repaired export. The caller of the export runs the stages before it.
        opset: The opset of the repaired export, if the user chose one.
        open_types: The inputs whose types a model with no schema does not record, so that the data decides.
        notes: What the report should say about the model's files.
    """

    chain: Chain
    inputs: Schema
    absent: frozenset[str] = frozenset()
    start: int = 0
    opset: int | None = None
    open_types: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @classmethod
    def of(cls, chain: Chain, open_types: frozenset[str] = frozenset()) -> "MLNetSource":
        return cls(chain, input_schema(chain), open_types=open_types)

    @cached_property
    def _scoring(self) -> Chain:
        present = tuple(column for column in self.chain.inputs if column.name not in self.absent)
        return replace(self.chain, inputs=present) if self.absent else self.chain

    @cached_property
    def _front(self) -> Chain:
        return replace(self._scoring, count=self.start)

    @cached_property
    def _pictures(self) -> list[Picture]:
        """Those that the export takes as pixels."""
        return [picture for picture in pictures_of(self._scoring) if picture.before.count >= self.start]

    @cached_property
    def _front_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self._front.layout.outputs if column.dtype)

    @cached_property
    def signature(self) -> Signature:
        layout = self._scoring.layout
        front = ", ".join(f"{stage.index} ({stage.name})" for stage in self.chain.model.stages[: self.start])
        first = [f"do the work of stage {front}, and feed the columns that result"] if self.start else []
        return Signature(
            "ML.NET",
            self.inputs,
            layout.outputs,
            frozenset(column.name for made in layout.made for column in made),
            self.chain.model.stages[: self.chain.count],
            layout.reads,
            {column.name: (onnx_name(column.name), column.name) for column in layout.outputs},
            _label_rule(self._scoring),
            {"mlnet": load_mlnet()},
            _predictions(self._scoring, self.inputs),
            (*self._front_columns, *(p.fed for p in self._pictures)) if self.start or self._pictures else (),
            (*first, *(picture.recipe for picture in self._pictures)),
        )

    def score(self, batch: Any, outputs: Sequence[Column]) -> Any:
        try:
            return self._scoring.transform(batch, outputs)
        except RunError:
            for column in picture_files.path_columns(self._scoring):
                picture_files.check_decodable(batch, column)
            raise

    def stock_export(self, outputs: Sequence[Column]) -> Export:
        """ML.NET's users get an export of all columns, so that is what is checked.

        ML.NET cannot export only the later stages, so for those there is only the repaired export.
        """
        return self.repaired_export(outputs) if self.start else self.chain.export()

    def repaired_export(self, outputs: Sequence[Column]) -> Export:
        inputs = replace(self.inputs, columns=(*self.inputs.columns, *(p.fed for p in self._pictures)))
        inputs = Schema(self.signature.fed, frozenset()) if self.start else inputs
        return repaired_export(self.chain, inputs, outputs, self.start, self.opset)

    def forests(self, outputs: Sequence[Column]) -> Iterator[Forest]:
        return forests_of(self._scoring, self.start, outputs, MLNetSource.of)

    def with_options(self, *, opset: int | None, from_stage: str | int | None) -> "MLNetSource":
        start = self.start if from_stage is None else find_stage(self.signature.stages, from_stage).index
        return replace(self, start=start, opset=opsets.checked(opset))

    def onnx_inputs(self, batch: Any) -> Any:
        made = self._front.transform(batch, self._front_columns)
        for picture in self._pictures:
            made = made.append_column(picture.fed.name, picture_files.decoded(batch, picture))
        return made

    def open_data(self, data: Any, open_table: Callable[[Any], Table]) -> Table:
        return picture_files.open_data(self.chain, self.inputs, data, open_table)

    def with_made_up_files(self, batch: Any) -> Any:
        for column in picture_files.path_columns(self.chain):
            batch = picture_files.with_made_up_pictures(batch, column.name)
        return batch

    def for_table(self, table: Table) -> "MLNetSource":
        chain = fitted_to(self.chain, self.open_types, table)
        table.notes.extend(self.notes)
        if not chain.model.schema:
            table.notes.append(describe_inferred(chain, self.open_types))
        inputs = replace(self.inputs, columns=tuple(column for column in chain.inputs if column.dtype))
        if chain is not self.chain:  # Known values are in their columns' types.
            inputs = replace(inputs, known=Knowledge(chain))
        return replace(self, chain=chain, inputs=inputs, absent=inputs.optional - table.given)

    def first(self, count: int) -> "MLNetSource":
        return replace(self, chain=replace(self.chain, count=count), start=min(self.start, count))

    def explain(self, fault: StageFault) -> str:
        return causes.explain(self._scoring, fault)


def _predictors(chain: Chain) -> list[int]:
    """The stages that make a Score."""
    return [index for index, made in enumerate(chain.layout.made) if any(c.name == "Score" for c in made)]


def _predictions(chain: Chain, inputs: Schema) -> frozenset[str]:
    """The columns that the last predictor and later stages make, but for those that explain or train."""
    layout = chain.layout
    makers = _predictors(chain)
    later = zip(chain.model.stages[makers[-1] :], layout.made[makers[-1] :], strict=False) if makers else ()
    return frozenset(
        column.name
        for stage, made in later
        for column in made
        if "FeatureContribution" not in stage.name
        and column.name in layout.reads
        and layout.reads[column.name] <= inputs.required | inputs.optional
    )


def _label_rule(chain: Chain) -> LabelRule | None:
    """The labels are the scalar columns that the last predictor, or a stage after it, makes."""
    layout = chain.layout
    makers = _predictors(chain)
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
