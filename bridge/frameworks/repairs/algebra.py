"""Arithmetic in double on matrices [N, width], for the repairs that compute a model from its parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, INT64
from bridge.frameworks import answers
from bridge.frameworks.answers import LABEL, PREDICTION, PROBABILITIES, SCORES
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step

NO_CONVERTER = "skl2onnx has no converter for this estimator."
_OUTPUTS = {"predict": PREDICTION, "predict_proba": PROBABILITIES, "decision_function": SCORES}


@dataclass(frozen=True)
class Algebra:
    step: Step

    @cached_property
    def x(self) -> ir.Value:
        """The step's input."""
        return self.step.matrix(DOUBLE)

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        """Add a node. Each input that is not a value becomes a constant of doubles."""
        values = (given if isinstance(given, ir.Value) else self.constant(given) for given in inputs)
        return self.step.b(op_type, *values, **attributes)

    def constant(self, data: Any) -> ir.Value:
        """A matrix that float32 holds exactly is stored so. ONNX Runtime widens it once, as it loads."""
        b, array = self.step.b, dense(data)
        with np.errstate(over="ignore"):
            narrow = array.astype(np.float32)
        if array.size > 64 and np.array_equal(array, narrow):
            return b.cast(b.constant(narrow), DOUBLE)
        return b.constant(array, DOUBLE)

    def affine(self, value: ir.Value, weights: Any, bias: Any = None) -> ir.Value:
        """`value @ weights + bias`. ONNX Runtime would merge a scalar factor into a MatMul, as a float32."""
        return self("Gemm", value, weights, *([] if bias is None else [bias]))

    def total(self, value: ir.Value) -> ir.Value:
        return self("ReduceSum", value, axes=[1])

    def added(self, values: Sequence[ir.Value]) -> ir.Value:
        return values[0] if len(values) == 1 else self("Sum", *values)

    def joined(self, values: Sequence[ir.Value]) -> ir.Value:
        return values[0] if len(values) == 1 else self("Concat", *values, axis=1)

    def columns(self, value: ir.Value, places: Any) -> ir.Value:
        return self.step.b("Gather", value, self.step.b.constant(places, INT64), axis=1)

    def pick(self, table: Any, places: ir.Value) -> ir.Value:
        return self("Gather", table, places)

    def best(self, scores: ir.Value) -> ir.Value:
        """The place of each row's first highest score, as [N, 1]."""
        return self("ArgMax", scores, axis=1)

    def holds(self, op_type: str, left: Any, right: Any, dtype: ir.DataType = DOUBLE) -> ir.Value:
        """A comparison, as 0 or 1."""
        return self.step.b.cast(self(op_type, left, right), dtype)

    def with_complement(self, probability: ir.Value) -> ir.Value:
        return self.joined([self("Sub", 1, probability), probability])

    def sigmoid(self, value: ir.Value) -> ir.Value:
        return self("Reciprocal", self("Add", self("Exp", self("Neg", value)), 1))

    def shares(self, value: ir.Value, if_none: Any) -> ir.Value:
        """Each row divided by its sum, or `if_none` throughout if that sum is 0."""
        total = self.total(value)
        return self("Where", self("Equal", total, 0), if_none, self("Div", value, total))

    def ask(self, estimator: Any, method: str, **changes: Any) -> ir.Value:
        """Add an inner estimator, and return its numbers for one method. `changes` are as in `Step.inner`."""
        name = _OUTPUTS[method]
        if method == "predict" and LABEL in answers.methods(estimator):
            name = LABEL
        return self.step.inner(estimator, {name: method}, **changes)[name].matrix(self.step.b, DOUBLE)

    def vote(self, classifier: Any, classes: Any, **changes: Any) -> ir.Value:
        """Add an inner classifier, and return 1 for the one of `classes` that it predicts, or else 0."""
        label, b = self.step.inner(classifier, {LABEL: "predict"}, **changes)[LABEL], self.step.b
        if not label.blocks[0].dtype.is_string():
            return self.holds("Equal", label.matrix(b, DOUBLE), classes)
        place = b.place_in(label.blocks[0].value, map(str, classes))
        return self.holds("Equal", b.cast(place, DOUBLE), np.arange(len(classes)) + 1)

    def label(self, place: ir.Value, classes: Any = None) -> Features:
        """The label at `place` in `classes`, which are by default the estimator's."""
        known = answers.matrix(np.asarray(self.step.estimator.classes_ if classes is None else classes))
        dtype = answers.item_type(known)
        return Features.of(self.pick(self.step.b.constant(known[:, 0], dtype), place), dtype, 1)

    def answers(self, **methods: Callable[[], ir.Value | Features]) -> Made:
        """The wanted outputs, from a function for each of the estimator's methods. Values are doubles."""
        made: dict[str, Features] = {}
        for name, method in self.step.wanted.items():
            value = methods[method]()
            made |= {name: value} if isinstance(value, Features) else self.step.gives(value, name, DOUBLE)
        return made

    def classified(self, probabilities: ir.Value) -> Made:
        return self.answers(
            predict=lambda: self.label(self.best(probabilities)), predict_proba=lambda: probabilities
        )


def dense(data: Any) -> Any:
    return np.asarray(data.toarray() if hasattr(data, "toarray") else data, np.float64)


def pair_signs(count: int) -> Any:
    """A row for each pair of `count` classes, with -1 for its first class and 1 for its second."""
    first, second = np.triu_indices(count, 1)
    return np.eye(count)[second] - np.eye(count)[first]


def pair_votes(m: Algebra, second_wins: ir.Value, count: int) -> ir.Value:
    """Each class's votes, from a 0 or 1 for each pair."""
    return m.affine(second_wins, pair_signs(count), np.arange(count)[::-1])


def pair_scores(m: Algebra, votes: ir.Value, margins: ir.Value, count: int) -> ir.Value:
    """scikit-learn's one-versus-rest scores: the votes, with ties broken by the margins of the pairs."""
    sums = m.affine(margins, pair_signs(count))
    return m("Add", votes, m("Div", sums, m("Mul", m("Add", m("Abs", sums), 1), 3)))
