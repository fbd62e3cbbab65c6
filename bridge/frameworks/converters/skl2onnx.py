"""The steps that skl2onnx itself defines, in `skl2onnx.sklapi`."""

from copy import copy
from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.building.columns import Features
from bridge.building.mapping import replaced
from bridge.building.values import DOUBLE
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.converters.sklearn.feature_extraction import exact_terms
from bridge.frameworks.converters.step import Made, Step, converter


@converter("CastTransformer")
def cast(step: Step) -> Made:
    return step.gives(transform=_cast(step, step.given))


@converter("CastRegressor")
def cast_regressor(step: Step) -> Made:
    return step.gives(predict=_cast(step, step.ask(step.estimator.estimator, "predict")))


def _cast(step: Step, features: Features) -> Features:
    dtype = np.dtype(step.estimator.dtype)
    if dtype not in (np.float32, np.float64) or any(c.dtype.is_string() for c in features.columns):
        raise UnsupportedError("Only a cast of numbers to float32 or float64 is exported. Use one of those")
    return features.cast(step.b, ir.DataType.from_numpy(dtype))


@converter("ReplaceTransformer")
def replace_value(step: Step) -> Made:
    own = step.estimator
    if any(column.dtype.is_string() for column in step.given.columns):
        raise UnsupportedError("It gets text. Replace the value with SimpleImputer instead")
    # It returns a sparse matrix as it is, and its comparison never finds NaN.
    if hasattr(step.sample, "toarray") or np.isnan(own.from_value):
        return step.gives(transform=step.given)
    dtype = answers.item_type(step.expected(answers.FEATURES))
    dtype = dtype if dtype.is_floating_point() else DOUBLE
    return step.gives(transform=replaced(step.b, step.given, dtype, own.from_value, own.to_value))


@converter("WOETransformer")
def weights_of_intervals(step: Step) -> Made:
    b, own, parts = step.b, step.estimator, []
    dtype = answers.item_type(step.expected(answers.FEATURES))
    for place, (intervals, weights) in enumerate(zip(own.intervals_, own.weights_, strict=True)):
        x = step.given.select(b, [place]).matrix(b, step.float_type)
        terms = []
        for (low, high, has_low, has_high), weight in zip(intervals or (), weights or (), strict=True):
            above = b("GreaterOrEqual" if has_low else "Greater", x, low)
            inside = b("And", above, b("LessOrEqual" if has_high else "Less", x, high))
            terms.append(b("Mul", b.cast(inside, x.dtype), weight))
        parts += [x] if intervals is None else terms if own.onehot else [b.added(terms)]
    return step.gives(transform=b.cast(b.joined(parts), dtype))


@converter("TraceableCountVectorizer TraceableTfidfVectorizer", exact_terms.defect)
def traceable_terms(step: Step) -> Made | None:
    """Their n-grams are tuples of words, where scikit-learn joins the words with spaces."""
    plain, terms = copy(step.estimator), step.estimator.vocabulary_
    if any(" " in word for term in terms if isinstance(term, tuple) for word in term):
        raise UnsupportedError("Its words hold spaces. Use a token_pattern that matches no space")
    plain.vocabulary_ = {" ".join(t) if isinstance(t, tuple) else t: slot for t, slot in terms.items()}
    return exact_terms.convert(replace(step, estimator=plain))
