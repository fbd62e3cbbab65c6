from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from bridge import ir, serde

CASES = Path(__file__).parents[2] / "testdata" / "cases"
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1], producer_name: "maker">'


@pytest.fixture
def shown(command, tmp_path):
    def show(model, name="m.onnx"):
        onnx.save(
            onnx.parser.parse_model(HEADER + model) if isinstance(model, str) else model, tmp_path / name
        )
        code, out, err = command("inspect", tmp_path / name)
        assert (code, err) == (0, "")
        return out

    return show


@pytest.mark.parametrize("name", ["m.onnx", "m.pb"])
def test_a_model_shows_its_signature_operators_and_weights(shown, name):
    text = """g (float[N,3] x, bool c) => (float[N,3] y) <float[3] w = {1, 2, 3}> {
        y = If(c) <then_branch = a () => (float[N,3] t) { t = Add(x, w) },
                   else_branch = b () => (float[N,3] e) { e = local.Twice(x) }>
    }
    <domain: "local", opset_import: ["": 21]>
    Twice (a) => (b) { k = Constant<value = float {2}>() b = Add(a, k) }"""
    assert shown(text, name).splitlines() == [
        "graph 'g', IR version 10, from maker",
        "opsets: ai.onnx 21, local 1",
        "",
        "inputs:",
        "  x  float32[N,3]  DenseTensor<float>",
        "  c  bool[]        DenseTensor<bool>",
        "",
        "outputs:",
        "  y  float32[N,3]  DenseTensor<float>",
        "",
        "operators: 5 nodes, with 1 function",
        "       2  Add",
        "       1  If",
        "       1  local.Twice",
        "       1  Constant",
        "",
        "weights: 16 bytes in 2 tensors",
    ]


@pytest.mark.parametrize(
    ("declared", "csharp", "warning"),
    [
        ("uint64[1]", "DenseTensor<ulong>", None),
        ("bfloat16[1]", "DenseTensor<BFloat16>", None),
        ("string[1]", "DenseTensor<string>", None),
        ("map(int64, double)", "Dictionary<long, double>", None),
        (
            "seq(map(string, float))",
            "List<Dictionary<string, float>>",
            "input 'x': the stock API cannot make an",
        ),
        ("optional(int8[1])", "DenseTensor<sbyte>?", "output 'x': when it is empty, the stock Run crashes"),
        ("float[1024,524288]", "DenseTensor<float>", "2 GiB or more"),
        ("seq(int4[2])", "no C# type", "has no int4"),
        ("complex64[1]", "no C# type", "cannot hold complex64"),
        ("sparse_tensor(float[2])", "no C# type", "output 'x': the stock API cannot read a sparse"),
        ("seq(seq(float[1]))", "no C# type", "cannot hold a sequence<sequence"),
        ("map(int32, float)", "no C# type", "cannot hold a map<int32"),
    ],
)
def test_each_type_has_its_csharp_type_and_its_warning(shown, declared, csharp, warning):
    text = shown(f"g ({declared} x) => ({declared} x) {{}}")
    assert f"  {csharp}\n" in text
    assert warning in text if warning else "warning" not in text


@pytest.mark.parametrize(
    ("inputs", "warning"),
    [
        ("float[1,3] x", "input 'x': the batch size is fixed at 1"),
        ("float[8,T] x, int64[8,1] y", "inputs 'x', 'y': the batch size is fixed at 8"),
        ("float[N,3] x, float[2,N,3] state, float[3] vector", None),
    ],
)
def test_a_fixed_batch_size_is_named(shown, inputs, warning):
    text = shown(f"g ({inputs}) => (int64 n) {{ n = Size(x) }}")
    assert warning in text if warning else "warning" not in text


@pytest.mark.parametrize(
    ("node", "warning"),
    [
        ("ai.onnx.ml.ZipMap<classlabels_int64s = [1]>", "ZipMap gives one dictionary"),
        ('StringNormalizer<case_change_action = "LOWER">', "needs the locale 'en_US.UTF-8'"),
        ('StringNormalizer<locale = "de_DE">', "needs the locale 'de_DE'"),
        ('StringNormalizer<is_case_sensitive = 1, stopwords = ["a"]>', "needs the locale"),
        ('StringNormalizer<case_change_action = "LOWER", locale = "C">', None),
        ("StringNormalizer<is_case_sensitive = 1>", None),
    ],
)
def test_an_operator_that_hurts_is_named_even_in_a_function(shown, node, warning):
    text = shown(f"""g (string[N] x) => (string[N] y) {{ y = local.F(x) }}
        <domain: "local", opset_import: ["": 21]> F (a) => (b) {{ b = {node}(a) }}""")
    assert warning in text if warning else "warning" not in text


def test_an_opset_that_no_runtime_loads_is_named_without_a_folder(shown):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 99]> g (float x) => (float x) {}')
    assert "opset ai.onnx 99 is too new for the bundled ONNX Runtime" in shown(model)


def test_names_cannot_act_on_the_terminal(shown):
    value = helper.make_tensor_value_info("a\x1b[2J\nb", 1, ["\x07"])
    text = shown(
        helper.make_model(helper.make_graph([], "g", [value], [value]), ir_version=10, opset_imports=[])
    )
    assert r"  a\x1b[2J\nb  float32[\x07]" in text


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (ir.tensor([0.1, float("nan")], name="t"), ["'t': float32[2]", "  [0.1, nan]"]),
        (ir.tensor([b"\xff", "é\x1b"]), ["unnamed: string[2]", r"  [b'\xff', 'é\x1b']"]),
        (np.array(True), ["unnamed: bool[]", "  True"]),
        (np.arange(1000), ["unnamed: int64[1000]", "  [0, 1, 2, ..., 997, 998, 999]"]),
        ({"a": 1.5}, ["unnamed: map<string,float32>", "  'a': 1.5"]),
        (None, ["unnamed: sequence<?>", "  empty"]),
        (
            [np.int8([1]), np.int8([2])],
            ["unnamed: sequence<int8[1]>", "  [0]: int8[1]", "    [1]", "  [1]: int8[1]", "    [2]"],
        ),
        (
            ir.SparseTensor([7], [2], [4]),
            ["unnamed: sparse<int64[4]>", "  values: int64[1]", "    [7]", "  indices: int64[1]", "    [2]"],
        ),
    ],
)
def test_a_pb_file_shows_its_value(command, tmp_path, data, lines):
    serde.save_data(data, tmp_path / "v.pb")
    out = command("inspect", tmp_path / "v.pb")[1].splitlines()
    assert [line for line in out if not line.startswith("note:")] == lines


def test_full_leaves_nothing_out(command, tmp_path):
    serde.save_data([np.arange(500)] * 30, tmp_path / "v.pb")
    assert "... and 10 more" in command("inspect", tmp_path / "v.pb")[1]
    assert command("inspect", tmp_path / "v.pb", "--full")[1].count(" 250,") == 30


def test_a_file_that_reads_as_two_kinds_says_so_unless_its_model_tells(command, tmp_path):
    in_case = CASES / "optional_tensor" / "test_data_set_0" / "output_0.pb"
    (tmp_path / "v.pb").write_bytes(in_case.read_bytes())
    assert "also reads as optional<" in command("inspect", tmp_path / "v.pb")[1]
    out = command("inspect", in_case)[1]
    assert ": optional<" in out.splitlines()[0] and "note" not in out


def test_a_case_shows_every_data_set_and_a_data_set_itself(command):
    whole = command("inspect", CASES / "strings_awkward")[1]
    one = command("inspect", CASES / "strings_awkward" / "test_data_set_1")[1]
    assert "test_data_set_0\n  input 'x': string[13]\n" in whole and "test_data_set_1" in whole
    assert "test_data_set_0" not in one and "  output 'y': string[0]\n" in one


@pytest.mark.parametrize("name", ["bad.pb", "bad.onnx", "missing.pb", "."])
def test_what_cannot_be_read_exits_2_and_is_named(command, tmp_path, name):
    for bad in ("bad.pb", "bad.onnx"):
        (tmp_path / bad).write_bytes(b"\xff" * 20)
    code, out, err = command("inspect", tmp_path / name)
    assert (code, out) == (2, "")
    assert err.startswith(f"error: {tmp_path / name}: ")


def test_a_recurrent_state_is_no_fixed_batch(shown):
    text = shown("""g (float[T,N,3] x, float[2,1,4] h, float[1,4,3] w, float[1,4,4] r) => (float[T,1,N,4] y) {
        first, second = Split<num_outputs = 2>(h)  y = RNN<hidden_size = 4>(x, w, r, , , first) }""")
    assert "inputs 'w', 'r': the batch size" in text and "fixed at 2" not in text


def test_an_operator_of_an_extension_library_is_named(shown):
    text = shown("g (string[N] x) => (string[N] y) { y = ai.onnx.contrib.StringUpper(x) }")
    assert "'StringUpper', of the domain 'ai.onnx.contrib'" in text and "OnnxRuntime.Extensions" in text


def test_a_timestamp_input_says_what_its_number_counts(shown):
    model = onnx.parser.parse_model(HEADER + "g (int64[N,1] when) => (int64[N,1] y) { y = Neg(when) }")
    model.metadata_props.add(key="onnx_bridge.inputs", value='{"when": [{"clock": "utc"}]}')
    assert "when is a timestamp: microseconds since 1970 in UTC" in shown(model)
