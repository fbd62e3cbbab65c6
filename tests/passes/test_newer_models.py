import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from bridge import FormatError, passes, serde

EDITS = sorted(set(passes.__all__) - {"check", "infer_shapes"})


def unreadable(kind, name, fill, size):
    tensor = TensorProto(name=name, dims=[size], raw_data=bytes([fill]) * size, doc_string="doc")
    tensor.data_type = 99 if kind == "newer" else TensorProto.UINT8
    if kind == "segment":
        tensor.segment.begin, tensor.segment.end = 0, size
    return tensor


def model_with(kind, size):
    """Pairs that differ only in their bytes: initializers, sparse ones, constants, and arguments of calls."""
    indices = numpy_helper.from_array(np.arange(size))
    dense = [unreadable(kind, f"w{i}", i, size) for i in (0, 1)]
    sparse = [helper.make_sparse_tensor(unreadable(kind, f"s{i}", i, size), indices, [size]) for i in (2, 3)]
    nodes = [helper.make_node("Constant", [], [f"c{i}"], value=unreadable(kind, "", i, size)) for i in (4, 5)]
    nodes += [
        helper.make_node("F", [], [f"c{i}"], domain="l", value=unreadable(kind, "", i, size)) for i in (6, 7)
    ]
    nodes.append(helper.make_node("Use", ["w0", "w1", "s2", "s3", "c4", "c5", "c6", "c7"], ["y"], domain="x"))
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])
    graph = helper.make_graph(nodes, "g", [], [y], dense, sparse_initializer=sparse)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("l", 1), helper.make_opsetid("x", 1)]
    body = helper.make_node("Constant", [], ["r"])
    body.attribute.add(name="value", ref_attr_name="value", type=onnx.AttributeProto.TENSOR)
    function = helper.make_function("l", "F", [], ["r"], [body], opsets, ["value"])
    return helper.make_model(graph, opset_imports=opsets, functions=[function], ir_version=10)


@pytest.mark.parametrize("kind", ["newer", "segment"])
@pytest.mark.parametrize("name", EDITS)
def test_unreadable_tensors_keep_their_bytes_and_are_not_merged(name, kind):
    source = model_with(kind, 4)
    model = serde.from_proto(source)
    getattr(passes, name)(model)
    graph = serde.to_proto(model).graph
    tensors = {t.name: t for t in (*graph.initializer, *(s.values for s in graph.sparse_initializer))}
    tensors |= {node.output[0]: node.attribute[0].t for node in graph.node[:-1]}
    used = [tensors[name] for name in graph.node[-1].input]
    assert [t.raw_data for t in used] == [bytes([i]) * 4 for i in range(8)]
    assert {t.data_type for t in used} == {source.graph.initializer[0].data_type}
    assert {t.HasField("segment") for t in used} == {kind == "segment"}


@pytest.mark.parametrize("size", [4, 2000])
def test_onnx_sees_the_stored_element_type_of_a_segment(size):
    model = serde.from_proto(model_with("segment", size))
    passes.check(model)
    passes.infer_shapes(model)
    assert str(model.graph.value("c4").type) == f"uint8[{size}]"


@pytest.mark.parametrize("size", [4, 2000])
@pytest.mark.parametrize("name", ["check", "infer_shapes"])
def test_onnx_refuses_a_newer_element_type_by_its_number(name, size):
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [size])
    graph = helper.make_graph(
        [helper.make_node("Abs", ["w"], ["y"])], "g", [], [y], [unreadable("newer", "w", 1, size)]
    )
    model = serde.from_proto(source := helper.make_model(graph))
    with pytest.raises(FormatError, match="99"):
        getattr(passes, name)(model)
    assert serde.to_proto(model) == source


def test_nodes_that_differ_in_an_attribute_of_a_newer_type_are_not_merged():
    nodes = [helper.make_node("Abs", ["x"], [name]) for name in "abc"]
    for node, content in zip(nodes, (1, 2, 1), strict=True):
        # Type (field 20) 99, with its value in field 50.
        node.attribute.add(name="new").MergeFromString(bytes([0xA0, 1, 99, 0x90, 3, content]))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([*nodes, helper.make_node("Sum", ["a", "b", "c"], ["y"])], "g", [x], [y])
    model = serde.from_proto(helper.make_model(graph))
    passes.eliminate_common_subexpressions(model)
    assert [value.name for value in model.graph[-1].inputs] == ["a", "b", "a"]
