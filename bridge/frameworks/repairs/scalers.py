"""Scalers, computed in scikit-learn's own type and order, and so equal to the last bit."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from bridge import ir
from bridge.building.builder import DOUBLE, Builder
from bridge.frameworks.extras import release
from bridge.frameworks.repairs.step import Made, Step, repair


@repair(
    "exact scaling",
    "scales in the input's own precision, with scikit-learn's order of operations",
    defect="skl2onnx scales in float32. The last bit then differs, and a tree or a bin edge after it takes "
    "the other branch for a value at its threshold.",
    classes="StandardScaler MinMaxScaler MaxAbsScaler RobustScaler",
)
def exact_scaling(step: Step) -> Made:
    scaler, b, dtype, value = step.estimator, step.b, step.float_type, step.matrix()
    for op_type, operand in _operations(scaler, dtype, issparse(step.sample)):
        if dtype is DOUBLE or operand.dtype != np.float64:
            value = b(op_type, value, b.constant(operand, dtype))
        else:  # NumPy computes in the wider type, and rounds the result.
            value = b.cast(b(op_type, b.cast(value, DOUBLE), operand), dtype)
    if getattr(scaler, "clip", False):
        low, high = getattr(scaler, "feature_range", (-1, 1))
        value = clipped(b, value, low, high, dtype)
    return step.gives(value)


def _operations(scaler: Any, dtype: ir.DataType, is_sparse: bool) -> list[tuple[str, Any]]:
    if hasattr(scaler, "min_"):
        return [("Mul", scaler.scale_), ("Add", scaler.min_)]
    center = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    if is_sparse:
        return [] if scaler.scale_ is None else [("Mul", 1 / scaler.scale_)]
    is_rounded = hasattr(scaler, "with_mean") and release("sklearn") >= (1, 8)
    return [
        (op_type, operand.astype(dtype.numpy()) if is_rounded else operand)
        for op_type, operand in (("Sub", center), ("Div", scaler.scale_))
        if operand is not None
    ]


def clipped(b: Builder, value: ir.Value, low: float, high: float, dtype: ir.DataType) -> ir.Value:
    """NaN stays NaN, which ONNX Runtime's Clip does not promise."""
    for test, end in (("Less", low), ("Greater", high)):
        if np.isfinite(end):
            bound = b.constant(end, dtype)
            value = b("Where", b(test, value, bound), bound, value)
    return value


@repair(
    "exact norms",
    "divides by the norm in the input's own precision, and leaves a row of zeros as it is",
    defect="skl2onnx normalizes in float32, and its 'max' norm ignores negative values.",
    classes="Normalizer",
)
def exact_norms(step: Step) -> Made:
    b, dtype, value, kind = step.b, step.float_type, step.matrix(), step.estimator.norm
    if kind == "l2":
        norm = b("Sqrt", b("ReduceSumSquare", value, axes=[1]))
    else:
        norm = b("ReduceSum" if kind == "l1" else "ReduceMax", b("Abs", value), axes=[1])
    limits = np.finfo(dtype.numpy())
    least = limits.smallest_subnormal if issparse(step.sample) else 10 * limits.eps
    is_zero = b("Less", norm, b.constant(least, dtype))
    return step.gives(b("Div", value, b("Where", is_zero, b.constant(1, dtype), norm)))


REPAIRS = (exact_scaling, exact_norms)
