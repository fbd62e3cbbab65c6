"""`validate` on a scikit-learn pipeline, beside its parts alone and beside a tenth of the rows."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import sklearn
from measure import Median, Ratio, show
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bridge
from bridge import dotnet

ROWS, BATCH = 100_000, 1024
# Linux only. ru_maxrss would start at the peak of this process, since a child inherits it.
VALIDATE = r"""import bridge, joblib, os, re, skl2onnx, sys
validate, model = bridge.validate, joblib.load(sys.argv[1])
before = sum(os.times()[:4])
assert validate(model, sys.argv[2], onnx=sys.argv[3]).verdict == "agrees"
print(sum(os.times()[:4]) - before, re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])"""


def trips(count: int) -> pd.DataFrame:
    random = np.random.default_rng(count)
    numbers = {name: random.integers(1, 5000, count) / 100 for name in ("minutes", "miles", "fare")}
    return pd.DataFrame({"vendor": random.choice(["CMT", "VTS", "DDS"], count), **numbers})


def trained(rows: pd.DataFrame) -> Pipeline:
    steps = make_column_transformer((OneHotEncoder(), ["vendor"]), remainder=StandardScaler())
    forest = RandomForestClassifier(30, max_depth=8, random_state=0)
    return make_pipeline(steps, forest).fit(rows, rows.fare > rows.minutes / 2 + rows.miles)


def parts_alone(model: Pipeline, csv: Path, export: Path) -> None:
    """Read, score, and run on both runtimes in batches and row by row, comparing nothing."""
    rows = pd.read_csv(csv)
    model.predict(rows), model.predict_proba(rows)
    feed = {name: rows[name].to_numpy()[:, None] for name in rows}
    for engine in (dotnet, onnxruntime):
        options = engine.SessionOptions()
        options.intra_op_num_threads = 1
        session = engine.InferenceSession(export.read_bytes(), options)
        for size in (BATCH, 1):
            for start in range(0, len(rows), size):
                session.run(None, {name: column[start : start + size] for name, column in feed.items()})


def validate(*files: Path) -> tuple[float, float]:
    """The CPU seconds of a new process and its engines, and that process's peak memory in MB."""
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", VALIDATE, *files]).split()
    return float(seconds), int(kilobytes) / 1000


def main(folder: Path, rounds: int) -> int:
    files = {count: folder / f"{count}.csv" for count in (ROWS, 10 * ROWS)}
    for count, path in files.items():
        pyarrow.csv.write_csv(pa.table(trips(count)), path)
    model, saved, export = trained(sample := trips(2000)), folder / "model.joblib", folder / "model.onnx"
    joblib.dump(model, saved)
    assert bridge.export(model, sample, export).exit_code == 0

    dotnet.start()
    figures = []
    for _ in range(rounds):
        start = time.process_time()
        parts_alone(model, files[ROWS], export)
        parts = time.process_time() - start
        figures.append([parts, *validate(saved, files[ROWS], export)])
    parts, seconds, peak = map(Median.of, zip(*figures, strict=True))
    tenfold_seconds, tenfold_peak = validate(saved, files[10 * ROWS], export)
    ratios = [
        Ratio("`validate` of 100,000 rows, beside its parts", seconds, parts, 3),
        Ratio("Its time on ten times the rows", tenfold_seconds, seconds, 11),
        Ratio("Its peak memory on ten times the rows", tenfold_peak, peak, 1.25, "MB"),
    ]
    return show(ratios, "Baseline", {"scikit-learn": sklearn.__version__, **dotnet.versions()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 2))
