"""Walks a pipeline, converts each single step, and joins the results into one model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.pipeline import FeatureUnion, Pipeline

from bridge import ir
from bridge.building import folding
from bridge.building.builder import Builder
from bridge.building.columns import Column, Dense, Features
from bridge.building.finishing import finish, pruned
from bridge.building.mapping import arithmetic
from bridge.building.values import FLOAT, Value
from bridge.errors import SetupError, UnsupportedError
from bridge.frameworks import answers, structure
from bridge.frameworks.answers import FEATURES
from bridge.frameworks.blanks import missing_text
from bridge.frameworks.converters.catalog import converter_for, is_traced
from bridge.frameworks.converters.step import Defect, Made, Step
from bridge.frameworks.converters.stock import stock
from bridge.frameworks.private import private
from bridge.frameworks.survey import Call, Survey, joined
from bridge.frameworks.tracing import trace_function
from bridge.tables import columns as tables
from bridge.validation import Export, Repair, Stage

_OWN_CODE = Defect(
    "traced code", "computes the class's own code with ONNX operators", "skl2onnx has no converter for it."
)


def repaired_export(
    estimator: Any,
    inputs: Sequence[tables.Column],
    sample: Any,
    outputs: Sequence[tables.Column],
    opset: int | None,
    unrepaired: int | None = None,
    missing: Sequence[Any] = (),
) -> Export:
    """The single step with the index `unrepaired` is converted as in the stock export, in float32.

    `missing` says for each input what the model gets for the empty text. By default its steps show that.
    """
    walk = _Walk(estimator, inputs, b := Builder(opset), unrepaired, missing)
    try:
        made = walk.run(sample, [column.name for column in outputs])
        values = [made[column.name].matrix(b, column.dtype) for column in outputs]
    except UnsupportedError as error:
        inner = [name for name in walk.inside[1:][-1:] if f"{name} cannot" not in str(error)]
        reason = "".join([f"{error}.", *(f" This is about the {name} inside it." for name in inner)])
        return Export(b"", f"{walk.stage.name} cannot be exported. {reason}", stage=walk.stage)
    for column, value in zip(outputs, values, strict=True):
        name = column.name + ".output" * any(column.name == other.name for other in inputs)
        b.output(name, value if column.shape else _flat(b, value), ["N", *column.shape])
    return finish(pruned(b), b, (Repair(found.repair, found.detail, stage) for stage, found in walk.defects))


def _flat(b: Builder, value: Value) -> Value:
    """A value [N, 1] as [N]. A label is found in that shape, which saves a node."""
    match node := value.producer():
        case ir.Node(op_type="ArgMax", inputs=[scores]):
            return b(
                "ArgMax", scores, **{a.name: a.value for a in node.attributes.values()} | {"keepdims": 0}
            )
        case ir.Node(
            op_type="Gather", inputs=[Value(const_value=ir.Tensor(shape=[_])) as table, Value() as at]
        ):
            return b("Gather", table, _flat(b, at))
    return b("Reshape", value, [-1])


def stock_defects(
    estimator: Any, inputs: Sequence[tables.Column], sample: Any, repaired: bool = False
) -> str:
    """What the converters of the last single step say of its stock export or, if `repaired`, of ours."""
    walk = _Walk(estimator, inputs)
    try:
        walk.run(sample, [*answers.methods(estimator)])
    except (SetupError, UnsupportedError) as error:
        return f"{error}." if walk.stage == walk.stages[-1] and not repaired else ""
    said = (d.limit if repaired else d.cause for stage, d in walk.defects if stage == walk.stages[-1])
    return " ".join(dict.fromkeys(filter(None, said)))


def surveyed(estimator: Any, inputs: Sequence[tables.Column], sample: Any, missing: Sequence[Any]) -> Survey:
    """What tracing the model's own code shows. It never fails, since a model need not be exportable."""
    walk = _Walk(estimator, inputs, b := Builder(), missing=missing, is_surveying=True)
    with suppress(Exception):
        for name, made in walk.run(sample, [*answers.methods(estimator)]).items():
            for at, column in enumerate(made.columns):
                b.output(f"\0{name}{at}", column.dense(b).value, ["N", column.width])
        walk.survey.needed = frozenset(str(value.name) for value in pruned(b).graph.inputs)
    return walk.survey


def _traced(step: Step) -> Made:
    step.report(_OWN_CODE)
    return {name: trace_function(step, getattr(step.estimator, own)) for name, own in step.wanted.items()}


@dataclass
class _Walk:
    estimator: Any
    inputs: Sequence[tables.Column]
    b: Builder = field(default_factory=Builder)
    unrepaired: int | None = None
    missing: Sequence[Any] = ()
    is_surveying: bool = False
    survey: Survey = field(default_factory=Survey)
    defects: list[tuple[Stage, Defect]] = field(default_factory=list)
    inside: list[str] = field(default_factory=list)
    """The classes of the single steps that are being converted, from the outermost."""

    def __post_init__(self) -> None:
        paths = [path for path, _ in structure.single_steps(self.estimator)] or ["passthrough"]
        self.stages = [Stage(index, path) for index, path in enumerate(paths)]
        self.stage, self._later = self.stages[0], iter(self.stages)

    def run(self, sample: Any, names: Sequence[str]) -> Made:
        readers = structure.readers(self.estimator, sum(column.size for column in self.inputs), wrapped=True)
        self._given = given = tuple(
            Column(Dense(self.b.input(c.name, c.dtype, ["N", c.size])), c.name, missing)
            for c, missing in zip(self.inputs, self.missing or map(missing_text, readers), strict=False)
        )
        wanted = {name: answers.methods(self.estimator)[name] for name in names}
        step = Step(self.estimator, Features(given), sample, wanted, self.b, self._add, self._report)
        return self._add(replace(step, compared=self.survey.add_compared, called=self._called))

    def _called(self, call: Call) -> None:
        if len(self.inside) == 1:
            self.survey.calls.append(call)

    def _follow(self, steps: Sequence[Any], given: Features) -> None:
        """Note which of these steps read an input that has come to them unchanged."""
        if not self.is_surveying:
            return
        starts = dict(zip(map(id, self._given), Features(self._given).starts.tolist(), strict=False))
        origins = {
            start + slot: starts[id(column)] + slot
            for column, start in zip(given.columns, given.starts.tolist(), strict=False)
            for slot in range(column.width * (id(column) in starts))
        }
        for origin, found in structure.followed(steps, origins).items():
            known = [reader for reader in found if not isinstance(reader.step, structure.OwnCode)]
            self.survey.readers[origin] = joined(self.survey.readers.get(origin, ()), known)

    def _report(self, defect: Defect) -> None:
        self.defects.append((self.stage, defect))

    def _add(self, step: Step) -> Made:
        if (unwrapped := structure.unwrapped(step.estimator)) is not step.estimator:
            return step.inner(unwrapped, step.wanted)
        if structure.passes_through(step.estimator):
            return {FEATURES: step.given}
        step = self._by_name(step, step.estimator)
        self._follow([step.estimator], step.given)
        if (parts := structure.parts(step.estimator)) is None:
            return self._single(step)
        if type(step.estimator) is not Pipeline:
            return {FEATURES: Features.joined([self._branch(step, name, part) for name, part in parts])}
        given, sample = step.given, step.sample
        for at, (_, part) in enumerate(parts[:-1]):
            if not structure.passes_through(part):
                given = step.ask(part, "transform", given=given, sample=sample)
                with answers.quietly():
                    sample = part.transform(answers.copied(sample))
                aligned = self._by_name(replace(step, given=given, sample=sample), parts[at + 1][1])
                self._follow([later for _, later in parts[at + 1 :]], aligned.given)
        return step.inner(parts[-1][1], step.wanted, given=given, sample=sample)

    def _by_name(self, step: Step, estimator: Any) -> Step:
        """The user's own code may pass on more columns than in training, or the same in another order."""
        if (places := structure.places_by_name(estimator, step.sample)) is None:
            return step
        sample = structure.as_fitted(estimator, step.sample)
        return replace(step, given=step.given.select(self.b, places), sample=sample)

    def _branch(self, step: Step, name: str, part: Any) -> Features:
        whole, given, sample = step.estimator, step.given, step.sample
        if type(whole) is not FeatureUnion:
            given = given.select(self.b, structure.places_read(whole, name))
            columns = next(c for key, _, c in whole.transformers_ if key == name)
            sample = private("sklearn.utils", "_safe_indexing")(sample, columns, axis=1)
        made = step.inner(part, {FEATURES: "transform"}, given=given, sample=sample)[FEATURES]
        if (weight := (whole.transformer_weights or {}).get(name)) is None:
            return made
        with answers.quietly():
            answer = answers.matrix(part.transform(sample) if hasattr(part, "transform") else sample)
        return arithmetic(self.b, made, answers.item_type(answer * float(weight)), [("Mul", float(weight))])

    def _single(self, step: Step) -> Made:
        if not self.inside:  # An estimator inside another belongs to that one's stage.
            self.stage = self.b.stage = next(self._later)
        if self.stage.index == self.unrepaired:
            return stock(step, FLOAT)
        if self.inside:
            step = replace(step, is_member=True, given=folding.settled(step.given))
        self.inside.append(type(step.estimator).__name__)
        own, place = converter_for(step.estimator), len(self.defects)
        made = own and own.convert(step)
        if own and own.defect and made:
            self.defects.insert(place, (self.stage, own.defect))  # Before those of inner estimators.
        made = made or (_traced(step) if is_traced(step.estimator) else stock(step))
        self.inside.pop()
        return made
