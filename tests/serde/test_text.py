import numpy as np
import onnx.parser
import pytest
from onnx import helper, numpy_helper

from bridge import ir, serde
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


def holding(tensor):
    """A model with the tensor as an initializer and, without a name, in a Constant."""
    unnamed = onnx.TensorProto.FromString(tensor.SerializeToString())
    unnamed.ClearField("name")
    node = helper.make_node("Constant", [], ["c"], value=unnamed)
    return serde.from_proto(helper.make_model(helper.make_graph([node], "g", [], [], [tensor])))


def through_text(tensor):
    graph = serde.from_onnx_text(serde.to_onnx_text(holding(tensor))).graph
    return graph.initializers["w"].const_value, graph[0].attributes["value"].value


NUMERIC = [name for name in onnx.TensorProto.DataType.keys() if name not in ("UNDEFINED", "STRING")]  # noqa: SIM118


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("dims", [[], [0], [3], [32, 64]])
def test_every_dtype_survives_text_bit_for_bit(name, dims):
    dtype = ir.DataType[name]
    bits = int(np.prod(dims)) * dtype.bitwidth
    raw = np.random.default_rng(0).integers(0, 2 if name == "BOOL" else 256, -(-bits // 8), np.uint8)
    if bits % 8:
        raw[-1] &= 2 ** (bits % 8) - 1
    for back in through_text(onnx.TensorProto(name="w", data_type=dtype, dims=dims, raw_data=raw.tobytes())):
        assert (back.dtype, list(back.shape), back.tobytes()) == (dtype, dims, raw.tobytes())


@pytest.mark.parametrize("bits", [1, 0x00800000, 0x7F800001, 0x7FC00000, 0xFFC00000, 0xFFC00123, 0xFF800000])
def test_subnormals_and_nans_survive_text(bits):
    array = np.array(bits, np.uint32).view(np.float32)
    assert [back.tobytes() for back in through_text(numpy_helper.from_array(array, "w"))] == [
        array.tobytes()
    ] * 2


@pytest.mark.parametrize("strings", [[b'a"\\', b"", "é # {".encode()], [b"\0\r\n", b"", b"\xff"]])
def test_strings_survive_text(strings):
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.STRING, dims=[3], string_data=strings)
    assert [back.string_data() for back in through_text(tensor)] == [strings] * 2


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.bool_, np.complex64])
def test_onnx_reads_our_text(dtype):
    array = np.array([0, -2, 1]).astype(dtype)
    parsed = onnx.parser.parse_model(serde.to_onnx_text(holding(numpy_helper.from_array(array, "w"))))
    np.testing.assert_array_equal(numpy_helper.to_array(parsed.graph.initializer[0]), array, strict=True)


@pytest.mark.parametrize("digits", ["zz", "0100"])
def test_bad_hexadecimal_data_is_refused(digits):
    with pytest.raises(FormatError, match="tensor 'w'"):
        serde.from_onnx_text(f'<ir_version: 10> g () => () <float[1] w = ["hex": "{digits}"]> {{}}')
