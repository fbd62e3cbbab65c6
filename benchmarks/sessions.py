"""`dotnet.InferenceSession` beside Python's onnxruntime, plain C# and hand-written pythonnet."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from measure import Ratio, load_project, median_seconds, private_megabytes, show

from bridge import dotnet

RESNET = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
SCRIPT = """import sys, numpy
{}
ort.InferenceSession(sys.argv[1]).run(None, {{"x": numpy.float32([1, 2, 3, 4])}})"""


def model(text: str) -> bytes:
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


RELU = model("g (float[N] x) => (float[N] y) { y = Relu(x) }")
TEXT = model("g (string[N] x) => (string[N] y) { y = Identity(x) }")
KINDS = ["float"] * 7 + ["string"] * 3
ROW = model(
    f"g ({', '.join(f'{kind}[N,1] x{n}' for n, kind in enumerate(KINDS))}) => "
    f"({', '.join(f'{kind}[N,1] y{n}' for n, kind in enumerate(KINDS))})"
    f"{{ {' '.join(f'y{n} = Identity(x{n})' for n in range(len(KINDS)))} }}"
)
ZIP_MAP = model("""g (float[N,3] x) => (seq(map(int64, float)) y)
    { y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1, 2]>(x) }""")


def session(ort: Any, content: bytes) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return ort.InferenceSession(content, options)


def repeated(call: Callable[..., object], times: int, *arguments: object) -> Callable[[], None]:
    def loop() -> None:
        for _ in range(times):
            call(*arguments)

    return loop


def by_hand(managed: Any) -> Callable[[Any], Any]:
    """Relu as a careful user of pythonnet writes it, with no copy in or out."""
    from Microsoft.ML import OnnxRuntime as Ort
    from System import Array, Int64, IntPtr

    options, float_ = Ort.RunOptions(), Ort.Tensors.TensorElementType.Float
    memory, names = Ort.OrtMemoryInfo.DefaultInstance, (managed.InputNames, managed.OutputNames)
    wrap = Ort.OrtValue.CreateTensorValueWithData

    def run(x: Any) -> Any:
        shape, y = Array[Int64](x.shape), np.empty_like(x)
        given, taken = (wrap(memory, float_, shape, IntPtr(a.ctypes.data), a.nbytes) for a in (x, y))
        managed.Run(options, names[0], Array[Ort.OrtValue]([given]), names[1], Array[Ort.OrtValue]([taken]))
        given.Dispose(), taken.Dispose()
        return y

    return run


def runs(
    work: str, content: bytes, x: Any, times: int, limits: dict[str, float], rounds: int = 15
) -> list[Ratio]:
    from Floor import Plain

    ours, theirs = session(dotnet, content), session(onnxruntime, content)
    feed, items, shape = (
        {ours.get_inputs()[0].name: x},
        dotnet.to_clr_array(x.ravel()),
        dotnet.to_clr_array(x.shape),
    )
    contenders = {
        "ours": repeated(ours.run, times, None, feed),
        "onnxruntime": repeated(theirs.run, times, None, feed),
        "plain C#": partial(Plain.Run, ours.clr, items, shape, times),
    }
    if content is RELU:
        contenders["pythonnet by hand"] = repeated(by_hand(ours.clr), times, x)
    seconds = {name: total / times for name, total in median_seconds(contenders, rounds).items()}
    unit, scale = ("µs", 1e6) if seconds["ours"] < 1e-3 else ("ms", 1e3)
    mine = seconds.pop("ours") * scale
    return [
        Ratio(f"{work}, beside {peer}", mine, s * scale, limits.get(peer), unit, charted=True)
        for peer, s in seconds.items()
    ]


def rows() -> Ratio:
    """What a tabular model gets. The texts change from call to call, as they do in a service."""
    feeds = [
        {
            f"x{n}": np.float32([[row]]) if kind == "float" else np.array([[f"city {row}"]], object)
            for n, kind in enumerate(KINDS)
        }
        for row in range(200)
    ]

    def each(run: Callable[..., object]) -> None:
        for feed in feeds:
            run(None, feed)

    contenders = {ort.__name__: partial(each, session(ort, ROW).run) for ort in (dotnet, onnxruntime)}
    micros = (1e6 * seconds / len(feeds) for seconds in median_seconds(contenders, 300).values())
    return Ratio("A row of 7 floats and 3 texts, beside onnxruntime", *micros, 1.5, "µs", charted=True)


def round_trips() -> list[Ratio]:
    arrays = {size: np.ones(size, np.uint8) for size in (2**30, 2**10)}

    def trip(array: Any) -> Any:
        return dotnet.from_ort_value(dotnet.to_ort_value(array)).numpy()

    large, small = median_seconds(
        {str(size): repeated(trip, 2000, a) for size, a in arrays.items()}, 15
    ).values()
    before, kept = private_megabytes(), trip(arrays[2**30])
    assert kept.size == 2**30
    return [
        Ratio("`to_ort_value` and back, 1 GiB beside 1 KiB", large * 500, small * 500, 2, "µs"),
        Ratio("Private memory with that value, beside before", private_megabytes(), before, 1.01, "MB"),
    ]


def threads() -> list[Ratio]:
    """The machine decides what a second thread gains, so the limit is onnxruntime's own gain in this run."""
    content = model("g (float[N,N] x) => (float[N,N] y) { y = MatMul(x, x) }")
    contenders: dict[str, Callable[[], object]] = {}
    with ThreadPoolExecutor(2) as pool:
        for ort in (dotnet, onnxruntime):
            work = repeated(session(ort, content).run, 200, None, {"x": np.ones((256, 256), np.float32)})
            contenders[f"two {ort}"] = lambda work=work: wait([pool.submit(work), pool.submit(work)])
            contenders[f"one {ort}"] = repeated(work, 2)
        seconds = list(median_seconds(contenders, 45).values())
    ours = Ratio("400 MatMuls on two threads, beside one", *seconds[:2])
    theirs = Ratio("The same, both on onnxruntime", *seconds[2:])
    shares = (100 * row.value for row in (ours, theirs))
    return [ours, theirs, Ratio("Two threads' share of one's time, beside onnxruntime's", *shares, 1, "%")]


def scripts(folder: Path) -> Ratio:
    (folder / "relu.onnx").write_bytes(RELU)
    # Both run from bytecode, as installed packages do, whatever the checkout has.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    contenders = {
        line: partial(
            subprocess.run,
            [sys.executable, "-c", SCRIPT.format(line), folder / "relu.onnx"],
            check=True,
            env=env,
        )
        for line in ("from bridge import dotnet as ort", "import onnxruntime as ort")
    }
    seconds = median_seconds(contenders, 21).values()
    return Ratio("A whole script, beside onnxruntime", *seconds, 2.5, charted=True)


def main(folder: Path) -> int:
    load_project("PlainSession", folder)
    words = np.array([f"word {number}" for number in range(100_000)], object)
    ratios = [
        *runs("Relu on 4 floats", RELU, np.ones(4, np.float32), 1000, {"onnxruntime": 1.2}, 300),
        rows(),
        *runs("Relu on 64 MiB", RELU, np.ones(2**24, np.float32), 1, {"onnxruntime": 1.1}, 100),
        *runs(
            "ResNet-50", RESNET.read_bytes(), np.ones((1, 3, 224, 224), np.float32), 1, {"plain C#": 1.02}, 40
        ),
        *runs("100,000 strings", TEXT, words, 3, {"onnxruntime": 1.05}),
        *runs("ZipMap, 10,000 rows", ZIP_MAP, np.ones((10_000, 3), np.float32), 3, {"plain C#": 0.7}),
        *round_trips(),
        *threads(),
        scripts(folder),
    ]
    return show(ratios, "Peer", dotnet.versions() | {"onnxruntime_python": onnxruntime.__version__})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
