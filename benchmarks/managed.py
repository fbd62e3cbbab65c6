"""The class of `--runtime managed`, beside our class on ONNX Runtime, m2cgen's C# and ML.NET.

The arguments choose among the models. With `--keep FOLDER`, the classes stay there for the next run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import m2cgen
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from measure import Median, Ratio, load_project, show
from mlnet_export import trips
from python_exports import CATEGORIES, NUMBERS, ROWS, TRAINING_ROWS, columns_and_linear, table
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import bridge
from bridge import dotnet
from bridge.dotnet.assemblies import load_mlnet
from bridge.engines.pool import engines_kept

PEERS = {"onnxruntime": "", "m2cgen": ", beside m2cgen", "mlnet": ", beside ML.NET"}
COLD_STARTS = 5


@dataclass(frozen=True)
class Case:
    """`train` takes a folder, and gives a model and its rows. `limits` are by peer: one row, all rows."""

    title: str
    train: Callable[[Path], tuple[Any, Any]]
    limits: Mapping[str, tuple[float, float]]
    is_started_cold: bool = False


def fitted(model: Any, columns: Any, _: Path) -> tuple[Any, Any]:
    training = table(5 * TRAINING_ROWS, seed=1)
    return model.fit(training[columns], training["bought"]), table(ROWS, seed=2)[columns]


@cache
def _trainer(folder: Path) -> Any:
    load_mlnet()
    load_project("MLNetExport", folder)
    return __import__("Exported")


def of_mlnet(pipeline: str, folder: Path) -> tuple[Any, Any]:
    exported = _trainer(folder.parent)
    write(trips(20_000, seed=1).to_pandas(), folder / "training.tsv")
    exported.Trained(pipeline, exported.Trip.Read(str(folder / "training.tsv")), str(folder / "model.zip"))
    return folder / "model.zip", trips(ROWS, seed=2).to_pandas()


def of_matrix(model: Any, width: int, classes: int, _: Path) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, width)).round(3)
    labels = (
        (rows[:, :20].sum(axis=1) + random.normal(size=len(rows))).argsort().argsort() * classes // len(rows)
    )
    return model.fit(rows[:3000], labels[:3000]), rows[3000:]


def of_texts(words: int, length: int, count: int, _: Path) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    known = np.array(["".join(letters) for letters in random.choice([*"abcdefghiklmnoprstué"], (words, 7))])
    training = [" ".join(part) for part in np.array_split(known, 200)]
    model = make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(training, np.arange(200) % 2)
    return model, pd.Series([" ".join(row) for row in random.choice(known, (count, length))], name="text")


def _boosters(trees: int, limits: tuple[float, float]) -> Iterator[tuple[str, Case]]:
    for name, model in {
        "LightGBM": LGBMClassifier(n_estimators=trees, n_jobs=1, verbose=-1),
        "XGBoost": XGBClassifier(n_estimators=trees, n_jobs=1),
        "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=trees, early_stopping=False),
    }.items():
        peers = {"onnxruntime": limits} | (
            {"m2cgen": (0.5, 0.5)} if (name, trees) == ("LightGBM", 100) else {}
        )
        train = partial(fitted, model, NUMBERS)
        yield f"{name.lower()}{trees}", Case(f"{name}, {trees:,} trees", train, peers, name == "LightGBM")


_FASTER = {"onnxruntime": (1.0, 1.0)}
CASES = {
    "linear": Case(
        "ColumnTransformer, linear",
        partial(fitted, columns_and_linear(), NUMBERS + CATEGORIES),
        {"onnxruntime": (0.03, 0.5)},
        is_started_cold=True,
    ),
    **dict(_boosters(100, (0.1, 0.33))),
    **dict(_boosters(1000, (0.4, 0.5))),
    "forest": Case(
        "Random forest, 100 deep trees",
        partial(fitted, RandomForestClassifier(random_state=0), NUMBERS),
        {"onnxruntime": (0.4, 0.5)},
        is_started_cold=True,
    ),
    "text": Case(
        "TF-IDF, linear",
        partial(fitted, make_pipeline(TfidfVectorizer(), LogisticRegression()), "review"),
        {"onnxruntime": (0.1, 0.5)},
        is_started_cold=True,
    ),
    "builder": Case("Model Builder's LightGbm", partial(of_mlnet, "lightgbm"), {"mlnet": (0.2, 0.1)}),
    "featurize": Case("Model Builder's FeaturizeText", partial(of_mlnet, "text"), {"mlnet": (0.5, 0.5)}),
    "classes": Case(
        "Linear, 1,000 classes", partial(of_matrix, LogisticRegression(max_iter=20), 50, 1000), _FASTER
    ),
    "wide": Case(
        "Scaler and linear, 2,000 columns",
        partial(of_matrix, make_pipeline(StandardScaler(), LogisticRegression()), 2000, 2),
        _FASTER,
    ),
    "widetrees": Case(
        "LightGBM, 2,000 columns", partial(of_matrix, LGBMClassifier(n_jobs=1, verbose=-1), 2000, 2), _FASTER
    ),
    "vocabulary": Case("TF-IDF, 100,000 words", partial(of_texts, 100_000, 20, ROWS), _FASTER),
    "long": Case("TF-IDF, texts of 10,000 words", partial(of_texts, 5000, 10_000, 20), _FASTER),
}


def write(rows: Any, path: Path) -> None:
    pd.DataFrame(rows).to_csv(path, sep="\t", index=False, na_rep="nan")


def prepare(name: str, folder: Path) -> None:
    case = CASES[name]
    folder.mkdir(parents=True, exist_ok=True)
    model, rows = case.train(folder)
    for runtime in ("managed", *case.limits.keys() & {"onnxruntime"}):
        how: Any = {"csharp": folder / runtime, "name": f"{name}_{runtime}.Model", "runtime": runtime}
        proof = bridge.export(model, rows[:20], folder / "model.onnx", probe=False, force=True, **how)
        assert proof.verdict == "agrees", proof
    if "m2cgen" in case.limits:
        (folder / "m2cgen.cs").write_text(m2cgen.export_to_c_sharp(model, namespace=f"{name}_m2cgen"))
    write(rows.rename("text") if isinstance(rows, pd.Series) else rows, folder / "rows.tsv")


def build(folder: Path) -> Path:
    project = Path(__file__).with_name("ManagedPredict")
    options = ["-c", "Release", "-v", "q", f"-p:Generated={folder}", "--artifacts-path", folder / ".built"]
    subprocess.run(["dotnet", "build", project, *options], check=True, stdout=sys.stderr)
    return folder / ".built" / "bin" / project.name / "release" / f"{project.name}.dll"


def measure(case: Case, command: list[Any], folder: Path) -> Iterator[Ratio]:
    def ask(*arguments: str) -> Any:
        # ML.NET has no other setting for the threads of `Transform`.
        own = os.environ | ({"DOTNET_PROCESSOR_COUNT": "1"} if "mlnet" in arguments else {})
        return json.loads(subprocess.check_output([*command, *arguments], env=own))

    found, count = ask(*case.limits), len((folder / "rows.tsv").read_bytes().splitlines()) - 1
    for peer, limits in case.limits.items():
        for key, work, limit in zip(("one", "many"), ("one row", "batch"), limits, strict=True):
            ours, theirs = (Median.of(found[key][who]) * (1e6 / count) for who in ("managed", peer))
            yield Ratio(f"{case.title}{PEERS[peer]}: {work}", ours, theirs, limit, "µs")
    if case.is_started_cold:
        runs = [[ask("cold", who) for who in ("managed", "onnxruntime")] for _ in range(COLD_STARTS)]
        for key, work, limit, unit, scale in (
            ("seconds", "first answer", 0.5, "ms", 1e3),
            ("bytes", "peak memory", 2, "MB", 1e-6),
        ):
            ours, theirs = (Median.of(run[at][key] for run in runs) * scale for at in (0, 1))
            yield Ratio(f"{case.title}: {work}", ours, theirs, limit, unit)


def main(names: list[str], folder: Path) -> int:
    with engines_kept():
        for name in names:
            if not (folder / name / "rows.tsv").exists():
                prepare(name, folder / name)
    program = build(folder)
    ratios = [
        r for name in names for r in measure(CASES[name], ["dotnet", program, folder / name], folder / name)
    ]
    packages = ("scikit-learn", "lightgbm", "xgboost", "m2cgen")
    return show(ratios, "Peer", {name: version(name) for name in packages} | dotnet.versions())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(CASES))
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(given.models, given.keep or Path(scratch)))
