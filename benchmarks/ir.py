"""Proto to IR and back on a chain of 100,000 nodes, beside onnx-ir."""

import gc
import sys
import tracemalloc
from collections.abc import Callable

import onnx
import onnx_ir
from measure import Ratio, median_seconds, show
from onnx import helper

from bridge import serde


def chain(count: int) -> onnx.ModelProto:
    """Named nodes, of which every other has an attribute and every other two inputs."""
    ends = [helper.make_tensor_value_info(f"v{i}", onnx.TensorProto.FLOAT, ["N", 8]) for i in (0, count)]
    nodes = [
        helper.make_node("Add", [f"v{i}", "v0"], [f"v{i + 1}"], f"n{i}")
        if i % 2
        else helper.make_node("LeakyRelu", [f"v{i}"], [f"v{i + 1}"], f"n{i}", alpha=i % 100 / 100)
        for i in range(count)
    ]
    return helper.make_model(helper.make_graph(nodes, "chain", ends[:1], ends[1:]))


def peak_megabytes(work: Callable[[], object]) -> float:
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> int:
    large, small = chain(100_000), chain(10_000)
    trips: dict[str, Callable[[], object]] = {
        "ours": lambda: serde.to_proto(serde.from_proto(large)),
        "peer": lambda: onnx_ir.to_proto(onnx_ir.from_proto(large)),
    }
    # Collecting between the turns keeps one contender's garbage off the other's clock.
    seconds = median_seconds(
        {
            "ours": trips["ours"],
            "collect ours": gc.collect,
            "peer": trips["peer"],
            "collect peer": gc.collect,
            "small": lambda: serde.to_proto(serde.from_proto(small)),
            "collect small": gc.collect,
        }
    )
    ratios = [
        Ratio("Proto to IR and back, 100,000 nodes, beside onnx-ir", seconds["ours"], seconds["peer"], 0.4),
        Ratio("Its peak Python heap", peak_megabytes(trips["ours"]), peak_megabytes(trips["peer"]), 1, "MB"),
        Ratio("That round trip, beside our own of 10,000 nodes", seconds["ours"], seconds["small"], 12),
    ]
    return show(ratios, "onnx-ir", {"onnx": onnx.__version__, "onnx-ir": onnx_ir.__version__})


if __name__ == "__main__":
    sys.exit(main())
