"""Trains a pipeline that has pandas code of its own, and writes a proven model.onnx."""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import bridge

random = np.random.default_rng(0)
customers = pd.DataFrame(
    {
        "age": random.integers(18, 90, 800),
        "spend": random.gamma(2, 150, 800).round(2),
        "visits": random.poisson(5, 800),
        "plan": random.choice(["basic", "plus", "pro"], 800),
    }
)
left = customers["visits"] + 2 * (customers["plan"] == "pro") + random.normal(0, 2, 800) < 5
training, rows, targets = customers[:600], customers[600:], left[:600].astype(int)


def features(frame):
    return frame.assign(
        basket=frame["spend"] / (frame["visits"] + 1),
        tier=frame["plan"].map({"basic": 0, "plus": 1, "pro": 2}).fillna(0),
        stage=pd.cut(frame["age"], [0, 30, 60, np.inf], labels=["young", "adult", "senior"]),
        habit=frame["visits"].apply(lambda visits: "regular" if visits > 4 else "rare"),
    )


columns = make_column_transformer(
    (StandardScaler(), ["basket", "tier"]), (OneHotEncoder(handle_unknown="ignore"), ["stage", "habit"])
)
model = make_pipeline(FunctionTransformer(features), columns, LogisticRegression()).fit(training, targets)
result = bridge.export(model, rows, "model.onnx")

print(f"model.onnx: {result.verdict} on {result.rows} rows")
if not result.exit_code:
    print("inputs:", ", ".join(value.name for value in bridge.load("model.onnx").graph.inputs))
sys.exit(result.exit_code)
