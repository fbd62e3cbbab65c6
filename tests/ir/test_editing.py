import copy
import pickle

import numpy as np
import onnxruntime
import pytest

from bridge import BridgeError, ir, serde

TEXT = """<ir_version: 10, opset_import: ["" : 21]>
main (float[1] x, bool c) => (float[1] y) <float[1] w = {2}, float[1] a> {
  a = Neg(x)  b = Mul(a, w)
  y = If(c) <then_branch = t () => (float[1] p) { p = Abs(b) },
             else_branch = e () => (float[1] q) { q = Neg(b) }>
}"""


def run(model, **feed):
    session = onnxruntime.InferenceSession(serde.to_proto(model).SerializeToString())
    feed = {name: np.float32([number]) for name, number in feed.items()}
    return [out.item() for out in session.run(None, {**feed, "c": np.array(True)})]


def test_an_edit_that_would_break_the_graph_changes_nothing():
    model = serde.from_onnx_text(TEXT)
    graph, before = model.graph, serde.to_proto(model)
    x, a, b, y = map(graph.value, "xaby")
    inner = next(graph.subgraphs()).outputs[0]
    for edit, message in [
        (lambda: x.replace_all_uses_with(y), "cycle"),
        (lambda: graph.replace(graph[0], ir.node("Abs", [y])), "cycle"),
        (lambda: b.replace_all_uses_with(inner), "not visible"),
        (lambda: graph.append(ir.node("Abs", [ir.val("z")])), "defined nowhere"),
        (lambda: setattr(a, "name", "p"), "already"),
        (lambda: graph.add_initializer(1, name="b"), "already"),
        (lambda: graph.initializers.pop("w"), "in use"),
        (lambda: ir.extract(model, ["a"], ["y"]), "need 'c'"),
        (lambda: ir.Sequence(3), "list"),
        (lambda: ir.SparseTensor([1], [0], ["N"]), "ints"),
        (lambda: serde.from_onnx_text("main ("), "text syntax"),
    ]:
        with pytest.raises(BridgeError, match=message):
            edit()
        assert serde.to_proto(model) == before


def test_edited_and_extracted_models_run():
    model = serde.from_onnx_text(serde.to_onnx_text(serde.from_onnx_text(TEXT)))
    assert run(ir.extract(model, ["a", "c"], ["y"]), a=5) == [10]
    edited = model.clone()
    graph = edited.graph
    graph.replace(graph[1], ir.node("Add", [graph.value("a"), graph.add_initializer(1, np.float32)]))
    graph.expose("a")
    assert (run(edited, x=3), run(model, x=3)) == ([2, -3], [6])


def test_a_rename_reaches_annotations_and_bindings_and_prints_escaped():
    model = serde.from_onnx_text(TEXT)
    model.graph.quantization_annotations.append(ir.QuantizationAnnotation("a", {"SCALE": "w"}))
    model.training_info.append(ir.TrainingInfo(update_binding={"w": "b"}))
    model.graph.value("w").name = "v\x1b"
    assert model.graph.quantization_annotations[0].parameters == {"SCALE": "v\x1b"}
    assert model.training_info[0].update_binding == {"v\x1b": "b"}
    assert "  %b = Mul(%a, %v\\x1b)" in str(model).splitlines()


def test_a_chain_deeper_than_the_stack_sorts_and_copies():
    values = [ir.val("x")]
    for _ in range(2000):
        values += ir.node("Neg", values[-1:]).outputs
    nodes = [value.producer() for value in values[1:]]
    model = ir.Model(ir.Graph(values[:1], values[-1:], nodes=nodes[::-1]))
    model.graph.sort()
    assert list(model.graph) == nodes
    for source in (model, serde.from_onnx_text(TEXT)):
        for made in (source.clone(), copy.deepcopy(source), pickle.loads(pickle.dumps(source))):
            assert serde.to_proto(made) == serde.to_proto(source)
            assert made.graph.inputs[0].consumers() == (made.graph[0],)


def test_dlpack_shares_memory():
    array = np.arange(3.0)
    assert np.shares_memory(np.from_dlpack(ir.tensor(array)), array)


def test_a_use_is_not_moved_to_a_value_whose_name_is_hidden_there():
    model = serde.from_onnx_text("""<ir_version: 10, opset_import: ["": 21]>
        g (float x, int64 n, bool go) => (float y) { a = Neg(x) b = Identity(a)
            y = Loop(n, go, x) <body = h (int64 i, bool c, float a) => (bool c, float s) { s = Add(a, b) }>
        }""")
    before = serde.to_proto(model)
    with pytest.raises(ValueError, match="hidden in graph 'h'"):
        model.graph.value("b").replace_all_uses_with(model.graph.value("a"))
    assert serde.to_proto(model) == before
