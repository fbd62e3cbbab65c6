import dataclasses
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from bridge import ir, serde, testdata
from bridge.conformance import Result, Status
from bridge.conformance.checks import check_case
from bridge.engines.sessions import ENGINES

OUR_CASES = Path(__file__).parents[2] / "testdata" / "cases"
PASS = Result(Status.PASS)


@pytest.fixture(params=["dotnet", "python"])
def check(request):
    engine = ENGINES[request.param]
    engine.start(None)
    return partial(check_case, engine)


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
    assert check_case(ENGINES["dotnet"], folder) == PASS
    assert check_case(ENGINES["python"], folder) == Result(
        Status.UNSUPPORTED, "Python's onnxruntime cannot take strings that are not UTF-8"
    )


@pytest.mark.parametrize("folder", testdata.find_cases(OUR_CASES), ids=lambda folder: folder.name)
def test_our_own_cases_pass(check, folder):
    unchecked = ("output 'negated' has no expected value",) * (folder.name == "output_left_out")
    assert check(folder) == dataclasses.replace(PASS, unchecked=unchecked)


FLOAT_MAP = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(1, []))
DOUBLE_MAP = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(11, []))
MAPS = helper.make_sequence_type_proto(FLOAT_MAP)
SPARSE = helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [2, 2])
BFLOATS = helper.make_tensor_type_proto(TensorProto.BFLOAT16, [2])


@pytest.mark.parametrize(
    ("declared", "data", "on_python"),
    [
        (MAPS, ir.Sequence([{1: 2.0}, {3: 4.0}]), "unsupported"),
        (SPARSE, ir.SparseTensor([1.0, 2.0], [0, 3], [2, 2]), "pass"),
        (SPARSE, ir.SparseTensor([1.0, 2.0], [[0, 1], [1, 0]], [2, 2]), "pass"),
        (helper.make_optional_type_proto(BFLOATS), ir.Optional(np.ones(2, ml_dtypes.bfloat16)), "pass"),
        (
            helper.make_sequence_type_proto(BFLOATS),
            ir.Sequence([np.ones(2, ml_dtypes.bfloat16)]),
            "unsupported",
        ),
        (FLOAT_MAP, ir.Map(np.int64([]), np.float32([])), "unsupported"),
        (DOUBLE_MAP, ir.Map([1], np.float64([2])), "unsupported"),
    ],
)
def test_the_limits_of_pythons_binding_are_no_errors(tmp_path, declared, data, on_python):
    values = [helper.make_value_info("x", declared)]
    graph = helper.make_graph([], "passes_through", values, values)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    data_set = testdata.DataSet("test_data_set_0", {"x": data}, {"x": data})
    testdata.save_case(testdata.Case("c", serde.from_proto(model), data_sets=[data_set]), tmp_path / "c")
    assert check_case(ENGINES["dotnet"], tmp_path / "c") == PASS
    assert check_case(ENGINES["python"], tmp_path / "c").status == on_python
