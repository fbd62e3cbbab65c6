"""skl2onnx's own steps, and converters that the user has registered with it."""

import numpy as np
import pytest
from skl2onnx import sklapi, update_registered_converter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

STEPS = {
    "cast": lambda: [sklapi.CastTransformer(), StandardScaler(), sklapi.CastRegressor(Ridge())],
    "replace": lambda: [sklapi.ReplaceTransformer(from_value=0, to_value=7), Ridge()],
    "intervals": lambda: [sklapi.WOETransformer([[(10, 20), (20, 25, True, False)], "passthrough"]), Ridge()],
    "weights": lambda: [
        sklapi.WOETransformer([[(10, 20), (15, 25)], [(0, 2)]], [[2, 3], [5]], onehot=False),
        Ridge(),
    ],
}


@pytest.mark.parametrize("name", STEPS)
def test_its_own_steps_export_in_first_place(name, training, unseen, assert_exported):
    rows, other = (frame[["size", "kids"]].to_numpy() for frame in (training[0], unseen))
    model = make_pipeline(*STEPS[name]()).fit(rows, training[1])
    assert_exported(model, rows, other, model.predict(other))


def test_its_vectorizer_keeps_tuples_of_words(training, unseen, assert_exported):
    texts = (training[0]["town"].fillna("no town") + " by the sea").tolist()
    model = make_pipeline(sklapi.TraceableTfidfVectorizer(ngram_range=(1, 2)), Ridge()).fit(
        texts, training[1]
    )
    other = unseen["town"].fillna("") + " by night"
    assert_exported(model, texts, other, model.predict(other))


class Doubler(TransformerMixin, BaseEstimator):
    """Its code cannot be traced, so only its converter can export it."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.frombuffer(np.array(X, float).tobytes()).reshape(-1, 2) * 2


def _shape(operator):
    operator.outputs[0].type = type(operator.inputs[0].type)([None, 2])


def _for_float32(scope, operator, container):
    container.add_initializer(two := scope.get_unique_variable_name("two"), 1, [], [2.0])
    container.add_node("Mul", [operator.inputs[0].full_name, two], operator.outputs[0].full_name, name="mul")


@pytest.mark.parametrize("is_frame", [False, True])
def test_a_registered_converter_serves_in_first_place(is_frame, training, unseen, assert_exported):
    update_registered_converter(Doubler, "TestsDoubler", _shape, _for_float32)
    rows, other = (frame[["size", "kids"]] for frame in (training[0], unseen))
    rows, other = (rows, other) if is_frame else (rows.to_numpy(), other.to_numpy())
    model = make_pipeline(Doubler(), Ridge()).fit(rows, training[1])
    assert_exported(model, rows, other, model.predict(other))
