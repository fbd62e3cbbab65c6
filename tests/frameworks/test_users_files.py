"""The user's own export of an estimator, in each layout that converters and people choose."""

import numpy as np
import pandas as pd
import pytest
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import bridge
from bridge.engines.pool import engines_kept

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["X", "Y (m)", "Z"])
CLASSES = np.array(["b", "a", "c"])[ROWS.to_numpy().argmax(1)]
PER_COLUMN = [(name, FloatTensorType([None, 1])) for name in ("Z", "X", "Y (m)")]


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def verdict(model, rows, proto, **options):
    return bridge.validate(model, rows, proto, **options).verdict


@pytest.mark.parametrize(("kind", "zipmap"), [(FloatTensorType, True), (DoubleTensorType, False)])
def test_one_matrix_may_be_named_as_one_of_its_columns(kind, zipmap):
    model = LogisticRegression().fit(ROWS, CLASSES)
    proto = convert_sklearn(model, "m", [("X", kind([None, 3]))], options={"zipmap": zipmap})
    assert verdict(model, ROWS, proto) == "agrees"
    assert verdict(LogisticRegression(C=9).fit(ROWS, CLASSES), ROWS, proto) == "differs"


def test_inputs_pair_by_name_in_any_order_and_outputs_may_be_renamed():
    model = make_pipeline(make_column_transformer(("passthrough", [*ROWS])), LogisticRegression())
    outputs = [("label", StringTensorType([None])), ("odds", FloatTensorType([None, 3]))]
    proto = convert_sklearn(
        model.fit(ROWS, CLASSES), "m", PER_COLUMN, final_types=outputs, options={"zipmap": False}
    )
    assert verdict(model, ROWS, proto) == "agrees"


def test_a_bare_matrix_may_be_split_among_inputs():
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), LogisticRegression())
    proto = convert_sklearn(model.fit(ROWS.to_numpy(), CLASSES), "m", PER_COLUMN)
    assert verdict(model, ROWS.to_numpy(), proto) == "agrees"


def test_numbers_and_texts_may_each_have_a_matrix():
    rows = ROWS.assign(town=["x", "y", "z"] * 10, size=["s", "l"] * 15, count=range(30))
    steps = make_column_transformer(
        ("passthrough", [0, 1, 2]), (OneHotEncoder(), [3, 4]), ("passthrough", [5])
    )
    model = make_pipeline(steps, LogisticRegression()).fit(rows, CLASSES)
    kinds = [FloatTensorType([None, 3]), StringTensorType([None, 2]), FloatTensorType([None, 1])]
    proto = convert_sklearn(model, "m", [*zip(["numbers", "texts", "count"], kinds, strict=True)])
    assert verdict(model, rows, proto) == "agrees"


def test_a_graph_of_another_width_fails_to_run():
    model = LogisticRegression().fit(ROWS, CLASSES)
    narrow = LogisticRegression().fit(ROWS[["X", "Z"]], CLASSES)
    assert (
        verdict(model, ROWS, convert_sklearn(narrow, "m", [("in", FloatTensorType([None, 2]))]))
        == "run-failed"
    )


def test_the_export_may_be_given_as_bytes():
    model = LogisticRegression().fit(ROWS, CLASSES)
    content = convert_sklearn(model, "m", [("X", FloatTensorType([None, 3]))]).SerializeToString()
    assert verdict(model, ROWS, content) == "agrees"
    with pytest.raises(bridge.BridgeError, match="the ONNX model"):
        verdict(model, ROWS, content[:50])


@pytest.mark.parametrize(
    ("kind", "zipmap", "advice"),
    [(DoubleTensorType, True, "zipmap=False"), (FloatTensorType, "columns", "--column label")],
)
def test_a_converter_option_that_prevents_the_comparison_is_the_cause(kind, zipmap, advice):
    model = LogisticRegression().fit(ROWS, CLASSES)
    proto = convert_sklearn(model, "m", [("X", kind([None, 3]))], options={"zipmap": zipmap})
    result = bridge.validate(model, ROWS, onnx=proto)
    assert result.exit_code == 1
    assert advice in result.cause


@pytest.mark.filterwarnings("ignore::FutureWarning")  # skl2onnx reads deprecated attributes.
def test_scores_of_the_opposite_sign_are_explained():
    model = SVC().fit(ROWS, CLASSES == "a")
    result = bridge.validate(model, ROWS, convert_sklearn(model, "m", [("X", FloatTensorType([None, 3]))]))
    assert result.verdict == "differs"
    assert "raw_scores=True" in result.cause


@pytest.mark.parametrize(("offset", "is_noted"), [(1e6, True), (0, False)])
def test_predictions_that_vary_by_less_than_a_given_tolerance_get_a_note(offset, is_noted):
    result = bridge.validate(LinearRegression().fit(ROWS, ROWS["X"] + offset), ROWS, rtol=1e-4)
    assert any("agreement shows little" in note for note in result.notes) is is_noted
