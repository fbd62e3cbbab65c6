"""Writes broken/cases.json: case folders that every loader must refuse, each for one reason.

An entry has `files`, in base64 by path, and `says`: regular expressions that the error must all match.
The files are made with onnx alone.
"""

import base64
import json
from pathlib import Path

import numpy as np
from onnx import MapProto, OptionalProto, SequenceProto, SparseTensorProto, TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
X, Y, SET = "test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb", "test_data_set_0"
PAIR = helper.make_tensor_type_proto(FLOAT, [2])
PAIRS = helper.make_sequence_type_proto(PAIR)
MAP = helper.make_map_type_proto(INT64, helper.make_tensor_type_proto(FLOAT, []))
SPARSE = helper.make_sparse_tensor_type_proto(FLOAT, [4])


def model(x=PAIR, more=(), first="x"):
    inputs = [helper.make_value_info(first, x), *(helper.make_value_info(name, PAIR) for name in more)]
    node = helper.make_node("Constant", [], ["y"], value_floats=[1.0, 2.0])
    graph = helper.make_graph([node], "g", inputs, [helper.make_value_info("y", PAIR)])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def tensor(values=(1, 2), name="", dtype=np.float32):
    return numpy_helper.from_array(np.array(values, dtype), name)


def stored(data_type=FLOAT, dims=(2,), **fields):
    return TensorProto(data_type=data_type, dims=dims, **fields)


def external(**entries):
    pairs = [{"key": key, "value": value} for key, value in entries.items()]
    return stored(data_location=TensorProto.EXTERNAL, external_data=pairs)


def sequence(*tensors, elem_type=SequenceProto.TENSOR):
    return SequenceProto(elem_type=elem_type, tensor_values=tensors)


def a_map(keys, count, key_type=INT64):
    return MapProto(key_type=key_type, keys=keys, values=sequence(*[tensor(1)] * count))


def sparse(indices):
    return SparseTensorProto(values=tensor(), indices=tensor(indices, dtype=np.int64), dims=[4])


def bad_input(value, *says, declared=PAIR, beside=None):
    return {X: value, "model.onnx": model(declared)} | (beside or {}), r"input_0\.pb", *says


def bad_settings(text, says):
    return {"data.json": text}, r"data\.json", says


def named(inputs, files, says):
    first, *more = inputs.split()
    values = {f"{SET}/input_{number}.pb": tensor(name=name) for number, name in enumerate(files.split(","))}
    return values | {"model.onnx": model(more=more, first=first)}, says


def of(dtype):
    return helper.make_tensor_type_proto(dtype, [2])


TWO = {"model.onnx": model(more=["w"])}
X1, X2 = f"{SET}/input_1.pb", f"{SET}/input_2.pb"
UNREAD_KEYS = (
    "rtoll,rtl,rtlo,atol ,r_tol,a-tol,tol,abs_tol,relTol,tolerance,Tolerances,tolerence,relative_tolerance,"
    "per_sample_tolerance,rtol_fp16,output_atol,epsilon,max_abs_error"
)
# Each is a change to a sound case. None removes a file.
BROKEN = {
    "no_model": ({"model.onnx": None}, "is not a case", r"model\.onnx"),
    "no_data_set": ({X: None, Y: None}, "is not a case", "test_data_set"),
    "model_cut_short": ({"model.onnx": model().SerializeToString()[:-9]}, r"model\.onnx"),
    "no_output": ({Y: None}, SET, "no expected output"),
    "no_input": ({X: None}, SET, "input 'x' is missing"),
    "misspelt_file": ({f"{SET}/ouput_1.pb": tensor()}, r"'ouput_1\.pb' is neither"),
    "misspelt_text": ({f"{SET}/output1.txt": b"y\n1 2"}, r"'output1\.txt' is neither"),
    "misspelt_archive": ({"test_data1.npz": b""}, r"'test_data1\.npz' would go unchecked"),
    **{
        f"misnamed_set_{name}": ({f"{name}/output_0.pb": tensor()}, f"'{name}' would go unchecked")
        for name in ("test_dataset_1", "test-data-set-1", "test_data_1", "TestDataSet1", "second")
    },
    **{
        f"stray_{name}": ({f"{SET}/{name}": b"1"}, f"'{name}' is neither")
        for name in (
            "output_1.npy",
            "output_1.csv",
            "output_z.txt",
            "output_1.bin",
            "output_1.pb.gz",
            "y.npy",
            "output_0.bin",
            "output_0.pb.bak",
            "output_1.pb~",
            "output_1.xlsx",
            "Output-1.YAML",
            "output_1",
            "input_0.png",
            "input_1.onnx",
        )
    },
    "output_beside_the_model": ({"output_1.pb": tensor()}, r"'output_1\.pb' would go unchecked"),
    **{
        f"beside_the_model_{name}": ({name: b"1"}, f"'{name}' would go unchecked")
        for name in ("output_1.dat", "output_0", "input_0.pb")
    },
    "set_of_other_files": ({"second/output_0.xlsx": b"1"}, "'second' would go unchecked"),
    "set_inside_a_set": ({f"{SET}/more/output_0.pb": tensor()}, "'more' is neither"),
    "values_on_the_name_line": ({Y: None, f"{SET}/output_0.txt": b"y: 7\n1 2"}, "'y: 7' is no name"),
    "values_in_place_of_a_name": ({Y: None, f"{SET}/output_0.txt": b"7f/8f"}, "'7f/8f' is no name"),
    "settings_with_nan": bad_settings(b'{"x": NaN}', "is not JSON"),
    "settings_in_latin_1": bad_settings(b'{"x": "\xe9"}', "is not JSON"),
    "number_twice": ({f"{SET}/input_00.pb": tensor()}, "holds both", r"input_00\.pb"),
    "one_input_too_many": ({X1: tensor()}, r"the model has 1 input\(s\) \('x'\), got 2"),
    "gap_in_numbers": (TWO | {X2: tensor()}, r"input_1\.pb is missing"),
    "named_input_missing": (TWO | {X: tensor(name="x")}, "input 'w' is missing"),
    "name_out_of_place": (
        TWO | {X: tensor(name="w"), X1: tensor()},
        "is named 'w' but stands in the place of",
    ),
    "respelt_name_out_of_place": named(
        "Cost Price", "price,", "'price' but stands in the place of input 'Cost'"
    ),
    "respelt_name_beside_a_stranger": named(
        "Cost Price", "price,amount", "'price' but stands in the place of"
    ),
    "one_name_in_two_spellings": named("Cost Price", "cost,COST", "'COST' but stands in the place of"),
    "names_with_a_suffix": named("Cost:0 Price:0", "price,cost", "'price' is named like input 'Price:0'"),
    "names_with_a_prefix": named(
        "cost price", "inputPrices,inputCosts", "'inputPrices' is named like input 'price'"
    ),
    "numbered_names_swapped": named("x1 x2", "x2_in,x1_in", "'x2_in' is named like input 'x2'"),
    "names_in_cyrillic": named("Цена Сумма", "сумма,", "'сумма' but stands in the place of"),
    "names_partly_match": named("Cost Price Tax", "cost,a,b", "which of 'a' and 'b' is input 'Price'"),
    "output_of_another_dtype": (
        {Y: tensor(dtype=np.int64)},
        r"output_0\.pb",
        r"gives float32\[2\], got int64\[2\]",
    ),
    "another_dtype": bad_input(
        tensor(dtype=np.float64), r"'x': the model takes float32\[2\], got float64\[2\]"
    ),
    "another_size": bad_input(tensor([1, 2, 3]), r"takes float32\[2\], got float32\[3\]"),
    "another_rank": bad_input(tensor([[1, 2]]), r"takes float32\[2\], got float32\[1,2\]"),
    "empty_file": bad_input(b"", "empty"),
    "cut_short": bad_input(tensor().SerializeToString()[:-3], "damaged|cut short"),
    "no_dtype": bad_input(stored(0, raw_data=bytes(8)), "no element type"),
    "unknown_dtype": bad_input(stored(99, raw_data=bytes(8)), "99"),
    "negative_dimension": bad_input(stored(dims=[-2], raw_data=bytes(8)), "negative"),
    "vast_shape": bad_input(stored(dims=[2**62, 2**62], raw_data=bytes(8)), "too large|too many|more than"),
    "raw_too_short": bad_input(stored(raw_data=bytes(7)), r"\b8 bytes", r"\b7\b"),
    "raw_too_long": bad_input(stored(raw_data=bytes(12)), r"\b8 bytes", r"\b12\b"),
    "typed_too_short": bad_input(stored(float_data=[1]), "float_data"),
    "raw_and_typed": bad_input(stored(raw_data=bytes(8), float_data=[1, 2]), "both raw_data and float_data"),
    "wrong_typed_field": bad_input(stored(int64_data=[1, 2]), "belongs in float_data", "int64_data"),
    "typed_out_of_range": bad_input(stored(2, int32_data=[1, 256]), "int32_data", "uint8", declared=of(2)),
    "strings_as_raw": bad_input(stored(8, raw_data=b"ab"), "belongs in string_data", declared=of(8)),
    "external_missing": ({X: external(location="data.bin")}, r"data\.bin", "No such file|not find|not exist"),
    "external_outside": bad_input(
        external(location="../data.bin"), "is not a file inside", beside={"data.bin": bytes(8)}
    ),
    "external_too_short": bad_input(
        external(location="data.bin", offset="4"), r"data\.bin", beside={f"{SET}/data.bin": bytes(8)}
    ),
    "sequence_for_tensor": bad_input(sequence(tensor()), "sequence"),
    "tensor_for_sequence": bad_input(tensor(), "SequenceProto", declared=PAIRS),
    "sequence_of_mixed_dtypes": bad_input(
        sequence(tensor(), tensor(dtype=np.int64)), "one type", "element 1", declared=PAIRS
    ),
    "sequence_with_a_misfit": bad_input(sequence(tensor(), tensor([1])), r"float32\[1\]", declared=PAIRS),
    "sequence_of_a_false_kind": bad_input(
        sequence(tensor(), elem_type=SequenceProto.MAP), "elem_type", "tensor_values", declared=PAIRS
    ),
    "optional_of_another_dtype": bad_input(
        OptionalProto(elem_type=OptionalProto.TENSOR, tensor_value=tensor(dtype=np.int64)),
        "takes optional<float32",
        "int64",
        declared=helper.make_optional_type_proto(PAIR),
    ),
    "map_key_twice": bad_input(a_map([1, 1], 2), "distinct", declared=MAP),
    "map_value_missing": bad_input(a_map([1, 2], 1), "keys", "values", declared=MAP),
    "map_of_float_keys": bad_input(a_map([1], 1, FLOAT), "integers or strings", declared=MAP),
    "sparse_index_outside": bad_input(sparse([0, 4]), "outside its shape", declared=SPARSE),
    "sparse_indices_descend": bad_input(sparse([2, 1]), "ascend", declared=SPARSE),
    "settings_not_json": bad_settings(b"{rtol: 1}", "is not JSON"),
    "settings_a_list": bad_settings(b"[]", "must be an object"),
    "rtol_negative": bad_settings(b'{"rtol": -1}', "rtol must be finite and not negative"),
    "rtol_a_string": bad_settings(b'{"rtol": "0.1"}', "rtol must be a number"),
    **{
        f"unread_key_{key}": bad_settings(json.dumps({key: 0}).encode(), f"'{key}' looks like a tolerance")
        for key in UNREAD_KEYS.split(",")
    },
    "nested_tolerance": bad_settings(b'{"compare": {"rtol": 0}}', "'rtol' looks like a tolerance"),
    "tolerance_in_a_list": bad_settings(b'{"outputs": [{"y": 1}, {"atol": 0}]}', "'atol' looks like"),
    "atol_twice": bad_settings(b'{"atol": 0, "ATOL": 1}', "atol twice"),
}


def encode(files):
    return {
        path: base64.b64encode(data if isinstance(data, bytes) else data.SerializeToString()).decode()
        for path, data in files.items()
        if data is not None
    }


if __name__ == "__main__":
    sound = {"model.onnx": model(), X: tensor(), Y: tensor()}
    lines = [
        f"{json.dumps(name)}: {json.dumps({'says': says, 'files': encode(sound | changes)})}"
        for name, (changes, *says) in BROKEN.items()
    ]
    (Path(__file__).parent / "broken" / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
