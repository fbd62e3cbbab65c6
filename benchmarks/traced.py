"""The export of a pipeline with pandas code of its own, called from C#, beside the pipeline's `predict`.

Both run on one thread. The export also gives the probabilities, which `predict` does not.
"""

import os
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import Ratio, load_project, median_seconds, show
from python_exports import ROWS, TRAINING_ROWS, Scorer, export
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from bridge import dotnet
from bridge.engines.pool import engines_kept

SINGLE_ROWS = 20
MODELS = {"linear": LogisticRegression(), "random forest": RandomForestClassifier(random_state=0)}


def customers(count: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "age": random.integers(18, 90, count),
            "spend": random.gamma(2, 150, count).round(2),
            "visits": random.poisson(5, count),
            "plan": random.choice(["basic", "plus", "pro"], count),
            "city": random.choice([f"city {number}" for number in range(30)], count),
        }
    )
    return rows, (rows.visits + 2 * (rows.plan == "pro") + random.normal(0, 2, count) < 5).astype(int)


def habit(visits: int) -> str:
    if visits < 3:
        return "rare"
    return "regular" if visits < 8 else "daily"


def features(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    frame["basket"] = frame["spend"] / (frame["visits"] + 1)
    frame["tier"] = frame["plan"].map({"basic": 0, "plus": 1, "pro": 2})
    frame["stage"] = pd.cut(frame["age"], [0, 30, 60, np.inf], labels=["young", "adult", "senior"])
    frame["habit"] = frame["visits"].apply(habit)
    return frame


def pipeline(model: Any) -> Any:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["spend", "basket", "tier"]),
        (OneHotEncoder(handle_unknown="ignore"), ["stage", "habit", "city"]),
    )
    return make_pipeline(FunctionTransformer(features), columns, model)


def seconds(model: Any, file: Path, rows: pd.DataFrame, batch: int) -> list[float]:
    """The CPU time of one call from C#, and of one call of `predict`. Both get inputs that are ready."""
    frames = [rows[at : at + batch] for at in range(0, len(rows), batch)]
    calls = {"C#": Scorer(file, rows, batch), "Python": lambda: [model.predict(frame) for frame in frames]}
    return [total / len(frames) for total in median_seconds(calls, 15, time.thread_time).values()]


def measure(name: str, file: Path) -> list[Ratio]:
    model, (rows, _) = pipeline(MODELS[name]).fit(*customers(TRAINING_ROWS, seed=1)), customers(ROWS, seed=2)
    export(model, rows, file)
    one, many = seconds(model, file, rows[:SINGLE_ROWS], 1), seconds(model, file, rows, ROWS)
    return [
        Ratio(f"pandas code, {name}: one row", *(1e6 * taken for taken in one), 0.05, "µs"),
        Ratio(f"pandas code, {name}: {ROWS:,} rows", *(1e3 * taken for taken in many), 1.0, "ms"),
    ]


def main(folder: Path) -> int:
    os.environ.update(DOTNET_TieredCompilation="0", DOTNET_ReadyToRun="0")  # Time only fully optimized code.
    load_project("PlainSession", folder)
    with engines_kept(), threadpool_limits(1):
        ratios = [ratio for name in MODELS for ratio in measure(name, folder / f"{name}.onnx")]
    packages = {name: version(name) for name in ("scikit-learn", "pandas")}
    return show(ratios, "Python", packages | dotnet.versions())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
