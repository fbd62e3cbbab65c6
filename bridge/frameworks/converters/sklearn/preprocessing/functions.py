"""A FunctionTransformer whose function is one of NumPy's."""

from typing import Any

import numpy as np

from bridge.building.mapping import mapped
from bridge.building.monotone import Function
from bridge.building.numpy_functions import FUNCTIONS, NumpyFunction
from bridge.building.values import DOUBLE
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.ir.tensors import Array

_UNCHANGED = (np.array, np.asarray, np.ravel, np.squeeze)


@converter(
    "FunctionTransformer",
    Defect(
        "NumPy function",
        "computes the function with ONNX operators, in double precision",
        "skl2onnx converts a FunctionTransformer only if it has no function.",
    ),
)
def function_transformer(step: Step) -> Made:
    function, b, dtype = step.estimator.func, step.b, step.float_type
    own = next((own for name, own in FUNCTIONS.items() if function is getattr(np, name)), None)
    if step.estimator.kw_args or not (own or any(function is known for known in _UNCHANGED)):
        raise UnsupportedError(
            f"It calls the Python function {getattr(function, '__name__', type(function).__name__)}. Do that "
            f"work before the model and export the rest, or use one of NumPy's {', '.join(FUNCTIONS)}, with "
            "no kw_args"
        )
    if own is None:
        return step.gives(transform=step.given)
    made = mapped(
        b,
        step.given,
        dtype,
        lambda x, _: b.cast(own.write(b, b.cast(x, DOUBLE)), dtype),
        _function(step, own),
    )
    return step.gives(transform=made)


def _function(step: Step, known: NumpyFunction) -> Function:
    """NumPy computes each column of a frame in a type of its own, which is float32 for small integers."""
    ufunc, sample = step.estimator.func, step.sample
    if hasattr(sample, "columns") and not step.estimator.validate:
        own = [_computed_in(getattr(dtype, "numpy_dtype", dtype)) for dtype in sample.dtypes]
    else:
        own = [_computed_in(getattr(sample, "dtype", step.float_type.numpy()))]
    sizes = np.resize([dtype.itemsize for dtype in own], step.given.width)

    def call(values: Array, places: Array) -> Array:
        result = np.empty(len(values))
        for dtype in set(own):
            chosen = sizes[places] == dtype.itemsize
            result[chosen] = ufunc(values[chosen].astype(dtype))
        return result

    return Function(call, known.is_exact and len(set(own)) == 1, known.breaks)


def _computed_in(dtype: Any) -> np.dtype[Any]:
    is_number = isinstance(dtype, np.dtype) and dtype.kind in "fiub"
    return np.result_type(dtype, np.float16) if is_number else np.dtype(np.float64)
