"""The values that `export` records as refused, judged by the model's own `predict`."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import bridge
from bridge.engines.pool import engines_kept
from bridge.frameworks.estimators import EstimatorSource
from bridge.tables.reading import open_table
from bridge.validation import refused_values
from bridge.validation.input_rules import Refusal, stored_rules

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "net income": RANDOM.uniform(1, 9, 40),
        "age": RANDOM.uniform(18, 80, 40),
        "rooms": RANDOM.integers(1, 4, 40),
        "town": pd.Series(RANDOM.choice(["Bern", "Oslo"], 40), dtype=object),
        "job": pd.Series(np.resize(np.array(["cook", "nurse", np.nan], object), 40), dtype=object),
    }
)
NUMBERS = ROWS[["net income", "age"]]
TRIED = {
    "f": [np.nan, np.inf, -np.inf, 1e300, -5.0, -1.0, -0.999, 0.0, 2.5],
    "i": [-5, -1, 0, 2, 3, 4, 77],
    "O": [np.nan, "Oslo", "cook", "?", "Paris"],
}


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept():
        yield


def encoded(*branches, last=None):
    return make_pipeline(make_column_transformer(*branches), last or Ridge())


def rules_of(model, rows, tmp_path):
    assert bridge.export(model, rows, tmp_path / "m.onnx").exit_code == 0
    return stored_rules(bridge.load(tmp_path / "m.onnx"))


def refuses(model, rows):
    try:
        model.predict(rows)
    except ValueError:
        return True
    return False


STRICT = encoded((OneHotEncoder(), ["town", "job", "rooms"]), (StandardScaler(), ["age"]))
MARKED = make_pipeline(SimpleImputer(missing_values="?", strategy="most_frequent"), OrdinalEncoder())
MODELS = {
    "strict, and one column with gaps": (STRICT, ROWS),
    "lenient": (
        encoded((OneHotEncoder(handle_unknown="ignore"), ["town"]), (SimpleImputer(), ["age"])),
        ROWS,
    ),
    "an imputer of its own marker": (encoded((MARKED, ["town"])), ROWS),
    "a wrapper": (VotingRegressor([("one", STRICT)]), ROWS),
    "a logarithm": (make_pipeline(FunctionTransformer(np.log1p), Ridge()), ROWS[["age", "rooms"]]),
    "a tree": (DecisionTreeRegressor(max_depth=2), NUMBERS),
    "LightGBM": (LGBMRegressor(n_estimators=2, min_child_samples=2, verbose=-1), NUMBERS),
    "XGBoost": (XGBRegressor(n_estimators=2), NUMBERS),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_value_breaks_a_rule_exactly_if_the_model_refuses_it(name, tmp_path):
    model, rows = MODELS[name]
    rules = rules_of(model.fit(rows, ROWS.age), rows, tmp_path)
    assert rules
    for column, (rule,) in rules.items():
        for value in TRIED[rows[column].dtype.kind]:
            row = rows[:1].assign(**{column: pd.Series([value], dtype=rows[column].dtype)})
            cell = row[[column]].fillna("") if rows[column].dtype == object else row[[column]]
            assert rule.refused(cell.to_numpy()).item() == refuses(model, row), (column, value)


def test_a_few_imputed_slots_are_found_among_many_in_few_calls(tmp_path, monkeypatch):
    rows, imputed = np.random.default_rng(0).normal(size=(30, 500)), (7, 251, 498)
    steps = make_column_transformer((SimpleImputer(), list(imputed)), remainder=StandardScaler())
    model = make_pipeline(steps, Ridge()).fit(rows, rows[:, 0])
    calls, accepts = [], refused_values._accepts
    monkeypatch.setattr(refused_values, "_accepts", lambda *given: calls.append(1) or accepts(*given))
    rules = rules_of(model, rows, tmp_path)["X"]
    assert [rule.slots for rule in rules if Refusal.MISSING not in rule.refuses] == [imputed]
    assert sum(len(rule.slots) for rule in rules) == 500 and len(calls) < 60


def test_each_column_has_its_own_range(tmp_path):
    rows = pd.DataFrame(
        {name: np.arange(40) % count for name, count in zip("abcd", (4, 9, 4, 1), strict=True)}
    )
    rules = rules_of(CategoricalNB().fit(rows, ROWS.rooms), rows[:2], tmp_path)
    for column, (rule,) in rules.items():
        values = np.arange(-2, 12)[:, None]
        assert (rule.refused(values) == ~np.isin(values, rows[column])).all(), column


def test_no_range_refuses_what_the_model_takes_in_another_row_or_beyond_a_gap():
    def checked(rows):
        if (rows.age < rows["net income"]).any() or not rows.rooms.isin([1, 2, 3, 5, 40]).all():
            raise ValueError("refused")
        return rows

    rows = ROWS[["age", "net income", "rooms"]]
    source = EstimatorSource.of(
        make_pipeline(FunctionTransformer(checked), Ridge()).fit(rows, rows.age), "it"
    )
    table = open_table(rows, source.signature.inputs, {}, "utf-8")
    source = source.for_table(table)
    batch = table.head(source.signature.inputs.columns, 40)
    rules = refused_values.learn_rules(source, batch, source.signature.outputs)
    (age,), (income,), (rooms,) = rules.values()
    assert (age.least, income.most, rooms.least) == (None, None, 1)
    assert not rooms.refused(np.array([[1], [2], [3], [5], [40]])).any()


def test_generate_leaves_out_the_rows_that_the_model_refuses(tmp_path):
    rules_of(Ridge().fit(NUMBERS, ROWS.age), NUMBERS, tmp_path)
    gaps = NUMBERS[:3].assign(age=[np.nan, 30, np.inf])
    made = bridge.generate(tmp_path / "m.onnx", tmp_path, "Shop.Age", inputs=gaps)
    assert "the tests leave out 2 row(s) that the trained model refuses, for a value in 'age'" in made.notes
    assert bridge.testdata.load_case(made.tests / "case").data_sets[0].inputs["age"].numpy() == [[30]]
    with pytest.raises(bridge.InvalidValueError, match="refuses every row of the inputs"):
        bridge.generate(tmp_path / "m.onnx", tmp_path, "Shop.Age", inputs=gaps[:1])
