"""The export of the default FeaturizeText: one long text, the memory of `export`, and where the time goes.

It first runs the `text` pipeline of mlnet_export.py, whose model and export it then uses. Linux only.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import mlnet_export
import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.csv
from measure import Ratio, median_seconds, peak_megabytes, show

from bridge import ir, serde

BATCH, LONG, CALLS = 1024, 100_000, 1000


def session_of(model: Path | bytes, profile: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_profiling, options.profile_file_prefix = profile is not None, str(profile)
    return onnxruntime.InferenceSession(model, options)


def feed(texts: list[str]) -> dict[str, np.ndarray]:
    return {"Review": np.array(texts, object)[:, None]}


def profiled(file: Path, texts: list[str]) -> list[tuple[str, int]]:
    """The operator and the microseconds of each node that runs, in a second call."""
    session = session_of(file, file.with_name("profile"))
    for _ in range(2):
        session.run(None, feed(texts))
    events = json.loads(Path(session.end_profiling()).read_text())
    second = [event["ts"] for event in events if event["name"] == "model_run"][-1]
    return [(e["args"]["op_name"], e["dur"]) for e in events if e["cat"] == "Node" and e["ts"] >= second]


def idle_chain(count: int) -> bytes:
    """A model of `count` nodes with next to no work: each adds two numbers."""
    given = total = ir.val("x", ir.DataType.INT64, [1])
    graph = ir.Graph()
    graph.name = "idle"
    graph.inputs.append(given)
    for _ in range(count):
        graph.append(node := ir.node("Add", [total, given]))
        total = node.outputs[0]
    total.type = given.type
    graph.outputs.append(total)
    return serde.to_proto(ir.Model(graph, ir_version=9, opset_imports={"": 20})).SerializeToString()


def main(folder: Path) -> int:
    ratios, file = mlnet_export.ratios(["text"], folder), folder / "text.onnx"
    texts = mlnet_export.reviews(np.random.default_rng(3), mlnet_export.ROWS)
    long, short = " ".join(texts)[:LONG], texts[: BATCH - 1]
    pyarrow.csv.write_csv(pa.table({"Review": [long, *texts]}), folder / "long.csv")
    peak = peak_megabytes("export", folder / "text.zip", folder / "long.csv", folder / "long.onnx")

    nodes = len(profiled(file, short[:1]))
    session, idle, one = session_of(file), session_of(idle_chain(nodes)), {"x": np.ones(1, np.int64)}
    singles = [feed([text]) for text in texts[:CALLS]]
    seconds = median_seconds(
        {
            "together": lambda: session.run(None, feed([long, *short])),
            "apart": lambda: [session.run(None, feed(part)) for part in ([long], short)],
            "one row": lambda: [session.run(None, single) for single in singles],
            "idle": lambda: [idle.run(None, one) for _ in singles],
        },
        rounds=7,
        clock=time.process_time,
    )
    mixed = (1e3 * seconds[name] for name in ("together", "apart"))
    floor = (1e6 * seconds[name] / CALLS for name in ("one row", "idle"))
    ratios += [
        Ratio("A long text among short ones, beside the two apart", *mixed, 1.5, "ms"),
        Ratio("Peak memory of `export` with that text, beside 2 GB", peak, 2000, 1, "MB"),
        Ratio(f"One row, beside as many nodes ({nodes}) that each add two numbers", *floor, None, "µs"),
    ]
    missed = show(ratios, "Baseline", {"onnxruntime_python": onnxruntime.__version__})
    spent = Counter[str]()
    for operator, microseconds in profiled(file, texts):
        spent[operator] += microseconds
    shares = (f"{operator} {taken / spent.total():.0%}" for operator, taken in spent.most_common(6))
    print(f"\nThe time of {len(texts):,} rows: {', '.join(shares)}")
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
