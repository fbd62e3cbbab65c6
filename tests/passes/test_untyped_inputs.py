"""onnx's inference of some operators crashes if a custom operator leaves their input untyped."""

import onnx
import pytest

from bridge import ir, passes, serde
from bridge.errors import FormatError

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 1, "my": 1]>'
MATCH = 'RegexFullMatch<pattern = "a">'
BODIES = {
    "regex": f"v = {MATCH}(u)",
    "labels": 'v = ai.onnx.ml.LabelEncoder<classes_strings = ["a"]>(u)',
    "dictionary": 'v = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a"]>(u)',
    "later": f"w = Identity(u)  v = {MATCH}(w)",
    "captured": f"""v = If(c) <then_branch = a () => (bool[2] p) {{ p = {MATCH}(u) }},
                              else_branch = b () => (bool[2] q) {{ q = {MATCH}(u) }}>""",
}


def parse(nodes):
    graph = f"g (string[2] x, bool c) => (string[2] y) {{ {nodes}  y = Identity(x) }}"
    return onnx.parser.parse_model(HEADER + graph)


@pytest.mark.parametrize("body", ["regex", "later", "captured"])
def test_an_input_may_stay_untyped(body):
    model = serde.from_proto(parse(f"u = my.Custom(x)  {BODIES[body]}"))
    passes.check(model)
    passes.infer_shapes(model)
    assert next(iter(model.graph)).outputs[0].type is None


@pytest.mark.parametrize("body", ["labels", "dictionary"])
def test_an_operator_that_takes_its_type_from_an_untyped_input_is_refused(body):
    with pytest.raises(FormatError, match="the model is not valid"):
        passes.check(serde.from_proto(parse(f"u = my.Custom(x)  {BODIES[body]}")))


@pytest.mark.parametrize("run", [passes.check, passes.infer_shapes])
def test_a_crash_inside_a_function_is_an_error_and_the_next_call_works(run):
    proto = parse("r = my.F(x)")
    header = '<domain: "my", opset_import: ["": 21, "my": 1]>'
    proto.functions.append(
        onnx.parser.parse_function(f"{header} F (x) => (v) {{ u = my.Custom(x)  {BODIES['regex']} }}")
    )
    model = serde.from_proto(proto)
    with pytest.raises(FormatError, match="onnx crashed on it"):
        run(model)
    passes.inline_functions(model)
    assert passes.check(model) is False


@pytest.mark.parametrize("body", ["regex", "later", "captured"])
def test_an_input_that_can_be_inferred_still_is(body):
    model = serde.from_proto(parse(f"u = Identity(x)  {BODIES[body]}"))
    passes.infer_shapes(model)
    types = {node.outputs[0].name: node.outputs[0].type for node in model.graph}
    assert types["u"] == model.graph.inputs[0].type
    assert types["v"] == ir.val("v", ir.DataType.BOOL, [2]).type
