"""The peer of `conform`: case folders run in one process, with onnx, onnxruntime and numpy alone."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def read(path: Path, declared: onnx.ValueInfoProto) -> Any:
    match declared.type.WhichOneof("value"):
        case "sequence_type":
            return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
        case "optional_type":
            return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
        case _:
            return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()))


def agrees(actual: Any, expected: Any) -> bool:
    if expected is None:
        return actual is None
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(agrees, actual, expected))
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return False
    if expected.dtype.kind == "f":
        return np.allclose(actual, expected, rtol=1e-3, atol=1e-7, equal_nan=True)
    return np.array_equal(actual, expected)


def passes(folder: Path, options: Any) -> bool:
    graph = onnx.load(folder / "model.onnx").graph
    data = folder / "test_data_set_0"
    feeds = {value.name: read(data / f"input_{i}.pb", value) for i, value in enumerate(graph.input)}
    expected = [read(data / f"output_{i}.pb", value) for i, value in enumerate(graph.output)]
    try:
        actual = onnxruntime.InferenceSession(str(folder / "model.onnx"), options).run(None, feeds)
    except Exception:
        return False
    return agrees(actual, expected)


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    folders = sorted(model.parent for model in Path(sys.argv[1]).glob("*/model.onnx"))
    print(f"{sum(passes(folder, options) for folder in folders)} of {len(folders)}")


if __name__ == "__main__":
    main()
