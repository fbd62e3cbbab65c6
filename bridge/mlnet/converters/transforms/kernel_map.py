"""The approximated kernel map: cosines and sines of random projections of the features."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building.builder import Builder
from bridge.building.values import DOUBLE, FLOAT, Value
from bridge.ir.tensors import Array
from bridge.mlnet.converters.converter import Unexported
from bridge.mlnet.converters.step import Evidence, Step

# Below this, the order of a float32 sum moves its cosine by a few millionths at most.
_LARGE_ANGLE = 32.0
# ML.NET's order takes a few nodes for every vector register's worth of features.
_WIDEST_IN_ORDER = 256
_AVX_LANES = 8


class ApproximatedKernel(Unexported):
    pattern = "^ApproximatedKernel"

    def convert(self, step: Step) -> None:
        step.repaired("kernel map", "writes the random Fourier features, which ML.NET does not export")
        b = step.b
        for place, (output, source) in enumerate(step.pairs):
            path, x = f"_transformInfos.{place}", step.value(source)
            count, shifts = step.get(f"{path}.NewDim"), step.aligned(f"{path}.RotationTerms")
            # Both of the matrix's dimensions are rounded up to the processor's vector size.
            lanes = step.get(f"{path}.RndFourierVectors._cbAlign") // 4
            weights = step.aligned(f"{path}.RndFourierVectors").reshape(-1, -(-x.width // lanes) * lanes)
            [angles] = b.apply(Angles(weights[:count], lanes), [x], Value(FLOAT, count))
            if shifts.size:
                waves = b("Cos", b("Add", angles, shifts[:count]))
            else:
                by_turns = np.arange(2 * count).reshape(2, -1).T.ravel()
                waves = b("Gather", b.joined([b("Cos", angles), b("Sin", angles)]), by_turns, axis=1)
            step.give(output, b("Mul", waves, math.sqrt((2 if shifts.size else 1) / count)))

    def limits(self, step: Evidence) -> Iterator[str]:
        if any(np.abs(row).max() > 100 for row in step.values):
            yield "The cosine of a large float32 is rounding noise. Normalize the features first."


@dataclass(frozen=True, eq=False)
class Angles:
    """The product with each row of `weights`, which are padded with zeros to a multiple of `lanes`."""

    weights: Array
    lanes: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        [x] = inputs
        angles = b("MatMul", x, self.weights[:, : x.width].T)
        if x.width > _WIDEST_IN_ORDER:
            return [angles]
        bound = b("Mul", b("ReduceL1", x, axes=[1], keepdims=0), np.abs(self.weights).max())
        large = b("Transpose", b("NonZero", b("Greater", bound, _LARGE_ANGLE)))
        exact = _in_order(b, b("GatherND", x, large), self.weights, x.width, self.lanes)
        return [b("ScatterND", angles, large, exact)]


def _in_order(b: Builder, x: Value, weights: Array, width: int, lanes: int) -> Value:
    """Multiply with the roundings of ML.NET's loop, since the last bit of a large angle decides its cosine.

    Each lane of a register adds up its own products, and then neighbouring lanes are added in pairs.
    """
    # With AVX a product is added unrounded, and float64 holds the product of two float32 exactly.
    dtype = DOUBLE if lanes == _AVX_LANES else FLOAT
    slots = np.minimum(np.arange(weights.shape[1]), width - 1)[None]  # The padding has zero weights.
    x, sums = b.cast(x, dtype), b.constant(0, FLOAT)
    for start in range(0, width, lanes):
        part = np.s_[:, start : start + lanes]
        products = b("Mul", b("Gather", x, slots[part], axis=1), weights[part])
        sums = b.cast(b("Add", products, b.cast(sums, dtype)), FLOAT)
    for _ in range(lanes.bit_length() - 1):
        sums = b("Add", b.cut(sums, 0, lanes, 2, step=2), b.cut(sums, 1, lanes, 2, step=2))
    return b("Squeeze", sums, axes=[2])
