"""The precision that a model was fitted in is found without the rows that it was fitted on."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from xgboost import XGBRegressor

from bridge.frameworks.estimators import EstimatorSource
from bridge.tables.reading import Table, open_table

RANDOM = np.random.default_rng(0)
VALUES = {
    "tenths": RANDOM.integers(0, 90, (400, 3)) / 10,
    "integers": RANDOM.integers(18, 80, (400, 3)),
    "any": RANDOM.normal(size=(400, 3)),
    "widened": RANDOM.normal(5, size=(400, 3)).astype(np.float32),
    "eighths": RANDOM.integers(0, 64, (400, 3)) / 8,
    "millions": RANDOM.normal(size=(400, 3)) * 1e7,
}
TREES = {
    "XGBoost": lambda: XGBRegressor(n_estimators=20),
    "LightGBM": lambda: LGBMRegressor(n_estimators=20, verbose=-1),
    "histograms": lambda: HistGradientBoostingRegressor(max_iter=10),
    "forest": lambda: RandomForestRegressor(3, random_state=0),
}


def types_found(scaler, trees, values, dtype, path=None):
    rows = pd.DataFrame(VALUES[values], columns=list("abc")).astype(dtype)
    model = make_pipeline(scaler, TREES[trees]()).fit(rows[20:], rows[20:].sum(axis=1))
    source = EstimatorSource.of(model, "the model")
    table = Table.empty(source.signature.inputs)
    if path:
        rows[:20].to_csv(path, index=False)
        table = open_table(path, source.signature.inputs, {}, "utf-8")
    return {column.dtype.numpy().name for column in source.for_table(table).inputs.columns}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("values", ["tenths", "integers", "any", "widened"])
@pytest.mark.parametrize("trees", TREES)
def test_thresholds_show_the_precision_with_no_rows(trees, values, dtype):
    shows_nothing = trees == "forest" and values in ("any", "widened")
    assert types_found(StandardScaler(), trees, values, dtype) == {"float64" if shows_nothing else dtype}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_other_rows_or_a_learned_array_show_it_too(dtype, tmp_path):
    assert types_found(StandardScaler(), "XGBoost", "any", dtype, tmp_path / "rows.csv") == {dtype}
    assert types_found(MinMaxScaler(), "forest", "any", dtype) == {dtype}


@pytest.mark.parametrize("trees", TREES)
@pytest.mark.parametrize("scaler", [StandardScaler(with_std=False), MinMaxScaler()])
@pytest.mark.parametrize("values", ["eighths", "millions"])
def test_doubles_that_look_like_float32_stay_doubles(values, scaler, trees):
    assert types_found(scaler, trees, values, "float64") == {"float64"}
