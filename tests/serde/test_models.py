import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import bridge
from bridge import ir, serde

# Fields 1000 to 1004: a varint, bytes, 32 bits, 64 bits and a group.
UNKNOWN = b"\xc0\x3e\x96\x01\xca\x3e\x02hi\xd5\x3e\xff\xff\xff\xff\xd9\x3e1234567\xff\xe3\x3e\x08\x01\xe4\x3e"


def info(name, shape=("N", 2)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def rich_model():
    """Not one to run: it uses every field once."""
    dense = numpy_helper.from_array(np.ones(2, np.float32), "w")
    sparse = helper.make_sparse_tensor(
        helper.make_tensor("s", TensorProto.FLOAT, [1], [2]), numpy_helper.from_array(np.array([1])), [3]
    )
    zipped = helper.make_sequence_type_proto(helper.make_map_type_proto(8, info("").type))
    branch = helper.make_graph(
        [helper.make_node("Neg", ["later"], ["b"])], "branch", [], [info("b"), info("x")]
    )
    attributes = {"f": 0.1, "i": 0, "s": b"\xff", "t": dense, "sp": sparse, "tp": zipped, "fs": [0.5]}
    attributes |= {"is": [1], "ss": [b"a", b"\xfe"], "ts": [dense], "sps": [sparse], "tps": [zipped]}
    nodes = [
        helper.make_node("If", ["x"], ["y"], "if", then_branch=branch, all=[branch]),
        helper.make_node("F", ["early", "", "w"], ["later", ""], "", "doc", "my", "v2", **attributes),
        helper.make_node("Abs", ["x"], ["early"], domain=""),
    ]
    nodes[1].device_configurations.add(configuration_id="c", pipeline_stage=1)
    inputs = [
        info("x"),
        info("w", None),
        helper.make_value_info("o", helper.make_optional_type_proto(zipped)),
    ]
    inputs.append(onnx.ValueInfoProto(name="q", type={"opaque_type": {"domain": "d", "name": "n"}}))
    inputs[0].type.denotation = "TENSOR"
    inputs[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    declared = [info("early"), info("nowhere"), info("y", [1, 2]), info("later", [None, -1])]
    declared.append(helper.make_sparse_tensor_value_info("s", 1, [3]))
    graph = helper.make_graph(
        nodes, "g", inputs, [info("y"), info("x", None)], [dense], "doc", declared, [sparse]
    )
    graph.quantization_annotation.add(tensor_name="y").quant_parameter_tensor_names.add(
        key="SCALE", value="w"
    )
    body = helper.make_node("Elu", ["a"], ["r"])
    body.attribute.add(name="alpha", ref_attr_name="k", type=AttributeProto.FLOAT)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("my", 1), helper.make_opsetid("", 21)]
    default = helper.make_attribute("d", 1)
    function = helper.make_function("my", "F", ["a"], ["r"], [body], opsets, ["k"], [default], "doc", "v2")
    function.value_info.extend([info("r"), info("a")])
    model = helper.make_model(graph, opset_imports=opsets, functions=[function], domain="", model_version=0)
    model.training_info.add(algorithm=branch, initialization={}).update_binding.add(key="w", value="b")
    model.configuration.add(name="c", num_devices=2)
    for message in messages(model):
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="k", value="v")
            message.doc_string = "doc"
    return model


def messages(proto):
    yield proto
    for field, content in proto.ListFields():
        if field.message_type:
            for child in [content] if hasattr(content, "ListFields") else content:
                yield from messages(child)


def assert_survives(proto):
    assert serde.to_proto(serde.from_proto(proto)).SerializeToString() == proto.SerializeToString()


def test_every_model_that_ships_with_onnx_survives_byte_for_byte():
    paths = list(Path(onnx.__file__).parent.rglob("*.onnx"))
    assert len(paths) > 20
    for path in paths:
        assert serde.to_proto(bridge.load(path)) == onnx.load(path), path


def test_every_field_survives():
    assert_survives(rich_model())


def test_unknown_fields_survive_in_every_message():
    model = rich_model()
    for message in list(messages(model)):
        message.MergeFromString(UNKNOWN)
    assert_survives(model)


def test_each_part_converts_on_its_own():
    model = rich_model()
    graph = model.graph
    parts = [
        graph,
        *model.functions,
        *model.training_info,
        *graph.node,
        *graph.node[1].attribute,
        *graph.input,
    ]
    parts += [*graph.quantization_annotation, *(value.type for value in graph.input)]
    for part in [*parts, graph.input[0].type.tensor_type.shape]:
        assert_survives(part)


def test_text_that_is_not_utf8_survives_but_such_a_name_is_refused():
    encoded = rich_model().SerializeToString()
    assert_survives(onnx.ModelProto.FromString(encoded.replace(b"doc", b"d\xe9c")))
    with pytest.raises(bridge.FormatError, match="not UTF-8"):
        serde.from_proto(onnx.ModelProto.FromString(encoded.replace(b"early", b"\xe9arly")))


def test_uses_resolve_to_values_defined_later_and_outside():
    model = serde.from_proto(rich_model())
    branching, call, absolute = model.graph
    inner = branching.attributes["then_branch"].as_graph()
    assert inner[0].inputs == (call.outputs[0],) and inner.outputs[1] is model.graph.inputs[0]
    assert call.inputs == (absolute.outputs[0], None, model.graph.initializers["w"])
    assert len(call.outputs[0].consumers()) == 3
    assert call.attributes["ss"].value == ("a", b"\xfe")
    assert model.functions[call.op_identifier()].graph[0].attributes["alpha"].ref_attr_name == "k"
    assert str(model.graph.inputs[2].type) == "optional<sequence<map<string,float32[N,2]>>>"


def test_edits_win_over_what_was_read():
    model = serde.from_proto(rich_model())
    x, y = model.graph.inputs[0], model.graph.outputs[0]
    x.type = y.type = ir.TensorType(np.float32, [5])
    model.graph.initializers["w"].name = "v"
    model.graph[2].domain = "other"
    model.opset_imports["my"] = 2
    proto = serde.to_proto(model)
    graph = proto.graph
    assert [value.type for value in (graph.input[0], *graph.output)] == [info("", [5]).type] * 3
    assert [value.name for value in graph.value_info] == ["early", "nowhere", "later", "s"]
    assert graph.input[1].name == graph.initializer[0].name == graph.node[1].input[2] == "v"
    assert graph.node[2].domain == "other"
    assert [(opset.domain, opset.version) for opset in proto.opset_import] == [("", 21), ("my", 2)]


def test_an_attribute_may_leave_out_a_zero_or_its_type():
    assert serde.from_proto(AttributeProto(name="axis", type=AttributeProto.INT)).as_int() == 0
    assert serde.from_proto(AttributeProto(name="pads", ints=[1, 2])).as_ints() == (1, 2)


@pytest.mark.parametrize("value", [1, 0.5, "é", b"\xff", [1, 2], [0.5], ["a", b"\xff"]])
def test_new_attributes_are_written_as_onnx_writes_them(value):
    assert serde.to_proto(ir.node("Op", [], {"a": value}).attributes["a"]) == helper.make_attribute(
        "a", value
    )


def test_a_model_built_in_python_is_valid_and_runs(tmp_path):
    x = ir.val("x", ir.DataType.STRING, [2])
    mask, other = ir.val("mask", const_value=[True, False]), ir.val("other", const_value=["c", "d"])
    graph = ir.Graph([x], [ir.val("y", ir.DataType.STRING, [2])], initializers=[mask, other])
    model = ir.Model(graph, opset_imports={"": 21})
    graph.append(ir.node("Not", [mask]))
    graph.append(ir.node("Where", [graph[0].outputs[0], x, other], outputs=graph.outputs))
    bridge.save(model, tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    (y,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": np.array(["a", "b"], object)})
    assert y.tolist() == ["c", "b"]


def test_a_long_chain_needs_no_recursion():
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(20_000))]
    assert_survives(helper.make_graph(nodes, "g", [info("v0")], [info("v20000")]))


def nested(depth):
    model = onnx.ModelProto()
    graph = model.graph
    for _ in range(depth):
        graph = graph.node.add(op_type="If").attribute.add(name="g", type=AttributeProto.GRAPH).g
    graph.input.append(info("x"))
    return model


def test_subgraphs_nest_up_to_the_limit_and_no_further(tmp_path):
    path = tmp_path / "deep.onnx"
    path.write_bytes(nested(30).SerializeToString())
    assert serde.to_proto(bridge.load(path)) == nested(30)
    for depth in (31, 60):
        path.write_bytes(nested(depth).SerializeToString())
        with pytest.raises(bridge.FormatError, match=r"deep\.onnx: .*nested more than 30 deep"):
            bridge.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no graph"),
        (b"<html>Not found</html>", "not a readable ModelProto"),
        (rich_model().SerializeToString()[:200], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=["empty", "html", "truncated", "lfs"],
)
def test_what_is_no_model_is_named(tmp_path, content, message):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(bridge.FormatError, match=rf"m\.onnx: .*{message}"):
        bridge.load(tmp_path / "m.onnx")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(bridge.MissingFileError, match=r"gone\.onnx"):
        bridge.load(tmp_path / "gone.onnx")


def test_a_damaged_model_loads_and_saves_or_is_a_format_error(tmp_path):
    encoded, generator, path = rich_model().SerializeToString(), random.Random(0), tmp_path / "m.onnx"
    refusals = []
    for _ in range(500):
        damaged = bytearray(encoded)
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        path.write_bytes(damaged)
        try:
            model = bridge.load(path)
        except bridge.FormatError as error:
            refusals.append(str(error))
        else:
            serde.to_proto(model)
    assert 0 < len(refusals) < 500 and all(text.startswith(str(path)) for text in refusals)
