import numpy as np
import pytest
from onnx import helper, numpy_helper

from bridge import serde
from bridge.errors import FormatError, UnsupportedError


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_survive_text_bit_for_bit(dtype):
    weights = np.array([1 / 3, -0.0, 1e-10, 16777215, -np.pi, np.finfo(dtype).max], dtype)
    node = helper.make_node("LeakyRelu", ["w"], ["y"], alpha=1 / 3)
    tensor = numpy_helper.from_array(weights, "w")
    output = helper.make_tensor_value_info("y", tensor.data_type, [6])
    model = serde.from_proto(helper.make_model(helper.make_graph([node], "g", [], [output], [tensor])))
    graph = serde.to_proto(serde.from_onnx_text(serde.to_onnx_text(model))).graph
    assert numpy_helper.to_array(graph.initializer[0]).tobytes() == weights.tobytes()
    assert graph.node[0].attribute[0].f == node.attribute[0].f


def test_deep_nesting_is_refused():
    with pytest.raises(FormatError, match="nests"):
        serde.from_onnx_text("g (" + "seq(" * 100_000)


def test_attribute_defaults_are_not_dropped_silently():
    model = serde.from_onnx_text("""
        <ir_version: 10, opset_import: ["": 18, "l": 1]> g (float[2] x) => (float[2] y) { y = l.f(x) }
        <domain: "l", opset_import: ["": 18]>
        f <k: float = 0.25> (i) => (o) { o = LeakyRelu <alpha: float = @k> (i) }""")
    with pytest.raises(UnsupportedError, match="attribute defaults"):
        serde.to_onnx_text(model)
