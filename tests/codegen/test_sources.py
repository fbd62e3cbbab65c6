"""The names and the public shape of the generated class. test_compiled.py runs it."""

import numpy as np
import pytest

from bridge import codegen, ir, testdata
from bridge.codegen.api import describe
from bridge.codegen.names import property_names
from bridge.errors import InvalidValueError, UnsupportedError


def model_of(inputs, outputs, **metadata):
    sides = [[ir.val(name, np.float32, shape) for name, shape in side.items()] for side in (inputs, outputs)]
    model = ir.Model(ir.Graph(*sides, nodes=[]), opset_imports={"": 21})
    model.metadata_props.update({f"onnx_bridge.{key}": value for key, value in metadata.items()})
    return model


def properties(members):
    return [f"{member.declared} {member.name}" for member in members]


def test_names_become_distinct_properties_in_pascal_case():
    names = {
        "sepal length (cm)": "SepalLengthCm",
        "input_ids": "InputIds",
        "ZIP_CODE": "ZipCode",
        "monthlyCharges": "MonthlyCharges",
        "input.1": "Input1",
        "input": "InputValue",
        "größe": "Größe",
        "age": "Age3",
        "Age": "Age",
        "age2": "Age2",
        "7": "Input7",
        "*/": "Value",
    }
    assert property_names(list(names), "Input") == list(names.values())


@pytest.mark.parametrize(
    "name", ["", "Shop.", "a b", "1st.Model", "class.Model", "Shop.Input", "churn", "../A"]
)
def test_a_class_name_that_would_not_compile_is_refused(name):
    with pytest.raises(InvalidValueError, match="cannot name the class"):
        codegen.ClassName.parse(name)


def test_a_class_whose_folder_windows_could_not_hold_is_refused():
    assert codegen.ClassName.parse("Aux.Model").stem == "Model"
    with pytest.raises(InvalidValueError, match="Windows reserves the name Aux"):
        codegen.ClassName.parse("Shop.Aux")


def test_columns_are_scalars_and_arrays_and_lose_the_suffix_of_mlnet():
    api = describe(model_of({"age": [-1, 1], "v": [-1, 3]}, {"Score.output": [-1, 1]}))
    assert properties(api.inputs + api.outputs) == ["float Age", "float[] V", "float Score"]
    assert not api.row_by_row


@pytest.mark.parametrize(
    ("taken", "given"),
    [
        (["N", 3, 8, 8], ["N", 2]),
        (["N", "length"], ["N", 2]),
        (["N", 2], ["M", 2]),
        (["N", 2], [2]),
        ([4], [4]),
    ],
)
def test_a_model_that_is_no_table_takes_tensors(taken, given):
    assert properties(describe(model_of({"x": taken}, {"y": given})).inputs) == ["DenseTensor<float> X"]


@pytest.mark.parametrize("proof", ['{"verdict": "agrees-row-by-row"}', '{"batch_size": 1}'])
def test_an_export_that_is_proven_only_for_single_rows_is_never_run_in_batches(proof):
    assert describe(model_of({"x": ["N", 1]}, {"y": ["N", 1]}, proof=proof)).row_by_row


def test_real_answers_correct_a_wrongly_declared_shape():
    data_set = testdata.DataSet("0", {"x": ir.tensor(np.ones((3, 2)))}, {"label": ir.tensor(np.ones(3))})
    api = describe(model_of({"x": [None, 2]}, {"label": [1]}), [data_set])
    assert properties(api.outputs) == ["float Label"] and not api.row_by_row


@pytest.mark.parametrize(
    "type", [ir.TensorType(ir.DataType.INT4, [2]), ir.SparseTensorType(np.float32, [2]), None]
)
def test_a_type_that_csharp_cannot_hold_is_refused_by_name(type):
    model = model_of({"x": [2]}, {"y": [2]})
    model.graph.inputs[0].type = type
    with pytest.raises(UnsupportedError, match=r"input 'x' is .* cannot hold"):
        codegen.sources(model, "Shop.Churn")
