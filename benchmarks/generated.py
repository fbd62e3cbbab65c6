"""The generated Predict, beside hand-written OrtValue code and beside ML.NET's PredictionEngine."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Median, Ratio, show
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bridge

PROCESSES = 3
MODELS = {
    "Linear": LogisticRegression(),
    "Forest": RandomForestClassifier(30, max_depth=8, random_state=0),
}
# The work, its key in what the program prints, the peer, the limit, the unit, and that unit in seconds.
WORKS = [
    ("one row, beside hand-written code", "one", "hand", 1.05, "µs", 1e-6),
    ("10,000 rows, beside hand-written code", "many", "hand", 1.05, "ms", 1e-3),
    ("one row, beside `PredictionEngine`", "one", "engine", 1, "µs", 1e-6),
    ("10,000 rows, beside `PredictionEngine`", "manyBesideEngine", "engine", 1, "ms", 1e-3),
]


def export_models(folder: Path) -> dict[str, Path]:
    """The models have the same inputs and outputs, so one generated class runs them all."""
    random, count = np.random.default_rng(0), 1000
    rows = pd.DataFrame(
        {
            "age": random.uniform(18, 78, count),
            "income": random.uniform(0, 100, count),
            "visits": random.integers(0, 30, count),
            "city": random.choice(["Oslo", "Bergen", "Tromsø", "Stavanger"], count),
        }
    )
    left = (rows.age + random.normal(0, 20, count) > rows.income / 2 + rows.visits).astype(int)
    paths = {name: folder / f"{number}.onnx" for number, name in enumerate(MODELS)}
    for name, classifier in MODELS.items():
        steps = make_column_transformer((OneHotEncoder(), ["city"]), remainder=StandardScaler())
        model = make_pipeline(steps, classifier).fit(rows, left)
        bridge.export(model, rows, paths[name], csharp=paths[name].with_suffix(""), name="Shop.Churn")
    return paths


def build(folder: Path) -> Path:
    project = Path(__file__).with_name("GeneratedPredict")
    options = ["-c", "Release", "-v", "q", f"-p:Generated={folder}", "--artifacts-path", folder / "built"]
    subprocess.run(["dotnet", "build", project, *options], check=True, stdout=sys.stderr)
    return folder / "built" / "bin" / project.name / "release" / f"{project.name}.dll"


def main(folder: Path) -> int:
    models = export_models(folder)
    program = build(next(iter(models.values())).with_suffix(""))
    ratios = []
    for name, model in models.items():
        runs = [json.loads(subprocess.check_output(["dotnet", program, model])) for _ in range(PROCESSES)]
        for work, key, peer, limit, unit, seconds in WORKS:
            ours, theirs = (Median.of(run[key][who] / seconds for run in runs) for who in ("generated", peer))
            ratios.append(Ratio(f"{name}, {work}", ours, theirs, limit, unit))
    return show(ratios, "Baseline", runs[0]["versions"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
