"""Sends the fitted estimators that traced code calls through their own converters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.columns import Features
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.tracing.objects import Traced, cells_of, refuse_call
from bridge.frameworks.tracing.trace import Trace
from bridge.text import first_line

_METHODS = ("predict", "predict_proba", "decision_function", "transform")
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


def is_converted(method: Any) -> bool:
    """Whether this is a method of an estimator that one of its libraries defines."""
    function = getattr(method, "__func__", None)
    return hasattr(getattr(method, "__self__", None), "fit") and (
        getattr(function, "__module__", "").partition(".")[0] in _LIBRARIES
    )


def call(trace: Trace, method: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Traced:
    [given, *others], name = (*args, *kwargs.values()), method.__name__
    if name not in _METHODS or others:
        refuse_call(trace, name)
    given = given if isinstance(given, Traced) else Traced(trace, cells_of(trace, given))
    sample = given.example()
    try:
        with answers.quietly():
            example = method(sample)
        made = trace.step.ask(method.__self__, name, given=trace.features(given.terms()), sample=sample)
    except UnsupportedError as error:
        trace.refuse(f"{type(method.__self__).__name__} cannot be exported. {error}", name)
    except ValueError as error:
        trace.refuse(f"{type(method.__self__).__name__} refuses the first row: {first_line(error)}", name)
    return traced(trace, made, example)


def traced(trace: Trace, features: Features, example: Any) -> Traced:
    """The features as the traced code sees them: in the container and the types of a real row."""
    if isinstance(example, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(example)
        dtypes, items = [*frame.dtypes], frame.iloc[:1].astype(object).to_numpy()[0]
    else:
        array = example.toarray() if hasattr(example, "toarray") else np.asarray(example)
        array = array.astype(object) if array.dtype.kind == "U" else array
        dtypes, items = [array.dtype] * features.width, array[:1].ravel()
    return Traced.like(trace, trace.given(features, dtypes, items), example)
