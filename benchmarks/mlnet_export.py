"""Exports of Model Builder's pipelines beside ML.NET itself, both called from C# on one thread.

The arguments choose among the pipelines `lightgbm`, `splits`, `hashed` and `text`; by default `lightgbm` and
`hashed` run. With `--keep FOLDER`, the models and their exports stay there, for profiling.
"""

import argparse
import os
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from measure import Ratio, load_project, median_seconds, show

from bridge import dotnet, mlnet
from bridge.dotnet.assemblies import load_mlnet

TRAINING_ROWS, ROWS, SINGLE_ROWS, PROOF_ROWS = 20_000, 10_000, 1000, 100
PIPELINES = {
    "lightgbm": ("LightGbm", ROWS),
    "splits": ("LightGbm with categorical splits", ROWS),
    "text": ("FeaturizeText", ROWS),
    "hashed": ("LightGbm, hashed categories", ROWS),
}


def reviews(random: np.random.Generator, count: int) -> list[str]:
    """Texts of 3 to 40 made-up words, whose frequencies follow Zipf's law."""
    spelling = np.random.default_rng(0)
    letters = list("eeeeettttaaaooiinnsshhrrddllcumwfgypbvké")
    words = np.array(["".join(spelling.choice(letters, spelling.integers(2, 10))) for _ in range(5000)])
    weights = 1 / np.arange(1, len(words) + 1)
    drawn = random.choice(words, (count, 40), p=weights / weights.sum())
    return [" ".join(row[: random.integers(3, 41)]).capitalize() + "." for row in drawn]


def trips(count: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    vendor, payment, zone, passengers = (random.integers(0, kinds, count) for kinds in (3, 5, 100, 6))
    minutes, miles = (random.integers(1, 5000, count) / 100 for _ in range(2))
    street = np.int64(2000 * random.random(count) ** 3)
    texts = reviews(random, count)
    return pa.table(
        {
            "Vendor": np.array(["CMT", "VTS", "DDS"])[vendor],
            "Payment": np.array(["card", "cash", "free", "disputed", "unknown"])[payment],
            "Zone": [f"zone {number}" for number in zone],
            "Passengers": np.float32(passengers),
            "Minutes": np.float32(np.where(random.random(count) < 0.05, np.nan, minutes)),
            "Miles": np.float32(miles),
            "Review": texts,
            "Fare": np.float32(
                minutes / 2 + miles * (1 + vendor / 4) + payment + zone * 37 % 23 + street % 11
            ),
            "Liked": [text.count("e") > text.count("t") for text in texts],
            "Street": [f"street {number}" for number in street],
        }
    )


def measure(name: str, folder: Path, tables: dict[str, pa.Table]) -> list[Ratio]:
    from Exported import Export, Trained, Trip

    (title, batch), model, file = PIPELINES[name], folder / f"{name}.zip", folder / f"{name}.onnx"
    training, many, few = (Trip.Read(str(folder / f"{part}.tsv")) for part in ("training", "many", "few"))
    peer = Trained(name, training, str(model))
    proof = mlnet.export(model, tables["many"][:PROOF_ROWS], file)
    assert proof.verdict == "agrees", proof
    ours = Export(str(file))
    scores = (np.frombuffer(found, np.float32) for found in (ours.InBatches(few, 1), peer.OneByOne(few)))
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-4)
    seconds = median_seconds(
        {
            "ours, one": lambda: ours.InBatches(few, 1),
            "peer, one": lambda: peer.OneByOne(few),
            "ours, all": lambda: ours.InBatches(many, batch),
            "peer, all": lambda: peer.AllAtOnce(many),
        },
        rounds=3 if name == "text" else 21,
        clock=time.process_time,
    )
    one, every = ([seconds[f"{who}, {work}"] for who in ("ours", "peer")] for work in ("one", "all"))
    with zipfile.ZipFile(model) as archive:
        unzipped = sum(entry.file_size for entry in archive.infolist())
    return [
        Ratio(f"{title}: one row", *(1e6 * taken / SINGLE_ROWS for taken in one), 2, "µs"),
        Ratio(f"{title}: {ROWS:,} rows", *(1e3 * taken for taken in every), 2, "ms"),
        Ratio(f"{title}: file size", file.stat().st_size / 1e6, unzipped / 1e6, 3, "MB"),
    ]


def ratios(names: list[str], folder: Path) -> list[Ratio]:
    os.environ["DOTNET_PROCESSOR_COUNT"] = "1"  # ML.NET has no other setting for the threads of `Transform`.
    os.environ.update(DOTNET_TieredCompilation="0", DOTNET_ReadyToRun="0")  # Time only fully optimized code.
    tables = {"training": trips(TRAINING_ROWS, seed=1), "many": trips(ROWS, seed=2)}
    tables["few"] = tables["many"][:SINGLE_ROWS]
    folder.mkdir(exist_ok=True)
    for part, table in tables.items():
        pyarrow.csv.write_csv(table, folder / f"{part}.tsv", pyarrow.csv.WriteOptions(delimiter="\t"))
    load_mlnet()
    load_project("MLNetExport", folder)
    return [ratio for name in names for ratio in measure(name, folder, tables)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipelines", nargs="*", default=["lightgbm", "hashed"])
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = ratios(arguments.pipelines, arguments.keep or Path(scratch))
    sys.exit(show(found, "ML.NET", {"mlnet": load_mlnet(), **dotnet.versions()}))
