"""Trains a churn model on made-up customers, and writes the C# library that the web app in Api/ calls."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bridge


def train():
    random = np.random.default_rng(0)
    customers = pd.DataFrame(
        {"age": random.uniform(18, 80, 300), "city": random.choice(["Oslo", "Bergen", "Tromsø"], 300)}
    )
    risk = (45 - customers["age"]) / 10 + (customers["city"] == "Oslo") + random.normal(size=300)
    features = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["city"]))
    model = make_pipeline(features, LogisticRegression())
    return model.fit(customers, np.where(risk > 0, "leaves", "stays")), customers


if __name__ == "__main__":
    model, customers = train()
    folder = Path(__file__).parent / "generated"
    result = bridge.export(model, customers, folder / "churn.onnx", csharp=folder, name="Shop.Churn")
    print(f"verdict: {result.verdict}", *result.notes, sep="\n")
    sys.exit(result.exit_code)
