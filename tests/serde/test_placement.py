"""A model that is saved with external data loads on both runtimes, and computes what it did before."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import bridge
from bridge import dotnet, serde

PARTS = ", ".join(f"p{n}" for n in range(200))
SIZES = "{" + ",".join(["1"] * 200) + "}"
CONSTANT = f"Constant <value = int64[200] {SIZES}> ()"
SPLIT = f"{PARTS} = Split(x, s)  y = Identity(p7)"
BRANCH = f"b () => (float[1] z) {{ {PARTS} = Split(x, sizes)  z = Identity(p7) }}"
BODIES = {
    "initializer": f"{PARTS} = Split(x, sizes)  y = Identity(p7)",
    "constant": f"s = {CONSTANT}  {SPLIT}",
    "identity": f"s = Identity(sizes)  {SPLIT}",
    "cast": f"s = Cast <to = 7> (sizes)  {SPLIT}",
    "cast of floats": f"s = Cast <to = 7> (doubles)  {SPLIT}",
    "reshaped matrix": f"n = Constant <value = int64[1] {{200}}> ()  s = Reshape(matrix, n)  {SPLIT}",
    "squeezed row": f"s = Squeeze(row)  {SPLIT}",
    "subgraph": f"""c = Constant <value = bool {{1}}> ()
        y = If <then_branch = {BRANCH}, else_branch = {BRANCH}> (c)""",
    "function input": "y = local.given(x, sizes)",
    "function constant": "y = local.own(x)",
    "function attribute": f"y = local.told <k = int64[200] {SIZES}> (x)",
    "function weights": "y = local.weighted(x)",
    "sequence": "q = SplitToSequence(x, sizes)  i = Constant <value = int64 {7}> ()  y = SequenceAt(q, i)",
    "long table": "n = Shape(x)  t = Gather(table, n)  y = Cast <to = 1> (t)",
    "long table as a shape": "n = Shape(x)  t = Gather(table, n)  y = Reshape(x, t)",
    "sparse": "y = Add(x, sparse)",
    "kernel attribute": f"""d = Cast <to = 7> (x)  y = ai.onnx.ml.LabelEncoder <
        keys_tensor = int64[300] {{{",".join(map(str, range(300)))}}}, default_tensor = float[1] {{0}},
        values_tensor = float[300] {{{",".join(["2"] * 300)}}}> (d)""",
}
HEAD = '<domain: "local", opset_import: ["": 21]>'
FUNCTIONS = f"""
    {HEAD} given (x, s) => (y) {{ {SPLIT} }}
    {HEAD} own (x) => (y) {{ s = {CONSTANT}  {SPLIT} }}
    {HEAD} told <k> (x) => (y) {{ s = Constant <value: tensor = @k> ()  {SPLIT} }}
    {HEAD} weighted (x) => (y) {{
        w = Constant <value = double[200] {SIZES}> ()  f = Cast <to = 1> (w)  y = Add(x, f)
    }}"""
ARRAYS = {
    "sizes": np.ones(200, np.int64),
    "doubles": np.ones(200),
    "matrix": np.ones((2, 100), np.int64),
    "row": np.ones((1, 200), np.int64),
    "table": np.arange(2**18, dtype=np.int64),
}
FEED = {"x": np.arange(200, dtype=np.float32)}


def build(body):
    proto = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21, "local": 1, "ai.onnx.ml": 4]>
        g (float[200] x) => (float[N] y) {{ {body} }} {FUNCTIONS}""")
    proto.graph.initializer.extend(
        numpy_helper.from_array(a, name) for name, a in ARRAYS.items() if name in body
    )
    if "sparse" in body:
        values = numpy_helper.from_array(np.ones(300, np.float32), "sparse")
        indices = numpy_helper.from_array(np.stack(np.divmod(np.arange(300), 200), axis=1))
        proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 200]))
        proto.graph.output[0].type.tensor_type.ClearField("shape")
    return proto


@pytest.mark.parametrize("runtime", [onnxruntime, dotnet], ids=["python", "dotnet"])
@pytest.mark.parametrize("name", BODIES)
def test_what_we_save_loads(tmp_path, name, runtime):
    proto = build(BODIES[name])
    expected = runtime.InferenceSession(proto.SerializeToString()).run(None, FEED)
    bridge.save(serde.from_proto(proto), tmp_path / "m.onnx", external_data="m.data")
    np.testing.assert_equal(runtime.InferenceSession(str(tmp_path / "m.onnx")).run(None, FEED), expected)


def test_sizes_return_from_the_data_file_that_is_overwritten(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(build(BODIES["initializer"]), path, save_as_external_data=True, location="m.data")
    model = bridge.load(path)
    bridge.save(model, path, external_data="m.data")
    assert onnxruntime.InferenceSession(path).run(None, FEED)[0] == [7]
    np.testing.assert_equal(model.graph.initializers["sizes"].const_value.numpy(), ARRAYS["sizes"])
