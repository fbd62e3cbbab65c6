"""Regression on a transformed target. A ColumnTransformer is no single step, and `assembly` walks it."""

from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.frameworks import structure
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
    return step.gives(predict=inverted(step.b, asked(step, model.regressor_, "predict"), model.transformer_))


def inverted(b: Builder, value: Value, transformer: Any) -> Value:
    """The transformer's `inverse_transform`."""
    kind = type(transformer).__name__ if type(transformer).__module__.startswith("sklearn.") else ""
    if kind == "Pipeline":
        for _, part in reversed(transformer.steps):
            value = value if structure.passes_through(part) else inverted(b, value, part)
        return value
    if kind in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"):
        with quietly():
            at_0, at_1 = transformer.inverse_transform(
                np.outer([0.0, 1.0], np.ones(transformer.n_features_in_))
            )
        return b("Add", b("Mul", value, at_1 - at_0), at_0)
    if kind == "PowerTransformer":
        value = inverted(b, value, private(transformer, "_scaler")) if transformer.standardize else value
        powers = enumerate(transformer.lambdas_)
        return b.joined(
            [_unpowered(b, b("Gather", value, [at], axis=1), p, transformer.method) for at, p in powers]
        )
    if kind == "QuantileTransformer" and transformer.output_distribution == "uniform":
        return interpolated(b, value, [(transformer.references_, own) for own in transformer.quantiles_.T])
    if kind == "FunctionTransformer" and not transformer.inv_kw_args:
        match transformer.inverse_func:
            case None:
                return value
            case np.exp:
                return b("Exp", value)
            case np.expm1:
                return b("Sub", b("Exp", value), 1)
            case np.square:
                return b("Mul", value, value)
    raise UnsupportedError(
        f"The inverse of its {type(transformer).__name__} is not exported. Use a scaler, "
        "a PowerTransformer, a uniform QuantileTransformer or numpy's exp, expm1 or square, "
        "or export `regressor_` alone"
    )


def _unpowered(b: Builder, value: Value, power: float, method: str) -> Value:
    def box_cox(given: Value, power: float) -> Value:
        if abs(power) < np.spacing(1.0):
            return b("Exp", given)
        return b("Exp", b("Div", b("Log", b("Add", b("Mul", given, power), 1)), power))

    if method == "box-cox":
        return box_cox(value, power)
    negative = b("Sub", 1, box_cox(b("Neg", value), 2 - power))
    return b("Where", b("Less", value, 0), negative, b("Sub", box_cox(value, power), 1))
