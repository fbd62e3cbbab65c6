from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from bridge import testdata
from bridge.conformance import Result, Status
from bridge.conformance.engines import ENGINES

OUR_CASES = Path(__file__).parents[2] / "testdata"
PASS = Result(Status.PASS)


@pytest.fixture(params=["dotnet", "python"])
def check(request):
    engine = ENGINES[request.param]
    engine.start(None)
    return engine.check


def test_right_outputs_pass(check, write_neg):
    assert check(write_neg("neg")) == PASS


def test_a_mismatch_names_every_output_that_differs(check, write_case):
    graph = "(float[2] x) => (float[2] a, float[2] b, float[2] c) { a = Neg(x) b = Abs(x) c = Relu(x) }"
    x = np.float32([1, -2])
    result = check(write_case("three", graph, ([x], [x, abs(x), x])))
    assert result.status is Status.MISMATCH
    first, second = result.detail.splitlines()
    assert first.startswith("output 'a': 2 of 2 elements differ")
    assert second.startswith("output 'c': 1 of 2 elements differ")


def test_the_tolerance_is_that_of_the_case(check, write_neg):
    folder = write_neg("near", expected=(-1, 2.1))
    assert check(folder).status is Status.MISMATCH
    (folder / "data.json").write_text('{"rtol": 0.1}')
    assert check(folder) == PASS


def test_the_worst_data_set_decides_and_is_named(check, write_case):
    graph = "(float[2] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"
    data_sets = [([np.float32([5, 6]), np.int64([index])], [np.float32([5])]) for index in (0, 1, 9, 0)]
    result = check(write_case("gather", graph, *data_sets))
    assert result.status is Status.ERROR and not result.unreadable
    assert result.detail.startswith("test_data_set_2: ")


def test_an_unknown_operator_is_unsupported(check, write_case):
    x = np.float32([1])
    result = check(write_case("odd", "(float[1] x) => (float[1] y) { y = nobody.Odd(x) }", ([x], [x])))
    assert result.status is Status.UNSUPPORTED and "Odd" in result.detail


@pytest.mark.parametrize("name", ["model.onnx", "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"])
def test_a_truncated_file_is_unreadable_and_named(check, write_neg, name):
    folder = write_neg("cut")
    file = folder / name
    file.write_bytes(file.read_bytes()[:-3])
    result = check(folder)
    assert result.status is Status.ERROR and result.unreadable
    assert file.name in result.detail


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bfloat16", ml_dtypes.bfloat16),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("float8e5m2", ml_dtypes.float8_e5m2),
        ("int4", ml_dtypes.int4),
    ],
)
def test_narrow_dtypes_are_fed_and_read_beside_others(check, write_case, name, dtype):
    number = getattr(TensorProto, name.upper())
    graph = f"""({name}[3] a, float[3] b) => (float[3] c, {name}[3] d) {{
        c = Cast<to = 1>(a)
        d = Cast<to = {number}>(b)
    }}"""
    a, b = np.float32([1, -2, 3]), np.float32([4, 0, -6])
    inputs = [a.astype(dtype), b]
    assert check(write_case("right", graph, (inputs, [a, b.astype(dtype)]))) == PASS
    wrong = check(write_case("wrong", graph, (inputs, [a, a.astype(dtype)])))
    assert wrong.detail.startswith("output 'd': 3 of 3 elements differ")


def test_only_python_declines_strings_that_are_not_utf8(write_case):
    text = helper.make_tensor("", TensorProto.STRING, [1], [b"\xff"])
    folder = write_case("bytes", "(string[1] x) => (string[1] y) { y = Identity(x) }", ([text], [text]))
    assert ENGINES["dotnet"].check(folder) == PASS
    assert ENGINES["python"].check(folder) == Result(
        Status.UNSUPPORTED, "Python's onnxruntime cannot take strings that are not UTF-8"
    )
