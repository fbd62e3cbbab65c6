"""The encoders of category_encoders, on known, unseen and missing categories."""

import category_encoders as encoders
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bridge

pytestmark = pytest.mark.slow(suite="libraries")
NAMES = """
    BackwardDifference BaseN Binary CatBoost Count GLMM Gray Helmert JamesStein LeaveOneOut MEstimate OneHot
    Ordinal Polynomial Quantile RankHot Sum Target WOE
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_an_encoder_of_texts_and_integers(name, training, unseen, assert_exported):
    rows, y = training
    model = getattr(encoders, f"{name}Encoder")(cols=["town", "kids"]).fit(rows, (y > 7).astype(int))
    assert_exported(model, rows, unseen, model.transform(unseen))


@pytest.mark.parametrize(
    "model",
    [
        encoders.TargetEncoder(handle_missing="return_nan", handle_unknown="return_nan"),
        encoders.OneHotEncoder(handle_unknown="indicator", use_cat_names=True, return_df=False),
        encoders.CountEncoder(min_group_size=30, normalize=True),
        encoders.BinaryEncoder(drop_invariant=True),
    ],
)
def test_settings(model, training, unseen, assert_exported):
    assert_exported(model.fit(*training), training[0], unseen, model.transform(unseen))


def test_two_encoders_in_turn_on_a_text_file(training, unseen, assert_exported, tmp_path):
    rows, y = training
    model = make_pipeline(encoders.OneHotEncoder(cols=["kids"]), encoders.TargetEncoder(), Ridge()).fit(
        rows, y
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert_exported(model, tmp_path / "rows.csv", unseen, model.predict(unseen))


def test_an_encoder_of_a_bare_matrix(training, unseen, assert_exported):
    rows, other = (frame[["size", "kids"]].to_numpy() for frame in (training[0], unseen))
    model = encoders.TargetEncoder(cols=[1]).fit(rows, training[1])
    assert_exported(model, rows, other, model.transform(other))


def test_traced_code_tells_an_empty_text_from_a_missing_one(training, unseen, assert_exported):
    def shortened(frame):
        return frame.assign(town=frame["town"].str[4:])

    rows, y = training
    encoder = encoders.TargetEncoder().fit(shortened(rows), y)
    step = FunctionTransformer(lambda frame: encoder.transform(shortened(frame))).fit(rows)
    assert_exported(step, rows, unseen, step.transform(unseen))


def test_hashing_is_refused_by_name(training, tmp_path):
    model = make_pipeline(encoders.HashingEncoder(max_process=1), Ridge()).fit(*training)
    result = bridge.export(model, training[0], tmp_path / "model.onnx")
    assert (result.exit_code, result.stage.name) == (1, "hashingencoder")
    assert "keeps no list" in result.cause
