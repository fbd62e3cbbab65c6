import numpy as np
import pytest

from bridge import BridgeError, InvalidValueError, ir


def loose(*names):
    return [ir.node("Op", [], name=name) for name in names]


def names(nodes):
    return "".join(node.name for node in nodes)


def chain():
    x = ir.val("x", np.float32, [2])
    first = ir.node("Add", [x, x])
    second = ir.node("Clip", [first.outputs[0], None, x])
    return ir.Graph([x], second.outputs, nodes=[first, second]), x, first, second


def test_values_know_their_producer_uses_and_roles():
    graph, x, first, second = chain()
    assert x.uses() == ((first, 0), (first, 1), (second, 2))
    assert (x.producer(), x.graph, x.is_graph_input(), x.is_graph_output()) == (None, graph, True, False)
    y = graph.outputs.pop()
    assert (y.producer(), y.index(), y.graph, y.is_graph_output()) == (second, 0, graph, False)


def test_replacing_an_input_moves_just_that_use():
    _, x, first, second = chain()
    other = ir.val("other")
    first.replace_input_with(0, other)
    assert (x.uses(), other.uses()) == (((first, 1), (second, 2)), ((first, 0),))
    first.replace_input_with(1, None)
    assert x.consumers() == (second,)


def test_an_iteration_sees_nodes_inserted_ahead_and_none_removed():
    a, b, c, d = loose(*"abcd")
    graph, seen = ir.Graph(nodes=[a, b, c, d]), []
    for node in graph:
        seen.append(node)
        if node is a:
            graph.insert_before(a, loose("x"))
            graph.remove([a, b])
        elif node is c:
            graph.insert_after(c, loose("y", "z"))
        elif node is d:
            graph.remove(d)
            graph.extend(loose("e"))
    assert (names(seen), names(graph), len(graph)) == ("acyzde", "xcyze", 5)
    assert (graph[1].name, graph[-2].name) == ("c", "z")


def test_a_backward_iteration_can_remove_a_whole_chain():
    graph, x, *_ = chain()
    graph.outputs.clear()
    for node in reversed(graph):
        graph.remove(node)
    assert (len(graph), x.uses()) == (0, ())


def test_a_refused_edit_changes_nothing():
    graph, x, first, second = chain()
    (fresh,) = loose("n")
    for edit, message in [
        (lambda: graph.remove(first), "Clip still uses"),
        (lambda: graph.remove([first, second]), "is a graph output"),
        (lambda: graph.extend([fresh, first]), "already"),
        (lambda: graph.extend([fresh, fresh]), "twice"),
        (lambda: graph.insert_after(fresh, loose("m")), "is not in graph"),
        (lambda: graph.inputs.append(first.outputs[0]), "Add produces it"),
        (lambda: graph.outputs.append("y"), "must be an ir.Value"),
        (lambda: graph.register_initializer(x), "needs a const_value"),
        (lambda: ir.Graph([x]), "another graph"),
        (lambda: ir.node("Neg", [x], outputs=first.outputs), "already defined"),
        (lambda: ir.node("Add", [x, "y"]), "input 1 must be an ir.Value"),
    ]:
        with pytest.raises(BridgeError, match=message):
            edit()
    assert (list(graph), graph.inputs, graph.outputs) == ([first, second], [x], second.outputs)
    assert (len(x.uses()), fresh.graph, x.graph) == (3, None, graph)


def test_removing_a_node_releases_what_its_subgraphs_captured():
    x = ir.val("x")
    inner = ir.node("Neg", [x], name="i")
    branch = ir.Graph([], inner.outputs, nodes=[inner])
    outer = ir.node("If", [], {"then_branch": branch}, name="o")
    graph = ir.Graph([x], nodes=[outer])
    assert (names(graph.all_nodes()), list(graph.subgraphs())) == ("oi", [branch])
    graph.remove(outer)
    assert x.uses() == ()


def test_a_renamed_initializer_keeps_its_place():
    a, b = ir.val("a", const_value=1), ir.val("b", const_value=2)
    graph = ir.Graph(initializers=[a, b])
    a.name = "c"
    with pytest.raises(InvalidValueError, match="initializer 'b' already"):
        a.name = "b"
    assert list(graph.initializers.items()) == [("c", a), ("b", b)]
    del graph.initializers["c"]
    assert (a.is_initializer(), a.graph) == (False, None)


def test_a_model_names_its_values_without_a_clash():
    graph, x, first, second = chain()
    x.name = "val_0"
    ir.Model(graph)
    assert {x.name, first.outputs[0].name, second.outputs[0].name} == {"val_0", "val_1", "val_2"}


def test_a_new_constant_brings_its_type():
    weights = ir.val("w", const_value=[1.0])
    weights.const_value = ir.tensor([1, 2])
    assert str(weights.type) == "int64[2]"
    with pytest.raises(TypeError, match=r"ir\.tensor"):
        weights.const_value = np.zeros(2)
