"""Opening, saving and running 3 GiB of external weights, beside onnx-ir. It reads /proc, so needs Linux."""

import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir
from measure import Ratio, private_megabytes, show
from onnx import helper

import bridge
from bridge import dotnet

PARTS, SIZE, LIMIT_MB = 12, 2**28, 200


def write_model(folder: Path) -> Path:
    nodes = [helper.make_node("Gather", [f"w{n}", "i"], [f"g{n}"]) for n in range(PARTS)]
    nodes.append(helper.make_node("Sum", [node.output[0] for node in nodes], ["y"]))
    index, y = helper.make_tensor_value_info("i", 7, [1]), helper.make_tensor_value_info("y", 1, [1])
    graph = helper.make_graph(nodes, "g", [index], [y])
    with (folder / "in.data").open("wb") as file:
        for n in range(PARTS):
            tensor = graph.initializer.add(name=f"w{n}", data_type=1, dims=[SIZE // 4])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "in.data", "offset": n * SIZE, "length": SIZE}.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(np.full(SIZE // 4, n, np.float32).data)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, folder / "in.onnx")
    return folder / "in.onnx"


def measured(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the seconds, and the most private memory that the work added, sampled every 2 ms."""
    samples, done = [private_megabytes()], threading.Event()

    def sample() -> None:
        while not done.wait(0.002):
            samples.append(private_megabytes())

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    done.set()
    thread.join()
    return result, seconds, max(*samples, private_megabytes()) - samples[0]


def main() -> int:
    dotnet.start()
    with tempfile.TemporaryDirectory() as name:
        source, out = write_model(Path(name)), Path(name) / "out.onnx"
        ours, _, opening = measured(lambda: bridge.load(source))
        peer, _, peer_opening = measured(lambda: onnx_ir.load(source))
        _, seconds, saving = measured(lambda: bridge.save(ours, out, external_data="ours.data"))
        out.with_name("ours.data").unlink()
        _, peer_seconds, peer_saving = measured(lambda: onnx_ir.save(peer, out, external_data="peer.data"))
        out.with_name("peer.data").unlink()
        (y,), _, running = measured(lambda: dotnet.InferenceSession(ours).run(None, {"i": np.array([-1])}))
    assert y[0] == sum(range(PARTS))
    print(f"onnx-ir adds {peer_opening:.1f} MB to open the model, and {peer_saving:.1f} MB to save it.\n")
    added = max(opening, saving, running)
    ratios = [
        Ratio("Memory to open, save or run a 3 GiB model, beside 200 MB", added, LIMIT_MB, 1, "MB"),
        Ratio("Time to save it, beside onnx-ir", seconds, peer_seconds),
    ]
    return show(ratios, "Peer", {"onnx-ir": onnx_ir.__version__})


if __name__ == "__main__":
    sys.exit(main())
