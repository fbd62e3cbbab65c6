import sys

import onnx
import pytest

from bridge import InvalidValueError, ir, passes, serde
from bridge.passes.names import FreshNames

HEADER = '<ir_version: 10, opset_import: ["": 18, "l": 1]>'
FUNCTION = '<domain: "l", opset_import: ["": 18]> F (a) => (b) { b = Abs(a) }'
SOURCES = {
    "eliminate_identities": "Identity(x)",
    "eliminate_common_subexpressions": "Neg(x)",
    "lift_constants_to_initializers": "Constant<value_floats = [1.0]>()",
    "deduplicate_initializers": "Constant<value_floats = [1.0]>()",
    "inline_functions": "l.F(x)",
}


def wide(source, width, as_outputs=False):
    names = [f"v{i}" for i in range(width)]
    outputs = ", ".join(f"float[1] {name}" for name in (["y", *names] if as_outputs else ["y"]))
    nodes = "\n".join(f"{name} = {source}" for name in names)
    graph = f"g (float[1] x) => ({outputs}) {{ {nodes} y = Sum({', '.join(names)}) }}"
    return serde.from_proto(onnx.parser.parse_model(HEADER + graph + FUNCTION))


def lines_run(work, model):
    """A measure of work that, unlike time, is the same in every run."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        assert work(model)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(
    ("name", "as_outputs"), [*((name, False) for name in SOURCES), ("inline_functions", True)]
)
def test_the_work_grows_with_the_width_and_no_faster(name, as_outputs):
    counts = []
    for width in (50, 500):
        model = wide(SOURCES[name], width, as_outputs)
        if name == "deduplicate_initializers":
            passes.lift_constants_to_initializers(model)
        counts.append(lines_run(getattr(passes, name), model))
        passes.check(model)
        total = model.graph[-1]
        assert len(total.inputs) == width
        assert len(set(total.inputs)) == (width if name.startswith(("lift", "inline")) else 1)
        assert all(value.consumers() == (total,) for value in set(total.inputs))
    assert counts[1] <= 11 * counts[0]


def test_an_inlined_call_leaves_its_output_in_place_and_cycles_are_still_refused():
    model = wide("l.F(x)", 2, as_outputs=True)
    outputs = list(model.graph.outputs)
    passes.inline_functions(model)
    assert model.graph.outputs == outputs
    assert [(v.name, v.producer().op_type) for v in outputs] == [("y", "Sum"), ("v0", "Abs"), ("v1", "Abs")]
    with pytest.raises(InvalidValueError, match="cycle"):
        model.graph[0].replace_input_with(0, outputs[0])


def test_a_pass_sees_the_edits_made_since_the_last_one():
    model = wide("Neg(x)", 2)
    assert not passes.remove_unused_nodes(model)
    model.graph.append(ir.node("Abs", model.graph.inputs))
    assert passes.remove_unused_nodes(model)
    assert not passes.remove_unused_nodes(model)


def test_a_numbered_name_is_not_handed_out_again_as_a_stem():
    fresh = FreshNames({"a", "a_2"})
    stems = ["a", "a", "a_1", "a_4", "a", "a_01", "b", "b"]
    assert [fresh.like(s) for s in stems] == ["a_1", "a_3", "a_1_1", "a_4", "a_5", "a_01", "b", "b_1"]
