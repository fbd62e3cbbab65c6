"""Products of a row's items, such as the terms of a polynomial."""

from collections.abc import Sequence
from dataclasses import dataclass

from bridge.building.builder import Builder
from bridge.building.values import Value
from bridge.ir.tensors import Array


@dataclass(frozen=True, eq=False)
class Products:
    """Output i multiplies the slots `factors[i]`, left to right. The slot after the last stands for 1."""

    factors: Array

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        # With the slots as rows, Gather copies runs of memory and not single items.
        padded = b("Pad", b("Transpose", inputs[0]), [0, 0, 1, 0], 1)
        value = b("Gather", padded, self.factors[:, 0].copy())
        for places in self.factors.T[1:]:
            value = b("Mul", value, b("Gather", padded, places.copy()))
        # ONNX Runtime 1.20 would fuse a bare Transpose with a later MatMul, into a kernel without doubles.
        return [b("Reshape", b("Transpose", value), [-1, len(self.factors)])]
