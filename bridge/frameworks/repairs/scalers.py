"""Scalers, computed in scikit-learn's own type and order, and so equal to the last bit."""

from bridge.frameworks.repairs.step import Made, Step, repair


@repair(
    "exact scaling",
    "scales in the input's own precision, with scikit-learn's order of operations",
    defect="skl2onnx scales in float32. The last bit then differs, and a tree or a bin edge after it takes "
    "the other branch for a value at its threshold.",
    classes="StandardScaler",
)
def exact_scaling(step: Step) -> Made:
    scaler, b, value = step.estimator, step.b, step.matrix()
    if scaler.with_mean:
        value = b("Sub", value, b.constant(scaler.mean_, step.float_type))
    if scaler.with_std:
        value = b("Div", value, b.constant(scaler.scale_, step.float_type))
    return step.gives(value)


REPAIRS = (exact_scaling,)
