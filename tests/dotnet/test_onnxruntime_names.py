"""What programs use of onnxruntime besides `run`, each held against onnxruntime itself."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest

import bridge
from bridge import dotnet

OURS, THEIRS = dotnet.capi.onnxruntime_pybind11_state, onnxruntime.capi.onnxruntime_pybind11_state
CPU = ["CPUExecutionProvider"]
X = np.float32([[-1, 0, 2]])
both = pytest.mark.parametrize("ort", [onnxruntime, dotnet])


def model(text):
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21, "q": 1]>' + text
    ).SerializeToString()


RELU = model("g (float[N,3] x) => (float[N,3] y) { y = Relu(x) }")
GATHER = model("g (float[N,3] x, int64 i) => (float[3] y) { y = Gather(x, i) }")


@pytest.mark.parametrize(
    ("status", "source", "names", "feed"),
    [
        ("NoSuchFile", "no-such-model.onnx", None, {}),
        ("InvalidProtobuf", b"junk junk", None, {}),
        ("InvalidGraph", model("g (float x) => (float y) { y = Z(x) }"), None, {}),
        ("Fail", model("g (float x) => (float y) { y = q.Z(x) }"), None, {}),
        ("NotImplemented", model("g (bfloat16 x) => (bfloat16 y) { y = Erf(x) }"), None, {}),
        ("InvalidArgument", RELU, ["z"], {"x": X}),
        ("InvalidArgument", RELU, None, {"x": X, "z": X}),
        ("InvalidArgument", RELU, None, {"x": X.astype(float)}),
        ("InvalidArgument", RELU, None, {"x": X[0]}),
        ("InvalidArgument", RELU, None, {"x": np.array(1, np.float32)}),
        ("InvalidArgument", GATHER, None, {"x": X, "i": np.array(7)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_raises_the_class_that_onnxruntime_raises(status, source, names, feed):
    with pytest.raises(getattr(THEIRS, status)):
        onnxruntime.InferenceSession(source).run(names, feed)
    with pytest.raises(getattr(OURS, status)) as caught:
        dotnet.InferenceSession(source).run(names, feed)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (caught.type, str(caught.value))
    assert isinstance(copy, getattr(THEIRS, status)) and isinstance(copy, bridge.BridgeError)
    assert not isinstance(copy, OURS.EPFail)


@both
def test_an_input_declared_as_a_scalar_takes_any_rank(ort):
    session = ort.InferenceSession(model("g (float x) => (float y) { y = Relu(x) }"))
    assert session.run(None, {"x": X})[0].tolist() == [[0, 0, 2]]


@both
@pytest.mark.parametrize(
    ("disabled", "left"), [([], ["Add"]), (["Other", "ConstantFolding"], ["Neg", "Add"])]
)
def test_a_disabled_optimizer_leaves_its_nodes(ort, disabled, left, tmp_path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "out.onnx")
    source = model("g (float[1] x) => (float[1] y) <float[1] c = {2}> { n = Neg(c) y = Add(x, n) }")
    ort.InferenceSession(source, options, disabled_optimizers=disabled)
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == left


@both
@pytest.mark.parametrize("from_file", [False, True])
def test_a_session_runs_after_its_providers_are_set(ort, from_file, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(RELU)
    session = ort.InferenceSession(path if from_file else RELU)
    session.run(None, {"x": X})
    session.disable_fallback()
    session.set_providers(CPU, [{}])
    assert session.get_providers() == CPU
    assert session.run(None, {"x": X})[0].tolist() == [[0, 0, 2]]
    with pytest.raises(RuntimeError, match="Absent"):
        session.set_providers(["Absent"])
    with pytest.raises(RuntimeError, match="Absent"):
        ort.InferenceSession(RELU, providers=["Absent"], enable_fallback=False)


def test_the_module_describes_its_runtime():
    assert dotnet.get_device() == onnxruntime.get_device()
    assert dotnet.__version__ == dotnet.versions()["onnxruntime_managed"]
    assert dotnet.__version__.count(".") == onnxruntime.__version__.count(".")
