"""onnx's inference of some operators ends the process if a custom operator leaves their input untyped."""

import subprocess
import sys

import onnx
import pytest

from bridge import ir, passes, serde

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
SCRIPT = """
import sys, bridge
from bridge import errors, passes
for name in sys.argv[1:]:
    model = bridge.load(f"{name}.onnx")
    try:
        passes.check(model)
        passes.infer_shapes(model)
    except errors.FormatError:
        print(name, "refused", flush=True)
    else:
        print(name, next(iter(model.graph)).outputs[0].type, flush=True)
"""


def parse(nodes):
    graph = f"g (string[2] x, bool c) => (string[2] y) {{ {nodes}  y = Identity(x) }}"
    return onnx.parser.parse_model(HEADER + graph)


def test_an_input_that_stays_untyped_is_no_crash(tmp_path):
    for name, body in BODIES.items():
        onnx.save(parse(f"u = my.Custom(x)  {body}"), tmp_path / f"{name}.onnx")
    command = [sys.executable, "-c", SCRIPT, *BODIES]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    # The two that are refused take their output's type from their input's.
    expected = ["regex None", "labels refused", "dictionary refused", "later None", "captured None"]
    assert result.stdout.splitlines() == expected


@pytest.mark.parametrize("body", ["regex", "later", "captured"])
def test_an_input_that_can_be_inferred_still_is(body):
    model = serde.from_proto(parse(f"u = Identity(x)  {BODIES[body]}"))
    passes.infer_shapes(model)
    types = {node.outputs[0].name: node.outputs[0].type for node in model.graph}
    assert types["u"] == model.graph.inputs[0].type
    assert types["v"] == ir.val("v", ir.DataType.BOOL, [2]).type
