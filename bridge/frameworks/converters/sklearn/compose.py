"""Regression on a transformed target. A ColumnTransformer is no single step, and `assembly` walks it."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.values import DOUBLE, Value
from bridge.errors import UnsupportedError
from bridge.frameworks import structure, tracing
from bridge.frameworks.answers import quietly
from bridge.frameworks.converters.scores import asked
from bridge.frameworks.converters.sklearn.calibration import interpolated
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

_TARGET = Defect(
    "transformed target",
    "maps the prediction back to the target's scale",
    "skl2onnx cannot invert most transformers of a target.",
)


@converter("TransformedTargetRegressor", _TARGET)
def transformed_target(step: Step) -> Made:
    model = step.estimator
    return step.gives(predict=inverted(step, asked(step, model.regressor_, "predict"), model.transformer_))


def inverted(step: Step, value: Value, transformer: Any) -> Value:
    """The transformer's `inverse_transform`."""
    b, kind = step.b, type(transformer).__name__ * type(transformer).__module__.startswith("sklearn.")
    if kind == "Pipeline":
        for _, part in reversed(transformer.steps):
            value = value if structure.passes_through(part) else inverted(step, value, part)
        return value
    if kind in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"):
        with quietly():
            at_0, at_1 = transformer.inverse_transform(
                np.outer([0.0, 1.0], np.ones(transformer.n_features_in_))
            )
        return b("Add", b("Mul", value, at_1 - at_0), at_0)
    if kind == "PowerTransformer":
        value = inverted(step, value, private(transformer, "_scaler")) if transformer.standardize else value
        powers = enumerate(transformer.lambdas_)
        return b.joined(
            [_unpowered(b, b("Gather", value, [at], axis=1), p, transformer.method) for at, p in powers]
        )
    if kind == "QuantileTransformer" and transformer.output_distribution == "uniform":
        return interpolated(b, value, [(transformer.references_, own) for own in transformer.quantiles_.T])
    if kind and kind != "FunctionTransformer":
        raise UnsupportedError(
            f"The inverse of its {kind} is not exported. Use a scaler, a PowerTransformer, a uniform "
            "QuantileTransformer or a function, or export `regressor_` alone"
        )
    function = transformer.inverse_func if kind else transformer.inverse_transform
    keywords = (transformer.inv_kw_args if kind else None) or {}
    own = replace(step, given=Features.of(value), sample=np.ones((1, value.width), value.dtype.numpy()))
    return tracing.trace_function(own, function, **keywords).matrix(b, DOUBLE) if function else value


def _unpowered(b: Builder, value: Value, power: float, method: str) -> Value:
    def box_cox(given: Value, power: float) -> Value:
        if abs(power) < np.spacing(1.0):
            return b("Exp", given)
        return b("Exp", b("Div", b("Log", b("Add", b("Mul", given, power), 1)), power))

    if method == "box-cox":
        return box_cox(value, power)
    negative = b("Sub", 1, box_cox(b("Neg", value), 2 - power))
    return b("Where", b("Less", value, 0), negative, b("Sub", box_cox(value, power), 1))
