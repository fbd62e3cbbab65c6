import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser


@pytest.fixture
def write_case(tmp_path):
    """Writes a case with onnx alone, from a graph in its text format and (inputs, outputs) pairs."""

    def write(name, graph, *data_sets, opset=21):
        folder = tmp_path / "cases" / name
        folder.mkdir(parents=True)
        model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "nobody": 1]> g {graph}')
        onnx.save(model, folder / "model.onnx")
        for number, sides in enumerate(data_sets):
            data = folder / f"test_data_set_{number}"
            data.mkdir()
            for side, values in zip(("input", "output"), sides, strict=True):
                for index, value in enumerate(values):
                    tensor = value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(value)
                    onnx.save_tensor(tensor, data / f"{side}_{index}.pb")
        return folder

    return write


@pytest.fixture
def write_neg(write_case):
    def write(name, expected=(-1, 2)):
        graph = "(float[2] x) => (float[2] y) { y = Neg(x) }"
        return write_case(name, graph, ([np.float32([1, -2])], [np.float32(expected)]))

    return write


@pytest.fixture
def write_endless(write_case):
    graph = """(int64 n, bool go, float x) => (float y) {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float v) => (bool d, float w) {
            d = Identity(c)
            w = Neg(v)
        }>
    }"""
    one = np.array(1, np.float32)
    return lambda name: write_case(name, graph, ([np.array(2**62), np.array(True), one], [one]))
