"""Has skl2onnx convert a rare step, for which there is no converter of ours."""

from bridge import ir, serde
from bridge.building.columns import Features
from bridge.building.operations.foreign import Spliced
from bridge.building.values import DOUBLE, FLOAT, STRING, Value
from bridge.errors import SetupError, UnsupportedError
from bridge.frameworks import answers, stock_converters
from bridge.frameworks.converters.step import Made, Step
from bridge.frameworks.structure import is_own

_WAY_ROUND = "Use a step that ONNX can hold, or do its work before the model and export the rest"


def stock(step: Step, dtype: ir.DataType | None = None) -> Made:
    """`dtype` is the type in which numbers are given to it."""
    estimator, b = step.estimator, step.b
    is_text = all(column.dtype.is_string() for column in step.given.columns)
    is_chosen, dtype = bool(is_text or dtype), STRING if is_text else dtype or step.float_type
    parts = {"X": step.given}
    if not is_text and any(column.dtype.is_string() for column in step.given.columns):
        names = getattr(step.sample, "columns", range(step.given.width))  # No one tensor holds them all.
        parts = {str(name): step.given.select(b, [place]) for place, name in enumerate(names)}
    types = {name: STRING if part.columns[0].dtype.is_string() else dtype for name, part in parts.items()}
    is_raw = "decision_function" in step.wanted.values() or not hasattr(estimator, "predict_proba")
    options = {"zipmap": False, "nocl": False, "raw_scores": is_raw}
    opset = min(b.opset or stock_converters.OPSET, stock_converters.OPSET)
    try:
        declared = [(name, types[name], part.width) for name, part in parts.items()]
        proto = stock_converters.convert(estimator, declared, estimator, options, opset)
    except SetupError as error:
        raise SetupError(f"{type(estimator).__name__} is converted by skl2onnx, so {error}") from None
    except Exception as error:  # The converters raise whatever they meet.
        reason = " ".join(str(error).split()).partition(". ")[0]
        raise UnsupportedError(f"skl2onnx says: {reason:.200}. {_WAY_ROUND}") from None
    if dtype is DOUBLE and not is_chosen and is_own(estimator) and not stock_converters.is_well_typed(proto):
        return stock(step, FLOAT)  # Many users write their converter for float32 alone.
    graph, expected = serde.from_proto(proto).graph, {name: step.expected(name) for name in step.wanted}
    chosen = [graph.outputs[0 if name in (answers.LABEL, answers.PREDICTION) else -1] for name in expected]
    dtypes = [answers.item_type(answer) for answer in expected.values()]
    given = [part.matrix(b, types[name]) for name, part in parts.items()]
    values = b.apply(Spliced(graph, chosen, dtypes), given, *map(Value, dtypes))
    made = {}
    for (name, answer), value in zip(expected.items(), values, strict=True):
        # skl2onnx gives a label as [N], and a binary decision function as its negative and itself.
        if name == answers.SCORES and answer.shape[1] == 1 and hasattr(estimator, "classes_"):
            value = b("Gather", b("Flatten", value, axis=1), [-1], axis=1)
        made[name] = Features.of(b("Reshape", value, [-1, answer.shape[1]]))
    return made
