"""A file that pandas wrote gives a model the rows of the DataFrame that it was written from."""

import numpy as np
import pandas as pd
import pytest
from python_models.example import NUMBERS, customers
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from bridge import BridgeError
from bridge.models import source_of
from bridge.tables.reading import open_table

WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "csv with the index": lambda rows, path: rows.to_csv(path),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "parquet with nullable types": lambda rows, path: rows.convert_dtypes().to_parquet(path),
}


@pytest.fixture(scope="module")
def rows():
    rows = customers()[0].sample(60, random_state=0)
    counts = np.arange(60)
    return rows.assign(
        plan=rows["plan"].astype("category"),
        grade=counts % 4,
        level=pd.Categorical(counts % 3),
        flag=counts % 2 == 0,
        maybe=pd.Series([True, False, np.nan] * 20, rows.index, object),
        postcode=["01234", "99"] * 30,
        joined=pd.date_range("2020", periods=60),
        ticket=[*map(str, range(59)), "A/5 21171"],
    )


def predictions(model, path):
    source = source_of(model)
    table = open_table(path, source.signature.inputs, {})
    source = source.for_table(table)
    [batch] = table.batches(source.signature.inputs.columns)
    return source.score(batch, source.signature.outputs).column("prediction").to_numpy()


@pytest.mark.parametrize("write", WRITERS)
def test_columns_of_every_type_are_read_in_any_order_beside_the_target(rows, write, tmp_path):
    categories = ["city", "plan", "grade", "level", "flag", "maybe", "postcode"]
    columns = make_column_transformer(
        (SimpleImputer(), [*NUMBERS, "maybe"]), (OneHotEncoder(handle_unknown="ignore"), categories)
    )
    model = make_pipeline(columns, Ridge()).fit(rows, np.arange(60))
    later = rows.assign(grade=rows["grade"].mask(np.arange(60) == 5))
    WRITERS[write](later.assign(target=1).iloc[:, ::-1], tmp_path / "rows")
    np.testing.assert_allclose(predictions(model, tmp_path / "rows"), model.predict(later), rtol=1e-12)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("header", [["spend", "visits", "flag"], [0, 1, 2]])
def test_a_matrix_gets_neither_the_index_nor_a_header_of_numbers(rows, write, header, tmp_path):
    frame = rows[["monthly spend", "visits", "flag"]].set_axis(header, axis=1)
    model = Ridge().fit(frame.to_numpy(float), np.arange(60))
    WRITERS[write](frame, tmp_path / "rows")
    expected = model.predict(frame.to_numpy(float))
    np.testing.assert_allclose(predictions(model, tmp_path / "rows"), expected, rtol=1e-12)


def test_the_schema_holds_the_categories_and_ranges_that_the_first_steps_learned():
    rows = pd.DataFrame({"plan": ["pro", "basic", None], "age": [20, np.nan, 60]})
    scaled = make_pipeline(SimpleImputer(), MinMaxScaler())
    model = make_column_transformer((OneHotEncoder(), ["plan"]), (scaled, ["age"])).fit(rows)
    known = source_of(model).signature.inputs.known
    assert (known["plan"].values, known["age"].ranges) == (("basic", "pro"), ((20, 60),))


FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "class", "c"])
PRICES = FEATURES @ [1, 2, 3]


@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}])
@pytest.mark.parametrize("place", [0, 3])
def test_a_matrix_is_not_read_from_a_file_that_may_hold_the_target(place, options, tmp_path):
    model, frame = Ridge().fit(FEATURES.to_numpy(), PRICES), FEATURES.copy()
    frame.insert(place, "price", PRICES)
    frame.to_csv(tmp_path / "rows", **options)
    with pytest.raises(BridgeError, match="--map X="):
        predictions(model, tmp_path / "rows")


@pytest.mark.parametrize("header", [["a", "class", "price"], ["width", "height", "depth"]])
def test_a_field_of_another_name_does_not_stand_in_for_a_column_of_a_dataframe(header, tmp_path):
    model = make_pipeline(MinMaxScaler(), Ridge()).fit(FEATURES, PRICES)
    FEATURES.to_csv(tmp_path / "rows", index=False, header=header)
    with pytest.raises(BridgeError, match=f"no field for .*--map c={header[2]}"):
        predictions(model, tmp_path / "rows")


@pytest.mark.parametrize("header", [False, ["f0", "f1", "f2"], ["a", "class", "c_log"]])
def test_a_dataframe_is_not_fed_by_position_or_by_a_similar_name(header, tmp_path):
    FEATURES.to_csv(tmp_path / "rows", index=False, header=header)
    with pytest.raises(BridgeError, match="--map c="):
        predictions(Ridge().fit(FEATURES, PRICES), tmp_path / "rows")


def test_a_matrix_is_read_beside_a_field_that_is_named_as_the_target(tmp_path):
    model = Ridge().fit(FEATURES.to_numpy(), PRICES)
    FEATURES.assign(target=1)[["a", "target", "class", "c"]].to_csv(tmp_path / "rows")
    np.testing.assert_allclose(predictions(model, tmp_path / "rows"), model.predict(FEATURES.to_numpy()))
