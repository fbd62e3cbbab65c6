"""Each test holds us to Python's onnxruntime, or to the effect that its option has."""

import json
import pickle
import threading
import time

import numpy as np
import onnx
import onnxruntime
import pytest

import bridge
from bridge import dotnet, ir, serde

pytestmark = pytest.mark.usefixtures("no_leak")
both = pytest.mark.parametrize("ort", [onnxruntime, dotnet], ids=["theirs", "ours"])


def model(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text).SerializeToString()


ADD = model(
    "g (float[N] x, float[1] w) => (float[N] y, float[N] z) <float[1] w = {1}> {y = Add(x, w) z = Neg(y)}"
)
FOLDS = model("g (float[N] x) => (float[N] y) <float[1] w = {1}> { v = Neg(w) y = Add(x, v) }")
ENDLESS = model("""g (int64 n, bool go, float x) => (float y) {
    y = Loop(n, go, x) <body = b (int64 i, bool c, float v) => (bool d, float w) {d = Identity(c) w = Neg(v)}>
}""")
X = np.float32([1, 2])


def lists(outputs):
    return [output.tolist() for output in outputs]


@pytest.mark.parametrize("maker", [onnxruntime, dotnet], ids=["their options", "our options"])
@pytest.mark.parametrize(("level", "nodes"), [("ORT_DISABLE_ALL", 2), ("ORT_ENABLE_BASIC", 1)])
def test_options_take_effect(maker, level, nodes, tmp_path):
    options = maker.SessionOptions()
    options.graph_optimization_level = getattr(maker.GraphOptimizationLevel, level)
    options.execution_mode, options.intra_op_num_threads = maker.ExecutionMode.ORT_PARALLEL, 1
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.use_deterministic_compute = True
    session = dotnet.InferenceSession(FOLDS, options)
    assert lists(session.run(None, {"x": X})) == [[0, 1]]
    assert len(onnx.load(tmp_path / "optimized.onnx").graph.node) == nodes
    session.end_profiling()
    (profile,) = tmp_path.glob("profile*")
    assert "model_run" in {event["name"] for event in json.loads(profile.read_text())}
    assert session.get_session_options().intra_op_num_threads == 1


@both
def test_dimension_overrides_config_entries_and_libraries(ort, tmp_path):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 2)
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    options.add_session_config_entry("session.save_model_format", "ORT")
    assert ort.InferenceSession(FOLDS, options).get_inputs()[0].shape == [2]
    assert (tmp_path / "saved.onnx").read_bytes()[4:8] == b"ORTM"
    with pytest.raises(Exception, match="no-such-library"):
        options.register_custom_ops_library(str(tmp_path / "no-such-library.so"))
        ort.InferenceSession(FOLDS, options)


@both
def test_a_dimension_is_overridden_by_its_denotation(ort):
    proto = onnx.load_from_string(FOLDS)
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 3)
    assert ort.InferenceSession(proto.SerializeToString(), options).get_inputs()[0].shape == [3]


@both
def test_initializers_are_overridden_and_shared(ort):
    session = ort.InferenceSession(ADD)
    assert [arg.name for arg in session.get_overridable_initializers()] == ["w"]
    assert lists(session.run(["y"], {"x": X, "w": np.float32([5])})) == [[6, 7]]
    weights, options = np.float32([10]), ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_initializer("w", shared := ort.OrtValue.ortvalue_from_numpy(weights))
    sessions = [ort.InferenceSession(FOLDS, options) for _ in range(2)]
    shared.update_inplace(np.float32([20]))
    assert [lists(session.run(None, {"x": X})) for session in sessions] == [[[-19, -18]]] * 2


@both
def test_providers(ort):
    assert "CPUExecutionProvider" in ort.get_available_providers()
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(ADD, providers=["CUDAExecutionProvider", ("CPUExecutionProvider", {})])
    assert session.get_providers() == list(session.get_provider_options()) == ["CPUExecutionProvider"]


@both
def test_ort_values_chain_from_run_to_run(ort):
    session, value = ort.InferenceSession(ADD), ort.OrtValue.ortvalue_from_numpy(X)
    for _ in range(2):
        (value,) = session.run_with_ort_values(["y"], {"x": value})
    facts = value.numpy().tolist(), value.shape(), value.data_type(), value.is_tensor(), value.device_name()
    assert facts == ([3, 4], [2], "tensor(float)", True, "cpu")


@both
def test_bound_outputs_are_written_in_place(ort):
    session, x, y = ort.InferenceSession(ADD), X.copy(), np.zeros(2, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    binding.bind_output("z")
    session.run_with_iobinding(binding)
    assert (y.tolist(), lists(binding.copy_outputs_to_cpu())) == ([2, 3], [[2, 3], [-2, -3]])
    binding.bind_ortvalue_output("z", z := ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32))
    x += 1
    session.run_with_iobinding(binding)
    assert (y.tolist(), z.numpy().tolist()) == ([3, 4], [-3, -4])
    binding.bind_ortvalue_output("z", ort.OrtValue.ortvalue_from_shape_and_type([3], np.float32))
    with pytest.raises(Exception, match=r"(?i)shape"):
        session.run_with_iobinding(binding)


@both
def test_run_async_calls_back(ort):
    options, done, seen = ort.SessionOptions(), threading.Event(), []
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(ADD, options)
    session.run_async(["z"], {"x": X}, lambda *args: (seen.extend(args), done.set()), "mine")
    assert done.wait(30) and (lists(seen[0]), *seen[1:]) == ([[-2, -3]], "mine", "")


def test_terminate_stops_a_run_from_another_thread():
    session, options, errors = dotnet.InferenceSession(ENDLESS), dotnet.RunOptions(), []
    feed = {"n": 2**62, "go": True, "x": 1.0}
    future = session.run_async(None, feed, lambda *args: errors.append(args[2]), None, options)
    time.sleep(0.1)
    options.terminate = True
    assert isinstance(future.exception(30), bridge.RunError) and "terminate" in errors[0]
    options.terminate = False
    assert (
        session.run(None, feed | {"n": 1}, options)
        == session.run(None, feed | {"n": 1}, onnxruntime.RunOptions())
        == [-1]
    )


def test_repeated_calls_are_checked_and_share_nothing():
    session = dotnet.InferenceSession(ADD)
    results = [session.run(None, {"x": X * step}) for step in range(4)]
    assert [y.tolist() for y, _ in results] == [[1, 1], [2, 3], [3, 5], [4, 7]]
    assert lists(session.run(["z"], {"x": np.float32([1, 0, 2, 0])[::2]})) == [[-2, -3]]
    with pytest.raises(bridge.InvalidTypeError):
        session.run(None, {"x": X.view(np.int32)})
    finder = dotnet.InferenceSession(model("g (float[2] x) => (int64[1,N] y) { y = NonZero(x) }"))
    found = [lists(finder.run(None, {"x": np.float32(x)})) for x in ([1, 1], [1, 1], [0, 1], [1, 0], [0, 0])]
    assert found == [[[[0, 1]]], [[[0, 1]]], [[[1]]], [[[0]]], [[[]]]]


def test_sessions_options_and_values_pickle(tmp_path):
    options, run = dotnet.SessionOptions(intra_op_num_threads=1), dotnet.RunOptions()
    options.add_free_dimension_override_by_name("N", 2)
    options.graph_optimization_level = dotnet.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_initializer("w", np.float32([3]))
    run.add_run_config_entry("a", "b")
    (tmp_path / "m.onnx").write_bytes(FOLDS)
    sources = [FOLDS, tmp_path / "m.onnx", serde.load(tmp_path / "m.onnx")]
    values = [ir.tensor(["a"]), ir.to_data([{1: 2.0}]), ir.Optional(None, ir.TensorType(ir.DataType.BOOL))]
    stored = pickle.dumps(
        ([dotnet.InferenceSession(m, options) for m in sources], run, dotnet.to_ort_value(X), values)
    )
    (tmp_path / "m.onnx").unlink()
    sessions, run, value, copies = pickle.loads(stored)
    assert [lists(session.run(None, {"x": value}, run)) for session in sessions] == [[[-2, -1]]] * 3
    assert (sessions[0].get_inputs()[0].shape, run.get_run_config_entry("a")) == ([2], "b")
    assert [*map(serde.to_proto, copies)] == [*map(serde.to_proto, values)]


def test_run_async_takes_the_inputs_as_they_are_and_shows_a_callbacks_error(capsys):
    session, x, futures = dotnet.InferenceSession(ADD), X.copy(), []
    for number in range(50):
        x[:] = number
        futures.append(session.run_async(["y"], {"x": x, "w": np.float32([0])}))
    assert [future.result()[0][0] for future in futures] == list(range(50))
    assert isinstance(session.run_async(None, {"x": x}, lambda: None).exception(), TypeError)
    assert "TypeError" in capsys.readouterr().err


def test_a_session_whose_file_has_changed_does_not_pickle_as_another_model(tmp_path):
    (tmp_path / "m.onnx").write_bytes(ADD)
    session = dotnet.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(FOLDS)
    with pytest.raises(ValueError, match="has changed"):
        pickle.dumps(session)


def test_a_value_tells_its_memory_and_a_binding_refuses_a_strange_name():
    value = dotnet.OrtValue.ortvalue_from_numpy(X)
    assert (value.data_ptr(), value.element_type(), np.asarray(value).tolist()) == (
        X.ctypes.data,
        1,
        X.tolist(),
    )
    with pytest.raises(ValueError, match="no input 'nope'"):
        dotnet.InferenceSession(ADD).io_binding().bind_cpu_input("nope", X)


@both
def test_an_input_is_bound_by_its_address_until_it_is_cleared(ort):
    session = ort.InferenceSession(FOLDS)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, list(X.shape), X.ctypes.data)
    binding.bind_output("y")
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    assert lists(binding.copy_outputs_to_cpu()) == lists(session.run(["y"], {"x": X}))
    binding.clear_binding_inputs()
    with pytest.raises(Exception, match="x"):
        session.run_with_iobinding(binding)


@both
def test_cleared_outputs_are_no_longer_asked_for(ort):
    session = ort.InferenceSession(FOLDS)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    with pytest.raises(Exception, match="output"):
        session.run_with_iobinding(binding)
