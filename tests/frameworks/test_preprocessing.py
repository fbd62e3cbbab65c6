"""Exports of preprocessing steps, against scikit-learn's own answers for rows that they never saw."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from python_models.example import CATEGORIES, NUMBERS, cancer_with_gaps, customers
from sklearn import feature_selection as selection
from sklearn import preprocessing as prep
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import bridge
from bridge.frameworks.extras import release
from bridge.models import source_of
from bridge.tables.reading import open_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def make_rows():
    rows, random = customers()[0][:600].copy(), np.random.default_rng(1)
    rows["grade"] = random.integers(1, 5, 600) + (np.arange(600) > 550)
    rows["flag"] = random.random(600) < 0.4
    rows["size"] = random.choice([0.5, 1.1, 2, np.nan], 600)
    rows["none"] = rows["plan"].astype(object).where(rows["plan"].notna(), None)
    rows["maybe"] = rows["flag"].astype(object).mask(rows["size"].isna())
    rows["empty"] = np.nan
    rows.loc[590:, "monthly spend"] *= np.linspace(-20, 20, 10)
    return rows


ROWS = make_rows()
GAPPY, WHOLE = ROWS[NUMBERS], ROWS[["monthly spend", "visits"]]
MIXED = ROWS[[*CATEGORIES, "grade", "flag", "size", "none", "maybe"]]
MEASURED = cancer_with_gaps()[0].iloc[:, :6]
ONE_HOT = prep.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
FUNCTIONS = (
    "abs asarray cbrt ceil cos exp expm1 floor log log10 log1p log2 negative reciprocal rint round sign sin "
    "sqrt square tanh"
)


def behind_one_hot(step, is_sparse):
    """The step gets one-hot columns, one of which has no slot for some rows, and then two numbers."""
    encoder = prep.OneHotEncoder(handle_unknown="ignore", drop="if_binary")
    parts = [("hot", encoder, ["city", "flag"])]
    columns = ColumnTransformer(parts, remainder="passthrough", sparse_threshold=float(is_sparse))
    return make_pipeline(columns, step), ROWS[["city", "flag"]].join(WHOLE.abs())


EXACT = [
    *(
        (step, rows.astype(dtype))
        for dtype in (np.float64, np.float32)
        for step, rows in [
            (prep.StandardScaler(), GAPPY),
            (prep.MinMaxScaler((-2, 3), clip=True), GAPPY),
            (prep.MaxAbsScaler(), GAPPY),
            (prep.RobustScaler(), GAPPY),
            (prep.Normalizer("max"), WHOLE),
            (prep.Binarizer(threshold=WHOLE.iloc[400, 0].item()), WHOLE),
            (prep.KBinsDiscretizer(12), WHOLE),
            (prep.PolynomialFeatures(3), WHOLE),
            (SimpleImputer(add_indicator=True), ROWS[["empty", *NUMBERS]]),
        ]
    ),
    (prep.QuantileTransformer(n_quantiles=64), GAPPY),
    (MissingIndicator(), GAPPY),
    (selection.SelectKBest(k=3), MEASURED.fillna(0)),
    *(
        behind_one_hot(step, is_sparse)
        for is_sparse in (False, True)
        for step in [
            prep.StandardScaler(with_mean=not is_sparse),
            prep.Normalizer("max"),
            prep.Binarizer(threshold=0.5),
            prep.QuantileTransformer(n_quantiles=64),
            SimpleImputer(),
            selection.VarianceThreshold(0.1),
        ]
    ),
    (SimpleImputer(missing_values=0, strategy="most_frequent"), ROWS[["visits", "grade"]]),
    (ONE_HOT, ROWS[["city"]]),
    (prep.OneHotEncoder(handle_unknown="ignore", drop="if_binary"), MIXED),
    (prep.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=30, drop="first"), MIXED),
    (prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, max_categories=4), MIXED),
    (prep.TargetEncoder(), MIXED),
    (make_pipeline(SimpleImputer(strategy="most_frequent"), ONE_HOT), MIXED.iloc[:, :5]),
    (
        make_pipeline(SimpleImputer(strategy="constant", fill_value="?"), ONE_HOT),
        ROWS[["plan", "grade", "none"]],
    ),
    (
        ColumnTransformer(
            [("text", ONE_HOT, CATEGORIES)], remainder="passthrough", transformer_weights={"text": 0.1}
        ).set_output(transform="pandas"),
        ROWS[[*CATEGORIES, *NUMBERS]],
    ),
]
CLOSE = [
    (prep.Normalizer(), WHOLE),
    *(
        behind_one_hot(prep.Normalizer(norm), is_sparse)
        for norm in ("l1", "l2")
        for is_sparse in (False, True)
    ),
    behind_one_hot(prep.PowerTransformer(), False),
    behind_one_hot(prep.PolynomialFeatures(), True),
    (prep.PowerTransformer(), GAPPY),
    (prep.PowerTransformer("box-cox"), WHOLE.abs() + 1),
    (prep.QuantileTransformer(n_quantiles=300, output_distribution="normal"), GAPPY),
    *(
        (prep.SplineTransformer(extrapolation=kind, handle_missing="zeros"), GAPPY)
        if release("sklearn") >= (1, 8)
        else (prep.SplineTransformer(extrapolation=kind), WHOLE)
        for kind in ("constant", "linear", "continue", "periodic")
    ),
    (prep.SplineTransformer(12, 2, knots="quantile", include_bias=False), ROWS[["visits", "grade"]]),
    *((prep.FunctionTransformer(getattr(np, name)), GAPPY / 10) for name in FUNCTIONS.split()),
    (KNNImputer(add_indicator=True), MEASURED),
    (IterativeImputer(max_iter=2, min_value=0.1), MEASURED),
]


def exported(model, rows, opset=None):
    source = replace(source_of(model), opset=opset)
    source = source.for_table(open_table(rows, source.signature.inputs, {}))
    return source.repaired_export(source.signature.outputs)


def run(export, rows):
    assert export.failure == ""
    session = onnxruntime.InferenceSession(export.content)
    types = {"tensor(double)": np.float64, "tensor(string)": object}
    feed = {}
    for wanted in session.get_inputs():
        column = rows[[wanted.name]]
        column = column.fillna("") if wanted.type == "tensor(string)" else column
        feed[wanted.name] = column.to_numpy(types.get(wanted.type))
    return session.run(None, feed)[0]


def both_answers(step, rows):
    model = clone(step).fit(rows[:300], np.arange(300) % 3)
    expected = model.transform(rows[300:])
    dense = expected.toarray() if hasattr(expected, "toarray") else np.asarray(expected)
    return run(exported(model, rows[:300]), rows[300:]), dense


def short(value):
    return "" if isinstance(value, pd.DataFrame) else type(value).__name__


@pytest.mark.parametrize(("step", "rows"), EXACT, ids=short)
def test_an_export_gives_the_same_bits_on_new_rows(step, rows):
    np.testing.assert_array_equal(*both_answers(step, rows), strict=True)


@pytest.mark.parametrize(("step", "rows"), CLOSE, ids=short)
def test_an_export_agrees_far_beyond_float32_on_new_rows(step, rows):
    np.testing.assert_allclose(*both_answers(step, rows), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("opset", [None, 13])
@pytest.mark.parametrize(
    "step",
    [
        prep.Normalizer("max"),
        prep.Normalizer(),
        prep.MaxAbsScaler(),
        prep.Binarizer(),
        selection.SelectKBest(k=5),
    ],
    ids=short,
)
def test_a_step_between_a_one_hot_column_and_a_linear_model_does_not_make_it_dense(step, opset):
    first, rows = behind_one_hot(clone(step), True)
    rows = rows.assign(city=[f"c{number % 211}" for number in range(len(rows))])
    model = make_pipeline(first, Ridge()).fit(rows[:200], np.arange(200) % 3)
    export = exported(model, rows[:200], opset)
    np.testing.assert_allclose(run(export, rows[190:]), model.predict(rows[190:]), rtol=1e-9)
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(export.content)).graph
    shapes = [value.type.tensor_type.shape.dim for value in graph.value_info]
    assert max(shape[1].dim_value for shape in shapes if len(shape) == 2) < 10


def test_donors_are_weighted_by_distance_and_an_equal_row_counts_alone():
    """Whole numbers, on which scikit-learn's own distances have no rounding error near zero."""
    donors = pd.DataFrame({"a": [0, 3, 7, 20, np.nan], "b": [10, 20, 50, 90, 35]})
    rows = pd.DataFrame({"a": [1, 3, np.nan, np.nan], "b": [np.nan, np.nan, 44, np.nan]})
    model = KNNImputer(n_neighbors=2, weights="distance").fit(donors)
    np.testing.assert_allclose(run(exported(model, donors), rows), model.transform(rows), rtol=1e-9)


@pytest.mark.parametrize("encoder", [prep.OneHotEncoder(drop="first"), prep.OrdinalEncoder()], ids=short)
def test_a_category_that_the_encoder_refuses_fails_in_the_export_too(encoder):
    rows = pd.DataFrame({"plan": ["basic", "pro"]})
    export = exported(encoder.fit(rows), rows)
    assert run(export, rows).tolist() == [[0], [1]]
    with pytest.raises(Exception, match="out of data bounds"):
        run(export, pd.DataFrame({"plan": ["plus"]}))


@pytest.mark.parametrize(
    ("step", "rows", "way_round"),
    [
        (prep.FunctionTransformer(lambda rows: np.sinc(rows)), WHOLE, "before the model"),
        (prep.SplineTransformer(degree=0), WHOLE, "KBinsDiscretizer"),
        (IterativeImputer(sample_posterior=True, max_iter=1), GAPPY, "sample_posterior=False"),
        (ONE_HOT, pd.DataFrame({"plan": ["pro", "", None]}, dtype=object), "Replace one with the other"),
    ],
    ids=short,
)
def test_what_onnx_cannot_match_is_refused_with_a_way_round(step, rows, way_round):
    export = exported(clone(step).fit(rows), rows)
    assert (export.content, export.stage.name) == (b"", type(step).__name__.lower())
    assert way_round in export.failure


def test_a_fault_in_a_later_branch_is_blamed_on_its_own_step():
    numbers = make_pipeline(SimpleImputer(), prep.StandardScaler())
    rows = ROWS[["age", "plan"]]
    model = ColumnTransformer([("numbers", numbers, ["age"]), ("text", ONE_HOT, ["plan"])]).fit(rows)
    result = bridge.validate(model, rows[:60])
    assert (result.exit_code, result.stage.name) == (1, "text")
