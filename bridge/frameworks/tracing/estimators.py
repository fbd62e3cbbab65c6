"""Sends the fitted estimators that traced code calls through their own converters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.preprocessing import LabelEncoder, OrdinalEncoder

from bridge.building.columns import Features
from bridge.building.values import DOUBLE, INT64
from bridge.errors import UnsupportedError
from bridge.frameworks import answers, subclasses
from bridge.frameworks.boosters.files import as_estimator, library_of
from bridge.frameworks.converters.sklearn.compose import inverted
from bridge.frameworks.survey import Call
from bridge.frameworks.tracing.objects import Traced, cells_of, refuse_call
from bridge.frameworks.tracing.trace import ANY_ROW, ROWS, STEP, Term, Trace
from bridge.text import first_line

_METHODS = ("predict", "predict_proba", "decision_function", "transform", "inverse_transform")
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "imblearn", "category_encoders", "skl2onnx")


@dataclass(frozen=True)
class _Matrix:
    """Stands for XGBoost's DMatrix, which only a Booster reads."""

    rows: Any


def is_estimator(thing: Any) -> bool:
    return hasattr(thing, "fit") or (type(thing).__name__ == "Booster" and bool(library_of(thing)))


def holds_estimator(thing: Any) -> bool:
    """Whether it is one, or is a dict, list or tuple that holds one."""
    if isinstance(thing, dict | list | tuple):
        return any(map(holds_estimator, thing.values() if isinstance(thing, dict) else thing))
    return is_estimator(thing)


def is_converted(method: Any) -> bool:
    """Whether this is a method of an estimator that one of its libraries defines, or XGBoost's DMatrix."""
    if isinstance(method, type):
        return (method.__module__, method.__name__) == ("xgboost.core", "DMatrix")
    function = getattr(method, "__func__", None)
    return is_estimator(getattr(method, "__self__", None)) and (
        getattr(function, "__module__", "").partition(".")[0] in _LIBRARIES
    )


def has_matrix(args: Sequence[Any]) -> bool:
    return any(isinstance(arg, _Matrix) for arg in args)


def call(trace: Trace, method: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = method.__name__
    ignored = ("feature_names", "enable_categorical", "nthread") if isinstance(method, type) else ()
    given, *others = (*args, *(one for key, one in kwargs.items() if key not in ignored))
    if name not in _METHODS and not ignored:
        refuse_call(trace, name)
    if others:
        trace.refuse("It passes more than the rows, and only a call with no options can be exported", name)
    if ignored:
        return _Matrix(given)
    given = given.rows if isinstance(given, _Matrix) else given
    given = given if isinstance(given, Traced) else Traced(trace, cells_of(trace, given))
    cells = np.asarray(given.cells)
    if cells.shape[:1] != (1,) or len(rows := {*(cells.ravel() % STEP).tolist()} - {ANY_ROW}) > 1:
        return _answer(trace, method, given)
    # It asks about one row, as in `encoder.transform([value])`, so that question is put for all rows.
    whole = np.concatenate([cells // STEP * STEP + row for row in range(ROWS)])
    labelled = pd.DataFrame(whole, columns=given.cells.columns) if given.kind is pd.DataFrame else whole
    answer = _answer(trace, method, Traced(trace, labelled, given.is_sparse), is_per_row=True)
    return Traced(trace, answer.cells[:1] // STEP * STEP + min(rows, default=ANY_ROW), answer.is_sparse)


def _answer(trace: Trace, method: Any, given: Traced, is_per_row: bool = False) -> Traced:
    owner, name, terms, sample = method.__self__, method.__name__, given.terms(), given.example()
    if reached := subclasses.override_reached(method, answers.copied(sample)):
        trace.refuse(
            f"{type(owner).__name__} has a `{reached}` of its own, which the `{name}` of its base class "
            "uses. Do that work in a step or a function of your own, outside this class"
        )
    if (key := ("beneath", id(owner))) not in trace.remembered:
        trace.remembered[key] = owner, subclasses.beneath(owner)
    estimator = as_estimator(base := trace.remembered[key][1])
    step, kind, asked, is_encoder = trace.step, type(owner).__name__, name, type(owner) is LabelEncoder
    if is_encoder:
        sample = owner.classes_[:1] if name == "transform" else np.zeros(1, np.int64)
    elif estimator is not base and is_classifier(estimator):
        asked = "predict" if estimator.objective == "multi:softmax" else "predict_proba"
    try:
        with answers.quietly():
            example = getattr(estimator, asked)(answers.copied(sample))
    except (TypeError, ValueError) as error:
        trace.refuse(f"{kind} refuses the first row: {first_line(error)}", name)
    if is_encoder and name == "transform":
        is_lenient = bool(trace.path.answers or terms[0].within)
        estimator, sample = _as_ordinal(owner, is_lenient), sample[:, None]
        trace.compares(terms, owner.classes_)
    question = id(owner), name, tuple(terms)
    is_repeated = any(known[::2] == question[::2] for known in trace.answers)
    step.called(Call(owner, name, estimator, is_repeated or name == "inverse_transform", is_per_row))
    if question not in trace.answers or is_encoder:
        try:
            if name == "inverse_transform":
                made = _inverse(trace, owner, terms)
            else:
                made = step.ask(estimator, asked, given=trace.features(terms), sample=sample)
        except UnsupportedError as error:
            trace.refuse(f"{kind} cannot be exported. {error}", name)
        trace.answers[question] = owner, traced(trace, made, example)
    answer: Traced = trace.answers[question][1].copy()
    is_binary_booster = asked != name and estimator.objective.startswith("binary")
    return Traced(trace, answer.cells[:, 1]) if is_binary_booster else answer


def _as_ordinal(encoder: LabelEncoder, is_lenient: bool) -> OrdinalEncoder:
    """The graph computes both sides of an `if`, so behind one, an unseen label must not make it fail."""
    unseen = {"handle_unknown": "use_encoded_value", "unknown_value": -1} if is_lenient else {}
    classes = encoder.classes_.astype(object) if encoder.classes_.dtype.kind == "U" else encoder.classes_
    missing = len(classes) - 1 if classes[-1] != classes[-1] else -2
    same = OrdinalEncoder(categories=[classes], dtype=np.int64, encoded_missing_value=missing, **unseen)
    return same.fit(classes[:, None]).set_output(transform="default")


def _inverse(trace: Trace, transformer: Any, terms: list[Term]) -> Features:
    if type(transformer) is not LabelEncoder:
        return Features.of(inverted(trace.step, trace.value(terms, DOUBLE), transformer))
    if len(terms) != 1 or terms[0].dtype.kind not in "iu":
        raise UnsupportedError("Its `inverse_transform` takes one column of whole numbers")
    return Features.of(trace.step.label(trace.value(terms, INT64), transformer.classes_))


def traced(trace: Trace, features: Features, example: Any) -> Traced:
    """The features as the traced code sees them: in the container and the types of a real row."""
    return Traced.like(trace, _terms(trace, features, example), example)


def _terms(trace: Trace, features: Features, example: Any) -> list[Term]:
    if isinstance(example, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(example)
        dtypes, items = [*frame.dtypes], frame.iloc[:1].astype(object).to_numpy()[0]
    else:
        array = example.toarray() if hasattr(example, "toarray") else np.asarray(example)
        array = array.astype(object) if array.dtype.kind == "U" else array
        dtypes, items = [array.dtype] * features.width, array[:1].ravel()
    return trace.given(features, dtypes, items)
