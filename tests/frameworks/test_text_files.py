"""A model gets from a CSV file the rows that pandas read from it, with the options that the model shows."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from bridge.models import source_of
from bridge.tables.reading import open_table

IDS = [str(2**62 + n) for n in range(3)]
WORDS = {"keep_default_na": False}
MODELS = {
    "encoder": lambda: make_pipeline(OneHotEncoder(), Ridge()),
    "imputer": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), Ridge()),
    "imputer of NA": lambda: make_pipeline(
        SimpleImputer(missing_values="NA", strategy="most_frequent"), OneHotEncoder(), Ridge()
    ),
    "histograms": lambda: HistGradientBoostingRegressor(
        max_iter=3, min_samples_leaf=1, categorical_features="from_dtype"
    ),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=3, min_data_per_group=1, verbose=-1),
}


@pytest.mark.parametrize(
    ("model", "cells", "options"),
    [
        ("encoder", ["EU", "NA", "null"], {}),
        ("encoder", ["EU", "NA", "null"], WORDS),
        ("encoder", [" EU", " NA", "EU"], {}),
        ("encoder", [" EU", " NA", " US"], {"skipinitialspace": True}),
        ("encoder", IDS, {}),
        ("imputer", IDS, {}),
        ("imputer", ["EU", "NA", "US"], {}),
        ("imputer of NA", ["EU", "NA", "US"], WORDS),
        ("histograms", ["EU", "NA", "US"], WORDS | {"dtype": "category"}),
        ("lightgbm", ["EU", "NA", "US"], WORDS | {"dtype": "category"}),
        ("lightgbm", ["EU", "NA", "US"], {"dtype": "category"}),
    ],
)
def test_the_model_gets_the_rows_that_pandas_reads(tmp_path, model, cells, options):
    (path := tmp_path / "rows.csv").write_text("other,code\n" + "".join(f"1,{cell}\n" for cell in cells) * 30)
    frame = pd.read_csv(path, **options)[["code"]]
    fitted = MODELS[model]().fit(frame, [1, 5, 9] * 30)
    source = source_of(fitted)
    table = open_table(path, source.signature.inputs, {})
    source = source.for_table(table)
    [batch] = table.batches(source.signature.inputs.columns)
    found = source.score(batch, source.signature.outputs).column("prediction")
    np.testing.assert_allclose(found, fitted.predict(frame), rtol=1e-12)
