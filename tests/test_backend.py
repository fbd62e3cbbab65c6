import numpy as np
import onnx.backend.test
import pytest
from onnx import helper, parser

from bridge import InvalidValueError, UnsupportedError, backend

X = np.float32([3, 5])


def model(body):
    return parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17, "my": 1]> g (float[2] x) => (float[2] y) {{ y = {body} }}'
    )


@pytest.fixture(scope="module")
def suite():
    return onnx.backend.test.BackendTest(backend, __name__).tests


@pytest.mark.parametrize(
    "name",
    ["add", "if", "loop11", "string_concat", "identity_sequence", "sequence_model1", "Conv2d", "top_k"],
)
def test_onnx_backend_test_passes(suite, name):
    result = suite(f"test_{name}_cpu").run()
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (1, [], [], [])


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}])
def test_outputs_come_by_position_and_name(inputs, no_leak):
    outputs = backend.run_model(model("Neg(x)"), inputs)
    assert outputs[0].tolist() == outputs["y"].tolist() == [-3, -5]


def test_a_node_runs_without_its_omitted_inputs():
    node = helper.make_node("Clip", ["x", "", "max"], ["y"])
    assert backend.run_node(node, [X, np.float32(4)])["y"].tolist() == [3, 4]


def test_a_node_runs_at_the_given_opset():
    node = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0])
    assert backend.run_node(node, [X], opset_version=11)[0].tolist() == [[3, 5]]


def test_what_the_runtime_declines_is_not_compatible(no_leak):
    assert backend.is_compatible(model("Neg(x)"))
    assert not backend.is_compatible(model("my.Unknown(x)"))
    assert not backend.supports_device("CUDA")
    with pytest.raises(UnsupportedError, match="CUDA"):
        backend.prepare(model("Neg(x)"), "CUDA")


def test_a_wrong_number_of_inputs_is_named():
    with pytest.raises(InvalidValueError, match=r"expected 1 inputs \(x\), got 2"):
        backend.run_model(model("Neg(x)"), [X, X])
