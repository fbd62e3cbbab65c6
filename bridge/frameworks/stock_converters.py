"""Calls skl2onnx."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import skl2onnx
from skl2onnx.common import data_types

from bridge import ir
from bridge.frameworks.answers import quietly
from bridge.frameworks.boosters.stock import alias_of, register_imported
from bridge.frameworks.private import private

OPSET = 18
"""ONNX Runtime 1.20 takes this, and no converter needs more."""
_TYPES = {
    ir.DataType.FLOAT: data_types.FloatTensorType,
    ir.DataType.DOUBLE: data_types.DoubleTensorType,
    ir.DataType.INT64: data_types.Int64TensorType,
    ir.DataType.BOOL: data_types.BooleanTensorType,
    ir.DataType.STRING: data_types.StringTensorType,
}


def convert(
    estimator: Any,
    inputs: Sequence[tuple[str, ir.DataType, int]],
    last: Any,
    options: Mapping[str, Any],
    opset: int = OPSET,
) -> onnx.ModelProto:
    """`inputs` are names, types and widths. The step `last` gets those `options` that its converter has."""
    register_imported()
    alias, get_converter = alias_of(type(last)), private("skl2onnx.common._registration", "get_converter")
    allowed = (get_converter(alias).get_allowed_options() if alias else None) or {}
    is_mixture = type(last).__name__.endswith("GaussianMixture")  # In double, its converter needs a number.
    with quietly():
        model: onnx.ModelProto = skl2onnx.convert_sklearn(
            estimator,
            "model",
            [(name, _TYPES[dtype]([None, width])) for name, dtype, width in inputs],
            options={id(last): {name: value for name, value in options.items() if name in allowed}},
            target_opset=opset if is_mixture else {"": opset, "ai.onnx.ml": 3},
        )
    return model
