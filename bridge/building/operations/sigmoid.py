"""The logistic function, which keeps the digits of a small probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building.builder import Builder
from bridge.building.values import FLOAT, Value

PRECISE_TO = 5
"""ONNX Runtime's Sigmoid has an absolute error of about 1e-7, which is 1e-5 of its result for this input."""


@dataclass(frozen=True)
class Sigmoid:
    """1 / (1 + e^-x), for an x that is never further from 0 than `reach`."""

    reach: float

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        [x] = inputs
        if self.reach <= PRECISE_TO and x.dtype is FLOAT:
            return [b("Sigmoid", x)]
        return [b("Reciprocal", b("Add", b("Exp", b("Neg", x)), 1))]


def sigmoid(b: Builder, x: Value, reach: float = np.inf) -> Value:
    return b.apply(Sigmoid(reach), [x], Value(x.dtype, x.width))[0]
