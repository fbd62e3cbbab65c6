"""Mixed runs, a million unless told: no handle may stay, and memory may not grow after the first tenth."""

import gc
import itertools
import sys
from contextlib import suppress

import numpy as np
import onnx.parser
from measure import Ratio, private_megabytes, show

from bridge import BridgeError, dotnet
from bridge.dotnet.host import clr_type

MODEL = """<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
g (float[N,2] x, string[M] text, seq(int64[K]) parts, map(int64, float) pairs, int64 place)
    => (float[N,2] y, string[M] same, seq(int64[K]) more, seq(map(string, float)) maps,
        float[1,2] row, int64[K] part) {
    y = Relu(x)
    same = Identity(text)
    more = Identity(parts)
    maps = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(x)
    row = ai.onnx.ml.DictVectorizer<int64_vocabulary = [1, 2]>(pairs)
    part = SequenceAt(parts, place)
}"""
RELU = '<ir_version: 10, opset_import: ["": 21]> g (float[N,2] x) => (float[N,2] y) { y = Relu(x) }'
ECHO = '<ir_version: 10, opset_import: ["": 21]> g (string[N] x) => (string[N] y) { y = Identity(x) }'


def settled() -> float:
    gc.collect()
    clr_type("System.GC").Collect()
    return private_megabytes()


def main(count: int) -> int:
    if count < 30_000:
        sys.exit("the soak needs at least 30,000 runs, since the first 15,000 are a warm-up")
    options = dotnet.SessionOptions(intra_op_num_threads=1, log_severity_level=4)
    models = map(onnx.parser.parse_model, (MODEL, RELU, ECHO))
    (mixed, relu, echo), numbers = (dotnet.InferenceSession(m, options) for m in models), itertools.count()
    small, large = np.ones((2, 2), np.float32), np.ones((3000, 2), np.float32)
    feed = {"x": small, "text": ["é" * 2000, ""], "parts": [np.arange(900)], "pairs": {1: 0.5}, "place": 0}
    calls = itertools.cycle(
        [
            lambda: relu.run(None, {"x": small}),
            lambda: relu.run(None, {"x": large}),
            lambda: echo.run(None, {"x": np.array([str(next(numbers))], object)}),
            lambda: relu.run_with_ort_values(None, {"x": dotnet.to_ort_value(large)}, dotnet.RunOptions()),
            lambda: mixed.run(None, feed),
            lambda: mixed.run_with_ort_values(None, feed)[3].numpy(),
            lambda: mixed.run(None, feed | {"place": 5}),  # fails in ONNX Runtime
            lambda: mixed.run(None, feed | {"text": ["\udc80"]}),  # fails in Python
        ]
    )
    handles, sizes = dotnet.live_handles(), []
    for share in (max(count // 10, 15_000), count - max(count // 10, 15_000)):
        for call in itertools.islice(calls, share):
            with suppress(BridgeError):
                call()
        sizes.append(settled())
    ratios = [
        Ratio(f"Handles after {count:,} mixed runs, beside before", dotnet.live_handles(), handles, 1, ""),
        Ratio("Private memory then, beside that after a tenth", sizes[1], sizes[0], 1.1, "MB"),
    ]
    return show(ratios, "Before", dotnet.versions())


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
