"""Walks a pipeline, converts each single step, and joins the results into one model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

from bridge import ir
from bridge.building import monotone, sparse
from bridge.building.builder import Builder
from bridge.building.finishing import finish, prune, pruned
from bridge.errors import UnsupportedError
from bridge.frameworks import answers, converters, structure
from bridge.frameworks.answers import FEATURES
from bridge.frameworks.blanks import missing_text
from bridge.frameworks.private import private
from bridge.frameworks.repairs import catalog, folding, monotone_steps
from bridge.frameworks.repairs.features import Block, Features
from bridge.frameworks.repairs.shortcuts import flattened, take_shortcuts
from bridge.frameworks.repairs.step import Made, Step, StepRepair
from bridge.tables.columns import Column
from bridge.validation import Export, Repair, Stage

_TRANSFORM = {FEATURES: "transform"}
_WAY_ROUND = "Use a step that ONNX can hold, or do its work before the model and export the rest."


def repaired_export(
    estimator: Any,
    inputs: Sequence[Column],
    sample: Any,
    outputs: Sequence[Column],
    opset: int | None,
    unrepaired: int | None = None,
) -> Export:
    """The single step with the index `unrepaired` is converted as in the stock export, in float32."""
    walk = _Walk(estimator, inputs, Builder(opset), unrepaired)
    try:
        made = walk.run(sample, [column.name for column in outputs], opset)
    except UnsupportedError as error:
        advice = f" {_WAY_ROUND}" if str(error).startswith("skl2onnx") else ""
        return Export(b"", f"{walk.stage.name} cannot be exported. {error}.{advice}", stage=walk.stage)
    b = walk.b
    for column in outputs:
        value = made[column.name].matrix(b, column.dtype)
        shape: list[int | str] = ["N", *column.shape]
        output = b("Identity", value) if column.shape else flattened(b, value)
        is_taken = any(column.name == other.name for other in inputs)
        output.name, output.type = (
            f"{column.name}.output" if is_taken else column.name,
            ir.TensorType(column.dtype, shape),
        )
        b.graph.outputs.append(output)
    repairs = tuple(dict.fromkeys(Repair(r.name, r.detail, stage) for stage, r in walk.applied))
    model = pruned(b)
    if b.allows(sparse.OPSET):
        sparse.keep_sparse(b)
        prune(model)
    take_shortcuts(b)
    prune(model)
    return finish(model, b, walk.makers, opset, repairs)


def stock_defects(estimator: Any, inputs: Sequence[Column], sample: Any, repaired: bool = False) -> str:
    """What the repairs of the last single step say of its stock export or, if `repaired`, of ours."""
    walk = _Walk(estimator, inputs)
    try:
        walk.run(sample, [*answers.methods(estimator)], None)
    except UnsupportedError as error:
        return f"{error}." if walk.stage == walk.stages[-1] and not repaired else ""
    said = (r.limit if repaired else r.defect for stage, r in walk.applied if stage == walk.stages[-1])
    return " ".join(dict.fromkeys(filter(None, said)))


@dataclass
class _Walk:
    estimator: Any
    inputs: Sequence[Column]
    b: Builder = field(default_factory=Builder)
    unrepaired: int | None = None
    applied: list[tuple[Stage, StepRepair]] = field(default_factory=list)
    makers: dict[ir.Node, tuple[Stage, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        paths = [path for path, _ in structure.single_steps(self.estimator)] or ["passthrough"]
        self.stages = [Stage(index, path) for index, path in enumerate(paths)]
        self.stage, self._later, self._depth = self.stages[0], iter(self.stages), 0

    def run(self, sample: Any, names: Sequence[str], opset: int | None) -> Made:
        blocks = []
        readers = structure.readers(self.estimator, sum(column.size for column in self.inputs), wrapped=True)
        for column, own in zip(self.inputs, readers, strict=False):
            value = ir.val(column.name, column.dtype or ir.DataType.DOUBLE, ["N", column.size])
            self.b.graph.inputs.append(value)
            blocks.append(Block(value, column.dtype, column.size, missing_text(own)))
        wanted = {name: answers.methods(self.estimator)[name] for name in names}
        opset = min(opset or converters.OPSET, converters.OPSET)
        return self._add(
            Step(self.estimator, Features(tuple(blocks)), sample, wanted, self.b, opset, self._add)
        )

    def _add(self, step: Step) -> Made:
        if (unwrapped := structure.unwrapped(step.estimator)) is not step.estimator:
            return step.inner(unwrapped, step.wanted)
        if structure.passes_through(step.estimator):
            return {FEATURES: step.given}
        if (parts := structure.parts(step.estimator)) is None:
            return self._single(step)
        if type(step.estimator) is not Pipeline:
            return {FEATURES: Features.joined([self._branch(step, name, part) for name, part in parts])}
        given, sample = step.given, step.sample
        for _, part in parts[:-1]:
            if not structure.passes_through(part):
                given = step.inner(part, _TRANSFORM, given=given, sample=sample)[FEATURES]
                with answers.quietly():
                    sample = part.transform(sample)
        return step.inner(parts[-1][1], step.wanted, given=given, sample=sample)

    def _branch(self, step: Step, name: str, part: Any) -> Features:
        whole, given, sample = step.estimator, step.given, step.sample
        if type(whole) is not FeatureUnion:
            given = given.select(self.b, structure.places_read(whole, name))
            columns = next(c for key, _, c in whole.transformers_ if key == name)
            sample = private("sklearn.utils", "_safe_indexing")(sample, columns, axis=1)
        made = step.inner(part, _TRANSFORM, given=given, sample=sample)[FEATURES]
        if (weight := (whole.transformer_weights or {}).get(name)) is None:
            return made
        with answers.quietly():
            answer = answers.matrix(part.transform(sample) if hasattr(part, "transform") else sample)
        dtype = answers.item_type(answer * float(weight))
        b, value = self.b, made.matrix(self.b, dtype)
        product = b("Mul", value, b.constant(weight, dtype))
        if value in b.pending:
            times = monotone.Function(lambda values, _: values.astype(dtype.numpy()) * float(weight), True)
            monotone.note_output(b, product, dtype, monotone.mapped(b.pending[value], times))
        return Features.of(product, dtype, made.width)

    def _single(self, step: Step) -> Made:
        if not self._depth:  # An estimator inside another belongs to that one's stage.
            self.stage = next(self._later)
        if self.stage.index == self.unrepaired:
            is_text = all(block.dtype.is_string() for block in step.given.blocks)
            return step.stock(None if is_text else ir.DataType.FLOAT)
        if self._depth:
            step = replace(step, is_member=True)
            folding.settle_exact(self.b, step.given)
        self._depth += 1
        place = len(self.applied)
        for repair in catalog.repairs_for(step.estimator):
            if (made := repair.apply(step)) is not None:
                self.applied.insert(place, (self.stage, repair))  # Before the repairs of inner estimators.
                break
        else:
            made = step.stock()
        if step.wanted == _TRANSFORM:
            monotone_steps.note(step, made[FEATURES])
        self._depth -= 1
        if not self._depth:
            self.makers |= {
                node: (self.stage, 0) for node in self.b.graph.all_nodes() if node not in self.makers
            }
        return made
