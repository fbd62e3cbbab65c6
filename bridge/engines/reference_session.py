"""onnx's reference evaluator, fed and read as IR data."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from bridge import ir, serde
from bridge.engines.sessions import whole_proto
from bridge.errors import BridgeError, InvalidValueError, RunError, UnsupportedError

_NOT_UTF8 = "the reference evaluator cannot take strings that are not UTF-8"


class ZipMap(OpRun):
    """The operator that ends most classifiers, which the evaluator lacks. It is found by the class's name."""

    op_domain = "ai.onnx.ml"

    def _run(self, x: Any, classlabels_int64s: Any = None, classlabels_strings: Any = None) -> tuple[Any]:
        integers, strings = (
            [] if given is None else list(given) for given in (classlabels_int64s, classlabels_strings)
        )
        if bool(integers) == bool(strings):
            raise RunError("ZipMap needs either classlabels_int64s or classlabels_strings")
        labels = strings or [int(label) for label in integers]
        if x.ndim not in (1, 2) or x.shape[-1] != len(labels):
            raise RunError(f"ZipMap has {len(labels)} labels, and got scores of shape {list(x.shape)}")
        return ([dict(zip(labels, row, strict=True)) for row in np.atleast_2d(x).tolist()],)


class ReferenceSession:
    """A model file, as onnx itself reads it."""

    def __init__(self, path: Path) -> None:
        model = serde.load(path)
        self._types = {value.name: value.type for value in model.graph.outputs}
        if any(isinstance(value.const_value, ir.SparseTensor) for value in model.graph.initializers.values()):
            raise UnsupportedError("the reference evaluator cannot take a sparse initializer")
        with _evaluator_errors():
            self._evaluator = ReferenceEvaluator(whole_proto(path), new_ops=[ZipMap])

    def run_data(self, names: list[str], inputs: dict[str, ir.Data]) -> list[ir.Data]:
        feeds = {name: _to_feed(data) for name, data in inputs.items()}
        with _evaluator_errors():
            results = self._evaluator.run(names, feeds)
        return [_to_data(result, self._types[name]) for name, result in zip(names, results, strict=True)]


@contextmanager
def _evaluator_errors() -> Iterator[None]:
    try:
        # Overflow and division by zero are results here, and the comparison judges them.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except BridgeError:
        raise
    except UnicodeDecodeError as error:
        raise UnsupportedError(_NOT_UTF8) from error
    except (NotImplementedError, ImportError) as error:
        raise UnsupportedError(f"the reference evaluator declines: {_gist(error)}") from error
    except Exception as error:  # Its operators raise whatever numpy does.
        raise RunError(f"the reference evaluator failed: {type(error).__name__}: {_gist(error)}") from error


def _gist(error: Exception) -> str:
    """Without what follows a missing operator: all the others that there are, or advice to onnx's authors."""
    return re.split(r"\n| in\n|, schema\.has_function", str(error).strip(), maxsplit=1)[0]


def _to_feed(data: ir.Data) -> object:
    if isinstance(data, ir.SparseTensor):
        raise UnsupportedError("the reference evaluator cannot take a sparse tensor")
    try:
        return ir.to_python(data)
    except InvalidValueError as error:
        raise UnsupportedError(_NOT_UTF8) from error


def _to_data(result: object, declared: ir.Type | None) -> ir.Data:
    """A list, dict or None takes its type from the model's signature. A tensor has a type of its own."""
    if isinstance(declared, ir.OptionalType) and isinstance(result, list) and len(result) == 1:
        # The Optional operator gives its value in a list, where other operators give the bare value.
        (held,) = result
        if not (isinstance(declared.elem_type, ir.SequenceType) and isinstance(held, np.ndarray)):
            result = held
    return ir.to_data(result, None if isinstance(declared, ir.TensorType) else declared)
