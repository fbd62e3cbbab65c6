"""What a repair works on: one fitted estimator, the features that reach it, and the graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx

from bridge import ir, serde
from bridge.building.builder import Builder
from bridge.errors import UnsupportedError
from bridge.frameworks import answers, converters
from bridge.frameworks.repairs.features import Features
from bridge.ir.tensors import Array

Made = Mapping[str, Features]
"""What a step gives, by the names in `answers`. Its float type need not be the estimator's."""


@dataclass(frozen=True)
class Step:
    """An estimator that is being added to the graph.

    Attributes:
        given: Its input in the graph.
        sample: One row of its input, as the pipeline really passes it: a frame, array, sparse matrix or list.
        wanted: For each output that it must give, the method of the estimator that gives it.
        convert: Adds another step, with its repairs. A step that holds other estimators calls this.
        is_member: Whether another estimator holds this one, and goes on computing with its answers.
    """

    estimator: Any
    given: Features
    sample: Any
    wanted: Mapping[str, str]
    b: Builder
    opset: int
    convert: Callable[["Step"], Made]
    is_member: bool = False

    @cached_property
    def float_type(self) -> ir.DataType:
        """The type in which scikit-learn computes on this input: float32 only if all of it is float32."""
        dtypes = (
            self.sample.dtypes if hasattr(self.sample, "columns") else [getattr(self.sample, "dtype", object)]
        )
        kinds = [dtype if isinstance(dtype, np.dtype) else object for dtype in dtypes]
        return ir.DataType.FLOAT if np.result_type(*kinds) == np.float32 else ir.DataType.DOUBLE

    def matrix(self, dtype: ir.DataType | None = None) -> ir.Value:
        """The input as one value, by default in `float_type`."""
        return self.given.matrix(self.b, dtype or self.float_type)

    def call(self, method: str) -> Any:
        """The estimator's own answer for the sample."""
        with answers.quietly():
            return getattr(self.estimator, method)(self.sample)

    def expected(self, name: str) -> Array:
        return answers.matrix(self.call(self.wanted[name]))

    def inner(self, estimator: Any, wanted: Mapping[str, str], **changes: Any) -> Made:
        """Add an estimator that this one holds. `changes` may give it another `given` and `sample`."""
        return self.convert(replace(self, estimator=estimator, wanted=wanted, **changes))

    def gives(self, value: ir.Value, name: str = answers.FEATURES, dtype: ir.DataType | None = None) -> Made:
        """One output, from a value of shape [N, width] and, by default, of `float_type`."""
        return {name: Features.of(value, dtype or self.float_type, self.expected(name).shape[1])}

    def label(self, place: ir.Value) -> Made:
        """The label, from its place in `classes_`, which is int64 of the shape [N, 1]."""
        classes = answers.matrix(self.estimator.classes_)
        dtype = answers.item_type(classes)
        if dtype is ir.DataType.INT64 and classes[:, 0].tolist() == [*range(len(classes))]:
            return {answers.LABEL: Features.of(place, dtype, 1)}
        return {
            answers.LABEL: Features.of(
                self.b("Gather", self.b.constant(classes[:, 0], dtype), place), dtype, 1
            )
        }

    def splice(self, proto: onnx.ModelProto, *inputs: ir.Value) -> list[ir.Value]:
        """Add a converter's model to the graph, and return its outputs."""
        return self.b.splice(serde.from_proto(proto).graph, inputs)

    def stock(self, dtype: ir.DataType | None = None, **options: Any) -> Made:
        """Convert the estimator with skl2onnx, on an input of this type."""
        is_text = all(block.dtype.is_string() for block in self.given.blocks)
        dtype = dtype or (ir.DataType.STRING if is_text else self.float_type)
        options = {
            "zipmap": False,
            "nocl": False,
            "raw_scores": "decision_function" in self.wanted.values()
            or not hasattr(self.estimator, "predict_proba"),
        } | options
        declared = [("X", dtype, self.given.width)]
        try:
            proto = converters.convert(self.estimator, declared, self.estimator, options, self.opset)
        except Exception as error:  # The converters raise whatever they meet.
            reason = " ".join(str(error).split()).partition(". ")[0]
            raise UnsupportedError(f"skl2onnx says: {reason:.200}") from None
        values = self.splice(proto, self.matrix(dtype))
        is_first = (answers.LABEL, answers.PREDICTION)
        return {name: self._shaped(name, values[0 if name in is_first else -1]) for name in self.wanted}

    def _shaped(self, name: str, value: ir.Value) -> Features:
        """skl2onnx gives a label as [N], and a binary decision function as its negative and itself."""
        expected, b = self.expected(name), self.b
        dtype, width = answers.item_type(expected), expected.shape[1]
        if name == answers.SCORES and width == 1 and hasattr(self.estimator, "classes_"):
            value = b("Gather", b("Flatten", value, axis=1), [-1], axis=1)
        value = b("Reshape", value, [-1, width])
        return Features.of(value if dtype.is_string() else b.cast(value, dtype), dtype, width)


@dataclass(frozen=True)
class StepRepair:
    """Converts the estimators of some classes, where their own converter is wrong or absent.

    Attributes:
        name, detail: What reports say that the repair did.
        defect: What is wrong with the stock export, in whole sentences. It is reported as a fault's cause.
        classes: The names of the classes that it is for.
        apply: Returns None if the stock converter is right for this estimator's settings. It raises
            UnsupportedError, with a way round, if ONNX cannot match them.
        limit: Where the repaired step can still differ. It is reported as the cause if it does.
    """

    name: str
    detail: str
    defect: str
    classes: frozenset[str]
    apply: Callable[[Step], Made | None]
    limit: str = ""


def repair(
    name: str, detail: str, *, defect: str, classes: str, limit: str = ""
) -> Callable[[Callable[[Step], Made | None]], StepRepair]:
    """`classes` are names, separated by spaces."""
    return partial(StepRepair, name, detail, defect, frozenset(classes.split()), limit=limit)
