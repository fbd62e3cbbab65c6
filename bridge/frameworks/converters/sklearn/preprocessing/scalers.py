"""Scalers, computed in scikit-learn's own type and order, and so equal to the last bit."""

from typing import Any

from scipy.sparse import issparse

from bridge import ir
from bridge.building.mapping import arithmetic, clipped
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.extras import release


@converter(
    "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler",
    Defect(
        "exact scaling",
        "scales in the input's own precision, with scikit-learn's order of operations",
        "skl2onnx scales in float32. The last bit then differs, and a tree or a bin edge after it takes "
        "the other branch for a value at its threshold.",
    ),
)
def scaler(step: Step) -> Made:
    fitted, b, dtype = step.estimator, step.b, step.float_type
    made = arithmetic(b, step.given, dtype, _operations(fitted, dtype, issparse(step.sample)))
    if getattr(fitted, "clip", False):
        low, high = getattr(fitted, "feature_range", (-1, 1))
        made = clipped(b, made, dtype, low, high)
    return step.gives(transform=made)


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
