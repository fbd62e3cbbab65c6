"""What a converter works on: one fitted estimator, the columns that reach it, and the builder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.values import DOUBLE, FLOAT, INT64, Value
from bridge.frameworks import answers
from bridge.frameworks.answers import FEATURES, LABEL, PREDICTION, PROBABILITIES, SCORES
from bridge.frameworks.survey import Call
from bridge.ir.tensors import Array

Made = Mapping[str, Features]
"""What a step gives, by the names in `answers`. Its float type need not be the estimator's."""

_OUTPUTS = {"predict_proba": PROBABILITIES, "decision_function": SCORES, "transform": FEATURES}


@dataclass(frozen=True)
class Defect:
    """A known fault of the stock export of a step.

    Attributes:
        repair, detail: The name by which reports list the repair, and what it does.
        cause: What is wrong with the stock export, in whole sentences.
        limit: Where our export can still differ. It is reported as the cause if it does.
    """

    repair: str
    detail: str
    cause: str
    limit: str = ""


@dataclass(frozen=True)
class Step:
    """An estimator that is being added to the graph.

    Attributes:
        given: Its input in the graph.
        sample: One row of its input, as the pipeline really passes it: a frame, array, sparse matrix or list.
        wanted: For each output that it must give, the method of the estimator that gives it.
        convert: Adds another step. A step that holds other estimators calls this, through `inner`.
        report: Notes that the stock export has this defect, for these settings of the estimator.
        compared: Notes the constants with which traced code compares each input column.
        called: Notes a call of an estimator by traced code.
        is_member: Whether another estimator holds this one, and goes on computing with its answers.
    """

    estimator: Any
    given: Features
    sample: Any
    wanted: Mapping[str, str]
    b: Builder
    convert: Callable[["Step"], Made]
    report: Callable[[Defect], None]
    is_member: bool = False
    compared: Callable[[Mapping[str, set[Any]]], None] = lambda _: None
    called: Callable[[Call], None] = lambda _: None

    @cached_property
    def float_type(self) -> ir.DataType:
        """The type in which scikit-learn computes on this input: float32 only if all of it is float32."""
        dtypes = (
            self.sample.dtypes if hasattr(self.sample, "columns") else [getattr(self.sample, "dtype", object)]
        )
        kinds = [dtype if isinstance(dtype, np.dtype) else object for dtype in dtypes]
        return FLOAT if np.result_type(*kinds) == np.float32 else DOUBLE

    @cached_property
    def x(self) -> Value:
        """The input as a dense matrix of doubles. Linear models and trees read `given` instead."""
        return self.given.matrix(self.b, DOUBLE)

    def call(self, method: str) -> Any:
        """The estimator's own answer for the sample."""
        with answers.quietly():
            return getattr(self.estimator, method)(self.sample)

    def expected(self, name: str) -> Array:
        return answers.matrix(self.call(self.wanted[name]))

    def inner(self, estimator: Any, wanted: Mapping[str, str], **changes: Any) -> Made:
        """Add an estimator that this one holds. `changes` may give it another `given` and `sample`."""
        return self.convert(replace(self, estimator=estimator, wanted=wanted, **changes))

    def ask(self, estimator: Any, method: str, **changes: Any) -> Features:
        """The same, for the answer of one method."""
        name = _OUTPUTS.get(method, LABEL if LABEL in answers.methods(estimator) else PREDICTION)
        return self.inner(estimator, {name: method}, **changes)[name]

    def gives(self, **methods: Callable[[], Value | Features] | Value | Features) -> Made:
        """The wanted outputs, from each method's answer or from a function that adds it."""
        made = {}
        for name, method in self.wanted.items():
            answer = own() if callable(own := methods[method]) else own
            made[name] = answer if isinstance(answer, Features) else Features.of(answer)
        return made

    def label(self, place: Value, classes: Any = None) -> Value:
        """The label at each int64 `place` in `classes`, which are by default the estimator's."""
        known = answers.matrix(np.asarray(self.estimator.classes_ if classes is None else classes))
        dtype = answers.item_type(known)
        if dtype is INT64 and known[:, 0].tolist() == [*range(len(known))]:
            return place
        return self.b("Gather", self.b.constant(known[:, 0], dtype), place)

    def best(self, scores: Value, *, last: bool = False) -> Value:
        """The label of each row's first highest score, or of its last."""
        return self.label(self.b("ArgMax", scores, axis=1, select_last_index=1 if last else None))

    def classified(self, probabilities: Value) -> Made:
        return self.gives(predict=lambda: self.best(probabilities), predict_proba=probabilities)


@dataclass(frozen=True)
class Converter:
    """Converts the estimators of some classes.

    Attributes:
        convert: Returns None for rare settings that the stock converter gets right. It raises
            UnsupportedError, with a way round, if ONNX cannot match them.
        defect: What the stock export always gets wrong. For a defect of some settings, see `Step.report`.
    """

    classes: tuple[str, ...]
    convert: Callable[[Step], Made | None]
    defect: Defect | None


def converter(
    classes: str, defect: Defect | None = None
) -> Callable[[Callable[[Step], Made | None]], Converter]:
    """`classes` are names, separated by spaces."""
    return lambda convert: Converter(tuple(classes.split()), convert, defect)
