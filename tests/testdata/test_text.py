import numpy as np
import pytest
from onnx import TensorProto, helper

from bridge import FormatError, ir
from bridge.testdata import load_case, load_text


@pytest.fixture
def read(tmp_path):
    def read(content, dtype=np.float32, shape=("N",), **named):
        path = tmp_path / "bench.in"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_text(path, ir.TensorType(dtype, shape), **named)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "x\n[[[0.5]],[[-2]]],[[[30]],[[4]]]\n",
        "\ufeffx\r\n0.5,-2,30,4\r\n",
        "\r\rx\r.5\r\r-2.\r3E1\r+4",
        "x;;\n;;\n0.5;-2;\n30;4;\n",
        '"x",\n"0.5","-2"\n"30","4"\n',
        " x \n0.5\t-2\n3.0e+001  4",
        "x\n0.5,-2\n30.0,4\n",
        "x\n[[0.5, -2],\n [30, 4]]",
    ],
)
def test_files_as_people_save_them_give_the_same_tensor(read, content):
    tensor = read(content, shape=["N", 2])
    assert (tensor.name, tensor.dtype) == ("x", ir.DataType.FLOAT)
    assert tensor.numpy().tolist() == [[0.5, -2], [30, 4]]


@pytest.mark.parametrize(
    ("values", "dtype", "shape", "expected"),
    [
        ("NaN -Infinity inf ∞", np.float16, [4], [np.nan, -np.inf, np.inf, np.inf]),
        ("18446744073709551615 3.0 1e3", np.uint64, [-1], [2**64 - 1, 3, 1000]),
        ("TRUE,false,1,0", np.bool_, [None], [True, False, True, False]),
        ("1,5", np.int64, ["N"], [1, 5]),
        ("1,5", np.float32, [2], [1, 5]),
        ("[[1,5],[2,5]]", np.float32, ["N", 2], [[1, 5], [2, 5]]),
        ("7", np.int8, [], 7),
        ("[]", np.float32, ["N"], []),
    ],
)
def test_the_type_decides_what_the_numbers_are(read, values, dtype, shape, expected):
    actual = read(f"x\n{values}", dtype, shape).numpy()
    np.testing.assert_array_equal(actual, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize("values", ["1,5;2,5", "1,5 2,5", "1,5, 2,5", '"1,5","2,5"', "0,05,1,5", "1,5\t2,5"])
@pytest.mark.parametrize("shape", [["N"], [2], [4]])
def test_a_decimal_comma_is_named(read, values, shape):
    with pytest.raises(FormatError, match=r"bench\.in: line 2: .*decimal comma"):
        read(f"x\n{values}", shape=shape)


@pytest.mark.parametrize(
    ("content", "dtype", "shape", "message"),
    [
        ("x\n1,5\n2,5", np.float32, ["N"], "'1,5' may hold a decimal comma"),
        ("x\n1,234.5\n7", np.float32, ["N"], "'1,234.5' may hold"),
        ("x\n1,5\n2,5", np.float32, [2], "holds 4 values.*decimal commas"),
        ("x\n1 2 3", np.float32, ["N", 2], "a multiple of 2"),
        ("x\n1 2", np.float32, ["N", "M"], "at most one dimension"),
        ("x\n1 2", np.float32, None, "at most one dimension"),
        ("x\n", np.float32, ["N", 0], "cannot tell"),
        ("x\n1,,2", np.float32, ["N"], "line 2: a value is missing"),
        ("Title\nx\n1", np.float32, [1], "line 2: 'x' is not a number"),
        ("x\n1_0", np.float32, [1], "not a number"),
        ("1\n2\n3", np.float32, ["N"], "starts with numbers"),
        ("\n", np.float32, ["N"], "is empty"),
        ("x\n1.5", np.int32, [1], "int32 cannot hold 1.5"),
        ("x\n256", np.uint8, [1], "uint8 cannot hold 256"),
        ("x\n1e9999", np.int64, [1], "cannot hold"),
        ("x\n1e39", np.float32, [1], "cannot hold"),
        ("x\n1e999", np.float64, [1], "cannot hold"),
        ("x\n1", object, [1], "not string"),
        ("x\n1".encode("utf-16"), np.float32, [1], "save it as UTF-8"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(read, content, dtype, shape, message):
    with pytest.raises(FormatError, match=message):
        read(content, dtype, shape)


def test_a_number_is_a_name_only_when_expected(read):
    assert read("1\n2\n3", name="1").numpy().tolist() == [2, 3]


def test_a_data_set_matches_text_by_name_and_mixes_it_with_protos(write_case):
    count = helper.make_tensor_type_proto(TensorProto.INT64, ["N"])
    root = write_case({"output_0": ("y", [2])}, {"x": None, "n": helper.make_optional_type_proto(count)})
    (root / "test_data_set_0/input_0.txt").write_text("N\n1 2 3")
    (root / "test_data_set_0/Input_1.TXT").write_text("x\n0.5")
    inputs = load_case(root).data_sets[0].inputs
    assert (inputs["x"].numpy().tolist(), inputs["n"].value.numpy().tolist()) == ([0.5], [1, 2, 3])
    (root / "test_data_set_0/output_0.txt").write_text("y\n2")
    with pytest.raises(FormatError, match="holds both"):
        load_case(root)
