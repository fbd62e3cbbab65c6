"""Calls skl2onnx, which is imported only then."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from bridge import ir
from bridge.frameworks.answers import quietly
from bridge.frameworks.boosters.stock import alias_of, registered
from bridge.frameworks.extras import require
from bridge.frameworks.private import private

OPSET = 18
"""ONNX Runtime 1.20 takes this, and no converter needs more."""


def convert(
    estimator: Any,
    inputs: Sequence[tuple[str, ir.DataType, int]],
    last: Any,
    options: Mapping[str, Any],
    opset: int = OPSET,
) -> onnx.ModelProto:
    """`inputs` are names, types and widths. The step `last` gets those `options` that its converter has."""
    skl2onnx, types = require("skl2onnx"), require("skl2onnx.common.data_types")
    get_converter = private("skl2onnx.common._registration", "get_converter")
    is_mixture = type(last).__name__.endswith("GaussianMixture")  # In double, its converter needs a number.
    with registered(), quietly():
        alias = alias_of(type(last))
        allowed = (get_converter(alias).get_allowed_options() if alias else None) or {}
        model: onnx.ModelProto = skl2onnx.convert_sklearn(
            estimator,
            "model",
            [
                (name, getattr(types, f"{dtype.name.title()}TensorType")([None, width]))
                for name, dtype, width in inputs
            ],
            options={id(last): {name: value for name, value in options.items() if name in allowed}},
            target_opset=opset if is_mixture else {"": opset, "ai.onnx.ml": 3},
        )
    return model


def is_well_typed(model: onnx.ModelProto) -> bool:
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True
