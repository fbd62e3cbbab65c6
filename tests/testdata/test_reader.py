import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import OptionalProto, TensorProto, helper, numpy_helper

from bridge import ir
from bridge.compare import Tolerance
from bridge.errors import FormatError, MissingFileError
from bridge.testdata import find_cases, load_case

X, Y = {"input_0": ("x", [1])}, {"output_0": ("y", [2])}
tensor_of = helper.make_tensor_type_proto
sequence_of, optional_of = helper.make_sequence_type_proto, helper.make_optional_type_proto
FLOATS, INTS = tensor_of(TensorProto.FLOAT, [1]), tensor_of(TensorProto.INT64, [1])
ONE = np.ones(1, np.float32)


def loaded(folder):
    (data_set,) = load_case(folder).data_sets
    return data_set


def numbers(values):
    return {name: data.numpy().item() for name, data in values.items()}


def test_every_case_that_ships_with_onnx_loads_whole():
    root = Path(onnx.__file__).parent / "backend" / "test" / "data"
    folders = find_cases(root)
    assert folders and folders == sorted(path.parent for path in root.rglob("model.onnx"))
    for folder in folders:
        data_set = loaded(folder)
        assert len(data_set.inputs) + len(data_set.outputs) == len(list(folder.glob("*/*.pb"))), folder


def test_a_case_has_its_folders_name_and_the_default_tolerance(folder, monkeypatch):
    monkeypatch.chdir(folder)
    case = load_case(".")
    assert (case.name, case.model_path, case.tolerance) == ("case", Path("model.onnx"), Tolerance(1e-3, 1e-7))


@pytest.mark.parametrize("first", [0, 1])
def test_unnamed_files_go_in_numeric_order_to_the_inputs_without_an_initializer(write_case, first):
    files = {f"input_{first + index}": (None, [index]) for index in range(12)}
    folder = write_case(files | Y, inputs="Wabcdefghijkl", initializers="W")
    assert numbers(loaded(folder).inputs) == {name: index for index, name in enumerate("abcdefghijkl")}


@pytest.mark.parametrize(
    ("names", "a"), [(("b", "a"), 1), (("p", "q"), 0), (("p", "p"), 0), (("a", None), 0), (("a", "q"), 0)]
)
def test_names_decide_only_if_all_are_known_and_distinct(write_case, names, a):
    files = {f"input_{index}": (name, [index]) for index, name in enumerate(names)}
    assert numbers(loaded(write_case(files | Y, inputs="ab")).inputs) == {"a": a, "b": 1 - a}


def test_named_files_of_different_kinds_are_found_in_any_order(write_case):
    inputs = {"t": FLOATS, "s": sequence_of(FLOATS), "o": optional_of(FLOATS), "e": sequence_of(INTS)}
    files = {
        "input_0": numpy_helper.from_optional(ONE, "o"),
        "input_1": numpy_helper.from_list([], "e"),
        "input_2": numpy_helper.from_list([ONE], "s"),
        "input_3": ("t", [1]),
    }
    found = loaded(write_case(files | Y, inputs)).inputs
    assert [f"{name} {data.type}" for name, data in found.items()] == [
        "t float32[1]",
        "s sequence<float32[1]>",
        "o optional<float32[1]>",
        "e sequence<int64[1]>",
    ]


def test_by_name_outputs_and_optional_inputs_may_be_left_out_and_initializers_overridden(write_case):
    inputs = {"w": FLOATS, "o": optional_of(INTS), "x": FLOATS}
    files = X | {"input_1": ("w", [5]), "output_1": ("z", [3])}
    data_set = loaded(write_case(files, inputs, "yz", initializers="w"))
    assert numbers(data_set.outputs) == {"z": 3}
    assert data_set.inputs.pop("o").type == ir.OptionalType(ir.TensorType(ir.DataType.INT64, [1]))
    assert numbers(data_set.inputs) == {"x": 1, "w": 5}


def test_maps_and_empty_optionals_are_read_as_onnx_writes_them(write_case):
    mapping = helper.make_map_type_proto(TensorProto.INT64, tensor_of(TensorProto.FLOAT, []))
    files = {"input_0": numpy_helper.from_dict({np.int64(4): np.float32(0.5)}), "output_0": OptionalProto()}
    data_set = loaded(write_case(files, {"x": mapping}, {"y": optional_of(FLOATS)}))
    assert ir.to_python(data_set.inputs["x"]) == {4: 0.5}
    assert data_set.outputs["y"].value is None
    assert str(data_set.outputs["y"].type) == "optional<float32[1]>"


@pytest.mark.parametrize(
    ("dtype", "kind", "bits"),
    [(TensorProto.FLOAT16, np.float16, 0x3E00), (TensorProto.BFLOAT16, ml_dtypes.bfloat16, 0x3FC0)],
)
def test_uint16_stands_in_for_16_bit_floats_also_in_containers(write_case, dtype, kind, bits):
    stored, declared = np.array([bits], np.uint16), tensor_of(dtype, [1])
    files = {
        "input_0": numpy_helper.from_array(stored),
        "output_0": numpy_helper.from_optional([stored], dtype=OptionalProto.SEQUENCE),
    }
    data_set = loaded(write_case(files, {"x": declared}, {"y": optional_of(sequence_of(declared))}))
    for array in (data_set.inputs["x"].numpy(), data_set.outputs["y"].value[0].numpy()):
        assert (array.dtype, array.tolist()) == (kind, [1.5])


def test_dynamic_input_dimensions_and_false_output_shapes_pass(write_case):
    files = {"input_0": ("x", [[[1, 2]]]), "output_0": ("y", [[1, 2]])}
    data_set = loaded(write_case(files, {"x": tensor_of(TensorProto.FLOAT, ["N", None, -1])}))
    assert (data_set.inputs["x"].shape, data_set.outputs["y"].shape) == ((1, 1, 2), (1, 2))


WHOLE = numpy_helper.from_array(ONE, "x").SerializeToString()
BROKEN = {
    "dtype": (
        {"input_0": numpy_helper.from_array(np.ones(1))} | Y,
        {},
        r"0\.pb: .*float32\[1\], got float64",
    ),
    "uint16": ({"input_0": numpy_helper.from_array(np.ones(1, np.uint16))} | Y, {}, "got uint16"),
    "output dtype": (X | Y, {"outputs": {"y": INTS}}, r"output_0\.pb: output 'y': the model gives int64"),
    "dimension": ({"input_0": ("x", [1, 2])} | Y, {}, r"input_0\.pb: input 'x': .* got float32\[2\]"),
    "rank": ({"input_0": ("x", 1)} | Y, {}, r"got float32\[\]"),
    "dimension of an element": (
        {"input_0": numpy_helper.from_list([ONE, np.ones(2, np.float32)])} | Y,
        {"inputs": {"x": sequence_of(FLOATS)}},
        r"holds float32\[2\]",
    ),
    "sequence for tensor": ({"input_0": numpy_helper.from_list([ONE])} | Y, {}, r"input_0\.pb: "),
    "tensor for sequence": (X | Y, {"outputs": {"y": sequence_of(FLOATS)}}, r"output_0\.pb: "),
    "tensor for optional": (X | Y, {"outputs": {"y": optional_of(FLOATS)}}, r"output_0\.pb: "),
    "truncated": ({"input_0": WHOLE[:-2]} | Y, {}, r"input_0\.pb: .*truncated"),
    "empty": ({"input_0": b""} | Y, {}, r"input_0\.pb: .*empty"),
    "absurd": ({"input_0": TensorProto(data_type=1, dims=[2**40], raw_data=b"1")} | Y, {}, r"input_0\.pb: "),
    "no output": (X, {}, "no expected output"),
    "no input": (Y, {}, "input 'x' is missing"),
    "one too many": (X | Y | {"output_1": ("z", [1])}, {}, "got 2.*no output is named 'z'"),
    "left out with no name": (X | {"output_0": (None, [1])}, {"outputs": "yz"}, r"2 output\(s\) .* got 1"),
    "gap": (X | {"output_0": (None, [1]), "output_2": (None, [1])}, {"outputs": "yz"}, r"output_1\.pb is"),
    "name against place": (
        X | {"output_0": ("z", [1]), "output_1": (None, [1])},
        {"outputs": "yz"},
        "named 'z' but stands in the place of output 'y'",
    ),
    "same name twice": (X | Y | {"output_1": ("y", [3])}, {"outputs": "yz"}, "named 'y' but stands"),
    "one output, two answers": (
        X | Y | {"output_1": ("y", [3])},
        {"outputs": "yy"},
        "differs from an earlier",
    ),
    "same number twice": (X | Y | {"output_00": ("y", [3])}, {}, "holds both"),
    "misspelt": (X | Y | {"ouptut_1": ("z", [3])}, {"outputs": "yz"}, r"ouptut_1\.pb"),
}


@pytest.mark.parametrize(("files", "graph", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_data_set_is_refused_with_its_path_and_the_cause(write_case, files, graph, message):
    folder = write_case(files, **graph)
    with pytest.raises(FormatError, match=message) as caught:
        load_case(folder)
    assert str(caught.value).startswith(str(folder / "test_data_set_0"))


def test_an_output_listed_twice_may_have_two_equal_files(write_case):
    assert numbers(loaded(write_case(X | Y | {"output_1": ("y", [2])}, outputs="yy")).outputs) == {"y": 2}


def test_letter_case_and_stray_files_change_nothing_and_data_sets_are_in_numeric_order(folder):
    first = folder / "test_data_set_0"
    (first / "input_0.pb").rename(first / "Input_0.PB")
    (folder / "model.onnx").rename(folder / "Model.ONNX")
    for stray in (first / "._output_0.pb", first / "notes.txt", folder / "test_data_set_0.zip"):
        stray.write_text("stray")
    for name in ("test_data_set_10", "Test_Data_Set_9"):
        shutil.copytree(first, folder / name)
    data_sets = load_case(folder).data_sets
    assert [each.name for each in data_sets] == ["test_data_set_0", "Test_Data_Set_9", "test_data_set_10"]
    assert [numbers(each.inputs | each.outputs) for each in data_sets] == [{"x": 1, "y": 2}] * 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_data_json_sets_the_tolerance(folder, encoding):
    (folder / "data.json").write_text('{"RTOL": 0,\r\n "url": "unused"}', encoding, newline="")
    assert load_case(folder).tolerance == Tolerance(0, 1e-7)


@pytest.mark.parametrize(
    "text",
    ['{"rtol": NaN}', '{"atol": 1e999}', '{"atol": -1}', '{"rtol": "1"}', "[]", "", "[" * 10**5, " " * 2**21],
    ids=lambda text: text[:16],
)
def test_a_bad_data_json_is_refused(folder, text):
    (folder / "data.json").write_text(text)
    with pytest.raises(FormatError, match=r"data\.json: "):
        load_case(folder)


@pytest.mark.parametrize(("entry", "message"), [("model.onnx", "no model"), ("test_data_set_0", "no test_")])
def test_half_a_case_is_found_and_then_refused(folder, tmp_path, entry, message):
    (folder / entry).rename(tmp_path / ".removed")
    assert find_cases(tmp_path) == [folder]
    with pytest.raises(MissingFileError, match=message):
        load_case(folder)


def test_cases_are_found_at_any_depth_once_each_but_not_in_hidden_folders(write_case, tmp_path):
    cases = [write_case(X | Y, folder=name) for name in ("a", "a/inner", "b/deep/c", ".hidden/d")]
    (tmp_path / "b" / "loop").symlink_to(tmp_path, target_is_directory=True)
    assert find_cases(tmp_path) == cases[:3]
    assert find_cases(cases[2]) == find_cases(cases[2] / "model.onnx") == [cases[2]]
    assert find_cases(cases[2] / "test_data_set_0") == []


@pytest.mark.parametrize("function", [find_cases, load_case])
def test_a_missing_folder_is_named(tmp_path, function):
    with pytest.raises(MissingFileError, match="nowhere"):
        function(tmp_path / "nowhere")
