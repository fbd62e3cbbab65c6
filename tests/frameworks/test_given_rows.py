"""A model gets the user's rows as they are, and a text file's rows in the precision that it was fitted on."""

import joblib
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars
import pytest
import scipy.sparse
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import bridge
from bridge.cli import main
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError

pytestmark = pytest.mark.filterwarnings("ignore")
RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"age": RANDOM.integers(18, 80, 300) / 1, "size": RANDOM.integers(10, 99, 300) / 10})
AMOUNTS = NUMBERS["age"] + 9 * NUMBERS["size"]
TYPES = {"tensor(double)": "d", "tensor(float)": "f", "tensor(int64)": "q", "tensor(string)": "O"}


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exported(model, data, rows, **options):
    """The types of the file's inputs, and its answers for `rows`."""
    result = bridge.export(model, data, "model.onnx", **options)
    assert result.exit_code == 0, result.cause
    session = onnxruntime.InferenceSession("model.onnx")
    types = {given.name: TYPES[given.type] for given in session.get_inputs()}
    feeds = {name: np.asarray(rows if name == "X" else rows[[name]], kind) for name, kind in types.items()}
    return "".join(types.values()), session.run(None, feeds)[0]


def sparse_model():
    matrix = scipy.sparse.csr_matrix(NUMBERS.where(NUMBERS > 5, 0))
    return xgboost.XGBRegressor(n_estimators=5).fit(matrix, AMOUNTS + 90 * (NUMBERS["size"] <= 5)), matrix


def test_the_zeros_of_a_sparse_matrix_stay_missing_for_xgboost():
    model, matrix = sparse_model()
    np.testing.assert_allclose(exported(model, matrix, matrix.toarray())[1], model.predict(matrix), 1e-5)
    assert bridge.validate(model.predict, matrix, "model.onnx").verdict == "agrees"
    assert bridge.validate(model.predict, matrix.toarray(), "model.onnx").verdict == "differs"


def test_a_stored_zero_that_the_model_tells_from_an_absent_cell_is_refused():
    model, matrix = sparse_model()
    matrix.data[matrix.indices == 1] = 0
    with pytest.raises(InvalidValueError, match=r"column 1: .*eliminate_zeros"):
        bridge.export(model, matrix, "model.onnx")


def test_a_sparse_frame_is_refused_only_where_its_absent_cells_are_nan_and_the_model_reads_0():
    rows = NUMBERS.where(NUMBERS > 5)
    zeros, gaps = rows.fillna(0).astype(pd.SparseDtype(float, 0)), rows.astype(pd.SparseDtype(float, np.nan))
    model = Ridge().fit(zeros, AMOUNTS)
    np.testing.assert_allclose(exported(model, zeros, rows.fillna(0))[1], model.predict(zeros))
    try:
        model.predict(gaps)
    except ValueError:  # Before pandas 3, the model itself refuses rows with such gaps.
        assert bridge.export(model, gaps, "model.onnx").data.refused == rows.isna().any(axis=1).sum()
        return
    with pytest.raises(InvalidValueError, match=r"column 'size': .*SparseDtype\(float, 0\)"):
        bridge.export(model, gaps, "model.onnx")


def test_small_integers_beside_float32_are_imputed_in_float32():
    rows = NUMBERS.astype({"age": "int8", "size": "f"})
    model = make_pipeline(SimpleImputer(), StandardScaler(), xgboost.XGBRegressor(n_estimators=9))
    expected = model.fit(rows, AMOUNTS).predict(rows)
    np.testing.assert_allclose(exported(model, rows[:20], rows)[1], expected, 1e-5)


def test_nullable_ids_are_rounded_as_scikit_learn_rounds_them():
    rows = pd.DataFrame({"id": pd.array(2**60 + 1 + np.arange(60) % 4 * 200, "Int64")})
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(rows, np.arange(60) % 4)
    np.testing.assert_allclose(exported(model, rows, rows)[1], model.predict(rows))


def towns(*blanks):
    return pd.DataFrame({"age": NUMBERS["age"][:60], "town": pd.Series(["Oslo", *blanks] * 20, dtype=object)})


def of_towns(rows):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = SimpleImputer(strategy="constant", fill_value="none"), encoder
    columns = make_column_transformer((make_pipeline(*steps), ["town"]), remainder="passthrough")
    return make_pipeline(columns, Ridge()).fit(rows, np.arange(60) % 3)


@pytest.mark.parametrize("blank", [None, ""])
def test_a_missing_text_that_the_model_tells_from_its_own_is_refused_by_its_column(blank):
    model = of_towns(towns("Rome", np.nan))
    with pytest.raises(InvalidValueError, match=f"row 3, column 'town': the model tells {blank!r} from nan"):
        bridge.export(model, towns(np.nan, blank), "model.onnx")


def test_missing_texts_that_are_all_the_same_to_the_model_are_accepted():
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]))
    model, rows = make_pipeline(columns, Ridge()).fit(towns("Rome", "Bern"), AMOUNTS[:60]), towns(None, "")
    np.testing.assert_allclose(exported(model, rows, rows.fillna(""))[1], model.predict(rows))


def test_a_model_that_was_fitted_on_polars_keeps_its_nulls():
    rows = towns("Rome", None)
    model = of_towns(own := polars.from_pandas(rows))
    np.testing.assert_allclose(exported(model, own, rows.fillna(""))[1], model.predict(own))


@pytest.mark.parametrize("kind", [np.int64, object])
def test_ids_beyond_a_double_stay_apart_in_a_matrix(kind):
    ids = (2**60 + np.arange(60)[:, None] % 4).astype(kind)
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(ids, np.arange(60) % 4)
    rows = pd.DataFrame({"x0": ids[:, 0]})
    np.testing.assert_allclose(exported(model, ids, rows)[1], model.predict(ids))


def test_a_float32_column_does_not_round_the_doubles_beside_it_in_a_matrix():
    rows = pd.DataFrame({0: NUMBERS["age"].astype("f"), 1: 1e9 + NUMBERS["size"]})
    model = LinearRegression().fit(rows.to_numpy(), AMOUNTS)
    np.testing.assert_allclose(exported(model, rows, rows)[1], AMOUNTS, 1e-5)


IS_MISSING = """<ir_version: 10, opset_import: ["": 21]>
    g (double[N,1] age, string[N,1] town) => (double[N,1] y)
    { empty = Constant<value_string = "">() missing = Equal(town, empty) y = Cast<to = 11>(missing) }"""


def test_a_function_gets_the_users_own_dtypes_and_missing_values():
    graph, rows = onnx.parser.parse_model(IS_MISSING), towns("Rome", None).astype({"town": "category"})
    assert bridge.validate(lambda df: (df["town"].cat.codes < 0) * 1.0, rows, graph).verdict == "agrees"
    with pytest.raises(InvalidValueError, match="column 'town'"):
        bridge.validate(lambda df: df["town"].isna() * 1.0, towns(None, ""), graph)


PRECISION_DECIDES = {
    "xgboost": lambda: make_pipeline(StandardScaler(), xgboost.XGBRegressor(n_estimators=10)),
    "forest": lambda: make_pipeline(StandardScaler(), RandomForestRegressor(5, random_state=0)),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=10, verbose=-1),
    "histograms": lambda: make_pipeline(MinMaxScaler(), HistGradientBoostingRegressor(max_iter=10)),
    "categories": lambda: make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()),
}


@pytest.mark.parametrize("dtypes", ["ff", "df", "dd"])
@pytest.mark.parametrize("name", PRECISION_DECIDES)
def test_a_text_file_is_read_in_the_precision_that_the_model_was_fitted_on(name, dtypes):
    rows = NUMBERS.astype(dict(zip(NUMBERS, dtypes, strict=True)))
    model = PRECISION_DECIDES[name]().fit(rows[:150], AMOUNTS[:150])
    rows[:20].to_csv("rows.csv", index=False)
    types, found = exported(model, "rows.csv", rows)
    assert types[1] == dtypes[1]
    np.testing.assert_allclose(found, model.predict(rows), 1e-5)


def test_a_smooth_model_keeps_double_inputs_unless_a_type_is_stated():
    model = Ridge().fit(NUMBERS.astype("f"), AMOUNTS)
    NUMBERS.to_csv("rows.csv", index=False)
    assert exported(model, "rows.csv", NUMBERS)[0] == "dd"
    assert exported(model, "rows.csv", NUMBERS, types={"age": "int64", "size": "float32"})[0] == "qf"
    with pytest.raises(InvalidValueError, match="no column 'height', only age, size"):
        bridge.validate(model, "rows.csv", types={"height": "float32"})


def test_the_command_takes_the_type_of_a_matrix():
    joblib.dump(Ridge().fit(NUMBERS.to_numpy(), AMOUNTS), "model.joblib")
    NUMBERS.to_csv("rows.csv", index=False, header=False)
    with pytest.raises(SystemExit, match="0"):
        main(["export", "model.joblib", "--data", "rows.csv", "--type", "X=float32", "-o", "model.onnx"])
    assert onnxruntime.InferenceSession("model.onnx").get_inputs()[0].type == "tensor(float)"
