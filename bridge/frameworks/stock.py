"""The export that a user gets from skl2onnx, called as its manual shows."""

from typing import Any

from bridge import ir
from bridge.errors import SetupError
from bridge.frameworks import answers
from bridge.frameworks.boosters import catboost_model
from bridge.frameworks.boosters import stock as boosters
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.inputs import MATRIX, Inputs
from bridge.frameworks.stock_converters import convert
from bridge.frameworks.structure import last_step, selects_columns
from bridge.validation import Export

_KEPT = (ir.DataType.STRING, ir.DataType.INT64)


def stock_export(estimator: Any, inputs: Inputs) -> Export:
    """Numbers are declared as float32, which is the only float type that all the converters take.

    Only a ColumnTransformer takes an input for each column.
    """
    declared = [(c.name, c.dtype if c.dtype in _KEPT else ir.DataType.FLOAT, c.size) for c in inputs.columns]
    if len(declared) > 1 and not selects_columns(estimator):
        types = {dtype for _, dtype, _ in declared}
        declared = [(MATRIX, types.pop() if len(types) == 1 else ir.DataType.FLOAT, len(declared))]
    wants_scores = answers.methods(estimator).get(answers.SCORES) == "decision_function"
    options = {"raw_scores": True, "zipmap": False} if wants_scores else {}
    try:
        if catboost_model.is_catboost(estimator):
            return Export(catboost_model.saved(estimator, "onnx"))
        if library_of(estimator):
            proto = boosters.convert_alone(estimator, MATRIX, estimator.n_features_in_)
        else:
            proto = convert(estimator, declared, last_step(estimator), options)
    except SetupError:
        raise
    except Exception as error:  # The converters raise whatever they meet.
        return Export(b"", f"{type(error).__name__}: {' '.join(str(error).split()):.300}")
    read = {name for node in proto.graph.node for name in node.input}
    for unread in [value for value in proto.graph.input if value.name not in read]:
        proto.graph.input.remove(unread)
    return Export(proto.SerializeToString())
