"""Repaired exports of Python models beside their stock exports, both called from C# on one thread.

The arguments choose among the pipelines. With `--keep FOLDER`, the exports stay there, for profiling.
"""

import argparse
import os
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from measure import Ratio, load_project, median_seconds, show
from mlnet_export import reviews
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import bridge
from bridge import dotnet, ir, models, passes
from bridge.engines.pool import engines_kept
from bridge.tables.reading import open_table

TRAINING_ROWS, ROWS, SINGLE_ROWS, PROOF_ROWS = 2000, 10_000, 300, 100
NUMBERS, CATEGORIES = [f"x{place}" for place in range(10)], ["city", "plan"]


def table(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(50, 10, (count, len(NUMBERS))).round(1), columns=NUMBERS)
    rows["city"] = random.choice([f"city {number}" for number in range(30)], count)
    rows["plan"] = random.choice(["basic", "plus", "pro"], count)
    rows["review"] = reviews(random, count)
    rows["amount"] = rows.x0 + rows.x1 * rows.x2 / 50 - rows.x3 + random.normal(0, 8, count)
    rows["bought"] = (rows.amount > 50).astype(int)
    return rows


def columns_and_linear() -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), CATEGORIES)
    )
    return make_pipeline(columns, LogisticRegression())


# The name in the table, the estimator, its columns and its target.
PIPELINES = {
    "forest": (
        "Scaler, random forest",
        make_pipeline(StandardScaler(), RandomForestClassifier(random_state=0)),
        NUMBERS,
        "bought",
    ),
    "linear": ("ColumnTransformer, linear", columns_and_linear(), NUMBERS + CATEGORIES, "bought"),
    "boosting": ("Gradient boosting", GradientBoostingRegressor(random_state=0), NUMBERS, "amount"),
    "lightgbm": ("LightGBM", LGBMClassifier(n_jobs=1, verbose=-1), NUMBERS, "bought"),
    "xgboost": ("XGBoost", XGBClassifier(n_jobs=1), NUMBERS, "bought"),
    "text": (
        "TF-IDF, linear",
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        "review",
        "bought",
    ),
}


def save_stock(model: Any, rows: Any, file: Path) -> None:
    """The stock export at its fastest: without ZipMap, and with a locale that every system has."""
    source = models.source_of(model)
    source = source.for_table(open_table(rows, source.signature.inputs, {}))
    file.write_bytes(source.stock_export(source.signature.outputs).content)
    stock = bridge.load(file)
    passes.remove_zipmap(stock)
    for node in stock.graph.all_nodes():
        if node.op_type == "StringNormalizer":
            node.attributes["locale"] = ir.Attr("locale", ir.AttributeType.STRING, "C")
    bridge.save(stock, file)


class Scorer:
    """Scores `rows` from C#, in calls of `batch` rows."""

    def __init__(self, file: Path, rows: Any, batch: int) -> None:
        from Floor import Calls

        # The stock export of LightGBM declares a false shape, of which ONNX Runtime would warn at each call.
        options = dotnet.SessionOptions(intra_op_num_threads=1, log_severity_level=3)
        self._session = dotnet.InferenceSession(file, options)
        self._calls, inputs = Calls(self._session.clr), self._session.get_inputs()
        arrays = [
            np.array(rows if len(inputs) == 1 else rows[arg.name], arg.ir_type.dtype.numpy(), order="C")
            for arg in inputs
        ]
        self._feeds = [
            [dotnet.to_ort_value(array[at : at + batch].reshape(batch, -1)) for array in arrays]
            for at in range(0, len(rows), batch)
        ]
        for feed in self._feeds:
            self._calls.Add([value.clr for value in feed])

    def __call__(self) -> None:
        self._calls.Run()


def seconds(files: list[Path], rows: Any, batch: int) -> list[float]:
    """For each file, the CPU time of one call."""
    taken = median_seconds({file.name: Scorer(file, rows, batch) for file in files}, 15, time.thread_time)
    return [total * batch / len(rows) for total in taken.values()]


def export(model: Any, rows: Any, file: Path) -> Path:
    proof = bridge.export(model, rows[:PROOF_ROWS], file)
    assert proof.verdict == "agrees", proof
    return file


def measure(name: str, folder: Path, training: pd.DataFrame, many: pd.DataFrame) -> list[Ratio]:
    title, estimator, columns, target = PIPELINES[name]
    model, rows = estimator.fit(training[columns], training[target]), many[columns]
    files = [export(model, rows, folder / f"{name}.onnx"), folder / f"{name}-stock.onnx"]
    save_stock(model, rows[:PROOF_ROWS], files[1])
    few = rows[:SINGLE_ROWS]
    ratios = [Ratio(f"{title}: one row", *(1e6 * s for s in seconds(files, few, 1)), 1.5, "µs")]
    if columns == NUMBERS:  # The stock export takes one matrix, and ours does if the model was fitted on one.
        bare = estimator.fit(training[columns].to_numpy(), training[target])
        pair = [export(bare, rows.to_numpy(), folder / f"{name}-matrix.onnx"), files[1]]
        taken = (1e6 * s for s in seconds(pair, few, 1))
        ratios.append(Ratio(f"{title}: one row, fitted on a matrix", *taken, None, "µs"))
    return [
        *ratios,
        Ratio(f"{title}: {ROWS:,} rows", *(1e3 * s for s in seconds(files, rows, ROWS)), 1.5, "ms"),
        Ratio(f"{title}: file size", *(file.stat().st_size / 1e3 for file in files), 2, "kB"),
    ]


def main(names: list[str], folder: Path) -> int:
    os.environ.update(DOTNET_TieredCompilation="0", DOTNET_ReadyToRun="0")  # Time only fully optimized code.
    folder.mkdir(exist_ok=True)
    load_project("PlainSession", folder)
    training, many = table(TRAINING_ROWS, seed=1), table(ROWS, seed=2)
    with engines_kept():
        ratios = [ratio for name in names for ratio in measure(name, folder, training, many)]
    packages = ("scikit-learn", "skl2onnx", "onnxmltools", "lightgbm", "xgboost")
    return show(ratios, "Stock", {name: version(name) for name in packages} | dotnet.versions())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipelines", nargs="*", default=list(PIPELINES))
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(arguments.pipelines, arguments.keep or Path(scratch)))
