"""`transform` beside the same scoring in plain C#, and `validate` beside its parts alone."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.csv
from measure import Ratio, load_project, median_seconds, peak_megabytes, show

from bridge import dotnet, mlnet, serde
from bridge.dotnet.assemblies import load_mlnet
from bridge.validation.single_rows import ALL_ROWS_UP_TO

ROWS, BATCH = 1_000_000, 1024
REFERENCE_MB = 888


def trips(count: int) -> pa.Table:
    random = np.random.default_rng(0)
    minutes, miles = (random.integers(1, 5000, count).astype(np.float32) / 100 for _ in range(2))
    vendors = pa.array(["CMT", "VTS", "DDS"]).take(random.integers(0, 3, count))
    return pa.table({"Vendor": vendors, "Minutes": minutes, "Miles": miles, "Label": minutes / 2 + 2 * miles})


def parts_alone(pipeline: mlnet.Pipeline, csv: Path) -> None:
    """Read, score, and run on both runtimes, comparing nothing. The first rows also run one at a time."""
    table = pyarrow.csv.read_csv(csv, pyarrow.csv.ReadOptions(use_threads=False))
    pipeline.transform(table)
    feed = {name: table[name].to_numpy()[:, None] for name in table.column_names}
    feed = {name: column if column.dtype == object else np.float32(column) for name, column in feed.items()}
    content = serde.to_proto(pipeline.to_onnx()).SerializeToString()
    for engine in (dotnet, onnxruntime):
        options = engine.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = engine.InferenceSession(content, options)
        for start in range(0, len(table), BATCH):
            session.run(None, {name: column[start : start + BATCH] for name, column in feed.items()})
        for row in range(ALL_ROWS_UP_TO):
            session.run(None, {name: column[row : row + 1] for name, column in feed.items()})


def main(folder: Path) -> int:
    files = {count: folder / f"{count}.csv" for count in (ROWS, 10 * ROWS)}
    for count, path in files.items():
        pyarrow.csv.write_csv(trips(count), path)
    versions = {"mlnet": load_mlnet(), **dotnet.versions()}
    load_project("MLNetScoring", folder)
    from Scoring import Plain

    model = folder / "model.zip"
    plain, table = Plain(str(files[ROWS]), str(model)), trips(ROWS)
    pipeline = mlnet.load(model)
    assert np.array_equal(
        pipeline.transform(table, ["Score"])["Score"], np.frombuffer(plain.Score(), np.float32)
    )
    scoring = median_seconds({"ours": lambda: pipeline.transform(table, ["Score"]), "plain": plain.Score}, 7)
    whole = median_seconds(
        {
            "ours": lambda: mlnet.validate(pipeline, files[ROWS]),
            "parts": lambda: parts_alone(pipeline, files[ROWS]),
        }
    )
    peak, tenfold_peak = (peak_megabytes("validate", model, path) for path in files.values())
    ratios = [
        Ratio("`transform` of 1,000,000 rows, beside plain C#", *scoring.values(), 1.1, charted=True),
        Ratio("`validate` of 1,000,000 rows, beside its parts", *whole.values(), 1.5, charted=True),
        Ratio("Its peak memory, beside a fixed reference", peak, REFERENCE_MB, 0.7, "MB"),
        Ratio("Its peak memory on ten times the rows", tenfold_peak, peak, 1.25, "MB"),
    ]
    return show(ratios, "Peer", versions)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
