import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from onnx import AttributeProto, TensorProto, helper
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import bridge
from bridge import serde

NEWER = 99
TEXT = st.text("aé\0 ", max_size=3)
DTYPES = st.sampled_from([1, 2, 7, 9, 10, 11, 16, NEWER])
WIDTHS = {1: 4, 2: 1, 7: 8, 9: 1, 10: 2, 11: 8, 16: 2, NEWER: 3}
SHAPES = st.none() | st.lists(st.none() | st.integers(0, 5) | st.just("N"), max_size=2)
TYPES = st.recursive(
    st.builds(helper.make_tensor_type_proto, DTYPES, SHAPES)
    | st.builds(helper.make_sparse_tensor_type_proto, DTYPES, SHAPES)
    | st.builds(lambda name: onnx.TypeProto(opaque_type={"name": name}, denotation="D"), TEXT),
    lambda inner: (
        st.builds(helper.make_sequence_type_proto, inner)
        | st.builds(helper.make_optional_type_proto, inner)
        | st.builds(helper.make_map_type_proto, st.sampled_from([7, 8, NEWER]), inner)
    ),
    max_leaves=2,
)


def annotated(draw, proto):
    choice = draw(st.integers(0, 7))
    if choice & 1:
        proto.doc_string = draw(TEXT)
    if choice & 2 and hasattr(proto, "metadata_props"):
        proto.metadata_props.add(key=draw(TEXT), value=draw(TEXT))
    if choice & 4:
        proto.MergeFromString(b"\xc0\x3e\x07")
    return proto


def dense(draw, name):
    dtype, count = draw(DTYPES | st.just(8)), draw(st.integers(1, 3))
    proto = TensorProto(name=name, data_type=dtype, dims=[count])
    if dtype == 8:
        proto.string_data.extend(draw(st.binary(max_size=2)) for _ in range(count))
    else:
        size = count * WIDTHS[dtype]
        proto.raw_data = b"\1" * size if dtype == 9 else draw(st.binary(min_size=size, max_size=size))
    return annotated(draw, proto)


def sparse(draw, name):
    values = dense(draw, name)
    return helper.make_sparse_tensor(values, helper.make_tensor("", 7, values.dims, range(*values.dims)), [9])


def node(draw, output, visible, depth):
    inputs = draw(st.lists(st.sampled_from(["", *visible]), max_size=3))
    proto = helper.make_node("F", inputs, [output], overload=draw(st.sampled_from([None, "v2"])))
    makers = {
        "f": lambda: draw(st.floats(width=32)),
        "s": lambda: draw(st.binary(max_size=3)),
        "ss": lambda: [draw(st.binary(max_size=3)), b"\xff"],
        "t": lambda: dense(draw, "t"),
        "sp": lambda: sparse(draw, "sp"),
        "tp": lambda: draw(TYPES),
        "g": lambda: graph(draw, f"{output}/", visible, depth + 1) if depth < 2 else 0,
    }
    for name in draw(st.lists(st.sampled_from([*makers, "g"]), max_size=3, unique=True)):
        proto.attribute.append(annotated(draw, helper.make_attribute(name, makers[name]())))
    return annotated(draw, proto)


def graph(draw, prefix, outer, depth):
    def info(name):
        return annotated(draw, helper.make_value_info(name, draw(TYPES)))

    x, w, s, *made = (f"{prefix}{index}" for index in range(draw(st.integers(4, 5))))
    nodes = [node(draw, name, [*outer, x, w, s, *made[:at]], depth) for at, name in enumerate(made)]
    proto = helper.make_graph(draw(st.permutations(nodes)), "g", [info(x)], [info(made[-1])])
    proto.initializer.append(dense(draw, w))
    proto.sparse_initializer.append(sparse(draw, s))
    proto.value_info.extend(map(info, draw(st.lists(st.sampled_from([w, *made]), max_size=2))))
    proto.quantization_annotation.add(tensor_name=x).quant_parameter_tensor_names.add(key="SCALE", value=w)
    return annotated(draw, proto)


@st.composite
def models(draw):
    model = helper.make_model(graph(draw, "v", [], 0))
    for overload in draw(st.lists(st.sampled_from([None, "v2"]), unique=True)):
        body = node(draw, "r", ["a"], 1)
        body.attribute.add(name="alpha", ref_attr_name="k", type=draw(st.integers(1, 14)))
        function = helper.make_function("my", "F", ["a"], ["r"], [body], [], ["k"], overload=overload)
        model.functions.append(annotated(draw, function))
    if draw(st.booleans()):
        model.training_info.add(algorithm=graph(draw, "t", ["v1"], 2)).update_binding.add(
            key="v1", value="t3"
        )
    return annotated(draw, model)


@settings(derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=HealthCheck)
@given(models())
def test_generated_models_survive_byte_for_byte(model):
    assert serde.to_proto(serde.from_proto(model)).SerializeToString() == model.SerializeToString()


def assert_file_survives(proto, folder):
    (folder / "in.onnx").write_bytes(proto.SerializeToString())
    bridge.save(bridge.load(folder / "in.onnx"), folder / "out.onnx")
    assert (folder / "out.onnx").read_bytes() == proto.SerializeToString()


@pytest.mark.parametrize("labels", [[0, 1, 2], ["a", "b", "é"]])
@pytest.mark.parametrize("classifier", [LogisticRegression(), RandomForestClassifier(3, random_state=0)])
def test_a_classifier_with_zipmap_survives(tmp_path, classifier, labels):
    x = np.arange(24, dtype=np.float32).reshape(12, 2)
    proto = to_onnx(classifier.fit(x, labels * 4), x)
    assert "ZipMap" in [node.op_type for node in proto.graph.node]
    assert_file_survives(proto, tmp_path)


def test_a_newer_attribute_type_and_a_segment_survive(tmp_path):
    attribute = AttributeProto(name="a", ints=[1])
    attribute.MergeFromString(bytes([0xA0, 0x01, NEWER]))
    model = onnx.ModelProto()
    model.graph.node.add(op_type="New", attribute=[attribute])
    model.functions.add(name="F", attribute_proto=[attribute])
    model.graph.initializer.add(name="w", data_type=1, dims=[4], float_data=[1], segment={"end": 1})
    assert_file_survives(model, tmp_path)


def test_a_newer_dtype_moves_with_its_external_data_but_cannot_be_read(tmp_path):
    model, content = onnx.ModelProto(), bytes(range(256)) * 8
    tensor = model.graph.initializer.add(name="w", data_type=NEWER, dims=[5], data_location=1)
    tensor.external_data.add(key="location", value="d")
    (tmp_path / "d").write_bytes(content)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    loaded = bridge.load(tmp_path / "m.onnx")
    bridge.save(loaded, tmp_path / "to" / "m.onnx", external_data="e")
    (stored,) = onnx.load(tmp_path / "to" / "m.onnx").graph.initializer
    assert (stored.data_type, stored.raw_data) == (NEWER, content)
    with pytest.raises(bridge.UnsupportedError, match="unknown element type 99"):
        loaded.graph.initializers["w"].const_value.numpy()
