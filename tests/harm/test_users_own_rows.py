"""Whenever `export` says that a file agrees, it gives what the model's `predict` gives for the user's object.

The container, the dtypes, the kind of missing value and the scale of the answers vary. The judge is plain
onnxruntime, fed as a caller would feed it, and no reader of ours.
"""

from collections import Counter

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import polars
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import bridge
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError

pytestmark = pytest.mark.filterwarnings("ignore")
COUNT = 120
TYPES = {"tensor(double)": "d", "tensor(float)": "f", "tensor(int64)": "q", "tensor(bool)": "?"}
SCALES = {"usual": (0, 1), "near 1e-5": (1e-5, 1e-7), "near 1.7e9": (1.7e9, 4000)}
BLANKS = {"NaN": np.nan, "None": None, "empty": "", "NA": pd.NA, "no blank": "Bern"}
MODELS = {
    "ridge": Ridge,
    "tree": lambda: DecisionTreeRegressor(max_depth=5, random_state=0),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=4, n_jobs=1),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=4, min_child_samples=3, verbose=-1, n_jobs=1),
}


def stored(write, read):
    def give(rows, path):
        write(rows, path)
        return path, read(path)

    return give


def in_memory(convert):
    return lambda rows, _: (convert(rows),) * 2


def with_stored_zeros(rows):
    matrix = scipy.sparse.csr_matrix(rows)
    matrix.data[::7] = 0
    return matrix


# Each gives what `export` gets, and the object that the user's own program would predict on.
TABLES = {
    "frame": in_memory(lambda rows: rows),
    "arrow": in_memory(lambda rows: pa.Table.from_pandas(rows)),
    "polars": in_memory(lambda rows: polars.from_arrow(pa.Table.from_pandas(rows))),
    "parquet": stored(pd.DataFrame.to_parquet, pd.read_parquet),
    "csv": stored(lambda rows, path: rows.to_csv(path, index=False), pd.read_csv),
}
MATRICES = {
    "matrix": in_memory(lambda rows: rows),
    "objects": in_memory(lambda rows: rows.astype(object)),
    "lists": in_memory(lambda rows: rows.tolist()),
    "frame": in_memory(pd.DataFrame),
    "csr": in_memory(scipy.sparse.csr_matrix),
    "csc": in_memory(scipy.sparse.csc_array),
    "stored zeros": in_memory(with_stored_zeros),
    "sparse frame": in_memory(lambda rows: pd.DataFrame(rows).astype(pd.SparseDtype(rows.dtype, 0))),
}


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def feed(given, rows):
    if given.name == "X":
        return np.array(rows.toarray() if hasattr(rows, "toarray") else rows).astype(TYPES[given.type])
    column = (rows.to_pandas() if hasattr(rows, "to_pandas") else rows).rename(columns=str)[given.name]
    if given.type == "tensor(string)":
        return np.array([["" if pd.isna(cell) else cell] for cell in column], object)
    return np.array([[np.nan if pd.isna(cell) else cell] for cell in column], TYPES[given.type])


def outcome(model, data, rows, folder):
    """How the export ended. A file that is written must be right to a thousandth of the answers' spread."""
    try:
        expected = model.predict(rows)
    except (TypeError, ValueError):
        return "the model refuses the object"
    try:
        result = bridge.export(model, data, folder / "model.onnx")
    except InvalidValueError as error:
        assert "column" in str(error)
        return "refused, naming the column"
    if result.exit_code:
        return str(result.verdict)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    found = session.run(None, {given.name: feed(given, rows) for given in session.get_inputs()})[0]
    allowed = max(np.ptp(expected) / 1000, 4 * np.spacing(abs(expected).max()))
    return "agrees, and is right" if (abs(found - expected) <= allowed).all() else "agrees, and is WRONG"


def pick(rng, options):
    return [*options][rng.integers(len(options))]


def targets(amounts, scale):
    return SCALES[scale][0] + SCALES[scale][1] * np.asarray(amounts, float)


def towns(names, blank, dtype=object):
    return pd.Series([blank if name == "Bern" else name for name in names], dtype=object).astype(dtype)


def of_columns(last, imputes=True):
    imputer = [SimpleImputer(strategy="constant", fill_value="none")] * imputes
    steps = [
        ("size", StandardScaler(), ["size", "count"]),
        ("town", make_pipeline(*imputer, OneHotEncoder(handle_unknown="ignore")), ["town"]),
        ("id", OneHotEncoder(handle_unknown="ignore"), ["id"]),
    ]
    return make_pipeline(ColumnTransformer(steps, sparse_threshold=0.9), last)


def customers(rng):
    names, ids = rng.choice(["Oslo", "Rome", "Bern"], COUNT), rng.integers(0, 4, COUNT)
    rows = pd.DataFrame({"size": rng.integers(1, 40, COUNT) / 10, "count": rng.integers(0, 9, COUNT)})
    return rows.assign(id=ids + 2**60), names, 9 * rows["size"] + 30 * (names == "Bern") + 7 * ids


def report(outcomes):
    counts = Counter(ending for ending, _ in outcomes)
    print("", *(f"{count:4} {ending}" for ending, count in counts.most_common()), sep="\n")
    print(*(case for case in outcomes if case[0] in ("differs", "run-failed", "export-failed")), sep="\n")
    assert [case for ending, case in outcomes if "WRONG" in ending] == []
    assert counts["agrees, and is right"] > len(outcomes) / 4


def test_a_file_that_agrees_is_right_on_the_users_table(rng, rounds, tmp_path):
    outcomes = []
    for number in range(15 * rounds):
        rows, names, amounts = customers(rng)
        container, last, scale = [*TABLES][number % len(TABLES)], pick(rng, MODELS), pick(rng, SCALES)
        fitted_blank, text = pick(rng, ["NaN", "None", "empty", "no blank"]), object
        blank = pick(rng, BLANKS) if rng.random() < 0.5 else fitted_blank
        dtypes = {"count": pick(rng, ["int64", "int16", "Int64", "float32"])}
        if container == "csv":  # A text file keeps neither a kind of missing value nor float32.
            fitted_blank = blank = pick(rng, ["NaN", "no blank"])
        else:
            dtypes["size"] = pick(rng, ["float64", "float32", "Float64"])
            text = pick(rng, [object, object, "string", "category"])
        rows, imputes = rows.astype(dtypes), bool(rng.integers(2))
        model = of_columns(MODELS[last](), imputes)
        model.fit(rows.assign(town=towns(names, BLANKS[fitted_blank])), targets(amounts, scale))
        given = TABLES[container](rows.assign(town=towns(names, BLANKS[blank], text)), tmp_path / "rows")
        case = container, last, scale, fitted_blank, blank, text, dtypes, imputes
        outcomes.append((outcome(model, *given, tmp_path), case))
    report(outcomes)


def test_a_file_that_agrees_is_right_on_the_users_matrix(rng, rounds, tmp_path):
    outcomes = []
    for number in range(16 * rounds):
        container, last, scale = [*MATRICES][number % len(MATRICES)], pick(rng, MODELS), pick(rng, SCALES)
        dtype, start = pick(rng, [("float64", 0), ("float32", 0), ("int8", 0), ("int64", 2**26)])
        values = rng.integers(1, 50, (COUNT, 3)) * (rng.random((COUNT, 3)) < 0.6)
        rows = (values / 10 if dtype.startswith("f") else values + start * (values > 0)).astype(dtype)
        data, own = MATRICES[container](rows, None)
        model = MODELS[last]()
        model = make_pipeline(StandardScaler(with_mean=False), model) if rng.random() < 0.3 else model
        amounts = targets(values[:, 1] + 90 * (values[:, 0] == 0), scale)
        if last == "lightgbm" and rows.dtype.kind == "i" and hasattr(own, "toarray"):
            data = own = own.astype(float)  # LightGBM takes no sparse integers.
        model.fit(rows if container in ("objects", "lists") else own, amounts)
        outcomes.append((outcome(model, data, own, tmp_path), (container, last, scale, dtype, type(model))))
    report(outcomes)
