import numpy as np
import pytest

from bridge import BridgeError, InvalidTypeError, InvalidValueError, ir

FLOATS = ir.TensorType(np.float32)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_tensor_takes_flat_indices_or_coordinates(indices):
    assert ir.SparseTensor([7, 8], indices, [2, 3]).numpy().tolist() == [[0, 7, 0], [0, 0, 8]]


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [2, 1], [1, 1], [1], [[0, 3], [1, 0]]])
def test_bad_sparse_indices_are_refused(indices):
    with pytest.raises(InvalidValueError):
        ir.SparseTensor([7, 8], indices, [2, 3])


def test_a_sequence_has_one_dtype_but_any_shapes():
    assert str(ir.Sequence([np.zeros((2, 3)), np.zeros((4, 3))]).type) == "sequence<float64[?,3]>"
    with pytest.raises(InvalidTypeError, match="element 1 is int64"):
        ir.Sequence([np.zeros(1), np.zeros(1, np.int64)])


@pytest.mark.parametrize(("keys", "values"), [([1, 1], [2, 3]), ([1.0], [2]), ([1, 2], [3])])
def test_bad_maps_are_refused(keys, values):
    with pytest.raises(BridgeError):
        ir.Map(keys, values)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ([{"a": 0.5}], None, "sequence<map<string,float32>>"),
        ({1: "x"}, None, "map<int64,string>"),
        ({}, ir.MapType(np.int64, FLOATS), "map<int64,float32>"),
        ([], ir.SequenceType(FLOATS), "sequence<float32>"),
        (None, ir.OptionalType(FLOATS), "optional<float32>"),
    ],
)
def test_python_containers_convert_both_ways(value, kind, expected):
    data = ir.to_data(value, kind)
    assert str(data.type) == expected
    assert ir.to_python(data) == value


def test_the_type_decides_what_a_list_is():
    assert str(ir.to_data([1, 2], FLOATS).type) == "float32[2]"
    with pytest.raises(InvalidTypeError, match="expected float32, got float64"):
        ir.to_data(np.zeros(1), FLOATS)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(InvalidValueError, match="holds itself"):
        ir.to_data(loop)
