"""A FunctionTransformer whose function is traced."""

from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.tracing import trace_function


@converter(
    "FunctionTransformer",
    Defect(
        "traced function",
        "computes the function with ONNX operators",
        "skl2onnx converts a FunctionTransformer only if it has no function.",
    ),
)
def function_transformer(step: Step) -> Made:
    transformer = step.estimator
    return step.gives(transform=trace_function(step, transformer.func, **transformer.kw_args or {}))
