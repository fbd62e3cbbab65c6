from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import bridge
from bridge import dotnet, ir, serde

D = ir.DataType
HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
RELU = "g (float[N,3] x) => (float[N,3] y) { y = Relu(x) }"
OPTIONAL = "g (optional(float[2]) x) => (optional(float[2]) y) { y = Identity(x) }"


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


pytestmark = pytest.mark.usefixtures("no_leak")


def described(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, described(value.tolist()), value.flags.writeable
    if isinstance(value, list):
        return [described(element) for element in value]
    if isinstance(value, dict):
        return {"pairs": [(described(key), described(item)) for key, item in value.items()]}
    return type(value), value


@pytest.mark.parametrize(
    ("text", "feed"),
    [
        (RELU, {"x": np.float32([[-1, 0, 2]])}),
        (RELU, {"x": [[-1, 0, 2.5]]}),
        (RELU, {"x": np.ones((3, 5000), np.float32).T}),
        (RELU, {"x": np.ones((0, 3), np.float32)}),
        ("g (bool x) => (bool y) { y = Not(x) }", {"x": np.array(True)}),
        ("g (int8[] x) => (int8[] y) { y = Neg(x) }", {"x": np.int8([[1]])}),
        ("g (string[?,2] x) => (string[?,2] y) { y = Identity(x) }", {"x": np.array([["é", ""]])}),
        ("g (string[?] x) => (string[?] y) { y = Identity(x) }", {"x": np.array(["a\0b", "c"], object)}),
        ("g (string[?] x) => (string[?] y) { y = Identity(x) }", {"x": np.array([], object)}),
        ("g (seq(int64[]) x) => (seq(int64[]) y) { y = Identity(x) }", {"x": [np.arange(2), np.arange(900)]}),
        ("g (seq(float[]) x) => (int64 y) { y = SequenceLength(x) }", {"x": []}),
        ("g () => (seq(int32[]) y) { y = SequenceEmpty<dtype = 6>() }", {}),
        (OPTIONAL, {"x": np.float32([1, 2])}),
        (OPTIONAL, {"x": None}),
        (OPTIONAL, {}),
        ("g () => (optional(seq(float[])) y) { y = Optional<type = seq(float[])>() }", {}),
        (
            "g (float[N,2] x) => (seq(map(string, float)) y) "
            '{ y = ai.onnx.ml.ZipMap<classlabels_strings = ["b", "é"]>(x) }',
            {"x": np.float32([[0.1, 0.9], [1, 0]])},
        ),
        (
            "g (float[N,2] x) => (seq(map(int64, float)) y) "
            "{ y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 2]>(x) }",
            {"x": np.ones((500, 2), np.float32)},
        ),
        (
            "g (map(string, float) x) => (float[1,2] y) "
            '{ y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x) }',
            {"x": {"b": 2.0}},
        ),
        ("g (float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }", {"x": [3.0]}),
        (
            "g (float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Mul(x, w) }",
            {"w": np.float32([5]), "x": [3.0]},
        ),
    ],
)
def test_results_and_signature_are_those_of_pythons_onnxruntime(text, feed):
    model = parse(text).SerializeToString()
    ours, theirs = dotnet.InferenceSession(model), onnxruntime.InferenceSession(model)
    assert described(ours.run(None, feed)) == described(theirs.run(None, feed))
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        found, expected = ([(a.name, a.type, a.shape) for a in getattr(s, getter)()] for s in (ours, theirs))
        assert found == expected


def test_metadata_is_that_of_pythons_onnxruntime():
    model = parse(RELU)
    model.producer_name, model.domain, model.model_version = "é", "d", 2**40
    model.doc_string, model.graph.doc_string = "about", "graph"
    helper.set_model_props(model, {"k": "v", "empty": ""})
    ours = dotnet.InferenceSession(model).get_modelmeta()
    theirs = onnxruntime.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert vars(ours) == {name: getattr(theirs, name) for name in vars(ours)}


def test_a_dimension_past_32_bits_is_reported_whole():
    session = dotnet.InferenceSession(parse("g (uint8[5000000000] x) => (int64 y) { y = Size(x) }"))
    assert session.get_inputs()[0].shape == [5_000_000_000]


def test_a_model_is_taken_in_every_form(tmp_path):
    proto = parse(RELU)
    onnx.save(proto, path := tmp_path / "modèle.onnx")
    for model in (proto, proto.SerializeToString(), path, str(path), bridge.load(path)):
        assert dotnet.InferenceSession(model).run(["y"], {"x": [[-1, 0, 1]]})[0].tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    "dtype", [d for d in D if d and d not in (D.COMPLEX64, D.COMPLEX128, D.FLOAT6E2M3, D.FLOAT6E3M2)], ids=str
)
def test_an_initializer_of_every_dtype_runs(dtype):
    weight = ir.tensor([b"a\0", b"\xff", b""] if dtype.is_string() else [1, 1, 1], dtype, "w")
    graph = helper.make_graph(
        [], "g", [], [helper.make_tensor_value_info("w", dtype, [3])], [serde.to_proto(weight)]
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    session = dotnet.InferenceSession(serde.from_proto(model))
    (found,) = session.run_data(None, {})
    assert session.get_outputs()[0].ir_type == found.type == weight.type
    assert found.numpy().tolist() == weight.numpy().tolist()


@pytest.mark.parametrize(
    ("dtype", "values"),
    [(D.INT2, [-2, 1, -1]), (D.UINT2, [3, 0, 2]), (D.FLOAT8E8M0, [0.5, 4, 1]), (D.INT4, [-8, 7, 1])],
    ids=str,
)
def test_the_runtime_reads_narrow_inputs_as_the_type_that_was_meant(dtype, values):
    inputs = [helper.make_tensor_value_info("x", dtype, [3])]
    outputs = [helper.make_tensor_value_info("y", D.FLOAT, [3])]
    graph = helper.make_graph([helper.make_node("Cast", ["x"], ["y"], to=1)], "g", inputs, outputs)
    model = helper.make_model(graph, ir_version=13, opset_imports=[helper.make_opsetid("", 25)])
    assert dotnet.InferenceSession(model).run(None, {"x": ir.tensor(values, dtype)})[0].tolist() == values


def test_a_sparse_input_reaches_its_operator():
    inputs = [
        helper.make_sparse_tensor_value_info("a", D.FLOAT, [2, 2]),
        helper.make_tensor_value_info("b", D.FLOAT, [2, 1]),
    ]
    node = helper.make_node("SparseToDenseMatMul", ["a", "b"], ["y"], domain="com.microsoft")
    graph = helper.make_graph([node], "g", inputs, [helper.make_tensor_value_info("y", D.FLOAT, [2, 1])])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    session = dotnet.InferenceSession(helper.make_model(graph, ir_version=10, opset_imports=opsets))
    feed = {"a": ir.SparseTensor([2.0, 3.0], [[0, 1], [1, 0]], [2, 2]), "b": [[10], [100]]}
    assert session.run(None, feed)[0].tolist() == [[200], [30]]


@pytest.mark.parametrize(
    ("names", "feed", "kind", "message"),
    [
        (None, {"z": 1}, ValueError, r"no input 'z'; it takes 'x' \(float32\[N,3\]\)"),
        (None, {}, ValueError, r"also takes 'x' \(float32\[N,3\]\)"),
        (
            None,
            {"x": np.ones((1, 3))},
            TypeError,
            r"input 'x': the model takes float32\[N,3\], got float64\[1,3\]",
        ),
        (
            None,
            {"x": np.float32([1])},
            ValueError,
            r"input 'x': the model takes float32\[N,3\], got float32\[1\]",
        ),
        (None, {"x": [[1, 2]]}, ValueError, r"takes float32\[N,3\], got float32\[1,2\]"),
        (None, {"x": np.array([["a"] * 3])}, TypeError, r"got string\[1,3\]"),
        (None, {"x": None}, TypeError, "input 'x'.*got None"),
        (None, {"x": {1: 2}}, TypeError, "input 'x'.*map"),
        (None, {"x": object()}, TypeError, "input 'x'.*object"),
        (None, [1], TypeError, "input_feed"),
        (["q"], {}, ValueError, "no output 'q'; it gives 'y'"),
        ("y", {}, TypeError, "list of names"),
    ],
)
def test_a_wrong_call_names_what_the_model_takes(names, feed, kind, message):
    with pytest.raises(kind, match=message) as caught:
        dotnet.InferenceSession(parse(RELU)).run(names, feed)
    assert isinstance(caught.value, bridge.BridgeError)


def test_strings_that_text_cannot_hold_are_errors_in_run_and_exact_in_run_data():
    session = dotnet.InferenceSession(parse("g (string[?] x) => (string[?] y) { y = Identity(x) }"))
    feed = {"x": np.array([b"\xff", "a\0"], object)}
    assert session.run_data(None, feed)[0].string_data() == [b"\xff", b"a\0"]
    with pytest.raises(ValueError, match="not UTF-8"):
        session.run(None, feed)
    with pytest.raises(ValueError, match=r"input 'x'.*surrogate"):
        session.run(None, {"x": np.array(["\ud800"], object)})
    with pytest.raises(TypeError, match=r"input 'x'.*got int"):
        session.run(None, {"x": np.array([1], object)})


@pytest.mark.parametrize("size", [2, 100_000])
def test_an_output_that_is_an_input_is_a_copy(size):
    given = np.zeros(size, np.float32)
    (found,) = dotnet.InferenceSession(parse("g (float[N] x) => (float[N] x) {}")).run(None, {"x": given})
    given += 1
    assert not found.any()


def test_outputs_come_in_the_order_asked_and_outlive_the_session():
    with dotnet.InferenceSession(
        parse("g (float[N] x) => (float[N] a, float[N] b) { a = Neg(x) b = Abs(x) }")
    ) as s:
        found = s.run(["b", "a", "b"], {"x": np.ones(100_000, np.float32)})
    assert [output.sum() for output in found] == [100_000, -100_000, 100_000]
    with pytest.raises(ValueError, match="closed"):
        s.run(None, {"x": [1]})


def test_bool_bytes_other_than_one_are_true():
    session = dotnet.InferenceSession(parse("g (bool[2] a, bool[2] b) => (bool[2] y) { y = Equal(a, b) }"))
    assert session.run(None, {"a": np.uint8([2, 0]).view(bool), "b": [True, False]})[0].all()


def test_ort_values_can_be_fed():
    session = dotnet.InferenceSession(parse(OPTIONAL))
    assert session.run(None, {"x": dotnet.to_ort_value(np.float32([1, 2]))})[0].tolist() == [1, 2]
    (empty,) = session.run_data(None, {"x": dotnet.to_ort_value(None)})
    assert (empty.value, str(empty.type)) == (None, "optional<float32[2]>")


def test_threads_get_their_own_results():
    session = dotnet.InferenceSession(parse(RELU))

    def run(rows):
        return session.run(None, {"x": np.full((rows, 3), rows, np.float32)})[0].sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(600))) == [3 * rows**2 for rows in range(600)]


def test_failures_of_the_runtime_have_their_kind(tmp_path):
    quiet = dotnet.SessionOptions(log_severity_level=4)
    (tmp_path / "bad.onnx").write_bytes(b"\xff" * 9)
    for model, kind, message in [
        (tmp_path / "bad.onnx", bridge.FormatError, "bad.onnx"),
        (tmp_path / "none.onnx", FileNotFoundError, "none.onnx"),
        (tmp_path, bridge.FileAccessError, tmp_path.name),
        ("\ud800", ValueError, "surrogate"),
        (b"", bridge.FormatError, "no bytes"),
        (3, TypeError, "got int"),
        (parse("g (bfloat16[1] x) => (bfloat16[1] y) { y = Relu(x) }"), bridge.UnsupportedError, "Relu"),
    ]:
        with pytest.raises(kind, match=message):
            dotnet.InferenceSession(model, quiet)
    session = dotnet.InferenceSession(
        parse("g (float[A] a, float[B] b) => (float[?] y) { y = Add(a, b) }"), quiet
    )
    with pytest.raises(bridge.RunError, match="Add"):
        session.run(None, {"a": [1, 2], "b": [1, 2, 3]})


@pytest.mark.parametrize("module", [dotnet, onnxruntime])
def test_session_options_reach_the_runtime(module):
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Only when nothing is optimised does the node that has no kernel stay in the graph.
    model = parse("g (bfloat16[1] x) => (bfloat16[1] y) { t = Dropout(x) y = Identity(t) }")
    dotnet.InferenceSession(model)
    with pytest.raises(bridge.UnsupportedError, match="Dropout"):
        dotnet.InferenceSession(model, options)


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("intra_op_num_threads", 2**40, "0 to 2147483647"),
        ("inter_op_num_threads", -5, "0 to 2147483647"),
        ("graph_optimization_level", 7, "one of [0, 1, 2, 3, 99]"),
        ("log_severity_level", 9, "-1 to 4"),
        ("enable_mem_pattern", 2, "0 to 1"),
    ],
)
def test_an_option_out_of_range_is_named(name, value, allowed):
    with pytest.raises(bridge.InvalidValueError) as caught:
        dotnet.InferenceSession(parse(RELU), dotnet.SessionOptions(**{name: value}))
    assert str(caught.value) == f"sess_options.{name} is {allowed}, got {value}"


@pytest.mark.parametrize(("value", "got"), [(None, "None"), (np.float64(1), "float64[]")])
def test_none_and_numpy_scalars_are_named_as_given(value, got):
    with pytest.raises(bridge.InvalidTypeError) as caught:
        dotnet.InferenceSession(parse(RELU)).run(None, {"x": value})
    assert str(caught.value) == f"input 'x': the model takes float32[N,3], got {got}"


def test_a_session_that_csharp_disposed_is_an_error():
    session = dotnet.InferenceSession(parse(RELU))
    session.clr.Dispose()
    for call in (lambda: session.run(None, {"x": [[1, 2, 3]]}), session.get_modelmeta):
        with pytest.raises(bridge.InvalidValueError, match="only borrowed"):
            call()


def test_a_managed_session_that_outlives_its_owner_throws():
    for _ in range(2):  # disposing the first again must not harm the second
        managed = dotnet.InferenceSession(parse(RELU)).clr
        from Microsoft.ML.OnnxRuntime import OnnxRuntimeException, OrtValue, RunOptions
        from System import Array, String

        with dotnet.to_ort_value(np.zeros((1, 3), np.float32)) as x, pytest.raises(OnnxRuntimeException):
            managed.Run(RunOptions(), Array[String](["x"]), Array[OrtValue]([x.clr]), Array[String](["y"]))
        managed.Dispose()
