"""The approximated kernel map: cosines and sines of random projections of the features."""

import math
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, Builder
from bridge.mlnet.repairs.step import Step, repair

# Below this, the order of a float32 sum moves its cosine by a few millionths at most.
_LARGE_ANGLE = 32.0
# ML.NET's order takes a few nodes for every vector register's worth of features.
_WIDEST_IN_ORDER = 256
_AVX_LANES = 8


@repair("kernel map", "writes the random Fourier features, which ML.NET does not export")
def kernel_map(step: Step) -> bool:
    b = step.b
    for place, (output, source) in enumerate(step.pairs):
        path, x = f"_transformInfos.{place}", step.inputs[source].items
        count, width = step.get(f"{path}.NewDim"), step.get(f"{path}.SrcDim")
        matrix, shifts = (step.aligned(f"{path}.{name}") for name in ("RndFourierVectors", "RotationTerms"))
        # Both of the matrix's dimensions are rounded up to the processor's vector size.
        lanes = step.get(f"{path}.RndFourierVectors._cbAlign") // 4
        weights = matrix.reshape(-1, -(-width // lanes) * lanes)[:count]
        angles = b("MatMul", x, weights[:, :width].T)
        if width <= _WIDEST_IN_ORDER:
            bound = b("Mul", b("ReduceL1", x, axes=[1], keepdims=0), float(np.abs(weights).max()))
            large = b("Transpose", b("NonZero", b("Greater", bound, _LARGE_ANGLE)))
            exact = _in_order(b, b("GatherND", x, large), weights, width, lanes)
            angles = b("ScatterND", angles, large, exact)
        if shifts.size:
            waves = b("Cos", b("Add", angles, shifts[:count]))
        else:
            both = (b("Unsqueeze", b(wave, angles), axes=[2]) for wave in ("Cos", "Sin"))
            waves = b("Flatten", b("Concat", *both, axis=2), axis=1)
        step.give(output, b("Mul", waves, math.sqrt((2 if shifts.size else 1) / count)))
    return True


def _in_order(b: Builder, x: ir.Value, weights: Any, width: int, lanes: int) -> ir.Value:
    """Multiply with the roundings of ML.NET's loop, since the last bit of a large angle decides its cosine.

    Each lane of a register adds up its own products, and then neighbouring lanes are added in pairs.
    """
    # With AVX a product is added unrounded, and float64 holds the product of two float32 exactly.
    dtype = DOUBLE if lanes == _AVX_LANES else FLOAT
    slots = np.minimum(np.arange(weights.shape[1]), width - 1)[None]  # The padding has zero weights.
    x, sums = b.cast(x, dtype), b.constant(0, FLOAT)
    for start in range(0, width, lanes):
        part = np.s_[:, start : start + lanes]
        products = b("Mul", b("Gather", x, slots[part], axis=1), b.constant(weights[part], dtype))
        sums = b.cast(b("Add", products, b.cast(sums, dtype)), FLOAT)
    for _ in range(lanes.bit_length() - 1):
        sums = b("Add", b.cut(sums, 0, lanes, 2, step=2), b.cut(sums, 1, lanes, 2, step=2))
    return b("Squeeze", sums, axes=[2])
